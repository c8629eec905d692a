"""Opening the MLflow store and its experiments. Concurrent stages may call all of this."""

import json
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow
from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from crackecho.pipeline.tracking import stores
from crackecho.runtime import services
from crackecho.runtime.errors import translate_database_errors
from crackecho.runtime.files import atomic_write, build_sqlite_url, get_project_root

SCORES_VIEW = "scores"
SCORES_VIEW_TAG = f"mlflow.sharedViewState.{SCORES_VIEW}"

_SCORE_COLUMNS = [
    "tags.`profile`",
    "tags.`study`",
    "metrics.`location_rmse_mm`",
    "metrics.`depth_rmse_points`",
]
_EXPERIMENT_TAGS = {
    # Without this tag, the UI opens the experiment in its GenAI view.
    "mlflow.experimentKind": "custom_model_development",
    # A link can select the columns of the runs table only through a saved view.
    SCORES_VIEW_TAG: json.dumps(
        {"searchFilter": "tags.kind = 'training'", "selectedColumns": _SCORE_COLUMNS}
    ),
}


def connect_client() -> MlflowClient:
    """Return a client of the active store, after creating the project's database if needed."""
    for logger_name in ("mlflow", "alembic"):
        logging.getLogger(logger_name).setLevel(logging.ERROR)
    # This logger prints the traceback of each database error that is then raised anyway.
    logging.getLogger("mlflow.store.db.utils").setLevel(logging.CRITICAL)
    os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "4")
    os.environ.setdefault("MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT", "true")
    os.environ.setdefault("MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR", "false")
    with translate_store_errors():
        if not stores.is_shared_store():
            _create_local_database()
        mlflow.set_tracking_uri(stores.get_mlflow_uri())
        client = MlflowClient()
        client.search_experiments(max_results=1)
    return client


@contextmanager
def translate_store_errors() -> Iterator[None]:
    """Turn an MlflowException into an InputError that names the store."""
    try:
        with translate_database_errors():
            yield
    except MlflowException as error:
        service = f"MLflow at {stores.get_mlflow_uri()}"
        raise services.build_unreachable_error(service, error) from error


def open_experiment(client: MlflowClient, name: str) -> str:
    """Return the ID of this project's experiment `name`, creating or restoring it if needed."""
    qualified_name = stores.qualify_name(name)
    with stores.build_lock("store"):
        experiment = client.get_experiment_by_name(qualified_name)
        if experiment is None:
            is_server = stores.get_mlflow_uri().startswith("http")
            location = None if is_server else (get_project_root() / stores.ARTIFACTS).as_uri()
            return client.create_experiment(qualified_name, location, _EXPERIMENT_TAGS)
        if experiment.lifecycle_stage == "deleted":  # A deleted experiment keeps its name reserved.
            client.restore_experiment(experiment.experiment_id)
        for key, value in _EXPERIMENT_TAGS.items():
            if experiment.tags.get(key) != value:
                client.set_experiment_tag(experiment.experiment_id, key, value)
        return str(experiment.experiment_id)


def _create_local_database() -> None:
    """Create the database atomically: MLflow cannot open one whose schema is incomplete."""
    path = get_project_root() / stores.MLFLOW_FILE
    with stores.build_lock("store"):
        if path.is_file() and path.stat().st_size:
            return
        # MLflow keeps the file open, so Windows allows copying it but not renaming it.
        with TemporaryDirectory(ignore_cleanup_errors=True) as directory:
            template_path = Path(directory, path.name)
            MlflowClient(build_sqlite_url(template_path)).search_experiments()
            with atomic_write(path) as temp_path:
                template_path.copy(temp_path)
