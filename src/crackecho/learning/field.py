"""The field model: trained on newly simulated signals with bench effects, intact beams included."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from crackecho.datasets.beam.bench import MeasurementConfig, draw_specimens, simulate_recordings
from crackecho.datasets.beam.config import SetupConfig
from crackecho.learning.card import ModelCard, Output
from crackecho.learning.components import read_component_sources
from crackecho.learning.design import MAIN_MODEL, FieldModelConfig
from crackecho.learning.record import LoggerFactory, open_no_loggers
from crackecho.learning.training.data import Examples
from crackecho.learning.training.jobs import build_job_record, run_job
from crackecho.runtime.parallel import parallel_map_local
from crackecho.runtime.resumable import resumable_directory
from crackecho.runtime.threads import limit_to_one_thread

_VALIDATION_SHARE = 0.15
_SIMULATION_BATCH_SIZE = 1024


def compute_field_labels(specimens: pd.DataFrame) -> pd.DataFrame:
    """`cracked` is 0 or 1. `log_transit` is log(thickness / shear speed), with the ratio in s."""
    shear_modulus = specimens.youngs_gpa * 1e9 / (2 * (1 + specimens.poisson))
    shear_speed = np.sqrt(shear_modulus / specimens.density_kg_m3)
    cracked = specimens.depth_percent > 0
    labels = {
        "cracked": cracked.astype(float),
        "location_mm": specimens.location_mm,
        "depth_percent": specimens.depth_percent.where(cracked),
        "log_transit": np.log(specimens.thickness_mm / 1e3 / shear_speed),
    }
    return pd.DataFrame(labels)


def simulate_field_signals(
    bench: MeasurementConfig, setup: SetupConfig, count: int, rng: np.random.Generator
) -> tuple[np.ndarray, pd.DataFrame]:
    """Return `count` signals and their labels. Some are truncated, as users' records can be."""
    specimens = draw_specimens(bench, count, rng)
    signals = simulate_recordings(specimens, bench, setup.build_setup(), rng)
    signals -= np.median(signals, axis=1, keepdims=True)
    recorded = np.arange(setup.samples) < setup.samples * rng.uniform(0.85, 1.05, (count, 1))
    return signals * recorded, compute_field_labels(specimens)


@dataclass(frozen=True)
class _SimulatedSource:
    """Simulates `count` new signals for each epoch."""

    card: ModelCard
    bench: MeasurementConfig
    count: int
    seed: int

    def __len__(self) -> int:
        return self.count

    def list_blocks(self, epoch: int) -> list[tuple[int, int]]:
        """Return the (epoch, first row) of each block of signals."""
        return [(epoch, start) for start in range(0, self.count, _SIMULATION_BATCH_SIZE)]

    def simulate_block(self, epoch: int, start: int) -> tuple[np.ndarray, pd.DataFrame]:
        rng = np.random.default_rng([self.seed, 4, epoch + 2, start])
        count = min(_SIMULATION_BATCH_SIZE, self.count - start)
        return simulate_field_signals(self.bench, self.card.setup, count, rng)

    def build_block_examples(self, epoch: int, start: int) -> tuple[np.ndarray, np.ndarray]:
        signals, labels = self.simulate_block(epoch, start)
        return self.card.compute_inputs(signals), self.card.standardise_labels(labels.to_numpy())

    def load_epoch(self, epoch: int) -> Examples:
        blocks = parallel_map_local(self.build_block_examples, self.list_blocks(epoch))
        return Examples(*map(np.concatenate, zip(*blocks, strict=True)))


@limit_to_one_thread()
def train_field_model(
    bench: MeasurementConfig,
    setup: SetupConfig,
    config: FieldModelConfig,
    seed: int,
    output_directory: Path,
    open_loggers: LoggerFactory = open_no_loggers,
) -> None:
    """Train for the burst and sensor of `setup`. Checkpoints are kept beside `output_directory`."""
    sampling = config.compute_sampling(setup.frequency_khz)
    labels = compute_field_labels(draw_specimens(bench, 10_000, np.random.default_rng([seed, 4])))
    card = ModelCard(
        architecture=MAIN_MODEL,
        setup=SetupConfig.model_validate(setup.model_dump() | sampling),
        design=config.network,
        ideal=False,
        outputs={str(name): Output.from_labels(labels[name].to_numpy()) for name in labels},
    )
    if card.needs_input_scaling:
        signals, _ = _SimulatedSource(card, bench, config.signals_per_epoch, seed).simulate_block(
            0, 0
        )
        card = card.fit_input_scaling(signals)
    training = _SimulatedSource(card, bench, config.signals_per_epoch, seed)
    validation_source = replace(training, count=round(_VALIDATION_SHARE * len(training)))
    validation = validation_source.load_epoch(-1)

    def simulate_validation_signals() -> Iterator[np.ndarray]:
        blocks = validation_source.list_blocks(-1)
        return (validation_source.simulate_block(*block)[0] for block in blocks)

    sizes = {"train": len(training), "validation": len(validation)}
    record = build_job_record(card, config.training, seed, len(training), split_sizes=sizes)
    inputs = repr((bench, setup, config, seed, read_component_sources(config.training)))
    with resumable_directory(output_directory.parent, output_directory.name, inputs) as work:
        paths = (output_directory, work / "last.ckpt")
        run_job(
            record, card, training, validation, simulate_validation_signals, *paths, open_loggers
        )
