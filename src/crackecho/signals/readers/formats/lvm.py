"""LabVIEW measurement files."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import lvm_read
import numpy as np

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel, Column
from crackecho.signals.readers.source import check_row_count, check_shapes, open_text
from crackecho.signals.readers.units import normalize_unit

X_RESOLUTION = 1e-6  # LabVIEW prints times from 1e-4 upwards with six decimals.


@dataclass(frozen=True)
class _Block:
    """Consecutive samples of one channel. The arrays have shape (n,)."""

    times: np.ndarray
    values: np.ndarray
    rows: np.ndarray
    step: float


def read_channels(path: Path) -> list[Channel]:
    """Return a channel per column; if time jumps between segments, one per column and shot."""
    check_row_count(path)
    with open_text(path) as file:
        text = re.sub(" +$", "", file.read().rstrip(), flags=re.MULTILINE)
    if not text.startswith("LabVIEW Measurement"):
        raise InputError(
            "the file has no LabVIEW header; if it is a plain table, rename it to .txt"
        )
    content = lvm_read.read_str(text)  # lvm_read.read would load and write a pickle beside it.
    lines = enumerate(text.splitlines(), 1)
    heading_rows = [row for row, line in lines if line.startswith("X_Value")]
    segments = [content[index] for index in range(content["Segments"])]
    check_shapes(segment["data"].shape for segment in segments)

    shots: dict[tuple[int, str, str | None], list[list[_Block]]] = defaultdict(list)
    for segment, heading_row in zip(segments, heading_rows, strict=True):
        for key, block in _iterate_blocks(segment, heading_row + 1):
            if not shots[key] or not _is_contiguous(shots[key][-1][-1], block):
                shots[key].append([])
            shots[key][-1].append(block)
    dimension = segments[0].get("X_Dimension", ["Time"])[0]
    return [
        _build_channel(f"{name}[{number}]" if len(runs) > 1 else name, unit, blocks, dimension)
        for (_, name, unit), runs in shots.items()
        for number, blocks in enumerate(runs, 1)
    ]


def _iterate_blocks(
    segment: dict[str, Any], first_row: int
) -> Iterator[tuple[tuple[int, str, str | None], _Block]]:
    """Yield ((header index, name, unit), block). A channel uses the X column to its left."""
    data, x_column = segment["data"], None
    rows = first_row + np.arange(len(data))
    # With an X column for each channel, the header has an empty cell after each entry.
    stride = 2 if segment["Channel names"].count("X_Value") > 1 else 1
    entry = 0
    for name, values in zip(segment["Channel names"], data.T, strict=False):
        if name == "X_Value":
            x_column = values
        elif name != "Comment":
            count, start, step = (segment[key][entry] for key in ("Samples", "X0", "Delta_X"))
            if len(data) < count:
                raise InputError(
                    f"the file is truncated at row {first_row + len(data) - 1}; export it again"
                )
            units = segment.get("Y_Unit_Label")
            key = entry, name, normalize_unit(units[entry]) if units else None
            end = count if np.isnan(values[count:]).all() else len(data)  # A shorter channel.
            if x_column is None:
                yield key, _Block(start + step * np.arange(end), values[:end], rows[:end], step)
            else:
                for indices in _split_at_jumps(x_column[:end], count, step):
                    times = _restore_times(x_column[indices], start, step)
                    yield key, _Block(times, values[indices], rows[indices], step)
            entry += stride


def _split_at_jumps(times: np.ndarray, block_length: int, step: float) -> list[np.ndarray]:
    """Return the row indices of each shot. One header may cover many blocks of `block_length`."""
    boundaries = np.arange(block_length, len(times), block_length or len(times))
    is_jump = np.abs(times[boundaries] - times[boundaries - 1] - step) > step / 2 + X_RESOLUTION
    return np.split(np.arange(len(times)), boundaries[is_jump] if block_length > 1 else [])


def _restore_times(printed: np.ndarray, start: float, step: float) -> np.ndarray:
    """Return the header's more precise times if the `printed` ones are their rounding."""
    elapsed = step * np.arange(len(printed))
    offsets = printed - elapsed
    tolerance = X_RESOLUTION + 1e-6 * elapsed[-1]  # Delta_X has seven significant digits.
    if not (step > 0 and np.ptp(offsets) <= tolerance):
        return printed
    return elapsed + (start if abs(printed[0] - start) <= X_RESOLUTION else printed[0])


def _is_contiguous(earlier: _Block, later: _Block) -> bool:
    return abs(later.times[0] - earlier.times[-1] - earlier.step) <= earlier.step / 2


def _build_channel(name: str, unit: str | None, blocks: list[_Block], dimension: str) -> Channel:
    times = np.concatenate([block.times for block in blocks])
    values = np.concatenate([block.values for block in blocks])
    rows = np.concatenate([block.rows for block in blocks])
    # LabVIEW writes a step of 1 when it was given no rate.
    if blocks[0].step == 1 and np.array_equal(np.diff(times[:3]), [1, 1]):
        axis = Column("index", times)
    else:
        axis = Column("time", times, "s" if dimension == "Time" else dimension)
    return Channel(name, Column(name, values, unit), axis, rows=rows)
