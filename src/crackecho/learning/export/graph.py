"""One ONNX graph from raw signals to estimates: the front end, the network and the unscaling."""

from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, compose, helper

from crackecho.learning.card import ModelCard
from crackecho.learning.export.tracing import GraphBuilder, RealArray
from crackecho.learning.prediction.calibration import TARGET_NAMES
from crackecho.learning.prediction.loading import load_predictor
from crackecho.learning.prediction.onnx_runtime import load_graph
from crackecho.learning.prediction.predictor import Predictor
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import atomic_write
from crackecho.runtime.outputs import CREATOR, OutputKind

_INPUT_NAME = "signals"
_TRACED_ROW_COUNT = 2
_TOLERANCES = {"location_mm": 0.1, "depth_percent": 0.01}


def _is_exported_graph(path: Path) -> bool:
    """A serialised model starts with its IR version, and then its producer's name."""
    with path.open("rb") as file:
        start = file.read(64)
    return start[2:].startswith(onnx.ModelProto(producer_name=CREATOR).SerializeToString())


EXPORTED_GRAPH = OutputKind("a graph exported by crackecho", _is_exported_graph, (".onnx",))


def export_graph(directory: Path, target: Path) -> None:
    """Write a model's graph from float32 `signals` (rows, samples) to each target (rows,)."""
    predictor = load_predictor(directory)
    network = onnx.load_from_string(predictor.graph or _convert_layers(directory))
    graph = _build_graph(predictor.card, network).SerializeToString()
    _verify_graph(graph, predictor)
    with atomic_write(target) as temp_path:
        temp_path.write_bytes(graph)


def _convert_layers(directory: Path) -> bytes:
    from crackecho.learning.export.network import convert_network  # Late: it imports torch.
    from crackecho.learning.model import Model

    model = Model.load(directory)
    if (graph := convert_network(model, exhaustive=True)) is None:
        raise InputError(
            f"the layers of {model.card.architecture} cannot be converted to ONNX; they must "
            "use only operations that torch.onnx.export supports, for any batch size"
        )
    return graph


def _build_graph(card: ModelCard, network: onnx.ModelProto) -> onnx.ModelProto:
    builder, sample_count = GraphBuilder(), card.setup.samples
    signals = RealArray(
        builder,
        builder.add_node("Cast", _INPUT_NAME, to=TensorProto.DOUBLE),
        np.zeros((_TRACED_ROW_COUNT, sample_count)),
    )
    layers = compose.add_prefix_graph(network.graph, "network/")
    (layers_input,), (layers_output,) = layers.input, layers.output

    def add_float_output(array: object, name: str) -> None:
        result = builder.add_node("Cast", array, to=TensorProto.FLOAT)
        builder.nodes.append(helper.make_node("Identity", [result], [name]))

    add_float_output(card.compute_inputs(signals), layers_input.name)  # type: ignore[arg-type]
    builder.nodes.extend(layers.node)
    outputs = RealArray(
        builder,
        builder.add_node("Cast", layers_output.name, to=TensorProto.DOUBLE),
        np.zeros((_TRACED_ROW_COUNT, len(card.outputs))),
    )
    estimates = card.unscale_outputs(outputs)  # type: ignore[arg-type]
    for name in TARGET_NAMES:
        add_float_output(estimates[name], name)
    graph = helper.make_graph(
        builder.nodes,
        card.architecture,
        [helper.make_tensor_value_info(_INPUT_NAME, TensorProto.FLOAT, ["rows", sample_count])],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, ["rows"]) for name in TARGET_NAMES],
        [*builder.constants.values(), *layers.initializer],
    )
    model = helper.make_model(
        graph,
        ir_version=network.ir_version,
        opset_imports=network.opset_import,
        producer_name=CREATOR,
    )
    helper.set_model_props(model, {key: f"{value:.17g}" for key, value in card.setup})
    return model


def _verify_graph(graph: bytes, predictor: Predictor) -> None:
    """Compare with the predictor on synthetic echoes, in another row count than was traced."""
    setup = predictor.card.setup.build_setup()
    delays = np.linspace(0.2, 0.7, _TRACED_ROW_COUNT + 3)[:, None] * setup.duration
    times = setup.times - setup.burst.duration / 4
    waveform = setup.burst.compute_waveform
    signals = (waveform(times) + 0.1 * waveform(times - delays)).astype(np.float32)
    expected = predictor.estimate(signals)
    for name, actual in zip(TARGET_NAMES, load_graph(graph)(signals), strict=True):
        if not (error := abs(actual - expected[name]).max()) <= _TOLERANCES[name]:
            raise RuntimeError(f"the exported graph's {name} differs from the model's by {error:g}")
