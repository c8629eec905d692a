"""Training a trial's network, at the same arithmetic cost for every trial."""

import math
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from crackecho.learning.card import ModelCard
from crackecho.learning.components import Component
from crackecho.learning.design import Choices, SearchConfig, Settings
from crackecho.learning.model import Model, compute_network_shape
from crackecho.learning.networks import Network
from crackecho.learning.training.callbacks import DivergenceError
from crackecho.learning.training.data import Examples
from crackecho.learning.training.trainer import train_network

type CheckpointFiles = dict[str, bytes]  # contents by file name


def count_flops(card: ModelCard) -> int:
    """Return the floating-point operations of the network's forward pass on one signal."""
    shape = compute_network_shape(card)
    network = Model.build_untrained(card).network.eval()
    # The counter does not see inside oneDNN's fused LSTM.
    without_onednn = torch.backends.mkldnn.flags(enabled=False, allow_tf32=None)
    with without_onednn, FlopCounterMode(display=False) as counter:
        network(torch.zeros(1, shape.channels, shape.steps))
    return counter.get_total_flops()


@dataclass(frozen=True)
class _ResampledSource:
    """Epochs of `size` examples, taken in turn from one random order of `examples`."""

    examples: Examples
    size: int

    def __len__(self) -> int:
        return self.size

    def load_epoch(self, epoch: int) -> Examples:
        order = np.random.default_rng(0).permutation(len(self.examples))
        positions = np.arange(epoch * self.size, (epoch + 1) * self.size)
        return Examples(*self.examples[order.take(positions, mode="wrap")])


@dataclass(frozen=True, eq=False)
class NetworkObjective:
    """`card` and `settings` are the first trial's.

    A network that costs twice as much per signal as the first trial's gets epochs half as long.
    """

    # Unpickling these two registers a user's classes on a worker.
    network: type[Network]
    components: list[type[Component]]
    card: ModelCard
    settings: Settings
    config: SearchConfig
    training: Examples
    validation: Examples
    seed: int

    def run_epoch(
        self, choices: Choices, epoch: int, files: CheckpointFiles | None
    ) -> tuple[float, CheckpointFiles]:
        """The search's `StepFunction`: resume from `files`, and train up to `epoch`."""
        with tempfile.TemporaryDirectory() as directory:
            path = Path(directory, "trial.ckpt")
            for name, content in (files or {}).items():
                path.with_name(name).write_bytes(content)
            value = self._train_trial(choices, self.config.epochs, self.seed, path, epoch)
            return value, {file.name: file.read_bytes() for file in path.parent.iterdir()}

    def train_full_length(self, choices: Choices, seed: int) -> float:
        """Return the objective after as many epochs as `settings.training` states."""
        return self._train_trial(
            choices, self.settings.training.count_epochs(len(self.training)), seed
        )

    def _train_trial(
        self,
        choices: Choices,
        epoch_count: int,
        seed: int,
        checkpoint_path: Path | None = None,
        stop_epoch: int | None = None,
    ) -> float:
        length = {"training.epochs": epoch_count, "training.signals_shown": 0}
        settings = self.settings.with_choices({**choices, **length, "training.devices": 1})
        card = self.card.model_copy(update={"design": self.network.adapt_design(settings.network)})
        epoch_size = len(self.training) * count_flops(self.card) // count_flops(card)
        source = _ResampledSource(self.training, max(epoch_size, 2))
        arguments = (card, settings.training, source, self.validation, seed, checkpoint_path)
        try:
            _, history = train_network(*arguments, stop_epoch=stop_epoch)
        except DivergenceError:
            return math.nan
        return float(history[self.config.objective].iloc[-1])
