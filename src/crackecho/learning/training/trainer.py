"""Training a network with Lightning's `Trainer`, with exact resumption from its last epoch."""

import logging
import math
import signal
import tempfile
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd
import pytorch_lightning as pl
import torch
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import Logger
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.plugins.io import TorchCheckpointIO
from pytorch_lightning.utilities.exceptions import SIGTERMException

from crackecho.learning.card import ModelCard
from crackecho.learning.components import Callback
from crackecho.learning.design import TrainingConfig
from crackecho.learning.model import Model
from crackecho.learning.training.callbacks import (
    BatchNormFreezing,
    EarlyStopRecorder,
    EpochSeeding,
    MetricHistory,
)
from crackecho.learning.training.data import Examples, ExampleSource, SignalDataModule
from crackecho.learning.training.module import RegressionModule
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import atomic_write


class _AtomicCheckpointIO(TorchCheckpointIO):
    """Lightning's own writer copies from the temporary directory, which is not atomic."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: str | Path, storage_options: Any = None
    ) -> None:
        with atomic_write(Path(path)) as temporary_path, temporary_path.open("wb") as file:
            torch.save(checkpoint, file)


def train_network(
    card: ModelCard,
    config: TrainingConfig,
    training: ExampleSource,
    validation: Examples,
    seed: int,
    checkpoint_path: Path | None = None,
    *,
    loggers: Sequence[Logger] = (),
    callbacks: Sequence[pl.Callback] = (),
    stop_epoch: int | None = None,
    initial_model: Model | None = None,
) -> tuple[Model, pd.DataFrame]:
    """Return the model of the epoch with the lowest validation loss, and every epoch's metrics.

    Training resumes from `checkpoint_path` (NAME.ckpt) if that exists, so pass a path only to
    calls with the same inputs. `stop_epoch` ends it early without changing the schedule.
    Training starts from the weights of `initial_model`, which must have the layers of `card`.
    """
    torch.manual_seed(seed)
    model = Model.build_untrained(card)
    if initial_model is not None:
        model.network.load_state_dict(initial_model.network.state_dict())
    data = SignalDataModule(card, config, training, validation, seed)
    epoch_count = config.count_epochs(len(training))
    module = RegressionModule(model, config, epoch_count * data.batch_count)
    with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings():
        # Lightning's advice (loader workers, non-empty directories) does not apply to us.
        warnings.filterwarnings("ignore", module="pytorch_lightning")
        logging.getLogger("pytorch_lightning").setLevel(logging.WARNING)
        last_path = checkpoint_path or Path(scratch, "last.ckpt")
        best_path = last_path.with_stem(f"{last_path.stem}-best")
        history = MetricHistory()
        all_callbacks = [
            EpochSeeding(seed),
            BatchNormFreezing(math.ceil((1 - config.settling_share) * epoch_count)),
            history,
            *callbacks,
            *(Callback.get_class(name)(config) for name in config.callbacks),
            EarlyStopRecorder(),
            _build_checkpoint_callback(best_path, "validation_loss"),
            _build_checkpoint_callback(last_path),
        ]
        trainer = _build_trainer(card, config, stop_epoch or epoch_count, loggers, all_callbacks)
        _run_trainer(trainer, module, data, last_path)
        # Several devices train in other processes, so the results are read from the checkpoints.
        checkpoint = _read_checkpoint(last_path)
        history.load_state_dict(checkpoint["callbacks"][history.state_key])
        module.load_state_dict(_read_checkpoint(best_path)["state_dict"])
    if len(history.rows) < (stop_epoch or epoch_count) and not checkpoint["stopped_early"]:
        raise ChildProcessError(f"a training process stopped after epoch {len(history.rows)}")
    return model, pd.DataFrame(history.rows)


def _build_checkpoint_callback(path: Path, monitor: str | None = None) -> ModelCheckpoint:
    """Save the whole state after every epoch, or with `monitor`, the best epoch's weights."""
    return ModelCheckpoint(
        path.parent,
        path.stem,
        monitor=monitor,
        save_weights_only=monitor is not None,
        save_on_train_epoch_end=True,
        enable_version_counter=False,
    )


def _build_trainer(
    card: ModelCard,
    config: TrainingConfig,
    max_epochs: int,
    loggers: Sequence[Logger],
    callbacks: list[pl.Callback],
) -> pl.Trainer:
    use_cuda = torch.cuda.is_available()
    if use_cuda and config.devices > (gpu_count := torch.cuda.device_count()):
        raise InputError(f"training.devices is {config.devices}, but CUDA finds only {gpu_count}")
    return pl.Trainer(
        max_epochs=max_epochs,
        accelerator="cuda" if use_cuda else "cpu",
        devices=config.devices,
        strategy="ddp_spawn" if config.devices > 1 else "auto",
        # Half precision is faster only on the long raw input.
        precision="16-mixed" if use_cuda and card.design.front_end == "raw" else "32-true",
        gradient_clip_val=config.gradient_clip,
        logger=list(loggers) or False,
        callbacks=callbacks,
        # Without the explicit environment, Lightning treats a SLURM job's tasks as our processes.
        plugins=[LightningEnvironment(), _AtomicCheckpointIO()],
        reload_dataloaders_every_n_epochs=1,
        use_distributed_sampler=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        num_sanity_val_steps=0,
    )


def _run_trainer(
    trainer: pl.Trainer, module: RegressionModule, data: SignalDataModule, checkpoint_path: Path
) -> None:
    resume_path = checkpoint_path if checkpoint_path.exists() else None
    with suppress(SIGTERMException):  # a SystemExit with status 0
        trainer.fit(module, datamodule=data, ckpt_path=resume_path, weights_only=True)
    if trainer.received_sigterm:
        raise SystemExit(128 + signal.SIGTERM)


def _read_checkpoint(path: Path) -> dict[str, Any]:
    return torch.load(path, map_location="cpu", weights_only=True)
