"""The model registry: one version for each distinct model directory, and the `champion` alias."""

import importlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version as get_package_version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import mlflow
import numpy as np
from mlflow import MlflowClient
from mlflow.entities import LoggedModelOutput, Run
from mlflow.entities.model_registry import ModelVersion
from mlflow.exceptions import MlflowException
from mlflow.models import infer_signature

from crackecho.pipeline.pyfunc import copy_import_closure
from crackecho.pipeline.tracking import runs, stores
from crackecho.runtime.errors import InputError

CHAMPION = "champion"
_TRAINING_DATA_TAG, _LOST_TO_TAG = "learned_from", "lost_to_version"


@dataclass(frozen=True)
class ModelSource:
    """A model directory to register. `loader_module` defines MLflow's `_load_pyfunc`.

    `requirements` are the distributions that the loader needs, besides MLflow and its own.
    `compute_error` scores a loaded pyfunc model on the current validation data. `training_data`
    identifies the dataset and split: a version trained on others may have seen that validation
    data, so the two cannot be compared. Both callables run only when the registry must change.
    """

    name: str
    directory: Path
    loader_module: str
    description: str
    load_input_example: Callable[[], np.ndarray]
    compute_error: Callable[[Any], float]
    training_data: str = "fresh signals"
    requirements: tuple[str, ...] = ()


def register_model(client: MlflowClient, source: ModelSource, run: Run) -> str:
    """Register `source` unless it is a version already, and return its logged model's ID.

    Lost or damaged artifacts of that version are restored, and the alias is updated.
    """
    name, content = stores.qualify_name(source.name), runs.compute_path_digest(source.directory)
    versions = client.search_model_versions(f"name = '{name}' and tags.content = '{content}'")
    version = versions[0] if versions else _create_version(client, name, source, run, content)
    model_id = str(version.source).removeprefix("models:/")
    if versions and not _has_intact_artifacts(version):
        _log_artifacts(source, model_id)
    _promote_champion(client, source, version)
    return model_id


def _create_version(
    client: MlflowClient, name: str, source: ModelSource, run: Run, content: str
) -> ModelVersion:
    run_id = run.info.run_id
    model_id = client.create_logged_model(
        run.info.experiment_id, source.name, run_id, params=run.data.params
    ).model_id
    _log_artifacts(source, model_id)
    client.log_outputs(run_id, [LoggedModelOutput(model_id, step=0)])
    if client.search_registered_models(f"name = '{name}'"):
        client.update_registered_model(name, source.description)
    else:
        client.create_registered_model(name, description=source.description)
    tags = {runs.CONTENT_TAG: content, _TRAINING_DATA_TAG: source.training_data}
    return client.create_model_version(
        name, f"models:/{model_id}", run_id, tags, description=source.description, model_id=model_id
    )


def _log_artifacts(source: ModelSource, model_id: str) -> None:
    """Log the model's files, and reload it: MLflow logs a broken model without an error."""
    example = source.load_input_example()
    loader = importlib.import_module(source.loader_module)
    expected = loader._load_pyfunc(str(source.directory)).predict(example)
    # Without a local version such as "+cpu", which no index has.
    requirements = [
        f"{name}=={get_package_version(name).partition('+')[0]}"
        for name in ("mlflow", *source.requirements)
    ]
    with TemporaryDirectory() as temp_directory:
        package = copy_import_closure(source.loader_module, Path(temp_directory))
        mlflow.pyfunc.log_model(
            model_id=model_id,
            name=source.name,
            loader_module=source.loader_module,
            data_path=str(source.directory),
            code_paths=[str(package)] if package.is_dir() else None,
            signature=infer_signature(example, expected),
            input_example=example,
            pip_requirements=requirements,
        )
    if not mlflow.pyfunc.load_model(f"models:/{model_id}").predict(example).equals(expected):
        raise RuntimeError(f"{source.name} predicts other values after reloading from MLflow")


def _has_intact_artifacts(version: ModelVersion) -> bool:
    with TemporaryDirectory() as directory:
        try:
            path = Path(mlflow.artifacts.download_artifacts(version.source, dst_path=directory))
        except MlflowException, OSError:
            return False
        digest = runs.compute_path_digest(path / "data")
        return (path / "MLmodel").is_file() and digest == version.tags.get(runs.CONTENT_TAG)


def _promote_champion(client: MlflowClient, source: ModelSource, version: ModelVersion) -> None:
    """Move the alias to `version`, unless the champion has the same split and no higher error."""
    name, number = version.name, str(version.version)
    champion_number = str(client.get_registered_model(name).aliases.get(CHAMPION, ""))
    if champion_number == number:
        return
    champion = client.get_model_version(name, champion_number) if champion_number else None
    if (
        champion
        and champion.tags.get(_TRAINING_DATA_TAG) == source.training_data
        and _has_intact_artifacts(champion)
    ):
        if version.tags.get(_LOST_TO_TAG) == champion_number:
            return
        if _compute_error(source, champion) <= _compute_error(source, version):
            client.set_model_version_tag(name, number, _LOST_TO_TAG, champion_number)
            return
    client.set_registered_model_alias(name, CHAMPION, number)


def _compute_error(source: ModelSource, version: ModelVersion) -> float:
    """Return infinity for a version that the current code or input length no longer suits."""
    try:
        return source.compute_error(
            mlflow.pyfunc.load_model(f"models:/{version.name}/{version.version}")
        )
    except InputError, MlflowException:
        return math.inf
