"""Fitting the interval scales by split conformal prediction."""

import math

import numpy as np
import pandas as pd

from crackecho.diagnosis.decision.intervals import IntervalScale
from crackecho.evaluation.predictions import select_estimates

_COVERAGE_PERCENT = 95
_FACTORS = (1.0, 1.25, 1.5, 2.0, 3.0)  # tried beside a floor
_MIN_HALF_WIDTH = 0.05  # half the step to which results are rounded, in mm or points


def fit_interval_scale(predictions: pd.DataFrame) -> IntervalScale:
    """Factors alone, from a `tabulate_predictions` table of diagnoses with unit scales.

    A factor is 1 where there are too few estimates to fit it.
    """
    scores = [errors / half_widths for errors, half_widths in _list_errors(predictions)]
    return IntervalScale(*(_compute_conformal_quantile(item, 1.0) for item in scores))


def fit_floored_interval_scale(predictions: pd.DataFrame) -> IntervalScale:
    """The factors and floors that give the narrowest intervals, from the same kind of table.

    A factor alone would widen every interval to mend the few that are far too narrow.
    """
    pairs = [_fit_floor(*item) for item in _list_errors(predictions)]
    return IntervalScale(*(value for values in zip(*pairs, strict=True) for value in values))


def _fit_floor(errors: np.ndarray, half_widths: np.ndarray) -> tuple[float, float]:
    """A factor and its floor. With too few estimates, they are 1 and 0."""
    pairs = []
    for factor in _FACTORS:
        floors = np.sqrt(np.maximum(errors**2 - (factor * half_widths) ** 2, 0))
        pairs.append((factor, _compute_conformal_quantile(floors, 0.0)))
    return min(pairs, key=lambda pair: np.hypot(pair[0] * half_widths, pair[1]).sum())


def _list_errors(predictions: pd.DataFrame) -> list[tuple[np.ndarray, np.ndarray]]:
    """For locations, depths and other sizes: the absolute errors, and the intervals' half
    widths on the truth's side. They are in the units of `IntervalScale`'s floors."""
    locations, sizes = (select_estimates(predictions, name) for name in ("location", "size"))
    is_through = sizes["reported_kind"] == "through"
    groups = [
        (locations, locations["estimate"] / 100),
        (sizes[~is_through], 1),
        (sizes[is_through], 1),
    ]
    pairs = []
    for estimates, unit in groups:
        errors = estimates["truth"] - estimates["estimate"]
        edges = estimates["high"].where(errors > 0, estimates["low"])
        half_widths = abs(edges - estimates["estimate"]).clip(lower=_MIN_HALF_WIDTH)
        pairs.append(((abs(errors) / unit).to_numpy(), (half_widths / unit).to_numpy()))
    return pairs


def _compute_conformal_quantile(scores: np.ndarray, default: float) -> float:
    """The score of rank 0.95 (n + 1), both rounded up; `default` if there are fewer than that."""
    rank = math.ceil(_COVERAGE_PERCENT * (len(scores) + 1) / 100)
    quantile = np.sort(scores)[rank - 1] if rank <= len(scores) else default
    return math.ceil(round(100 * quantile, 6)) / 100
