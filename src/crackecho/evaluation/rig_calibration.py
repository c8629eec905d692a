"""Calibrating the rigs other than the end-driven beam, each on its own simulated bench."""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crackecho.datasets import cylinder_bench, flat_bar_bench, wafer_bench
from crackecho.datasets.rig_effects import Recordings
from crackecho.diagnosis.batch import Request, diagnose_many
from crackecho.diagnosis.decision.intervals import IntervalScale
from crackecho.diagnosis.stated import Stated
from crackecho.evaluation.calibration import compute_level_metrics
from crackecho.evaluation.conformal import fit_floored_interval_scale
from crackecho.evaluation.predictions import tabulate_predictions

type DrawRecordings = Callable[[int, np.random.Generator], tuple[pd.DataFrame, list[Request]]]

_FITTING_SEED, _CHECKING_SEED = 1, 2


def draw_cylinder_recordings(
    source: cylinder_bench.Source, count: int, rng: np.random.Generator
) -> tuple[pd.DataFrame, list[Request]]:
    """Specimens, and a request for each that states all but its defects."""
    specimens = cylinder_bench.draw_specimens(source, count, rng)
    signals = [cylinder_bench.simulate_recording(row, rng) for row in specimens.to_dict("records")]
    return _build_requests(specimens, [(signal, None) for signal in signals])


def _build_requests(
    specimens: pd.DataFrame, recordings: list[Recordings]
) -> tuple[pd.DataFrame, list[Request]]:
    stated = specimens.filter([item.name for item in fields(Stated)])
    return specimens, [
        Request([signal], Stated(**row.dropna()), baseline)
        for (signal, baseline), (_, row) in zip(recordings, stated.iterrows(), strict=True)
    ]


# By the level that each rig's `get_level` gives.
RIG_BENCHES: Mapping[str, DrawRecordings] = {
    "axial": partial(draw_cylinder_recordings, "axial"),
    "torsional": partial(draw_cylinder_recordings, "torsional"),
    "wafer": lambda count, rng: _build_requests(*wafer_bench.draw_recordings(count, rng)),
    "flat-bar": lambda count, rng: _build_requests(*flat_bar_bench.draw_recordings(count, rng)),
}


@dataclass(frozen=True)
class RigCalibration:
    """The fitted `scales` by level, and the `predictions` of other recordings, with a `level`."""

    scales: dict[str, IntervalScale]
    predictions: pd.DataFrame

    def compute_metrics(self) -> dict[str, Any]:
        return compute_level_metrics(self.predictions)


def diagnose_bench(
    level: str, count: int, seed: tuple[int, ...], scale: IntervalScale
) -> pd.DataFrame:
    """`tabulate_predictions` of `count` new recordings from the bench of `level`."""
    print(f"  {level}: {count} signals", file=sys.stderr, flush=True)
    specimens, requests = RIG_BENCHES[level](count, np.random.default_rng([10, *seed]))
    builders = [partial(replace, request) for request in requests]
    results = diagnose_many(builders, scales={level: scale})
    return tabulate_predictions(specimens, results).assign(level=level)


def run_rig_calibration(count: int, seed: int) -> RigCalibration:
    """For each rig, fit the scales on `count` recordings, and check them on as many others.

    No factor is below 1, so that an interval still covers every shape that fits.
    """
    scales, tables = {}, []
    for level in RIG_BENCHES:
        fitting = diagnose_bench(level, count, (seed, _FITTING_SEED), IntervalScale())
        scales[level] = fit_floored_interval_scale(fitting)
        tables.append(diagnose_bench(level, count, (seed, _CHECKING_SEED), scales[level]))
    return RigCalibration(scales, pd.concat(tables, ignore_index=True))
