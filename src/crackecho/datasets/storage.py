"""A dataset on disk: shards of signals, a table of their labels, and an index of both."""

import io
import shutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crackecho.datasets.beam.config import BeamDatasetConfig
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import (
    atomic_write,
    read_checksummed_json,
    write_checksummed_json,
    write_csv,
)
from crackecho.runtime.outputs import OutputKind, check_outputs, has_csv_header
from crackecho.runtime.validation import StrictModel

FORMAT_VERSION = 1
INDEX, CASES = "dataset.json", "cases.csv"
_SHARD_PATTERN = "signals-?????-????????.npy"


class Shard(StrictModel):
    file: str
    rows: int
    crc32: int


@dataclass(frozen=True, eq=False)
class Dataset:
    """`cases` has one row for each signal. Copies of one case have the same `case` value.

    Signals are float32 (rows, samples), in metres. `digest` is a checksum of the whole dataset.
    A dataset that is not `ideal` holds recordings, in arbitrary units and with a pre-trigger. Of
    its `config`, only `setup` applies.
    """

    directory: Path
    config: BeamDatasetConfig
    cases: pd.DataFrame
    shards: list[Shard]
    digest: str
    ideal: bool = True

    def blocks(self, rows: np.ndarray | None = None) -> Iterator[np.ndarray]:
        """Yield the signals at the increasing indices `rows` (default: all), shard by shard."""
        start = 0
        for shard in self.shards:
            stop = start + shard.rows
            selected_rows = (
                slice(None) if rows is None else rows[(rows >= start) & (rows < stop)] - start
            )
            if isinstance(selected_rows, slice) or len(selected_rows):
                content = _read_verified_bytes(self.directory / Path(shard.file).name, shard.crc32)
                yield np.load(io.BytesIO(content))[selected_rows]
            start = stop

    def signals(self, rows: Sequence[int] | np.ndarray | None = None) -> np.ndarray:
        """Return the signals at the indices `rows` (default: all), in that order."""
        selected_rows = np.arange(len(self.cases))[
            slice(None) if rows is None else np.asarray(rows)
        ]
        unique_rows, order = np.unique(selected_rows, return_inverse=True)
        return np.concatenate(list(self.blocks(unique_rows)))[order]


def write_shard(path: Path, signals: np.ndarray) -> None:
    # When np.save writes to a file itself, its error does not name a full disk as the cause.
    np.save(content := io.BytesIO(), signals.astype(np.float32, copy=False))
    with atomic_write(path) as temp_path:
        temp_path.write_bytes(content.getbuffer())


def check_dataset_output(directory: Path, columns: Sequence[str], force: bool) -> None:
    """Raise InputError if writing a dataset would replace a read-only or unrelated file.

    `columns` are those of the new table of cases.
    """
    shard_paths = _find_shard_files(directory)

    def is_case_table(path: Path) -> bool:
        # After an interrupted write, the index is missing or describes the previous table.
        matches_index = zlib.crc32(path.read_bytes()) == _read_index(directory).get("cases_crc32")
        return matches_index or (bool(shard_paths) and has_csv_header(path, columns))

    index_kind = OutputKind("a dataset's index", lambda path: bool(_read_index(path.parent)))
    shard_kind = OutputKind("a dataset's shard", shard_paths.__contains__)
    check_outputs(
        (directory / INDEX, index_kind),
        (directory / CASES, OutputKind("a dataset's table of cases", is_case_table)),
        *((path, shard_kind) for path in shard_paths),
        force=force,
    )


def _read_index(directory: Path) -> dict[str, Any]:
    """Return the index of the dataset in `directory`, or an empty dict if it has no valid one."""
    try:
        index, _ = read_checksummed_json(directory / INDEX, FORMAT_VERSION)
    except InputError:
        return {}
    return index if "cases_crc32" in index else {}


def _find_shard_files(directory: Path) -> set[Path]:
    """Return the shards that the index lists, and those named after their own checksum."""
    indexed_names = {shard["file"] for shard in _read_index(directory).get("shards", [])}
    return {
        path
        for path in directory.glob(_SHARD_PATTERN)
        if path.name in indexed_names or path.stem.endswith(f"{zlib.crc32(path.read_bytes()):08x}")
    }


def assemble_dataset(
    directory: Path,
    config: BeamDatasetConfig,
    cases: pd.DataFrame,
    shard_paths: list[Path],
    **flags: bool,
) -> Dataset:
    """Move finished shards into `directory`, write the index, then remove the previous shards.

    `flags` are entries of the index: `simulated` and `ideal`, which default to True.
    """
    directory.mkdir(parents=True, exist_ok=True)
    previous_shard_paths = _find_shard_files(directory)
    shards = []
    for shard_index, path in enumerate(shard_paths):
        crc, rows = zlib.crc32(path.read_bytes()), len(np.load(path, mmap_mode="r"))
        shards.append(Shard(file=f"signals-{shard_index:05}-{crc:08x}.npy", rows=rows, crc32=crc))
    for path, shard in zip(shard_paths, shards, strict=True):
        shutil.move(path, directory / shard.file)
    write_csv(directory / CASES, cases, float_format=None)
    index = {
        "simulated": True,
        **flags,
        "plan": config.model_dump(mode="json"),
        "cases_crc32": zlib.crc32((directory / CASES).read_bytes()),
        "shards": [shard.model_dump() for shard in shards],
    }
    write_checksummed_json(directory / INDEX, FORMAT_VERSION, index)
    for path in previous_shard_paths - {directory / shard.file for shard in shards}:
        path.unlink()
    return open_dataset(directory)


def write_recordings(
    directory: Path,
    config: BeamDatasetConfig,
    cases: pd.DataFrame,
    blocks: Iterable[np.ndarray],
    simulated: bool,
) -> Dataset:
    """Write a dataset that is not `ideal`, with a shard for each of the `blocks` of signals."""
    with tempfile.TemporaryDirectory() as shard_directory:
        paths = []
        for index, block in enumerate(blocks):
            paths.append(Path(shard_directory, f"{index}.npy"))
            write_shard(paths[-1], block)
        return assemble_dataset(directory, config, cases, paths, simulated=simulated, ideal=False)


def open_dataset(directory: Path | str) -> Dataset:
    """Read the index and the table of cases. Each shard is read and verified on demand."""
    directory = Path(directory)
    index, digest = read_checksummed_json(directory / INDEX, FORMAT_VERSION)
    table = io.BytesIO(_read_verified_bytes(directory / CASES, index["cases_crc32"]))
    cases = pd.read_csv(table, dtype={"material": str}, keep_default_na=False, na_values=[""])
    shards = [Shard(**shard) for shard in index["shards"]]
    config = BeamDatasetConfig.model_validate(index["plan"])
    return Dataset(directory, config, cases, shards, digest, index.get("ideal", True))


def _read_verified_bytes(path: Path, crc32: int) -> bytes:
    content = path.read_bytes() if path.is_file() else b""
    if zlib.crc32(content) != crc32:
        raise InputError(f"{path} is missing, truncated or edited; restore it or simulate again")
    return content
