"""Addresses of shared services: from the environment, else from a `.env` file that git ignores."""

import os
import re

from dotenv import dotenv_values

from crackecho.runtime.errors import InputError
from crackecho.runtime.files import get_project_root

SCHEDULER = "DASK_SCHEDULER_ADDRESS"
MLFLOW = "MLFLOW_TRACKING_URI"
OPTUNA = "CRACKECHO_OPTUNA_STORAGE"


def _read_dotenv() -> dict[str, str]:
    values = dotenv_values(get_project_root() / ".env")
    return {name: value for name, value in values.items() if value}


def get_service_address(service: str) -> str | None:
    """Return the value of the variable `service`. It is logged, so a password in it is refused."""
    address = os.environ.get(service) or _read_dotenv().get(service)
    if address and re.search(r"://[^/@]*:.*@|[?&]password=", address):
        raise InputError(
            f"{service} contains a password; move it to PGPASSWORD or MLFLOW_TRACKING_PASSWORD"
        )
    return address


def export_credentials() -> None:
    """Copy the variables of `.env`, such as passwords, to the environment if they are unset."""
    os.environ.update(_read_dotenv() | dict(os.environ))


def build_unreachable_error(service: str, error: Exception) -> InputError:
    cause = " ".join(str(error).split())[:200]
    return InputError(f"{service} cannot be used ({cause}); check its address and password")
