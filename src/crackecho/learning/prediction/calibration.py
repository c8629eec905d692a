"""What a model learns from its validation signals: 95 % intervals, and which signals it accepts."""

import math
from statistics import NormalDist

import numpy as np
from numpy.polynomial.legendre import legvander2d

from crackecho.learning.card import ModelCard
from crackecho.learning.prediction.novelty import Bounds, Columns, explain_novelty, fit_bounds
from crackecho.runtime.validation import StrictModel

TARGET_NAMES = ("location_mm", "depth_percent")
INTERVAL_NAMES = {"location_mm": "location_interval_mm", "depth_percent": "depth_interval_percent"}
_COVERAGE_PERCENT = 95
_CONFIDENCE = 0.75  # that one calibration reaches that coverage, and not only their average
_DEGREE = 3
_ROWS_PER_COEFFICIENT = 15
_EXTRAPOLATION_LIMIT = 0.1  # of a target's trained range


class Calibration(StrictModel):
    """`bounds` are by descriptor. A target's interval has the half-width exp(features @ weights).

    `interval_weights` lacks a target with too few labelled signals for a 95 % interval.
    """

    bounds: dict[str, Bounds]
    interval_weights: dict[str, list[float]]

    def compute_half_widths(
        self, card: ModelCard, estimates: Columns, descriptors: Columns
    ) -> dict[str, np.ndarray]:
        features = _build_features(card, estimates, descriptors)
        return {
            name: np.exp(features[:, : len(weights)] @ weights)
            for name, weights in self.interval_weights.items()
        }

    def explain_abstentions(
        self, card: ModelCard, estimates: Columns, descriptors: Columns
    ) -> dict[int, str]:
        """Return the reason for each row index that gets no estimate."""
        reasons: dict[int, str] = {}
        for name in TARGET_NAMES:
            low, high = card.outputs[name].trained_range
            margin = _EXTRAPOLATION_LIMIT * max(high - low, card.outputs[name].scale)
            is_inside = (estimates[name] >= low - margin) & (estimates[name] <= high + margin)
            reason = f"the network's {name} is outside its trained range of {low:.4g} to {high:.4g}"
            reasons |= dict.fromkeys(np.flatnonzero(~is_inside).tolist(), reason)
        if "cracked" in estimates:
            intact_rows = np.flatnonzero(estimates["cracked"] <= 0.5).tolist()
            reasons |= dict.fromkeys(intact_rows, "the network detects no crack")
        return reasons | explain_novelty(descriptors, self.bounds)


def fit_calibration(
    card: ModelCard, estimates: Columns, descriptors: Columns, labels: Columns
) -> Calibration:
    """Calibrate on signals that training did not fit. All columns are (rows,); a label may be NaN.

    The intervals are fitted on the signals that get an estimate.
    """
    calibration = Calibration(bounds=fit_bounds(descriptors, card.ideal), interval_weights={})
    abstained_rows = list(calibration.explain_abstentions(card, estimates, descriptors))
    features = np.delete(_build_features(card, estimates, descriptors), abstained_rows, axis=0)
    interval_weights = {}
    for name in TARGET_NAMES:
        errors = np.delete(abs(estimates[name] - labels[name]), abstained_rows)
        is_labelled = np.isfinite(errors)
        if weights := _fit_interval_weights(features[is_labelled], errors[is_labelled]):
            interval_weights[name] = weights
    return Calibration(bounds=calibration.bounds, interval_weights=interval_weights)


def _fit_interval_weights(features: np.ndarray, errors: np.ndarray) -> list[float] | None:
    """Normalised conformal prediction: regress the log error, then shift it to cover 95 %.

    Each score uses the regression without its own row, so that the fit does not shrink it.
    """
    rank = math.ceil(_COVERAGE_PERCENT * (len(errors) + 1) / 100)
    if rank > len(errors):
        return None
    count_deviation = math.sqrt(len(errors) * _COVERAGE_PERCENT * (100 - _COVERAGE_PERCENT)) / 100
    rank = min(rank + int(NormalDist().inv_cdf(_CONFIDENCE) * count_deviation), len(errors))
    if len(errors) < _ROWS_PER_COEFFICIENT * features.shape[1]:
        features = features[:, :1]
    errors = errors + np.finfo(np.float32).tiny
    # The offset keeps errors that are near zero by chance from dominating the fit.
    log_scales = np.log(errors + np.median(errors) / 2)
    inverse = np.linalg.pinv(features)
    weights, leverages = inverse @ log_scales, np.einsum("ij,ji->i", features, inverse)
    held_out_fits = log_scales - (log_scales - features @ weights) / np.maximum(1 - leverages, 1e-9)
    weights[0] += np.sort(np.log(errors) - held_out_fits)[rank - 1]
    return weights.tolist()


def _build_features(card: ModelCard, estimates: Columns, descriptors: Columns) -> np.ndarray:
    """Return (rows, features): 1, a cubic in the two estimates, and the noise over the echo."""
    location, depth = (
        np.interp(estimates[name], card.outputs[name].trained_range, (-1, 1))
        for name in TARGET_NAMES
    )
    orders = np.add.outer(range(_DEGREE + 1), range(_DEGREE + 1)).ravel()
    terms = legvander2d(location, depth, (_DEGREE, _DEGREE))[:, orders <= _DEGREE]
    return np.column_stack([terms, (descriptors["noise_db"] - descriptors["echo_db"]) / 20])
