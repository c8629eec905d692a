"""The results of the search, the beam studies and the diagnosis, read from the stages' outputs.

Datasets and PyTorch are loaded only if a model must be logged or compared.
"""

import json
import math
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crackecho.datasets.beam.cases import TARGETS
from crackecho.learning.card import HISTORY_FILENAME
from crackecho.learning.design import MAIN_MODEL
from crackecho.learning.record import JobRecord
from crackecho.pipeline.params import Params
from crackecho.pipeline.tracking.headers import (
    DIAGNOSIS_EXPERIMENT,
    FIELD_STUDY,
    build_training_header,
)
from crackecho.pipeline.tracking.registry import ModelSource
from crackecho.pipeline.tracking.results import RunResult
from crackecho.pipeline.tracking.runs import RunHeader, compute_path_digest, compute_text_digest
from crackecho.runtime.errors import InputError

_LOADER_MODULE = "crackecho.pipeline.serving"
_REQUIREMENTS = ("numpy", "onnxruntime", "pandas", "pydantic", "threadpoolctl")
_MAX_VALIDATION_SIGNALS = 1000
_IDEAL_DESCRIPTION = "ideal simulated signals, so use `crackecho diagnose` for recordings"
_DATASET_DESCRIPTIONS = {
    "bench": "simulated recordings with bench effects",
    "experimental": "the recordings in data/experimental",
}

type _LabelledSignals = tuple[np.ndarray, pd.DataFrame]


def load_results(params: Params) -> Iterator[RunResult]:
    for model, search in json.loads(params.search_path.read_bytes())["models"].items():
        if search["trials"]:
            yield _build_search_result(params.profile, model, search)
    for study in params.studies:
        yield from _load_study_results(params, study)
    for name in params.series:
        yield _load_series_result(params, name)
    if params.active.calibration_signals:
        yield _load_field_result(params)
        yield _load_check_result(params, "calibration")
    yield _load_check_result(params, "experiment")


def _build_search_result(profile: str, model: str, search: Mapping[str, Any]) -> RunResult:
    tags = {"profile": profile, "model": model, "optuna_study": search["study_name"]}
    digest, objective = compute_text_digest(repr(search)), search["objective"]
    trials = [
        RunResult(
            RunHeader(
                "search",
                f"{model}-trial-{trial['number']}",
                trial["choices"],
                tags | {"kind": "trial", "state": trial["state"]},
            ),
            digest,
            curves={objective: dict(enumerate(trial["values"], 1))},
        )
        for trial in search["trials"]
    ]
    header = RunHeader("search", f"{model}-search", search["best"], tags | {"kind": "search"})
    scores = _flatten_numbers({"importance": search["importances"], "check": search["check"]})
    return RunResult(header, digest, scores, children=trials)


def _load_study_results(params: Params, study: str) -> Iterator[RunResult]:
    report_directory = params.reports / "studies" / study
    table = pd.read_csv(report_directory / "scores.csv")
    # The split's sizes are parameters of the run already.
    table = table.set_index(["model", "seed", "method"]).filter(
        regex="^(location|depth|abstained)_"
    )
    for (model, seed), directory in params.get_model_directories(study).items():
        scores = {
            name if method == "network" else f"{method}_{name}": value
            for method, row in table.sort_index().loc[model, seed].iterrows()
            for name, value in row.dropna().items()
        }
        record, artifacts, source = _load_record(directory), [], None
        if (model, seed) == (MAIN_MODEL, params.seed):
            artifacts = _list_files(report_directory)
            source = _build_model_source(
                f"crackecho-{params.profile}-{study}",
                directory,
                f"MC-SE-BiH of the {study} study in the {params.profile} profile. It learned from "
                f"{_DATASET_DESCRIPTIONS.get(params.studies[study].dataset, _IDEAL_DESCRIPTION)}.",
                partial(_load_validation_signals, params, study),
                str(record.split_digest),
            )
        header = build_training_header(params.profile, study, record)
        yield _build_training_result(header, directory, scores, artifacts, source)


def _load_series_result(params: Params, name: str) -> RunResult:
    directory = params.reports / "series" / name
    metrics = _flatten_numbers(json.loads((directory / "metrics.json").read_bytes()))
    tags = {"kind": "series", "profile": params.profile}
    header = RunHeader(name, f"{name}-summary", {"seed": params.seed}, tags)
    digest = compute_path_digest(directory / "metrics.json")
    return RunResult(header, digest, metrics, artifacts=_list_files(directory))


