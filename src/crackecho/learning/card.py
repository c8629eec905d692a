"""The model card: what a network's inputs and outputs mean. This module does not import torch."""

import hashlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from crackecho.datasets.beam.config import SetupConfig
from crackecho.learning.design import NetworkDesign
from crackecho.learning.front_end import compute_network_input
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import read_checksummed_json, write_checksummed_json
from crackecho.runtime.validation import StrictModel, validate_model

FORMAT_VERSION = 1
CARD_FILENAME = "model.json"
WEIGHTS_FILENAME = "weights.safetensors"
HISTORY_FILENAME = "history.csv"
_BATCH_SIZE = 128


class Output(StrictModel):
    """The network predicts (value - mean) / scale. `trained_range` is in the value's unit."""

    mean: float
    scale: float
    trained_range: tuple[float, float]

    @classmethod
    def from_labels(cls, labels: np.ndarray) -> Output:
        """Compute the scaling from `labels` (cases,), in which NaN marks a missing label."""
        present = labels[np.isfinite(labels)]
        extent = (present.min(), present.max())
        return cls(mean=present.mean(), scale=present.std() or 1, trained_range=extent)


class ModelCard(StrictModel):
    """`ideal` is true for a model that was trained on signals without bench effects.

    `input_scaling` has the (mean, scale) by which each input channel is standardised, if any is.
    """

    architecture: str
    setup: SetupConfig
    design: NetworkDesign
    ideal: bool
    outputs: dict[str, Output]
    input_scaling: list[tuple[float, float]] | None = None

    @property
    def needs_input_scaling(self) -> bool:
        """The channels of the "raw" and "baseband" front ends are of order 1 already."""
        return self.design.front_end not in ("raw", "baseband")

    def fit_input_scaling(self, signals: np.ndarray) -> ModelCard:
        """Return a card that standardises each channel as it varies over these raw `signals`."""
        inputs = self.model_copy(update={"input_scaling": None}).compute_inputs(signals)
        statistics = zip(inputs.mean((0, 2), float), inputs.std((0, 2), float), strict=True)
        scaling = [(float(mean), float(scale) or 1.0) for mean, scale in statistics]
        return self.model_copy(update={"input_scaling": scaling})

    def compute_inputs(self, signals: np.ndarray) -> np.ndarray:
        """Convert raw `signals` (cases, samples) to float32 (cases, channels, steps)."""
        inputs = compute_network_input(signals, self.setup.build_setup(), self.design, self.ideal)
        if self.input_scaling is None:
            return inputs
        means, scales = np.array(self.input_scaling, np.float32).T[..., None]
        return (inputs - means) / scales

    def split_batches(self, signals: np.ndarray) -> list[np.ndarray]:
        """Validate raw `signals` (cases, samples), and return them as float32 batches."""
        signals, setup = np.atleast_2d(np.asarray(signals, np.float32)), self.setup
        is_valid = signals.shape[1:] == (setup.samples,) and len(signals)
        if not (is_valid and np.isfinite(signals).all()):
            raise InputError(
                f"the model takes rows of {setup.samples} finite samples, {setup.step_us:g} µs "
                f"apart, but got an array of shape {signals.shape}"
            )
        return np.array_split(signals, 1 + len(signals) // _BATCH_SIZE)

    def apply_network(
        self, network: Callable[[np.ndarray], np.ndarray], signals: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Return each output (cases,) for raw `signals`. `network` takes `compute_inputs`."""
        outputs = [network(self.compute_inputs(batch)) for batch in self.split_batches(signals)]
        return self.unscale_outputs(np.concatenate(outputs))

    def standardise_labels(self, labels: np.ndarray) -> np.ndarray:
        """Convert `labels` (cases, outputs) from their units to the network's float32 targets."""
        means, scales = np.transpose([(item.mean, item.scale) for item in self.outputs.values()])
        return ((labels - means) / scales).astype(np.float32)

    def unscale_outputs(self, outputs: np.ndarray) -> dict[str, np.ndarray]:
        """Convert the network's `outputs` (cases, outputs) to named columns in their units."""
        return {
            name: output.mean + output.scale * column.astype(float)
            for (name, output), column in zip(self.outputs.items(), outputs.T, strict=True)
        }


def write_card(directory: Path, card: ModelCard, weights_sha256: str) -> None:
    content = {"weights_sha256": weights_sha256, **card.model_dump(mode="json")}
    write_checksummed_json(directory / CARD_FILENAME, FORMAT_VERSION, content)


def read_card(directory: Path) -> tuple[ModelCard, str]:
    """Return the card in a model directory, and the SHA-256 of the weights that belong to it."""
    path = directory / CARD_FILENAME
    content, _ = read_checksummed_json(path, FORMAT_VERSION)
    weights_sha256 = content.pop("weights_sha256")
    return validate_model(ModelCard, content, path), weights_sha256


def read_weights(directory: Path, expected_sha256: str) -> bytes:
    path = directory / WEIGHTS_FILENAME
    weights = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(weights).hexdigest() != expected_sha256:
        raise InputError(f"{path} is missing, damaged, or belongs to another model")
    return weights
