"""Building diagnosis requests from files and options, or from a manifest's rows."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from crackecho.diagnosis.batch import BASELINE_CACHE_SIZE, Request, select_rig
from crackecho.diagnosis.preprocessing.channels import read_sensor_signal
from crackecho.diagnosis.stated import Stated
from crackecho.runtime.errors import InputError
from crackecho.signals.manifest import TEXT_COLUMNS, ManifestRow
from crackecho.signals.readers import Reading
from crackecho.signals.signal import Signal


@dataclass(frozen=True)
class _BaselineFile:
    """A cache key. `stated` only checks the channel, so rows that differ in it share one read."""

    path: Path
    reading: Reading
    stated: Stated = field(compare=False)

    def read_signal(self) -> Signal:
        return read_sensor_signal(self.path, self.reading, self.stated)


@dataclass(frozen=True)
class Options:
    """`beam` holds the given arguments of `Stated`. The other fields control reading."""

    beam: dict[str, Any]
    reading: Reading = field(default_factory=Reading)
    baseline: Path | None = None
    # A field, so that the copies that `merge_row` returns share one cache.
    read_baseline: Callable[[_BaselineFile], Signal] = field(
        default_factory=lambda: lru_cache(BASELINE_CACHE_SIZE)(_BaselineFile.read_signal),
        repr=False,
        compare=False,
    )

    def read_signal(self, file: Path) -> Signal:
        return read_sensor_signal(file, self.reading, Stated(**self.beam))

    def build_request(self, shots: Iterable[Signal]) -> Request:
        stated = Stated(**self.beam)
        baseline = (
            self.read_baseline(_BaselineFile(self.baseline, self.reading, stated))
            if self.baseline
            else None
        )
        return Request(shots, stated, baseline)

    def build_file_request(self, files: Sequence[Path]) -> Request:
        """`files` are repeated shots of one recording, and are read lazily."""
        origin = {
            "channel": self.reading.channel,
            "baseline": self.baseline,
            "shots averaged": len(files) if len(files) > 1 else None,
        }
        return replace(self.build_request(map(self.read_signal, files)), origin=_drop_none(origin))

    def build_row_request(self, row: ManifestRow) -> Request:
        return self.merge_row(row).build_file_request([row.get_path("file") or row.file])

    def merge_row(self, row: ManifestRow) -> Options:
        """A copy in which the row's non-empty cells override these options."""
        cells = {
            item.name: (row.get_text if item.name in TEXT_COLUMNS else row.get_number)(item.name)
            for item in fields(Stated)
        }
        beam, baseline = self.beam | _drop_none(cells), row.get_path("baseline") or self.baseline
        reading = row.get_read_options(self.reading)
        try:
            select_rig(Stated(**beam))
            return replace(self, beam=beam, reading=reading, baseline=baseline)
        except InputError as error:
            raise InputError(f"{row.manifest}: row {row.row} with the options: {error}") from None


def _drop_none(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
