"""Directories for intermediate results, from which a rerun resumes."""

import inspect
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

import joblib
import psutil

from crackecho.runtime.files import TEMP_PREFIX
from crackecho.runtime.fingerprint import compute_code_fingerprint


def resumable_directory(parent: Path, name: str, *inputs: object) -> AbstractContextManager[Path]:
    """Provide a hidden directory in `parent` that is kept on failure and removed on success.

    `inputs` are all the strings, numbers and arrays on which the results depend. The code on which
    they depend is the calling module's import closure. Directories with the same `name` that other
    inputs or other code produced are removed.
    """
    calling_module = inspect.stack(context=0)[1].frame.f_globals["__name__"]
    key = joblib.hash((inputs, compute_code_fingerprint(calling_module)))[:16]
    return _use_keyed_directory(parent, name, key)


@contextmanager
def _use_keyed_directory(parent: Path, name: str, key: str) -> Iterator[Path]:
    directory = parent / f".partial-{name}.{key}"
    for existing_directory in parent.glob(f".partial-{name}.*"):
        if existing_directory != directory:
            shutil.rmtree(existing_directory)
    directory.mkdir(parents=True, exist_ok=True)
    yield directory
    shutil.rmtree(directory)


def remove_stale_temp_files(directory: Path) -> None:
    """Remove the temporary directories of `atomic_write` whose process no longer exists."""
    for temp_directory in list(directory.rglob(f"{TEMP_PREFIX}*")):
        if not psutil.pid_exists(
            int(temp_directory.name.removeprefix(TEMP_PREFIX).partition("-")[0])
        ):
            shutil.rmtree(temp_directory, ignore_errors=True)
