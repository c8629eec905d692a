"""Fetching a logged model's own directory from MLflow. None of the model's code is imported."""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from crackecho.pipeline.tracking import runs, stores
from crackecho.pipeline.tracking.connection import connect_client
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import atomic_write, get_project_root
from crackecho.waves.tables.cache import get_cache_directory


def download_model(uri: str) -> Path:
    """Return the data directory of the MLflow model at `uri`, which may be a local path.

    A remote model is copied to the cache, under a name that depends only on its content.
    """
    if Path(uri).is_dir():
        return _find_data_directory(Path(uri), uri)
    if not (stores.is_shared_store() or (get_project_root() / stores.MLFLOW_FILE).is_file()):
        raise InputError(
            f"{uri} needs a model registry, but there is no {stores.MLFLOW_FILE} here; run this in "
            "a project's root directory, or set MLFLOW_TRACKING_URI"
        )
    client = connect_client()
    with TemporaryDirectory() as temp_directory:
        try:
            root = Path(mlflow.artifacts.download_artifacts(uri, dst_path=temp_directory))
        except MlflowException as error:
            names = ", ".join(model.name for model in client.search_registered_models()) or "none"
            cause = " ".join(error.message.split())[:200]
            raise InputError(
                f"{uri} cannot be loaded ({cause}); give models:/NAME@champion or "
                f"models:/NAME/VERSION. Registered names: {names}"
            ) from None
        source = _find_data_directory(root, uri)
        target = get_cache_directory() / "models" / runs.compute_path_digest(source)
        for path in filter(Path.is_file, source.iterdir()):
            with atomic_write(target / path.name) as temp_path:
                shutil.copyfile(path, temp_path)
    return target


def _find_data_directory(root: Path, uri: str) -> Path:
    flavors = Model.load(root).flavors if (root / "MLmodel").is_file() else {}
    data_path = flavors.get(mlflow.pyfunc.FLAVOR_NAME, {}).get("data")
    if not data_path or not (root / data_path).is_dir():
        raise InputError(
            f"{uri} is not a crackecho model, or its artifacts are lost; `crackecho run` restores "
            "those of the current outputs"
        )
    return root / data_path
