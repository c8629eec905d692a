"""A project's directory: its layout, its parameters, and running git and DVC in it."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from crackecho.pipeline.params import PARAMS, Params
from crackecho.runtime.errors import InputError
from crackecho.runtime.validation import read_yaml, validate_model

EXPERIMENTAL = Path("data/experimental")
TRACKING_DIRECTORY = Path("tracking")
DVC_COMMAND = (sys.executable, "-m", "dvc", "--wait-for-lock")


def require_project() -> None:
    if not PARAMS.is_file() or not Path(".dvc").is_dir():
        raise InputError(
            "the current directory has no params.yaml or no .dvc; run this in a project's root "
            "directory, or create a project with `crackecho init`"
        )


def load_project_params(profile: str | None = None) -> Params:
    """Validate params.yaml, with `profile` in place of the one that it names."""
    content = read_params_content()
    if profile is not None and isinstance(content, dict):
        content = content | {"profile": profile}
    return validate_model(Params, content, PARAMS)


def read_params_content() -> Any:
    """The current, unvalidated content of params.yaml. Callers share it, and must not change it."""
    return _parse_params(PARAMS.read_bytes())


@lru_cache(maxsize=1)
def _parse_params(_cache_key: bytes) -> Any:
    return read_yaml(PARAMS)


def get_state_directory(profile: str) -> Path:
    """A profile's fingerprints, stage logs and journal. All of it may be deleted."""
    return TRACKING_DIRECTORY / "pipeline" / profile


@contextmanager
def lock_profile(profile: str) -> Iterator[None]:
    """Refuse to start while `crackecho run` is running the same profile in this directory."""
    try:
        lock = FileLock(get_state_directory(profile) / "run.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"`crackecho run` is already running profile {profile} here") from None
    with lock:
        yield


def prepare_project_directory() -> None:
    """Create the empty directory that a stage depends on, which git cannot store."""
    EXPERIMENTAL.mkdir(parents=True, exist_ok=True)


def build_dvc_environment() -> dict[str, str]:
    """The environment in which a stage's `python` is this interpreter."""
    search_path = [str(Path(sys.executable).parent), os.environ.get("PATH", "")]
    return os.environ | {"PATH": os.pathsep.join(search_path)}


def run_program(*command: str) -> str:
    """Run git or DVC and return its standard output. A failure raises InputError."""
    result = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        program = "dvc" if command[0] == sys.executable else command[0]
        raise InputError(f"{program} failed: {' '.join((result.stderr or result.stdout).split())}")
    return result.stdout
