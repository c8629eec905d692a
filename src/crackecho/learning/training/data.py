"""Training examples, in memory or on disk, and the Lightning data module that batches them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np
import pytorch_lightning as pl
from torch.utils.data import DataLoader, Dataset

from crackecho.learning.card import ModelCard
from crackecho.learning.design import TrainingConfig
from crackecho.runtime.files import atomic_write

_EVALUATION_BATCH_SIZE = 128


@dataclass(frozen=True)
class StoredInputs:
    """A file of float32 rows of this `shape`. Only the requested rows are read into memory."""

    path: Path
    shape: tuple[int, ...]

    @classmethod
    def write(cls, path: Path, blocks: Iterable[np.ndarray]) -> StoredInputs:
        with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
            for block in blocks:
                file.write(block.tobytes())
        return cls(path, block.shape[1:])

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return np.memmap(self.path, np.float32, "r").reshape(-1, *self.shape)[rows]


@dataclass(frozen=True, eq=False)
class Examples(Dataset):
    """Inputs (cases, channels, steps) and standardised targets (cases, outputs).

    A NaN target is a missing label. Indexing with an array of rows gives a whole batch.
    """

    inputs: np.ndarray | StoredInputs
    targets: np.ndarray

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self.inputs[rows], self.targets[rows]

    def load_epoch(self, epoch: int) -> Examples:
        return self

    def build_loader(self, batches: list[np.ndarray] | None = None) -> DataLoader:
        """Return a loader of these `batches` of rows, or of all rows in order."""
        if batches is None:
            batches = np.array_split(np.arange(len(self)), 1 + len(self) // _EVALUATION_BATCH_SIZE)
        return DataLoader(self, batch_size=None, sampler=batches)


class ExampleSource(Protocol):
    """Gives the same number of examples for every epoch, as a function of the epoch's index."""

    def __len__(self) -> int: ...

    def load_epoch(self, epoch: int) -> Examples: ...


class SignalDataModule(pl.LightningDataModule):
    """Whole batches, whose rows depend only on `seed` and the epoch's index."""

    def __init__(
        self,
        card: ModelCard,
        config: TrainingConfig,
        training: ExampleSource,
        validation: Examples,
        seed: int,
    ) -> None:
        super().__init__()
        self.training, self.validation, self.seed = training, validation, seed
        self.card, self.near_emphasis = card, config.near_emphasis
        self.batch_size = min(config.batch_size, len(training))
        self.batch_count = len(training) // self.batch_size

    def train_dataloader(self) -> DataLoader:
        """Return the current epoch's loader. Each device gets its part of every batch."""
        assert self.trainer is not None
        epoch = self.trainer.current_epoch
        examples = self.training.load_epoch(epoch)
        order = self.draw_rows(examples, np.random.default_rng([self.seed, epoch]))
        batches = order[: self.batch_count * self.batch_size].reshape(self.batch_count, -1)
        local_batches = batches[:, self.trainer.global_rank :: self.trainer.world_size]
        return examples.build_loader(list(local_batches))

    def val_dataloader(self) -> DataLoader:
        return self.validation.build_loader()

    def draw_rows(self, examples: Examples, rng: np.random.Generator) -> np.ndarray:
        """Return one epoch's rows in random order, by systematic resampling.

        Each row's count is within 1 of its expectation, so with equal weights it is exactly 1.
        """
        locations = self.card.unscale_outputs(np.nan_to_num(examples.targets))["location_mm"]
        bounds = np.cumsum(locations**-self.near_emphasis)
        positions = (np.arange(len(examples)) + rng.random()) * bounds[-1] / len(examples)
        return rng.permutation(np.searchsorted(bounds[:-1], positions))
