"""Atomic file writes: a failure leaves the previous outputs unchanged."""

import hashlib
import json
import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from crackecho.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

PACKAGE_DIRECTORY = Path(__file__).parents[1]
TEMP_PREFIX = ".partial-draft-"  # followed by the writer's process id


@contextmanager
def atomic_write(target: Path) -> Iterator[Path]:
    """Yield a temporary path with the target's name, and rename it to `target` on success."""
    if target.is_dir():
        raise InputError(f"{target} is a directory; give a file name")
    target.parent.mkdir(parents=True, exist_ok=True)
    prefix = f"{TEMP_PREFIX}{os.getpid()}-"
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=prefix) as temp_directory:
        temp_path = Path(temp_directory) / target.name
        yield temp_path
        temp_path.replace(target)


@contextmanager
def atomic_write_all(*targets: Path | None) -> Iterator[dict[Path, Path]]:
    """Yield a temporary path for each target that is not None. An exception replaces none."""
    with ExitStack() as stack:
        yield {target: stack.enter_context(atomic_write(target)) for target in targets if target}


def write_text(target: Path, text: str) -> None:
    """Write UTF-8 with LF line endings. Surrogates from undecodable file names become "?"."""
    with atomic_write(target) as temp_path:
        temp_path.write_text(text, encoding="utf-8", errors="replace", newline="\n")


def write_json(target: Path, content: Any) -> None:
    write_text(target, json.dumps(content, indent=2, allow_nan=False) + "\n")


def write_csv(target: Path, table: pd.DataFrame, float_format: str | None = "%.6g") -> None:
    """Write a table. Text that a spreadsheet would run as a formula gets a leading quote."""
    escaped = table.replace(r"^(?![+-]\d*\.?\d+$)([=+\-@\t\r])", r"'\1", regex=True)
    write_text(target, escaped.to_csv(index=False, float_format=float_format, lineterminator="\n"))


def require_format(path: Path, found: int, supported: int) -> None:
    if found != supported:
        raise InputError(
            f"{path} has format version {found}, but this crackecho reads version {supported}; "
            "upgrade crackecho"
        )


def write_checksummed_json(target: Path, version: int, content: dict[str, Any]) -> None:
    """Write `content` with a format version and a checksum that detects later edits."""
    write_json(target, {"format_version": version, "sha256": _compute_checksum(content), **content})


def read_checksummed_json(path: Path, version: int) -> tuple[dict[str, Any], str]:
    """Return the content and its SHA-256 checksum, after verifying `version` and the checksum."""
    try:
        content = json.loads(path.read_bytes())
        stored_version, checksum = content.pop("format_version"), content.pop("sha256", None)
    except OSError, ValueError, KeyError, TypeError, AttributeError:
        raise InputError(f"{path} is missing or damaged; check the directory's name") from None
    require_format(path, stored_version, version)
    if checksum != _compute_checksum(content):
        raise InputError(f"{path} was edited (checksum mismatch); restore or regenerate it")
    return content, checksum


def _compute_checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def get_project_root() -> Path:
    """Return the project's root, also when `dvc exp run --temp` runs a stage in a copy."""
    return Path(os.environ.get("DVC_ROOT", ".")).resolve()


def build_sqlite_url(path: Path) -> str:
    return f"sqlite:///{path.resolve()}"
