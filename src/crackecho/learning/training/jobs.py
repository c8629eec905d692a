"""Running one tracked job: record it, fit its model, and write its model directory."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, cast

import numpy as np

from crackecho.learning.card import HISTORY_FILENAME, ModelCard
from crackecho.learning.design import NetworkDesign, Settings, TrainingConfig
from crackecho.learning.model import Model, compute_network_shape
from crackecho.learning.networks import Ridge, get_network_class
from crackecho.learning.prediction.preparation import prepare_model
from crackecho.learning.record import JobRecord, LoggerFactory
from crackecho.learning.training.callbacks import ProgressPrinter
from crackecho.learning.training.data import Examples, ExampleSource
from crackecho.learning.training.ridge import solve_ridge
from crackecho.learning.training.trainer import train_network
from crackecho.runtime.files import write_csv


class _AccessRecorder:
    """A proxy for a design that records which keys a network's constructor reads."""

    def __init__(self, design: NetworkDesign) -> None:
        self.design = design
        self.accessed_keys: set[str] = set()

    def __getattr__(self, key: str) -> Any:
        self.accessed_keys.add(key)
        return getattr(self.design, key)


def build_job_record(
    card: ModelCard, config: TrainingConfig, seed: int, signal_count: int, **data_fields: Any
) -> JobRecord:
    """`signal_count` is the size of an epoch. `data_fields` are passed to `JobRecord`."""
    recorder = _AccessRecorder(card.design)
    network_class = get_network_class(card.architecture)
    network = network_class(cast(NetworkDesign, recorder), compute_network_shape(card))
    keys = recorder.accessed_keys | {"front_end"}
    if card.design.front_end != "raw":
        keys.add("envelope_samples")
    return JobRecord(
        model=card.architecture,
        settings=Settings(network=card.design, training=config),
        design_keys=tuple(key for key in NetworkDesign.model_fields if key in keys),
        seed=seed,
        epochs=0 if isinstance(network, Ridge) else config.count_epochs(signal_count),
        parameter_count=sum(parameter.numel() for parameter in network.parameters()),
        **data_fields,
    )


def run_job(
    record: JobRecord,
    card: ModelCard,
    training: ExampleSource,
    validation: Examples,
    validation_signals: Callable[[], Iterable[np.ndarray]],
    output_directory: Path,
    checkpoint_path: Path,
    open_loggers: LoggerFactory,
    initial_model: Model | None = None,
) -> None:
    """Fit the model, and write it to `output_directory` with its record, history and calibration.

    `validation_signals` yields the raw signals of `validation`, in blocks.
    """
    with open_loggers(record, output_directory, checkpoint_path) as loggers:
        if record.epochs:
            progress = ProgressPrinter(f"{record.model}, seed {record.seed}")
            arguments = (record.settings.training, training, validation, record.seed)
            model, history = train_network(
                card,
                *arguments,
                checkpoint_path,
                loggers=loggers,
                callbacks=[progress],
                initial_model=initial_model,
            )
            write_csv(output_directory / HISTORY_FILENAME, history)
        else:
            model, metrics = solve_ridge(card, training.load_epoch(0), validation)
            (output_directory / HISTORY_FILENAME).unlink(missing_ok=True)
            for logger in loggers:
                logger.log_metrics(metrics, step=1)
        record.save(output_directory)
        model.save(output_directory)
        labels = card.unscale_outputs(validation.targets)
        prepare_model(model, output_directory, validation_signals(), labels)
