"""A trained network with its card, and their directory on disk."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from crackecho.learning.card import WEIGHTS_FILENAME, ModelCard, read_card, read_weights, write_card
from crackecho.learning.networks import Network, Shape, get_network_class
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import atomic_write
from crackecho.runtime.threads import limit_to_one_thread


def compute_network_shape(card: ModelCard) -> Shape:
    _, channels, steps = card.compute_inputs(np.zeros((1, card.setup.samples))).shape
    return Shape(channels, steps, len(card.outputs))


@dataclass(frozen=True, eq=False)
class Model:
    card: ModelCard
    network: Network

    @classmethod
    def build_untrained(cls, card: ModelCard) -> Model:
        network_class = get_network_class(card.architecture)
        return cls(card, network_class(card.design, compute_network_shape(card)))

    @limit_to_one_thread()
    def predict(self, signals: np.ndarray) -> dict[str, np.ndarray]:
        """Return each output (cases,) for `signals` (cases, samples), sampled as in training."""
        self.network.eval()
        with torch.inference_mode():
            return self.card.apply_network(
                lambda inputs: self.network(torch.from_numpy(inputs)).numpy(), signals
            )

    def save(self, directory: Path) -> None:
        # safetensors refuses tensors that share memory, so tied weights are stored as copies.
        tensors = {
            name: tensor.clone(memory_format=torch.contiguous_format)
            for name, tensor in self.network.state_dict().items()
        }
        weights = safetensors.torch.save(tensors)
        with atomic_write(directory / WEIGHTS_FILENAME) as temporary_path:
            temporary_path.write_bytes(weights)
        write_card(directory, self.card, hashlib.sha256(weights).hexdigest())

    @classmethod
    def load(cls, directory: Path | str) -> Model:
        card, expected_sha256 = read_card(Path(directory))
        weights_path = Path(directory) / WEIGHTS_FILENAME
        weights = read_weights(Path(directory), expected_sha256)
        model = cls.build_untrained(card)
        try:
            model.network.load_state_dict(safetensors.torch.load(weights))
        except RuntimeError:
            raise InputError(
                f"{weights_path} does not match the current layers of {card.architecture}; "
                "train the model again"
            ) from None
        return model