def _load_field_result(params: Params) -> RunResult:
    directory = params.models / FIELD_STUDY
    source = _build_model_source(
        f"crackecho-{params.profile}-{FIELD_STUDY}",
        directory,
        f"The field model of the {params.profile} profile. It learned from simulated recordings "
        "with bench effects, and proposes starting points to `crackecho diagnose`.",
        partial(_simulate_field_validation, params, directory),
        "fresh signals",
    )
    header = build_training_header(params.profile, FIELD_STUDY, _load_record(directory))
    return _build_training_result(header, directory, {}, [], source)


def _load_check_result(params: Params, stage: str) -> RunResult:
    """Log every number in the stage's metrics.json, and every file beside it."""
    directory = params.reports / stage
    metrics = json.loads((directory / "metrics.json").read_bytes())
    data_kind = "simulated" if metrics.pop("simulated", True) else "measured"
    tags = {"kind": stage, "profile": params.profile, "data": data_kind}
    header = RunHeader(DIAGNOSIS_EXPERIMENT, f"{stage}-{data_kind}", {"seed": params.seed}, tags)
    digest = compute_path_digest(directory / "metrics.json")
    return RunResult(header, digest, _flatten_numbers(metrics), artifacts=_list_files(directory))


def _build_training_result(
    header: RunHeader,
    directory: Path,
    scores: Mapping[str, float],
    artifacts: list[Path],
    source: ModelSource | None,
) -> RunResult:
    history_path = directory / HISTORY_FILENAME
    curves = pd.read_csv(history_path, index_col="epoch").to_dict() if history_path.exists() else {}
    digest = compute_path_digest(directory)
    return RunResult(header, digest, scores, curves, artifacts, model=source, is_tracked_live=True)


def _build_model_source(
    name: str,
    directory: Path,
    summary: str,
    load_validation: Callable[[int], _LabelledSignals],
    training_data: str,
) -> ModelSource:
    """`load_validation` takes the largest number of signals to return."""
    load_cached = cache(load_validation)
    return ModelSource(
        name,
        directory,
        _LOADER_MODULE,
        f"{summary} It maps raw float32 signals (rows, samples), sampled as in training, to "
        "`location_mm`, `depth_percent` and their 95 % intervals, which are null if there is a "
        "`reason` why the signal is unlike the training set.",
        lambda: load_cached(1)[0].astype(np.float32),
        lambda model: _compute_relative_rmse(model, *load_cached(_MAX_VALIDATION_SIGNALS)),
        training_data,
        _REQUIREMENTS,
    )


def _load_record(directory: Path) -> JobRecord:
    if (record := JobRecord.load(directory)) is None:
        raise InputError(f"{directory} does not record its training; run `crackecho run`")
    return record


def _load_validation_signals(params: Params, study: str, max_count: int) -> _LabelledSignals:
    from crackecho.pipeline.study_data import load_study_data

    dataset, split = load_study_data(params, study)
    rows = split["validation"][:: math.ceil(len(split["validation"]) / max_count)]
    return dataset.signals(rows), dataset.cases.iloc[rows]


def _simulate_field_validation(params: Params, directory: Path, count: int) -> _LabelledSignals:
    from crackecho.learning.field import simulate_field_signals
    from crackecho.learning.model import Model

    setup, rng = Model.load(directory).card.setup, np.random.default_rng([params.seed, 5])
    return simulate_field_signals(params.suited_bench, setup, count, rng)


def _compute_relative_rmse(model: Any, signals: np.ndarray, cases: pd.DataFrame) -> float:
    """Return the RMSE over the labels' standard deviation, averaged over location and depth.

    Signals for which the model abstains count too, so that abstaining gains nothing.
    """
    labels = cases[TARGETS].reset_index(drop=True)
    errors = pd.DataFrame(model.get_raw_model().estimate(signals))[TARGETS] - labels
    scales = labels.std().where(labels.std() > 0, 1)
    return float(np.mean((errors**2).mean() ** 0.5 / scales))


def _flatten_numbers(content: Mapping[str, Any]) -> dict[str, float]:
    """Return the numbers in nested objects, under names that MLflow accepts."""
    return {
        re.sub(r"[^\w./ -]", "_", key): float(value)
        for key, value in pd.json_normalize(dict(content), sep="/").to_dict("records")[0].items()
        if isinstance(value, int | float)
    }


def _list_files(directory: Path) -> list[Path]:
    return sorted(filter(Path.is_file, directory.glob("[!.]*")))
