"""The form that every format is read into: signal columns, each paired with its time axis."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise

import numpy as np

from crackecho.signals.readers.metadata import Metadata
from crackecho.signals.readers.source import check_shapes
from crackecho.signals.readers.units import (
    normalize_name,
    parse_time_unit,
    parse_unit_cell,
    split_label,
    split_words,
)

TIME_NAMES = {"t", "time", "times", "timeaxis", "timevector", "timetags", "xaxis", "xvalue"}
TIME_NAMES |= {"zeit", "temps", "tiempo", "tempo", "tijd", "tid", "czas"}
INDEX_NAMES = {"", "index", "sample", "samples", "sequence", "unnamed0"}
_INDEX_NAME = re.compile(r"n|no|nr|i|id|idx|.*(sample|point|row|index|count|num).*")


@dataclass(frozen=True, eq=False)
class Column:
    """`values` has shape (n,). The file's cells outside `span` are empty."""

    label: str
    values: np.ndarray
    stated_unit: str | None = None
    span: slice = field(default_factory=lambda: slice(0, None))

    @cached_property
    def name(self) -> str:
        return split_label(self.label)[0]

    @cached_property
    def unit(self) -> str | None:
        return self.stated_unit or split_label(self.label)[1]

    @cached_property
    def words(self) -> list[str]:
        """The words and numbers in the name: `sensorB2` gives sensor, b and 2."""
        return re.findall(r"\d+|[^\d ]+", " ".join(split_words(self.name)))

    @cached_property
    def has_time_label(self) -> bool:
        if normalize_name(self.name) in TIME_NAMES or (self.unit and parse_time_unit(self.unit)):
            return True
        # A variable named `s` or `us` may be a signal.
        return not self.unit and bool(parse_time_unit(self.name)) and self.is_increasing

    @cached_property
    def has_time_word(self) -> bool:
        """Whether the name is like `t2`, `X`, `time.1` or `sensor_time`."""
        return self.words[:1] == ["x"] or not TIME_NAMES.isdisjoint(self.words)

    @cached_property
    def is_increasing(self) -> bool:
        """Whether the values increase like a time axis, allowing for a few faulty rows."""
        values = self._subsample
        return len(values) > 2 and bool(np.mean(values[1:] > values[:-1]) >= 0.85)

    @property
    def is_linear(self) -> bool:
        """Whether the values increase along a straight line, to 2 % of their range."""
        if not self.is_increasing:
            return False
        values = self._subsample
        deviation = values - np.linspace(values[0], values[-1], len(values))
        return bool(np.abs(deviation).max() <= 0.02 * (values[-1] - values[0]))

    @property
    def is_counter(self) -> bool:
        """Whether the values increase in steps of 1."""
        values = self.values[:41].astype(float)
        return self.is_increasing and bool(np.mean(values[1:] == values[:-1] + 1) >= 0.85)

    @property
    def is_index(self) -> bool:
        name = normalize_name(self.name)
        return (name in INDEX_NAMES or bool(_INDEX_NAME.fullmatch(name))) and self.is_counter

    @cached_property
    def _subsample(self) -> np.ndarray:
        values = self.values[self.span]
        return values[:: max(1, len(values) // 40)].astype(float)


@dataclass(frozen=True, eq=False)
class Channel:
    """One signal in a file, not yet validated.

    `name` is its label in the file, or its number. `axis` holds times or sample numbers.
    `rows` gives each sample's line in a text file.
    """

    name: str
    column: Column
    axis: Column | None = None
    metadata: Metadata = field(default_factory=Metadata)
    rows: np.ndarray | None = None

    @property
    def unit(self) -> str | None:
        """The amplitude's unit, or None if the file states none."""
        label = self.column.label
        label_unit = parse_unit_cell(label) if len(label) > 1 else None  # A column headed `Volt`.
        return self.column.unit or self.metadata.unit or label_unit

    def get_row_number(self, sample_index: int) -> int:
        return sample_index + 1 if self.rows is None else int(self.rows[sample_index])


def build_channels(
    columns: list[Column], metadata: Metadata, rows: np.ndarray | None = None
) -> list[Channel]:
    """Sort `columns`, all of one length, into time axes, row numbers and signals."""
    check_shapes(column.values.shape for column in columns)
    axes = _find_axes(columns)
    pairs = _pair_with_axes(
        [column for column in columns if column in axes or not (axes and column.is_index)], axes
    )
    return [
        Channel(column.label or str(number), column, axis, metadata, rows)
        for number, (column, axis) in enumerate(pairs, 1)
    ]


def _find_primary_axis(columns: list[Column]) -> Column | None:
    """Return the first column of times or, failing that, of sample numbers."""
    labelled = [column for column in columns if column.has_time_label]
    if labelled:
        return next((column for column in labelled if column.is_increasing), labelled[0])
    if len(columns) == 1:
        return None
    candidates = columns[:2] + [column for column in columns if column.has_time_word]
    increasing = [column for column in candidates if not column.unit and column.is_increasing]
    return min(increasing, key=lambda column: column.is_counter, default=None)


def _find_axes(columns: list[Column]) -> dict[Column, None]:
    """Return the time columns as an ordered set, the primary one first."""
    primary = _find_primary_axis(columns)
    if primary is None:
        return {}
    certain, likely = [primary], []
    for column in columns:
        if column is primary or not column.is_increasing:
            continue
        if column.has_time_label or np.array_equal(column.values, primary.values, equal_nan=True):
            certain.append(column)
        elif (
            (column.has_time_word or not column.label)
            and not column.unit
            and column.is_linear
            and (primary.is_counter or not column.is_index)
        ):
            likely.append(column)
    # A ramp is a signal after all if it would leave a time column with no signal to time.
    has_enough_signals = 2 * len(certain + likely) <= len(columns)
    return dict.fromkeys(certain + likely if has_enough_signals else certain)


def _pair_with_axes(
    columns: list[Column], axes: dict[Column, None]
) -> list[tuple[Column, Column | None]]:
    """Return (signal, axis) in file order: by position for X,Y,X,Y, by name for t1,t2,y1,y2."""
    primary = next(iter(axes), None)
    signals = [column for column in columns if column not in axes]
    if len(axes) < 2:
        return [(signal, primary) for signal in signals]
    if any(left in axes and right in axes for left, right in pairwise(columns)):
        time_words = TIME_NAMES | {"x"}
        tags = {tuple(word for word in axis.words if word not in time_words): axis for axis in axes}
        return [(signal, _match_axis(signal, tags) or primary) for signal in signals]
    axis_follows_signal = columns[-1] in axes and columns[0] not in axes
    axis, axis_by_signal = primary, {}
    for column in reversed(columns) if axis_follows_signal else columns:
        axis = axis_by_signal[column] = column if column in axes else axis
    return [(signal, axis_by_signal[signal]) for signal in signals]


def _match_axis(signal: Column, axes_by_tag: dict[tuple[str, ...], Column]) -> Column | None:
    """Return the axis whose tag, the `near` of `time_near`, starts or ends the signal's name."""
    words = tuple(signal.words)
    for count in range(len(words), 0, -1):
        if axis := axes_by_tag.get(words[-count:]) or axes_by_tag.get(words[:count]):
            return axis
    return None
