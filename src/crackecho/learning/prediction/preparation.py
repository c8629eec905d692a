"""Preparing a trained model for prediction: calibrating it, and converting its layers to ONNX."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from crackecho.learning.export.network import convert_network
from crackecho.learning.model import Model
from crackecho.learning.prediction.calibration import fit_calibration
from crackecho.learning.prediction.descriptors import compute_descriptors
from crackecho.learning.prediction.novelty import Columns
from crackecho.learning.prediction.storage import compute_model_digest, write_prediction_files


def prepare_model(
    model: Model, directory: Path, signal_blocks: Iterable[np.ndarray], labels: Columns
) -> None:
    """Add the calibration and the graph to the `directory` in which `model` was saved.

    `signal_blocks` are raw validation signals (rows, samples), and `labels` their true targets.
    """
    estimates, descriptors = [], []
    for signals in signal_blocks:
        estimates.append(model.predict(signals))
        descriptors.append(compute_descriptors(signals, model.card))
    calibration = fit_calibration(
        model.card, _concatenate_columns(estimates), _concatenate_columns(descriptors), labels
    )
    write_prediction_files(
        directory, compute_model_digest(directory), calibration, convert_network(model)
    )


def _concatenate_columns(blocks: list[dict[str, np.ndarray]]) -> Columns:
    return {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
