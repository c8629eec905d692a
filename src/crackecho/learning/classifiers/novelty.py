"""Novelty detection: whether a record is too unlike the training set to be given a label."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from sklearn.metrics import euclidean_distances
from sklearn.pipeline import Pipeline

from crackecho.learning.classifiers.validation import select_balanced_subset

MAX_REFERENCES = 500
MAX_REFERENCE_VALUES = 10_000_000
MIN_RMS_MARGIN = 1.25
# Each distance limit is (margin, quantile): a multiple of a quantile of the distance from a
# training record to the other groups. The outer one allows for drift beyond the training period.
INNER_LIMIT, OUTER_LIMIT = (1.5, 0.75), (4.0, 0.95)
# Feature distances are in training standard deviations, as a root mean square over the features.
TYPICAL_FEATURE_DISTANCE, MAX_FEATURE_DISTANCE = 1.0, 3.0
# A fault explains a record if it leaves a feature distance that is smaller by this factor.
FAULT_DISTANCE_RATIO = 1.5

_REVERSED = "it matches the training records with its polarity reversed; check the wiring"


@dataclass(frozen=True, eq=False)
class NoveltyDetector:
    """Compares a record's amplitude and waveform with `references` (records, samples).

    The RMS must be from `min_rms` to `max_rms`. The nearest reference must be within
    `inner_distance`, or be within `outer_distance` and explain half of the record's energy.
    The field names are keys of the stored classifier.
    """

    references: np.ndarray
    inner_distance: float
    outer_distance: float
    min_rms: float
    max_rms: float

    @classmethod
    def fit(cls, records: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> Self:
        """Set the limits from each record's distance to the other groups, as for a new group.

        The class with the widest spread sets the limits, so that a rare class is not refused.
        """
        size = min(MAX_REFERENCES, MAX_REFERENCE_VALUES // records.shape[1])
        subset = select_balanced_subset(labels, groups, size)
        references, labels, groups = records[subset], labels[subset], groups[subset]
        distances = euclidean_distances(references)
        nearest = distances.min(axis=1, where=groups[:, None] != groups, initial=np.inf)
        inner, outer = (
            float(margin * max(np.quantile(nearest[labels == c], quantile) for c in set(labels)))
            for margin, quantile in (INNER_LIMIT, OUTER_LIMIT)
        )
        rms = _compute_rms(records)
        # The RMS range is widened on each side by half of its logarithmic width.
        rms_margin = max(np.sqrt(rms.max() / rms.min()), MIN_RMS_MARGIN)
        min_rms, max_rms = float(rms.min() / rms_margin), float(rms.max() * rms_margin)
        return cls(references.astype(np.float32), inner, outer, min_rms, max_rms)

    def explain_novelty(self, records: np.ndarray) -> list[str | None]:
        """For each record, the reason to refuse it, or None."""
        half_energy_distances = np.linalg.norm(records, axis=1) / np.sqrt(2)
        limits = half_energy_distances.clip(self.inner_distance, self.outer_distance)
        ratios, negated_ratios = (
            euclidean_distances(sign * records, self.references).min(axis=1) / limits
            for sign in (1, -1)
        )
        rms = _compute_rms(records)
        return list(map(self._explain_record, rms, ratios, negated_ratios, strict=True))

    def _explain_record(self, rms: float, ratio: float, negated_ratio: float) -> str | None:
        if not self.min_rms <= rms <= self.max_rms:
            return (
                f"its RMS amplitude is {rms:.3g}, outside the accepted range of {self.min_rms:.3g} "
                f"to {self.max_rms:.3g}; check the gain, the unit and the probe"
            )
        if ratio <= 1:
            return None
        if negated_ratio <= 1:
            return _REVERSED
        return (
            f"its waveform is {ratio:.2f} times the accepted distance from the nearest training "
            "record; check the structure, probe, gain, trigger and noise"
        )


def explain_feature_novelty(model: Pipeline, records: np.ndarray) -> list[str | None]:
    """For each record, the reason to refuse it, or None, using only the fitted SVM `model`.

    Far from every support vector the SVM extrapolates. At a moderate distance, a record is refused
    if one of two faults explains it much better: reversed polarity, or a missing signal.
    """
    features, negated, zero = map(model[:-1].transform, (records, -records, 0 * records[:1]))
    support_vectors = model[-1].support_vectors_
    distances = (
        euclidean_distances(points, targets).min(axis=1) / np.sqrt(features.shape[1])
        for points, targets in (
            (features, support_vectors),
            (negated, support_vectors),
            (features, zero),
        )
    )
    return list(map(_explain_features, *distances, strict=True))


def _explain_features(distance: float, negated_distance: float, zero_distance: float) -> str | None:
    if distance <= TYPICAL_FEATURE_DISTANCE:
        return None
    if negated_distance * FAULT_DISTANCE_RATIO < min(distance, MAX_FEATURE_DISTANCE):
        return _REVERSED
    if zero_distance * FAULT_DISTANCE_RATIO < min(distance, TYPICAL_FEATURE_DISTANCE):
        return "its features are nearly those of a zero signal; check the gain, probe and structure"
    if distance <= MAX_FEATURE_DISTANCE:
        return None
    return (
        f"its features are {distance:.1f} standard deviations from the nearest support vector, and "
        f"the limit is {MAX_FEATURE_DISTANCE:g}; check the structure, probe, gain and noise"
    )


def _compute_rms(records: np.ndarray) -> np.ndarray:
    return np.sqrt(np.vecdot(records, records) / records.shape[1])
