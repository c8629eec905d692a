"""Find the channels in a tree of named variables, as MATLAB, NumPy and HDF5 files hold.

A variable's path is the tuple of names that leads to it. A scope is any prefix of a path: the
file, a struct, a group, or an array with attributes.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from crackecho.signals.readers.channels import Channel, Column, build_channels
from crackecho.signals.readers.metadata import Metadata, get_common_interval, parse_metadata
from crackecho.signals.readers.source import check_channel_count, check_shapes
from crackecho.signals.readers.units import normalize_unit

MIN_WAVEFORM_LENGTH = 16  # A shorter vector beside the waveforms is a list of parameters.

type VariablePath = tuple[str, ...]


@dataclass(frozen=True, eq=False)
class _Array:
    """A numeric variable. `values` has the samples along its last axis."""

    path: VariablePath
    values: np.ndarray
    unit: str | None
    is_time: bool

    @property
    def length(self) -> int:
        return self.values.shape[-1]


def flatten_variables(value: Any, path: VariablePath = ()) -> Iterator[tuple[VariablePath, Any]]:
    """Yield (path, leaf) from nested structs, cell arrays and structured arrays."""
    if isinstance(value, np.ndarray) and value.dtype.names:
        value = {name: value[name] for name in value.dtype.names}
    elif path and isinstance(value, Mapping) and _is_struct_array(value):
        value = [dict(zip(value, item, strict=True)) for item in zip(*value.values(), strict=True)]
    if isinstance(value, Mapping):
        for name, child in value.items():
            yield from flatten_variables(child, (*path, name))
    elif isinstance(value, list):
        for number, child in enumerate(value, 1):
            yield from flatten_variables(child, (*path[:-1], f"{path[-1]}[{number}]"))
    else:
        yield path, value


def make_natural_sort_key(name: str) -> list[str | int]:
    """Order `ch2` before `ch10`, for containers that do not store an order."""
    return [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]


def find_channels(variables: Iterable[tuple[VariablePath, Any]]) -> list[Channel]:
    """Return the channels among (path, leaf) pairs, in file order within two ranks.

    Channels with no stated times, then those under half the longest's length, come last.
    """
    settings: dict[VariablePath, dict[str, str]] = defaultdict(dict)
    numeric = {}
    for path, value in variables:
        values = np.asarray(value).squeeze()
        if values.size == 1 and values.dtype.kind in "iufSU":
            scalar: Any = values[()]
            text = scalar.decode(errors="replace") if isinstance(scalar, bytes) else str(scalar)
            settings[path[:-1]][path[-1]] = text
        elif values.size > 1 and values.dtype.kind in "iuf":
            numeric[path] = values
    check_shapes(array.shape for array in numeric.values())
    arrays = _select_arrays(numeric, settings)
    check_channel_count(sum(array.values.size // array.length for array in arrays))
    scopes = _Scopes(arrays, settings)

    tables: dict[tuple[VariablePath, int], list[Column]] = defaultdict(list)
    channels: list[Channel] = []
    sources: dict[Column, _Array] = {}
    for array in arrays:
        columns, embedded = _split_array(array, scopes.get_metadata(array.path))
        channels += embedded
        tables[array.path[:-1], array.length] += columns
        sources |= dict.fromkeys([*columns, *(channel.column for channel in embedded)], array)
    for (scope, length), columns in tables.items():
        for channel in build_channels(columns, Metadata()):
            metadata = scopes.get_metadata(sources[channel.column].path)
            axis = channel.axis or scopes.find_shared_axis(scope, length)
            channels.append(replace(channel, axis=axis, metadata=metadata))

    file_order = {column: index for index, column in enumerate(sources)}
    max_length = max((len(channel.column.values) for channel in channels), default=0)
    channels.sort(
        key=lambda channel: (
            not (channel.axis or channel.metadata.interval),
            2 * len(channel.column.values) <= max_length,
            file_order[channel.column],
        )
    )
    prefixes = _build_name_prefixes([*numeric, *((*scope, "") for scope in settings)], numeric)
    return [
        _calibrate_counts(replace(channel, name=prefixes[source.path[:-1]] + channel.name))
        for channel in channels
        if not (source := sources[channel.column]).is_time
    ]


class _Scopes:
    """Resolves settings and time vectors by proximity.

    A scope inherits from its ancestors. A scope with no waveform, such as a `setup` struct, also
    lends its sample interval and time vector to the nearest ancestor that has one.
    """

    def __init__(self, arrays: list[_Array], settings: Mapping[VariablePath, dict[str, str]]):
        self._stated = {scope: parse_metadata(values) for scope, values in settings.items()}
        self._waveform_scopes = {()} | {
            array.path[:depth]
            for array in arrays
            if not array.is_time
            for depth in range(len(array.path) + 1)
        }
        self._lent_intervals = defaultdict(list)
        for scope, metadata in self._stated.items():
            if metadata.interval:
                self._lent_intervals[self._find_waveform_scope(scope)].append(metadata.interval)
        self._axes = defaultdict(list)
        for array in arrays:
            if array.is_time and array.values.ndim == 1:
                axis = Column(array.path[-1], array.values, array.unit)
                self._axes[self._find_waveform_scope(array.path), array.length].append(axis)
        self.get_metadata = cache(self._resolve_metadata)

    def find_shared_axis(self, scope: VariablePath, length: int) -> Column | None:
        """Return the nearest time vector of `length` samples, unless there are several."""
        for depth in range(len(scope), -1, -1):
            if axes := self._axes.get((scope[:depth], length)):
                return axes[0] if len(axes) == 1 else None
            if self._stated.get(scope[:depth], Metadata()).interval:
                break
        return None

    def _resolve_metadata(self, scope: VariablePath) -> Metadata:
        stated = self._stated.get(scope, Metadata())
        interval = stated.interval or get_common_interval(self._lent_intervals.get(scope, []))
        fields: dict[str, Any] = vars(stated) | {"interval": interval}
        inherited = self.get_metadata(scope[:-1]) if scope else Metadata()
        return replace(
            inherited, **{key: value for key, value in fields.items() if value is not None}
        )

    def _find_waveform_scope(self, path: VariablePath) -> VariablePath:
        return path if path in self._waveform_scopes else self._find_waveform_scope(path[:-1])


def _is_struct_array(struct: Mapping[str, Any]) -> bool:
    """pymatreader gives a struct array as a struct of equally long lists."""
    lengths = {len(field) if isinstance(field, list) else None for field in struct.values()}
    return len(lengths) == 1 and None not in lengths


def _select_arrays(
    numeric: Mapping[VariablePath, np.ndarray], settings: Mapping[VariablePath, dict[str, str]]
) -> list[_Array]:
    """Return the waveforms and time vectors, without parameters such as probe positions."""

    def build_array(path: VariablePath, values: np.ndarray) -> _Array:
        attributes = {key.casefold(): text for key, text in settings.get(path, {}).items()}
        unit = normalize_unit(attributes.get("units") or attributes.get("unit"))
        first = Column(path[-1], values[(0,) * (values.ndim - 1)], unit)
        # In a matrix of times all columns increase; `time_data` may have just one such column.
        last = Column(path[-1], values[(-1,) * (values.ndim - 1)], unit)
        is_time = values.ndim == 1 and first.has_time_label
        is_time |= first.has_time_word and not first.unit and first.is_linear and last.is_linear
        is_time |= first.has_time_label and last.is_increasing
        return _Array(path, values, first.unit, is_time)

    vectors = [build_array(path, values) for path, values in numeric.items() if values.ndim == 1]
    time_lengths = {vector.length for vector in vectors if vector.is_time}
    sample_counts = {length for length in time_lengths if length >= MIN_WAVEFORM_LENGTH}
    arrays = []
    for path, values in numeric.items():
        sample_count = max(values.shape, key=lambda length: (length in sample_counts, length))
        arrays.append(build_array(path, np.moveaxis(values, values.shape.index(sample_count), -1)))
    if not arrays:
        return []
    largest = max(arrays, key=lambda array: array.values.size)
    channel_counts = {*largest.values.shape[:-1], largest.values.size // largest.length}

    def is_sampled(array: _Array) -> bool:
        if array.length == largest.length:
            return True
        if array.length < MIN_WAVEFORM_LENGTH or array.length in channel_counts:
            return False
        # Short vectors nested below the waveforms describe the setup, such as a probe's geometry.
        is_setup = len(array.path) > len(largest.path) and 2 * array.length <= largest.length
        return array.length in time_lengths or (_is_oscillating(array.values) and not is_setup)

    return list(filter(is_sampled, arrays))


def _is_oscillating(values: np.ndarray) -> bool:
    earlier, later = values[..., :-1], values[..., 1:]
    return bool(np.any(later > earlier) and np.any(later < earlier))


def _split_array(array: _Array, metadata: Metadata) -> tuple[list[Column], list[Channel]]:
    """Return the array's columns, or its channels if it is a matrix with its own time column."""
    name = array.path[-1]
    if array.values.ndim == 1:
        return [Column(name, array.values, array.unit)], []

    def make_column(numbers: Iterable[int], values: np.ndarray) -> Column:
        return Column(name and f"{name}[{','.join(map(str, numbers))}]", values, array.unit)

    if array.values.ndim == 2 and not array.is_time and Column("", array.values[0]).is_increasing:
        channels = []
        unnamed = [Column("", values) for values in array.values]
        for number, channel in enumerate(build_channels(unnamed, metadata), 1):
            column = make_column([number], channel.column.values)
            channels.append(replace(channel, name=column.label or channel.name, column=column))
        return [], channels
    indices = np.ndindex(array.values.shape[:-1])
    return [make_column(np.add(index, 1), array.values[index]) for index in indices], []


def _build_name_prefixes(
    paths: list[VariablePath], arrays: Mapping[VariablePath, Any]
) -> dict[VariablePath, str]:
    """Map each scope to its dotted name, omitting any struct that has no sibling struct."""
    scopes = {path[:depth] for path in paths for depth in range(len(path))} - set(arrays)
    child_counts: dict[VariablePath, int] = defaultdict(int)
    for scope in scopes - {()}:
        child_counts[scope[:-1]] += 1
    return {
        scope: "".join(
            f"{name}." for depth, name in enumerate(scope) if child_counts[scope[:depth]] > 1
        )
        for scope in scopes
    }


def _calibrate_counts(channel: Channel) -> Channel:
    """Convert ADC counts to the stated unit. Non-integer values are already calibrated."""
    calibration, values = channel.metadata.calibration, channel.column.values
    if calibration is None or (values.dtype.kind == "f" and np.any(np.mod(values, 1) > 0)):
        return channel
    gain, offset = calibration
    return replace(channel, column=replace(channel.column, values=values * gain + offset))
