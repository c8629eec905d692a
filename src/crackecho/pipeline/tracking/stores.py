"""Locations of the MLflow and Optuna stores: files in the project, or a team's servers."""

import re
import secrets
from pathlib import Path

from filelock import FileLock

from crackecho.runtime import services
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import build_sqlite_url, get_project_root, write_text

TRACKING = Path("tracking")
MLFLOW_FILE = TRACKING / "mlflow.db"
ARTIFACTS = TRACKING / "artifacts"
LOCKS = TRACKING / "locks"
PROJECT_ID_FILE = TRACKING / "project-id"
PROJECT_VARIABLE = "CRACKECHO_PROJECT"


def get_optuna_database() -> Path | str:
    """Return the configured database URL, or else the project's SQLite file."""
    services.export_credentials()
    address = services.get_service_address(services.OPTUNA)
    return address or get_project_root() / TRACKING / "optuna.db"


def get_mlflow_uri() -> str:
    """Return the configured tracking URI, or else that of the project's SQLite file."""
    services.export_credentials()
    address = services.get_service_address(services.MLFLOW)
    if address in (None, f"sqlite:///{MLFLOW_FILE.as_posix()}"):
        return _get_local_mlflow_uri()
    return str(address)


def is_shared_store() -> bool:
    """Return whether MLflow logs anywhere but to the project's own SQLite file."""
    return get_mlflow_uri() != _get_local_mlflow_uri()


def qualify_name(name: str) -> str:
    """Return the name of an experiment or registered model in the active MLflow store.

    On a shared store it is prefixed with the project's name and a dot, so that two projects never
    write to one experiment or move each other's aliases.
    """
    return f"{_get_project_name()}.{name}" if is_shared_store() else name


def build_lock(name: str) -> FileLock:
    """Return a project-wide lock. The operating system releases it when its process ends."""
    directory = get_project_root() / LOCKS
    directory.mkdir(parents=True, exist_ok=True)
    return FileLock(directory / f"{name}.lock")


def _get_local_mlflow_uri() -> str:
    return build_sqlite_url(get_project_root() / MLFLOW_FILE)


def _get_project_name() -> str:
    """Return CRACKECHO_PROJECT, or else the directory's name and a random, stored suffix."""
    if name := services.get_service_address(PROJECT_VARIABLE):
        if not re.fullmatch(r"[\w-]+", name):
            raise InputError(
                f"{PROJECT_VARIABLE} is {name!r}; use only letters, digits, hyphens and underscores"
            )
        return name
    root = get_project_root()
    with build_lock("project-id"):
        if not (root / PROJECT_ID_FILE).is_file():
            write_text(root / PROJECT_ID_FILE, secrets.token_hex(3))
    suffix = (root / PROJECT_ID_FILE).read_text(encoding="utf-8").strip()
    return re.sub(r"[^\w-]+", "-", f"{root.name}-{suffix}")
