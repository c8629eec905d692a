"""The table that pairs the true defects of simulated specimens with the reported ones."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from crackecho.datasets.beam.bench_effects import list_defect_columns
from crackecho.diagnosis.result import Defect, Diagnosis
from crackecho.evaluation.grading import (
    TrueDefect,
    get_size_interval,
    grade_diagnosis,
    is_located,
    match_defects,
)

THROUGH_FAMILIES = ("hole", "side-cut")
QUANTITY_UNITS = {"location": "mm", "size": "percent"}
_VALUE_NAMES = ("truth", "estimate", "low", "high")
_SPECIMEN_COLUMNS = ["family", "material", "thickness_mm", "width_mm", "length_mm"]
_NUMERIC_COLUMNS = [f"{quantity}_{name}" for quantity in QUANTITY_UNITS for name in _VALUE_NAMES]
_COLUMNS = ["signal", *_SPECIMEN_COLUMNS, "verdict", "grade", "misfit", "defect", "is_detected"]
_COLUMNS += ["reported_kind", *_NUMERIC_COLUMNS, "reason"]


def list_true_defects(specimen: Mapping[str, Any]) -> list[TrueDefect]:
    """The defects in a row of `draw_specimens`, nearest first. A rod's size is its area loss."""
    is_through = specimen.get("family") in THROUGH_FAMILIES or "diameter_mm" in specimen
    return [
        TrueDefect(specimen[location], specimen[size], is_through)
        for location, size in list_defect_columns()
        if specimen.get(size, 0) > 0
    ]


def tabulate_predictions(specimens: pd.DataFrame, results: Sequence[Diagnosis]) -> pd.DataFrame:
    """A row for each true defect, and one with no truth for an intact specimen.

    `signal` is the index of `specimens`, and `defect` counts from 0 within it. `location_*` columns
    are in mm and `size_*` in percent. Estimates are those of the matched defect in a "cracked"
    result, and `is_detected` means that this defect is within the grading's location tolerance.
    """
    rows = []
    for (index, specimen), result in zip(specimens.to_dict("index").items(), results, strict=True):
        truths, length_mm = list_true_defects(specimen), specimen["length_mm"]
        matches = match_defects(result.defects if result.verdict == "cracked" else (), truths)
        signal_row = specimen | {
            "signal": index,
            "verdict": result.verdict,
            "grade": grade_diagnosis(result, truths, length_mm),
            "misfit": result.misfit,
            "reason": result.reason,
            "defect": 0,
            "is_detected": False,
        }
        rows += [
            signal_row | {"defect": number} | _compare_defect(matches.get(number), truth, length_mm)
            for number, truth in enumerate(truths)
        ] or [signal_row]
    dtypes = dict.fromkeys([*_NUMERIC_COLUMNS, "misfit"], float)
    return pd.DataFrame(rows, columns=_COLUMNS).astype(dtypes)


def select_signals(predictions: pd.DataFrame) -> pd.DataFrame:
    """One row for each signal: that of its nearest true defect."""
    return predictions[predictions["defect"] == 0]


def select_estimates(predictions: pd.DataFrame, quantity: str) -> pd.DataFrame:
    """The rows with an estimate of `quantity`, its columns unprefixed, and `is_covered`."""
    rows = predictions.rename(columns={f"{quantity}_{name}": name for name in _VALUE_NAMES})
    rows = rows.dropna(subset="estimate")
    return rows.assign(is_covered=rows["truth"].between(rows["low"], rows["high"]))


def _compare_defect(defect: Defect | None, truth: TrueDefect, length_mm: float) -> dict[str, Any]:
    row: dict[str, Any] = {"location_truth": truth.location_mm, "size_truth": truth.size_percent}
    if defect is None:
        return row
    row["is_detected"] = is_located(defect, truth.location_mm, length_mm)
    row["reported_kind"], row["location_estimate"] = defect.kind, defect.location_mm
    row["location_low"], row["location_high"] = defect.location_interval_mm
    if interval := get_size_interval(defect, truth.is_through):
        row["size_estimate"] = defect.area_loss_percent
        row["size_low"], row["size_high"] = interval
    return row
