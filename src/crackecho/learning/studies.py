"""Training the models of one study of the beam paper."""

import sys
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path

import joblib
import numpy as np
import pandas as pd

from crackecho.datasets.beam.augmentation import draw_moves, generate_moved_blocks
from crackecho.datasets.beam.cases import TARGETS
from crackecho.datasets.splits import Rows
from crackecho.datasets.storage import Dataset
from crackecho.learning.card import ModelCard, Output, read_card
from crackecho.learning.components import read_component_sources
from crackecho.learning.design import NetworkDesign, Settings
from crackecho.learning.model import Model
from crackecho.learning.networks import Network, Ridge
from crackecho.learning.record import LoggerFactory, open_no_loggers
from crackecho.learning.training.data import Examples, StoredInputs
from crackecho.learning.training.jobs import build_job_record, run_job
from crackecho.learning.training.trainer import train_network
from crackecho.learning.transfer import transfer_model
from crackecho.runtime.errors import InputError
from crackecho.runtime.resumable import resumable_directory
from crackecho.runtime.threads import limit_to_one_thread

_SCALING_SAMPLE_SIZE = 500


@dataclass(frozen=True)
class Job:
    """`initial_model` is a model directory, whose design, scalings and weights the job starts from.

    A `debug` job trains on one batch, validates on another, prints both losses and writes nothing.
    """

    network: type[Network]
    settings: Settings
    seed: int
    output_directory: Path
    initial_model: Path | None = None
    debug: bool = False


def build_model_card(
    dataset: Dataset, rows: Rows, network: type[Network], design: NetworkDesign
) -> ModelCard:
    """Return the card for `network`. Only the training rows determine its scalings."""
    labels = dataset.cases.iloc[rows["train"]]
    card = ModelCard(
        architecture=network.name,
        setup=dataset.config.setup,
        design=network.adapt_design(design),
        ideal=dataset.ideal,
        outputs={name: Output.from_labels(labels[name].to_numpy()) for name in TARGETS},
    )
    if not card.needs_input_scaling:
        return card
    sample_rows = rows["train"][:: 1 + len(labels) // _SCALING_SAMPLE_SIZE]
    return card.fit_input_scaling(dataset.signals(sample_rows))


def build_examples(
    dataset: Dataset,
    rows: np.ndarray,
    card: ModelCard,
    path: Path | None = None,
    augmented_to: int = 0,
    seed: int = 0,
) -> Examples:
    """Return the `rows` followed by their moved copies, in memory or in a new file at `path`."""
    # A recording has further echoes, which moving its crack would not account for.
    total = augmented_to if dataset.ideal else 0
    source_rows, locations_mm = draw_moves(dataset, rows, total, seed)
    labels = dataset.cases[TARGETS]
    moved_labels = labels.iloc[source_rows].assign(location_mm=locations_mm)
    signals = chain(dataset.blocks(rows), generate_moved_blocks(dataset, source_rows, locations_mm))
    blocks = map(card.compute_inputs, signals)
    inputs = StoredInputs.write(path, blocks) if path else np.concatenate(list(blocks))
    targets = card.standardise_labels(pd.concat([labels.iloc[rows], moved_labels]).to_numpy())
    return Examples(inputs, targets)


def train_study(
    dataset: Dataset,
    rows: Rows,
    jobs: list[Job],
    checkpoint_directory: Path,
    name: str = "study",
    open_loggers: LoggerFactory = open_no_loggers,
) -> None:
    """Run the `jobs` in order, and write each one's model directory.

    Until all are done, checkpoints are kept in a hidden directory in `checkpoint_directory`, whose
    name includes `name`. A call with the same arguments resumes from them.
    """
    for job in jobs:
        if job.debug:
            _run_debug_job(dataset, rows, job)
    if not (jobs := [job for job in jobs if not job.debug]):
        return
    sources = [
        (job.network.read_source(), read_component_sources(job.settings.training)) for job in jobs
    ]
    initial_digests = [job.initial_model and read_card(job.initial_model)[1] for job in jobs]
    inputs = (dataset.digest, rows, repr(jobs), sources, initial_digests)
    examples: dict[str, tuple[Examples, Examples]] = {}
    with resumable_directory(checkpoint_directory, name, *inputs) as work, limit_to_one_thread():
        for index, job in enumerate(jobs):
            card, initial_model = _prepare_model(dataset, rows, job)
            config, design = job.settings.training, card.design
            key = f"{design.front_end}-{design.envelope_samples}-{config.augmented_to}-{job.seed}"
            key += f"-{initial_digests[index]}"
            if key not in examples:
                examples[key] = (
                    build_examples(
                        dataset, rows["train"], card, work / key, config.augmented_to, job.seed
                    ),
                    build_examples(dataset, rows["validation"], card, work / f"{key}-validation"),
                )
            training, validation = examples[key]
            record = build_job_record(
                card,
                config,
                job.seed,
                len(training),
                split_sizes={split: len(split_rows) for split, split_rows in rows.items()},
                moved_copies=len(training) - len(rows["train"]),
                dataset_digest=dataset.digest,
                dataset_path=dataset.directory.as_posix(),
                split_digest=joblib.hash((dataset.digest, rows)),
                initial_weights_sha256=initial_digests[index],
            )
            data = (training, validation, partial(dataset.blocks, rows["validation"]))
            paths = (job.output_directory, work / f"{index}.ckpt")
            run_job(record, card, *data, *paths, open_loggers, initial_model)


def _prepare_model(dataset: Dataset, rows: Rows, job: Job) -> tuple[ModelCard, Model | None]:
    """Return the job's card, and the model that it starts from."""
    if issubclass(job.network, Ridge) and (job.debug or job.initial_model):
        raise InputError(
            f"{job.network.name} is solved in closed form, so it has no batches or initial weights"
        )
    if job.initial_model is None:
        return build_model_card(dataset, rows, job.network, job.settings.network), None
    source = Model.load(job.initial_model)
    if source.card.architecture != job.network.name:
        raise InputError(
            f"{job.initial_model} has a {source.card.architecture}, not a {job.network.name}"
        )
    model = transfer_model(source, build_model_card(dataset, rows, job.network, source.card.design))
    return model.card, model


@limit_to_one_thread()
def _run_debug_job(dataset: Dataset, rows: Rows, job: Job) -> None:
    card, initial_model = _prepare_model(dataset, rows, job)
    config = job.settings.training.model_copy(update={"epochs": 1, "signals_shown": 0})
    training, validation = (
        build_examples(dataset, rows[split][: config.batch_size], card)
        for split in ("train", "validation")
    )
    _, history = train_network(
        card, config, training, validation, job.seed, initial_model=initial_model
    )
    print(
        f"{job.network.name}: one batch of shape {training.inputs.shape}; training loss "
        f"{history.train_loss.item():.4g}, validation loss {history.validation_loss.item():.4g}",
        file=sys.stderr,
    )
