"""The whole calibration: fit the interval scales, check them, and measure detection."""

import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import pandas as pd

from crackecho.datasets.beam.bench import MeasurementConfig
from crackecho.datasets.beam.config import SetupConfig
from crackecho.diagnosis.decision.intervals import IntervalScale
from crackecho.evaluation.calibration import (
    STATED_FIELDS,
    compute_level_metrics,
    run_calibration,
)
from crackecho.evaluation.conformal import fit_floored_interval_scale
from crackecho.evaluation.detection import compute_detection_depths, fit_detection_curve

_CHECKING_SHARES = {"beam": 1, "length": 1, "thickness": 1 / 4, "nothing": 1 / 4}
_FITTING_SHARE = 1 / 2  # of each level's checking set
_DETECTION_SHARE = 1 / 4
_DETECTION_BENCH = {"families": {"notch": 1.0}, "intact_share": 0.0, "depth_percent": (2.0, 30.0)}
_FITTING_SEED, _CHECKING_SEED, _DETECTION_SEED = 1, 2, 3


@dataclass(frozen=True)
class SignalCounts:
    """Set sizes, each at least 1. `fitting` and `checking` are by level of `STATED_FIELDS`.

    A level that `fitting` omits keeps unit scales.
    """

    fitting: Mapping[str, int]
    checking: Mapping[str, int]
    detection: int

    @classmethod
    def from_checking_count(cls, count: int) -> Self:
        """`count` is the size of the checking set of the "beam" and "length" levels."""
        checking = {level: math.ceil(share * count) for level, share in _CHECKING_SHARES.items()}
        fitting = {level: math.ceil(_FITTING_SHARE * size) for level, size in checking.items()}
        return cls(fitting, checking, math.ceil(_DETECTION_SHARE * count))


@dataclass(frozen=True)
class CalibrationStudy:
    """The fitted `scales` by level, and `run_calibration` tables that were diagnosed with them."""

    scales: dict[str, IntervalScale]
    predictions: pd.DataFrame
    detections: pd.DataFrame

    @cached_property
    def detection_curve(self) -> pd.DataFrame:
        depths, is_detected = self.detections["size_truth"], self.detections["is_detected"]
        return fit_detection_curve(depths.to_numpy(), is_detected.to_numpy())

    def compute_metrics(self) -> dict[str, Any]:
        """For each level, overall and under `families`; and `detection`, with the beam stated."""
        metrics = compute_level_metrics(self.predictions)
        depths = compute_detection_depths(self.detection_curve)
        return metrics | {"detection": {"signals": len(self.detections), **depths}}


def run_calibration_study(
    bench: MeasurementConfig,
    setup: SetupConfig,
    counts: SignalCounts,
    seed: int,
    model: Path | None = None,
    checkpoint_directory: Path | None = None,
) -> CalibrationStudy:
    """The fitting, checking and detection sets have independent seeds, derived from `seed`.

    The detection set has one notch in each beam. `run_calibration` describes the checkpoints.
    """
    run_set = partial(run_calibration, model=model, checkpoint_directory=checkpoint_directory)
    scales = dict.fromkeys(STATED_FIELDS, IntervalScale())
    print("Fitting the interval scales", file=sys.stderr)
    fitting = {
        level: run_set(bench, setup, count, (seed, _FITTING_SEED), levels=[level], scales=scales)
        for level, count in counts.fitting.items()
    }
    # Too few holes and side cuts are found for each level to have a scale of its own.
    pooled = fit_floored_interval_scale(pd.concat(fitting.values(), ignore_index=True))
    for level, table in fitting.items():
        scales[level] = fit_floored_interval_scale(table)._replace(
            other_size=pooled.other_size, other_size_floor=pooled.other_size_floor
        )
    print("Checking the interval scales", file=sys.stderr)
    tables = [
        run_set(bench, setup, count, (seed, _CHECKING_SEED), levels=[level], scales=scales)
        for level, count in counts.checking.items()
    ]
    print("Measuring the probability of detection", file=sys.stderr)
    notches = bench.model_copy(update=_DETECTION_BENCH)
    detections = run_set(
        notches, setup, counts.detection, (seed, _DETECTION_SEED), levels=["beam"], scales=scales
    )
    return CalibrationStudy(scales, pd.concat(tables, ignore_index=True), detections)
