"""Compares MC-SE-BiH with aeon's MiniRocket and ridge, on the same data and in the same CPU time.

    make benchmark-minirocket [OPTIONS='--cases 12000']

The data is like the `uncertain` study's, with no augmentation. MiniRocket gets the waveform, and
then the network's own input. Its compilation is not timed. In each comparison, the network trains
for as many epochs as fit in MiniRocket's CPU time.
"""

import argparse
import tempfile

import numpy as np
import torch
from aeon.transformations.collection.convolution_based import MiniRocket
from sklearn.linear_model import RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits
from timing import time_call

from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.cases import TARGETS
from crackecho.datasets.beam.simulation import generate
from crackecho.datasets.splits import split_cases
from crackecho.learning.networks import McSeBiH
from crackecho.learning.studies import build_examples, build_model_card
from crackecho.learning.training.trainer import train_network
from crackecho.pipeline.params import load_params


def fit_minirocket(inputs, labels):
    """Return the fitted function from inputs to predictions."""
    kernels = MiniRocket(random_state=0)
    ridge = RidgeCV(np.logspace(-3, 3, 13), alpha_per_target=True)
    model = make_pipeline(StandardScaler(), ridge).fit(kernels.fit_transform(inputs), labels)
    return lambda new_inputs: model.predict(kernels.transform(new_inputs))


def compare_models(dataset, params):
    rows = split_cases(dataset.cases, params.studies["uncertain"], params.split, 0)
    signals, labels = dataset.signals(), dataset.cases[TARGETS].to_numpy()
    settings = params.profiles["quick"].settings
    card = build_model_card(dataset, rows, McSeBiH, settings.network)

    def report_rmse(predicted):
        errors = np.sqrt(np.mean((predicted - labels[rows["test"]]) ** 2, axis=0))
        print("    RMSE {:.2f} mm, {:.2f} points".format(*errors))
        return errors

    def train_for_epochs(epochs):
        config = settings.training.model_copy(update={"epochs": epochs, "signals_shown": 0})
        examples = (build_examples(dataset, rows[split], card) for split in ("train", "validation"))
        return train_network(card, config, *examples, seed=0)[0]

    train_for_epochs(1)  # The first call loads Lightning's lazy imports.
    one_epoch_s, three_epochs_s = (
        time_call(f"MC-SE-BiH, {epochs} epochs", train_for_epochs, epochs)[1][1]
        for epochs in (1, 3)
    )
    epoch_s = (three_epochs_s - one_epoch_s) / 2
    waveforms = (signals / abs(signals).max(axis=1, keepdims=True))[:, None]
    for name, inputs in (("waveform", waveforms), ("our input", card.compute_inputs(signals))):
        fit_minirocket(inputs[:20], labels[:20])
        training = inputs[rows["train"]], labels[rows["train"]]
        predict, (_, budget_s) = time_call(f"MiniRocket, {name}", fit_minirocket, *training)
        minirocket_rmse = report_rmse(predict(inputs[rows["test"]]))
        epochs = max(1, 1 + int((budget_s - one_epoch_s) / epoch_s))
        model, _ = time_call(f"MC-SE-BiH, {epochs} epochs", train_for_epochs, epochs)
        predicted = np.column_stack(list(model.predict(signals[rows["test"]]).values()))
        ratios = minirocket_rmse / report_rmse(predicted)
        print("{:.1f}x as accurate in location, and {:.1f}x in depth".format(*ratios))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=12_000)
    case_count, params = parser.parse_args().cases, load_params(DEFAULT_PARAMS)
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as directory, threadpool_limits(1):
        compare_models(generate(params.beams, case_count, 11, directory), params)


if __name__ == "__main__":
    main()
