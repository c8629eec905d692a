"""Starting a training from another model's weights."""

from crackecho.learning.card import ModelCard
from crackecho.learning.model import Model


def transfer_model(source: Model, card: ModelCard) -> Model:
    """Return a model for the dataset of `card`, with the weights and output scalings of `source`.

    Both have the same design. The input scaling is kept if the signals are of the same kind.
    """
    outputs = {}
    for name, output in card.outputs.items():
        bounds = (*output.trained_range, *source.card.outputs[name].trained_range)
        trained_range = {"trained_range": (min(bounds), max(bounds))}
        outputs[name] = source.card.outputs[name].model_copy(update=trained_range)
    has_same_inputs = (card.setup, card.ideal) == (source.card.setup, source.card.ideal)
    input_scaling = source.card.input_scaling if has_same_inputs else card.input_scaling
    model = Model.build_untrained(
        card.model_copy(update={"outputs": outputs, "input_scaling": input_scaling})
    )
    output_rows = [list(source.card.outputs).index(name) for name in outputs]
    source_tensors = source.network.state_dict()
    for name, tensor in model.network.state_dict().items():
        values = source_tensors[name]
        if values.shape[:1] != tensor.shape[:1]:  # The output layer has a row for each output.
            values = values[output_rows]
        # Ideal signals have further input channels, which come last. New ones start unconnected.
        overlap = tuple(map(slice, map(min, values.shape, tensor.shape, strict=True)))
        tensor.zero_()[overlap] = values[overlap]
    return model
