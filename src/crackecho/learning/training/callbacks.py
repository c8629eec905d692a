"""Lightning callbacks.

Those that act at the start of an epoch use its first batch's hook, because Lightning skips
`on_train_epoch_start` in the first epoch after it resumes from a checkpoint.
"""

import math
import sys
from typing import Any

import numpy as np
import pytorch_lightning as pl
import torch
from torch import nn

from crackecho.learning.training.module import METRIC_NAMES
from crackecho.runtime.errors import InputError

_PROGRESS_LINE_COUNT = 20


class DivergenceError(InputError):
    """The validation loss is not finite."""


class EpochSeeding(pl.Callback):
    """Seeds torch in every epoch, so that dropout is the same in a resumed training."""

    def __init__(self, seed: int) -> None:
        self.seed = seed

    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if batch_idx == 0:
            sequence = np.random.SeedSequence([self.seed, trainer.current_epoch])
            torch.manual_seed(sequence.generate_state(1).item())


class BatchNormFreezing(pl.Callback):
    """Keeps batch normalisation's statistics fixed from the epoch with index `first_epoch`."""

    def __init__(self, first_epoch: int) -> None:
        self.first_epoch = first_epoch

    def on_train_batch_start(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, batch: Any, batch_idx: int
    ) -> None:
        if batch_idx == 0 and trainer.current_epoch >= self.first_epoch:
            for module in pl_module.modules():
                if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
                    module.eval()


class MetricHistory(pl.Callback):
    """Keeps each epoch's metrics in the checkpoint, and raises on a non-finite loss."""

    def __init__(self) -> None:
        self.rows: list[dict[str, float]] = []

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        epoch = trainer.current_epoch + 1
        metrics = {name: trainer.callback_metrics[name].item() for name in METRIC_NAMES}
        if not math.isfinite(metrics["validation_loss"]):
            raise DivergenceError(
                f"training diverged in epoch {epoch}; lower training.learning_rate"
            )
        self.rows.append({"epoch": epoch, **metrics})

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]


class EarlyStopRecorder(pl.Callback):
    """Keeps a callback's request to stop in the checkpoint, so that it also ends a resumed run."""

    def on_save_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        checkpoint["stopped_early"] = trainer.should_stop

    def on_load_checkpoint(
        self, trainer: pl.Trainer, pl_module: pl.LightningModule, checkpoint: dict[str, Any]
    ) -> None:
        trainer.should_stop = checkpoint["stopped_early"]


class ProgressPrinter(pl.Callback):
    """Prints the validation errors to standard error, in at most about 20 lines per training."""

    def __init__(self, label: str) -> None:
        self.label = label

    def on_train_epoch_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        epoch, epoch_count = trainer.current_epoch + 1, trainer.max_epochs or 1
        metrics = trainer.callback_metrics
        interval = math.ceil(epoch_count / _PROGRESS_LINE_COUNT)
        if trainer.is_global_zero and (epoch == epoch_count or epoch % interval == 0):
            print(
                f"{self.label}: epoch {epoch}/{epoch_count}, validation RMSE "
                f"{metrics['validation_location_rmse_mm']:.2f} mm, "
                f"{metrics['validation_depth_rmse_points']:.2f} points",
                file=sys.stderr,
            )
