"""Conformal intervals, on errors of a known distribution."""

import numpy as np
import pytest

from crackecho.learning.prediction.calibration import TARGET_NAMES, fit_calibration
from crackecho.learning.prediction.descriptors import compute_descriptors


@pytest.fixture(scope="module")
def draw_columns(small_card, noisy):
    """Return a function that draws estimates, descriptors and labels. Near errors are larger."""
    one_row = compute_descriptors(noisy.signals([0]), small_card)

    def draw_rows(row_count, rng):
        estimates = {
            name: rng.uniform(*small_card.outputs[name].trained_range, row_count)
            for name in TARGET_NAMES
        }
        scales = 300 / estimates["location_mm"]
        labels = {
            name: estimates[name] + scales * rng.standard_t(3, row_count) for name in estimates
        }
        return estimates, {key: value.repeat(row_count) for key, value in one_row.items()}, labels

    return draw_rows


@pytest.mark.parametrize("row_count", [40, 300, 2000])
def test_coverage_is_95_percent_on_new_rows(small_card, draw_columns, row_count):
    rng, coverages = np.random.default_rng(row_count), []
    estimates, descriptors, labels = draw_columns(4000, rng)
    for _ in range(20):
        calibration = fit_calibration(small_card, *draw_columns(row_count, rng))
        half_widths = calibration.compute_half_widths(small_card, estimates, descriptors)
        coverages += [np.mean(abs(labels[n] - estimates[n]) <= half_widths[n]) for n in labels]
    assert 0.945 < np.mean(coverages) < 0.98


def test_intervals_are_wider_where_errors_are_larger(small_card, draw_columns):
    rng = np.random.default_rng(0)
    calibration = fit_calibration(small_card, *draw_columns(2000, rng))
    estimates, descriptors, _ = draw_columns(500, rng)
    half_widths = calibration.compute_half_widths(small_card, estimates, descriptors)["location_mm"]
    locations = estimates["location_mm"]
    assert half_widths[locations < 200].mean() > 2 * half_widths[locations > 700].mean()


def test_target_with_fewer_than_19_labels_has_no_interval(small_card, draw_columns):
    estimates, descriptors, labels = draw_columns(19, np.random.default_rng(0))
    labels["depth_percent"][0] = np.nan
    calibration = fit_calibration(small_card, estimates, descriptors, labels)
    assert calibration.interval_weights.keys() == {"location_mm"}


def test_estimate_outside_the_trained_range_is_refused(small_card, draw_columns):
    estimates, descriptors, labels = draw_columns(4, np.random.default_rng(0))
    calibration = fit_calibration(small_card, estimates, descriptors, labels)
    estimates["location_mm"][0], estimates["depth_percent"][1] = 1100, np.nan
    estimates["cracked"] = np.array([1, 1, 0.2, 1])
    reasons = calibration.explain_abstentions(small_card, estimates, descriptors)
    assert reasons.keys() == {0, 1, 2}
    assert "location_mm is outside" in reasons[0]
    assert "no crack" in reasons[2]
