"""Reading a manifest's labelled recordings into one array, with groups and without duplicates."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low, multimode

import numpy as np

from crackecho.learning.classifiers.window import (
    MIN_SAMPLES,
    Window,
    format_span,
    require_sample_rate,
)
from crackecho.runtime.errors import InputError
from crackecho.runtime.progress import track_progress
from crackecho.signals.manifest import ManifestRow, read_manifest
from crackecho.signals.readers import Reading, read_recording
from crackecho.signals.signal import Signal

MAX_RECORDS = 3000
MAX_VALUES = 50_000_000
MIN_GROUPS = 3  # per class: one each for testing, tuning and training


@dataclass(frozen=True, eq=False)
class LabelledRecords:
    """`records` is (records, samples), in the manifest's order, and the other columns match it.

    `groups` holds integer ids. A record without a group has an empty name and a unique id.
    `duplicates` pairs each dropped file with the retained file that it equals.
    """

    files: list[str]
    records: np.ndarray
    labels: np.ndarray
    groups: np.ndarray
    group_names: list[str]
    window: Window
    duplicates: list[tuple[str, str]]


def read_labelled(
    manifest: Path, reading: Reading, interval: tuple[float, float] | None = None
) -> LabelledRecords:
    """`reading` gives the options that a row omits. `interval` is the times to keep, in seconds."""
    rows = read_manifest(manifest)
    if len(rows) > MAX_RECORDS:
        raise InputError(f"{manifest} lists {len(rows):,} recordings; the limit is {MAX_RECORDS:,}")
    labels, groups = _read_labels(rows), _read_group_ids(rows)
    _require_classes(manifest, labels, groups)
    records, window = _read_records(rows, reading, interval)
    originals = _find_originals(rows, records, labels, groups)
    retained = np.unique(originals)
    _require_classes(manifest, labels[retained], groups[retained], " once duplicates are dropped")
    duplicates = [(rows[i].name, rows[j].name) for i, j in enumerate(originals) if i != j]
    return LabelledRecords(
        files=[rows[index].name for index in retained],
        records=records[retained],
        labels=labels[retained],
        groups=groups[retained],
        group_names=[rows[index].get_text("group") or "" for index in retained],
        window=window,
        duplicates=sorted(duplicates),
    )


def _require_classes(
    manifest: Path, labels: np.ndarray, groups: np.ndarray, qualifier: str = ""
) -> None:
    classes = np.unique(labels).tolist()
    if len(classes) < 2:
        raise InputError(
            f"{manifest} has only one class, {classes[0]!r}; add recordings with another label"
        )
    for label in classes:
        if (count := len(set(groups[labels == label]))) < MIN_GROUPS:
            raise InputError(
                f"{manifest}: the class {label!r} has only {count} group{'s' * (count > 1)}"
                f"{qualifier}; tuning and scoring need {MIN_GROUPS} groups (or ungrouped "
                "recordings) of each class, so record more or leave that class out"
            )


def _read_labels(rows: Sequence[ManifestRow]) -> np.ndarray:
    spellings: dict[str, str] = {}
    labels = []
    for row in rows:
        if (label := row.get_text("label")) is None:
            raise row.make_error("label", "there is no label; give every recording one")
        if (spelling := spellings.setdefault(label.casefold(), label)) != label:
            raise row.make_error(
                "label", f"{label!r} differs from {spelling!r} only in case; use one spelling"
            )
        labels.append(label)
    return np.array(labels)


def _read_group_ids(rows: Sequence[ManifestRow]) -> np.ndarray:
    """Group names that differ only in case get one id, so that a typo cannot split a group."""
    ids: dict[str | int, int] = {}
    keys = [(row.get_text("group") or "").casefold() or row.row for row in rows]
    return np.array([ids.setdefault(key, len(ids)) for key in keys])


def _read_records(
    rows: Sequence[ManifestRow], reading: Reading, interval: tuple[float, float] | None
) -> tuple[np.ndarray, Window]:
    signals, requested_channels, channel_names = [], set(), set()
    for row in track_progress(rows, "Reading recordings"):
        options, recording = row.get_read_options(reading), read_recording(row.file)
        signal = options.extract_signal(recording)
        requested_channels.add(options.channel)
        channel_names.add(recording.get_channel(options.channel).name)
        signal = _crop_signal(signal, interval, row.file) if interval else signal
        if len(signal.values) * len(rows) > MAX_VALUES:
            raise InputError(
                f"{row.file}: {len(rows)} recordings of {len(signal.values):,} samples exceed "
                f"the limit of {MAX_VALUES:,} in total; keep only the echoes with --window-ms"
            )
        # The copy releases the file's other channels, of which `values` may be a view.
        signals.append(replace(signal, values=signal.values.copy()))
    window = _find_common_window(rows, signals)
    # Rows may request the same channel in different ways, such as by name and by number.
    channels = requested_channels if len(requested_channels) == 1 else set(channel_names)
    if len(channels) == 1:
        window = replace(window, channel=channels.pop())
    else:
        window = replace(window, channels_differ=True)
    records = map(window.extract_record, signals, (row.file for row in rows), strict=True)
    return np.fromiter(records, (float, window.samples), len(rows)), window


def _crop_signal(signal: Signal, interval: tuple[float, float], file: Path) -> Signal:
    first, last = (round((time - signal.t0) / signal.dt) for time in interval)
    if first < -1 or last > len(signal.values):
        raise InputError(
            f"{file} covers {format_span(signal.t0, signal.times[-1])}, not all of "
            f"{format_span(*interval)}; narrow --window-ms"
        )
    first = max(first, 0)
    return replace(signal, values=signal.values[first : last + 1], t0=signal.t0 + first * signal.dt)


def _find_common_window(rows: Sequence[ManifestRow], signals: Sequence[Signal]) -> Window:
    """Return the times that all signals cover. Refuse one that lacks 5 % of the median span."""
    dt = median_low(signal.dt for signal in signals)
    starts, stops = [signal.t0 for signal in signals], [signal.times[-1] for signal in signals]
    median_start, median_stop = median_low(starts), median_low(stops)
    tolerance = 0.05 * (median_stop - median_start)
    for row, signal, start, stop in zip(rows, signals, starts, stops, strict=True):
        require_sample_rate(signal, row.file, dt, "other recordings")
        if start > median_start + tolerance or stop < median_stop - tolerance:
            raise InputError(
                f"{row.file} covers {format_span(start, stop)}, but the others cover "
                f"{format_span(median_start, median_stop)}; leave it out, or choose shared times "
                "with --window-ms"
            )
    sample_count = int((min(stops) - max(starts)) / dt + 1.25)
    if sample_count < MIN_SAMPLES:
        raise InputError(
            f"{rows[0].manifest}: the recordings share {sample_count} samples; "
            f"{MIN_SAMPLES} are needed"
        )
    unit = min(multimode(signal.unit for signal in signals if signal.unit), default=None)
    return Window(float(dt), float(max(starts)), sample_count, unit, remove_offset=True)


def _find_originals(
    rows: Sequence[ManifestRow], records: np.ndarray, labels: np.ndarray, groups: np.ndarray
) -> np.ndarray:
    """For each record, the index of the retained record that equals it, which may be itself.

    Of equal records, the one in the largest group is retained. Ties are broken by the groups'
    content and only then by names, so that the row order has no effect.
    """
    digests = np.array([hashlib.sha256(record.tobytes()).hexdigest() for record in records])
    group_contents = {group: sorted(digests[groups == group]) for group in set(groups)}

    def get_sort_key(index: int) -> tuple[int, list[str], str, str]:
        content = group_contents[groups[index]]
        return -len(content), content, rows[index].get_text("group") or "", rows[index].name

    original_of_digest: dict[str, int] = {}
    for index in sorted(range(len(rows)), key=get_sort_key):
        original = original_of_digest.setdefault(digests[index], index)
        if labels[index] != labels[original]:
            first, second = (rows[i] for i in sorted((index, original)))
            raise second.make_error(
                "label",
                f"{second.name} is an exact duplicate of {first.name}, which is labelled "
                f"{first.get_text('label')!r}; correct a label or remove one",
            )
    return np.array([original_of_digest[digest] for digest in digests])
