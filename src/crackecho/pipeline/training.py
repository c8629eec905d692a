"""One tracked training of one study's model, outside DVC."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np

from crackecho.datasets.storage import INDEX, Dataset, open_dataset
from crackecho.learning.design import MAIN_MODEL, set_dotted_value
from crackecho.learning.prediction.storage import compute_model_digest
from crackecho.learning.record import JobRecord
from crackecho.pipeline.model_directories import resolve_model_directory
from crackecho.pipeline.params import PARAMS, Params
from crackecho.pipeline.params.profiles import prefix_errors
from crackecho.pipeline.project import lock_profile, read_params_content
from crackecho.runtime.errors import InputError
from crackecho.runtime.validation import validate_model

_SETTINGS_PREFIXES = ("network.", "training.")


@dataclass(frozen=True)
class TrainedModel:
    """`scores` are on the study's test set, under the names that they have in MLflow."""

    directory: Path
    scores: dict[str, float]


def train(
    study: str,
    model: str = MAIN_MODEL,
    overrides: Mapping[str, Any] | None = None,
    init_from: Path | str | None = None,
    debug: bool = False,
) -> TrainedModel | None:
    """Train the network named `model` on `study`, in the project in the working directory.

    `overrides` are by dotted key: "network.*" and "training.*" are the settings of this training,
    and any other key is a path in params.yaml. `init_from` is a model directory or an MLflow URI.
    A `debug` run trains on one batch, saves and tracks nothing, and returns None.
    """
    overrides = overrides or {}
    choices = {key: overrides[key] for key in overrides if key.startswith(_SETTINGS_PREFIXES)}
    params = _load_params({key: overrides[key] for key in overrides if key not in choices})
    if study not in params.studies:
        raise InputError(f"unknown study {study!r}; choose from {', '.join(params.studies)}")
    # Late, so that the errors above do not wait for torch.
    from crackecho.learning.components import list_component_classes
    from crackecho.learning.networks import get_network_class
    from crackecho.learning.studies import Job, train_study
    from crackecho.pipeline import study_data

    study_data.import_project_networks()
    network, settings = get_network_class(model), study_data.resolve_settings(params, study, model)
    try:
        with prefix_errors("--set"):
            settings = settings.with_choices(choices)
    except ValueError as error:
        raise InputError(str(error)) from None
    list_component_classes(settings.training)
    initial_model = resolve_model_directory(init_from) if init_from else None
    if initial_model is None and model == MAIN_MODEL:
        initial_model = study_data.get_initial_model(params, study)
    if initial_model and (keys := [key for key in choices if key.startswith("network.")]):
        raise InputError(f"{keys[0]} cannot be set: the design is that of {initial_model}")
    initial_digest = initial_model and compute_model_digest(initial_model)

    _provide_dataset(params, params.studies[study].dataset)
    dataset, rows = study_data.load_study_data(params, study)
    # The name follows the inputs, so that repeating an interrupted command resumes it.
    inputs = (repr(settings), params.seed, dataset.digest, rows, initial_digest)
    name = f"{model}-{joblib.hash(inputs)[:8]}"
    directory = params.models / "manual" / study / name
    job = Job(network, settings, params.seed, directory, initial_model, debug)
    if debug:
        train_study(dataset, rows, [job], directory.parent, name)
        return None
    from crackecho.pipeline.tracking.live import build_logger_factory

    train_study(dataset, rows, [job], directory.parent, name, build_logger_factory(params, study))
    scores = _score_model(directory, dataset, rows["test"])
    _log_scores(params, study, directory, scores)
    return TrainedModel(directory, scores)


def _load_params(overrides: Mapping[str, Any]) -> Params:
    if not PARAMS.is_file():
        raise InputError(
            f"the current directory has no {PARAMS}; run this in a project's root directory, or "
            "create a project with `crackecho init`"
        )
    content = deepcopy(read_params_content())
    for key, value in overrides.items():
        try:
            set_dotted_value(content, key, value)
        except ValueError:
            raise InputError(
                f"--set {key}: {PARAMS} has no {key.rpartition('.')[0]}; a setting of this "
                "training is written network.KEY or training.KEY"
            ) from None
    return validate_model(Params, content, Path(f"{PARAMS} with --set") if overrides else PARAMS)


def _provide_dataset(params: Params, name: str) -> None:
    """Simulate the dataset if it is missing. One that exists is DVC's, and is never replaced.

    Recordings are imported every time, since their files may have changed.
    """
    from crackecho.pipeline.stages.add_noise import add_noise
    from crackecho.pipeline.stages.import_recordings import import_recordings
    from crackecho.pipeline.stages.simulate import simulate_dataset
    from crackecho.pipeline.stages.simulate_bench import simulate_bench

    directory = params.get_dataset_directory(name)
    if name != "experimental" and (directory / INDEX).is_file():
        _require_current_dataset(params, name, open_dataset(directory))
        return
    if name == "noisy":
        _provide_dataset(params, "uncertain")
    print(f"Writing {directory}", flush=True)
    stages = {"noisy": add_noise, "bench": simulate_bench, "experimental": import_recordings}
    with lock_profile(params.profile):
        if name in stages:
            stages[name](params)
        else:
            simulate_dataset(params, name)


def _require_current_dataset(params: Params, name: str, dataset: Dataset) -> None:
    config, case_count = params.get_beam_config(name), params.count_cases(name)
    if dataset.config != config or dataset.cases["case"].nunique() != case_count:
        raise InputError(
            f"{dataset.directory} was simulated with other `beams` or another `cases_per_beam`; "
            "delete it, or update it with `crackecho run`"
        )


def _score_model(directory: Path, dataset: Dataset, rows: np.ndarray) -> dict[str, float]:
    from crackecho.learning.metrics import compute_regression_metrics, predict_rows
    from crackecho.learning.model import Model
    from crackecho.learning.prediction.coverage import compute_coverage_metrics

    errors = compute_regression_metrics(predict_rows(Model.load(directory), dataset, rows))
    return errors | compute_coverage_metrics(directory, dataset, rows)


def _log_scores(params: Params, study: str, directory: Path, scores: dict[str, float]) -> None:
    from crackecho.pipeline.tracking.connection import connect_client, translate_store_errors
    from crackecho.pipeline.tracking.headers import build_training_header
    from crackecho.pipeline.tracking.results import RunResult, sync_result
    from crackecho.pipeline.tracking.runs import compute_path_digest

    record = JobRecord.load(directory)
    assert record is not None
    header = build_training_header(params.profile, study, record)
    result = RunResult(header, compute_path_digest(directory), scores, is_tracked_live=True)
    with translate_store_errors():
        sync_result(connect_client(), result, {})
