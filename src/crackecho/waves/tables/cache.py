"""The on-disk cache of tables. It only saves time: an unusable cache never fails a computation."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from zipfile import BadZipFile

from platformdirs import user_cache_path

from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.tables.interpolation import Table
from crackecho.waves.tables.storage import load_tables, save_tables

CACHE_DIRECTORY_VARIABLE = "CRACKECHO_CACHE_DIR"
_SOLVER_SOURCES = ("sections/*.py", "damage/*.py", "tables/*.py", "matrices.py", "transducers.py")


def get_cache_directory() -> Path:
    return Path(os.environ.get(CACHE_DIRECTORY_VARIABLE) or user_cache_path("crackecho"))


def load_or_build_tables(key: str, build: Callable[[], dict[str, Table]]) -> dict[str, Table]:
    """The tables stored under `key`. If the file is missing or corrupt, `build` replaces it.

    `key` must state every input of `build`. A change to the solver's source invalidates all keys.
    """
    digest = hashlib.sha256(_hash_solver_source() + key.encode()).hexdigest()
    path = get_cache_directory() / f"tables-{digest[:24]}.npz"
    with suppress(OSError, EOFError, BadZipFile, ValueError, KeyError):
        return load_tables(path)
    with limit_to_one_thread():  # BLAS rounds differently with each thread count
        tables = build()
    with suppress(OSError):
        save_tables(path, tables)
    return tables


@cache
def _hash_solver_source() -> bytes:
    package = Path(__file__).parents[1]
    paths = sorted(path for pattern in _SOLVER_SOURCES for path in package.glob(pattern))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).digest()
