"""Diagnosing simulated bench recordings, and measuring the verdicts and intervals."""

import sys
from collections.abc import Iterable, Mapping
from dataclasses import fields
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, get_args

import joblib
import numpy as np
import pandas as pd

from crackecho.datasets.beam.bench import MeasurementConfig, draw_specimens, simulate_recordings
from crackecho.datasets.beam.config import SetupConfig
from crackecho.diagnosis.batch import Request, diagnose_many
from crackecho.diagnosis.decision.intervals import IntervalScale
from crackecho.diagnosis.result import Diagnosis
from crackecho.diagnosis.stated import Stated
from crackecho.evaluation.grading import Grade
from crackecho.evaluation.predictions import (
    QUANTITY_UNITS,
    THROUGH_FAMILIES,
    select_estimates,
    select_signals,
    tabulate_predictions,
)
from crackecho.runtime.files import write_csv
from crackecho.signals.signal import Signal

# The fields of `Stated` that are given at each level of `get_stated_level`, beside `sensor_mm`.
STATED_FIELDS = {
    "beam": [item.name for item in fields(Stated)],
    "length": ["length_mm"],
    "thickness": ["material", "thickness_mm"],
    "nothing": [],
}
_SAMPLES_PER_CYCLE = 16
_MIN_GROUP_VELOCITY = 1300  # m/s; the record includes the far end's echo at this speed
_CHUNK_SIZE = 96  # signals between checkpoints


def simulate_bench_signals(
    specimens: pd.DataFrame, bench: MeasurementConfig, setup: SetupConfig, rng: np.random.Generator
) -> list[Signal]:
    """One recording of each specimen, with the burst and the sensor of `setup`."""
    burst = setup.build_setup().burst
    dt = 1 / (_SAMPLES_PER_CYCLE * burst.frequency)
    duration = 2 * specimens["length_mm"].max() / 1e3 / _MIN_GROUP_VELOCITY + 2 * burst.duration
    sampled = setup.model_copy(update={"step_us": dt * 1e6, "samples": round(duration / dt)})
    records = simulate_recordings(specimens, bench, sampled.build_setup(), rng)
    return [Signal(values, dt, -burst.duration) for values in records]


def get_measurement_fields(setup: SetupConfig) -> dict[str, Any]:
    """The burst and the sensor, as arguments of `Stated`."""
    return setup.model_dump(include={"frequency_khz", "cycles", "sensor_mm"})


def diagnose_specimens(
    signals: list[Signal],
    specimens: pd.DataFrame,
    stated_fields: list[str],
    setup: SetupConfig,
    model: Path | None = None,
    scales: Mapping[str, IntervalScale] | None = None,
) -> list[Diagnosis]:
    """State the sensor's position, and the `stated_fields` of `specimens` and of `setup`."""
    known = specimens.assign(**get_measurement_fields(setup))
    rows = known.filter(list({*stated_fields, "sensor_mm"})).to_dict("records")
    requests = [
        partial(Request, [signal], Stated(**row)) for signal, row in zip(signals, rows, strict=True)
    ]
    return diagnose_many(requests, model, scales=scales)


def run_calibration(
    bench: MeasurementConfig,
    setup: SetupConfig,
    count: int,
    seed: int | tuple[int, ...],
    model: Path | None = None,
    *,
    levels: Iterable[str] = ("beam", "length"),
    scales: Mapping[str, IntervalScale] | None = None,
    checkpoint_directory: Path | None = None,
) -> pd.DataFrame:
    """Diagnose `count` new signals at each level; return `tabulate_predictions` with a `level`.

    `scales` default to the shipped ones. A call with the same arguments, or another `count`, reuses
    the chunks in `checkpoint_directory`. Empty it when the code or the model's files change.
    """

    def diagnose_chunk(level: str, start: int, size: int) -> pd.DataFrame:
        rng = np.random.default_rng([8, start, *np.atleast_1d(seed)])
        specimens = draw_specimens(bench, size, rng).set_axis(range(start, start + size))
        signals = simulate_bench_signals(specimens, bench, setup, rng)
        results = diagnose_specimens(signals, specimens, STATED_FIELDS[level], setup, model, scales)
        return tabulate_predictions(specimens, results).assign(level=level)

    def load_chunk(level: str, start: int, size: int) -> pd.DataFrame:
        if checkpoint_directory is None:
            return diagnose_chunk(level, start, size)
        inputs = bench.model_dump_json(), setup.model_dump_json(), seed, model
        key = joblib.hash(repr((inputs, scales and scales[level])))
        path = checkpoint_directory / f"{level}-{start}-{size}-{key}.csv"
        if not path.exists():
            write_csv(path, diagnose_chunk(level, start, size), float_format=None)
        return pd.read_csv(path)

    chunks = []
    for level, start in product(levels, range(0, count, _CHUNK_SIZE)):
        size = min(_CHUNK_SIZE, count - start)
        chunks.append(load_chunk(level, start, size))
        print(f"  {level} stated: {start + size} of {count} signals", file=sys.stderr, flush=True)
    return pd.concat(chunks, ignore_index=True)


def compute_level_metrics(predictions: pd.DataFrame) -> dict[str, Any]:
    """For each `level`, `compute_calibration_metrics`, and the rates under `families`."""
    return {
        str(level): compute_calibration_metrics(rows)
        | {"families": {name: compute_rates(group) for name, group in rows.groupby("family")}}
        for level, rows in predictions.groupby("level", sort=False)
    }


def compute_calibration_metrics(predictions: pd.DataFrame) -> dict[str, float | None]:
    """`compute_rates`, the rates without holes and side cuts, and median errors and widths."""
    metrics = compute_rates(predictions)
    full_width = compute_rates(predictions[~predictions["family"].isin(THROUGH_FAMILIES)])
    for name in ("wrong", "missed"):
        metrics[f"{name}_without_through_percent"] = full_width[f"{name}_percent"]
    for quantity, unit in QUANTITY_UNITS.items():
        estimates = select_estimates(predictions, quantity)
        errors = abs(estimates["estimate"] - estimates["truth"])
        widths = estimates["high"] - estimates["low"]
        metrics[f"{quantity}_median_error_{unit}"] = _compute_median(errors)
        metrics[f"{quantity}_median_width_{unit}"] = _compute_median(widths)
        if quantity == "location":
            relative_widths = 100 * widths / estimates["truth"]
            metrics["location_median_width_percent"] = _compute_median(relative_widths)
    return metrics


def compute_rates(predictions: pd.DataFrame) -> dict[str, float | None]:
    """Shares in percent, or None where there is nothing to count.

    Grades are shares of all signals, false alarms of the intact beams, and misses of the damaged
    ones. Coverage is the share of the matched defects whose interval contains the truth.
    """
    signals = select_signals(predictions)
    verdicts, is_intact = signals["verdict"], signals["location_truth"].isna()
    outcomes = {grade: signals["grade"] == grade for grade in get_args(Grade.__value__)}
    outcomes["false_alarm"] = verdicts[is_intact] == "cracked"
    outcomes["missed"] = verdicts[~is_intact] == "intact"
    for quantity in QUANTITY_UNITS:
        outcomes[f"{quantity}_coverage"] = select_estimates(predictions, quantity)["is_covered"]
    rates = {
        f"{name}_percent": 100 * float(flags.mean()) if len(flags) else None
        for name, flags in outcomes.items()
    }
    return {"signals": len(signals), "intact_signals": int(is_intact.sum()), **rates}


def _compute_median(values: pd.Series) -> float | None:
    return float(values.median()) if len(values) else None
