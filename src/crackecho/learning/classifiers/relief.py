"""Relief-F (Kononenko, 1994), for any number of classes."""

from typing import Self

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import validate_data


def compute_relief_weights(
    features: np.ndarray, labels: np.ndarray, neighbours: int = 10
) -> np.ndarray:
    """Each feature's mean difference to near misses minus that to near hits, from -1 to 1.

    Every row is visited, and tied neighbours divide their weight, so row order does not matter.
    """
    ranges = np.ptp(features, axis=0)
    scaled = features / np.where(ranges > 0, ranges, 1)
    distances = cdist(scaled, scaled, "cityblock").round(12)
    np.fill_diagonal(distances, np.inf)
    _, classes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    pair_weights = np.zeros_like(distances)
    for index, count in enumerate(counts):
        members = classes == index
        # A miss is weighted by its class's fraction of the rows outside the row's class.
        sign = np.full(len(labels), -1.0)
        sign[~members] = count / (len(labels) - counts[classes[~members]])
        pair_weights[:, members] = sign[:, None] * _compute_neighbour_weights(
            distances[:, members], neighbours
        )
    rows, columns = np.nonzero(pair_weights)
    return pair_weights[rows, columns] @ np.abs(scaled[rows] - scaled[columns]) / len(labels)


def _compute_neighbour_weights(distances: np.ndarray, neighbours: int) -> np.ndarray:
    """Weights that average over each row's nearest columns; an infinite distance never counts."""
    counts = np.clip(np.isfinite(distances).sum(axis=1, keepdims=True), 1, neighbours)
    cutoff = np.take_along_axis(np.sort(distances, axis=1), counts - 1, axis=1)
    nearer, tied = distances < cutoff, distances == cutoff
    tie_weight = (counts - nearer.sum(axis=1, keepdims=True)) / tied.sum(axis=1, keepdims=True)
    return (nearer + tied * tie_weight) / counts


class ReliefF(SelectorMixin, BaseEstimator):
    """Selects the `keep` features of highest weight. Stored classifiers hold these attributes."""

    def __init__(self, keep: int = 6, neighbours: int = 10) -> None:
        self.keep = keep
        self.neighbours = neighbours

    def fit(self, features: np.ndarray, labels: np.ndarray) -> Self:
        features, labels = validate_data(self, features, labels)
        self.weights_ = compute_relief_weights(features, labels, self.neighbours)
        return self

    def _get_support_mask(self) -> np.ndarray:
        best = np.argsort(-self.weights_.round(12), kind="stable")[: self.keep]
        return np.isin(np.arange(len(self.weights_)), best)
