"""Probability of detection (POD): a hit/miss logistic regression on the logarithm of depth."""

from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

_CONFIDENCE = 0.95
_TARGET_PROBABILITY = 0.9
_GRID_SIZE = 500
_FIRTH_ITERATIONS, _LEVERAGE_TOLERANCE = 50, 2e-3


def fit_detection_curve(depths: np.ndarray, is_detected: np.ndarray) -> pd.DataFrame:
    """`depth_percent`, `probability` and its `lower_bound`, over the range of `depths`.

    The bound is Wald's on the log odds: pointwise, and one-sided at 95 %. Firth's penalty keeps the
    fit finite when one depth separates hits from misses. Without both, the table is empty.
    """
    if is_detected.all() or not is_detected.any():
        return pd.DataFrame(columns=["depth_percent", "probability", "lower_bound"], dtype=float)
    grid = np.geomspace(depths.min(), depths.max(), _GRID_SIZE)
    design, grid_design = (np.vander(np.log(values), 2) for values in (depths, grid))
    regression = LogisticRegression(alpha=0, fit_intercept=False, solver="newton-cg", tol=1e-8)
    leverages = np.full(len(depths), design.shape[1] / len(depths))
    for _ in range(_FIRTH_ITERATIONS):
        # The penalty equals adding half of each case's leverage as a hit, and half as a miss.
        weights = np.concatenate([1 + leverages / 2, leverages / 2])
        regression.fit(np.tile(design, (2, 1)), np.append(is_detected, ~is_detected), weights)
        variances = regression.predict_proba(design).prod(axis=1)
        covariance = np.linalg.inv(design.T * variances @ design)
        previous, leverages = leverages, variances * (design @ covariance * design).sum(axis=1)
        if np.allclose(previous, leverages, rtol=0, atol=_LEVERAGE_TOLERANCE):
            break
    log_odds = regression.decision_function(grid_design)
    standard_errors = np.sqrt((grid_design @ covariance * grid_design).sum(axis=1))
    bound = log_odds - NormalDist().inv_cdf(_CONFIDENCE) * standard_errors
    return pd.DataFrame(
        {"depth_percent": grid, "probability": expit(log_odds), "lower_bound": expit(bound)}
    )


def compute_detection_depths(curve: pd.DataFrame) -> dict[str, float | None]:
    """a90 and a90/95: the depths from which the probability and its bound stay at 90 % or more.

    Each is None if the curve does not reach 90 % within the sampled depths.
    """
    depths = {}
    for name, column in (("a90_percent", "probability"), ("a90_95_percent", "lower_bound")):
        is_reached = curve[column][::-1].cummin()[::-1] >= _TARGET_PROBABILITY
        depths[name] = float(curve["depth_percent"][is_reached].min()) if is_reached.any() else None
    return depths
