"""The stage that converts the labelled recordings in data/experimental to a dataset."""

from itertools import batched

import numpy as np
import pandas as pd

from crackecho.datasets.beam.config import SetupConfig
from crackecho.datasets.storage import write_recordings
from crackecho.diagnosis.requests import Options
from crackecho.learning.prediction.resampling import UnsuitableRecordError, resample_for_model
from crackecho.pipeline.params import Params
from crackecho.pipeline.project import EXPERIMENTAL
from crackecho.runtime.errors import InputError
from crackecho.runtime.progress import track_progress
from crackecho.signals.manifest import ManifestRow, read_manifest

_MANIFEST = EXPERIMENTAL / "manifest.csv"
_ROWS_PER_BLOCK = 200
_RIG_KEYS = ("frequency_khz", "cycles", "sensor_mm")
_SPECIMEN_COLUMNS = ["material", "thickness_mm", "length_mm", "location_mm"]


def import_recordings(params: Params) -> None:
    """Intact and unlabelled rows are left out, since they have no location to learn."""
    if not _MANIFEST.is_file():
        raise InputError(f"a study's dataset is `experimental`, but {_MANIFEST} does not exist")
    rows = [
        row
        for row in read_manifest(_MANIFEST)
        if row.get_number("location_mm") and row.get_number("depth_percent")
    ]
    if not rows:
        raise InputError(f"{_MANIFEST} has no row with a location_mm and a depth_percent above 0")
    config = params.recording_config
    signals = track_progress((_read_row(row, config.setup) for row in rows), "Reading", len(rows))
    blocks = map(np.array, batched(signals, _ROWS_PER_BLOCK, strict=False))
    directory = params.get_dataset_directory("experimental")
    write_recordings(directory, config, _build_cases(rows), blocks, simulated=False)


def _build_cases(rows: list[ManifestRow]) -> pd.DataFrame:
    """Rows have the same `case` if they have the same `group`.

    Rows without a group do if their beam and location are equal, as when one slot is deepened.
    """
    numeric_columns = ("thickness_mm", "length_mm", "location_mm", "depth_percent")
    cases = pd.DataFrame(
        [{name: row.get_number(name) for name in numeric_columns} for row in rows], dtype=float
    )
    cases.insert(0, "material", [row.get_text("material") or "unknown" for row in rows])
    cases.insert(0, "file", [row.name for row in rows])
    descriptions = map(repr, cases[_SPECIMEN_COLUMNS].itertuples(index=False))
    specimens = [
        row.get_text("group") or text for row, text in zip(rows, descriptions, strict=True)
    ]
    cases.insert(0, "case", pd.Series(specimens).factorize()[0])
    return cases


def _read_row(row: ManifestRow, setup: SetupConfig) -> np.ndarray:
    rig = {key: getattr(setup, key) for key in _RIG_KEYS}
    options = Options(rig).merge_row(row)
    for key, expected in rig.items():
        if options.beam[key] != expected:
            raise row.make_error(
                key, f"it is {options.beam[key]:g}, but beams.setup.{key} is {expected:g}"
            )
    signal = options.read_signal(row.file)
    velocity = (
        None if (quantity := options.beam.get("quantity")) is None else quantity == "velocity"
    )
    try:
        return resample_for_model(signal, setup.build_setup(), ideal=False, velocity=velocity)
    except UnsuitableRecordError as error:
        raise row.make_error("file", f"{error}; see the profile's field.record_ms") from None
