"""What the MLflow loader modules share: their result tables, and the code that a model carries."""

import shutil
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from crackecho.runtime.files import PACKAGE_DIRECTORY
from crackecho.runtime.fingerprint import collect_import_closure, index_modules


def build_result_table(columns: Mapping[str, Iterable[Any]]) -> pd.DataFrame:
    """Keep a missing value as None: MLflow's server would write NaN, which is not valid JSON."""

    def build_column(values: Iterable[Any]) -> pd.Series:
        items = [list(value) if isinstance(value, tuple) else value for value in values]
        return pd.Series(items, dtype=object if any(item is None for item in items) else None)

    return pd.DataFrame({name: build_column(values) for name, values in columns.items()})


def copy_import_closure(module: str, parent: Path) -> Path:
    """Copy every source file that `module` can import to a package in `parent`, and return it."""
    package = parent / PACKAGE_DIRECTORY.name
    for name in collect_import_closure([module]):
        source = index_modules()[name]
        target = package / source.relative_to(PACKAGE_DIRECTORY)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(source, target)
    return package


def remove_unused_code_path(data_directory: Path | str) -> None:
    """Take a model's copy off `sys.path`, where MLflow put it, unless it is the code that runs.

    Worker processes inherit `sys.path`, and would import that partial copy of the package.
    """
    code_directory = Path(data_directory).resolve().parent.parent / "code"
    if code_directory != PACKAGE_DIRECTORY.resolve().parent:
        sys.path[:] = [entry for entry in sys.path if Path(entry).resolve() != code_directory]
