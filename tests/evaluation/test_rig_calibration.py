"""Calibrating a rig on its own simulated bench."""

import pytest

from crackecho.diagnosis.decision.intervals import IntervalScale
from crackecho.diagnosis.rig_scales import load_rig_scales
from crackecho.evaluation import rig_calibration

pytestmark = pytest.mark.usefixtures("one_core")


def test_every_rig_with_a_bench_ships_its_scale():
    assert set(rig_calibration.RIG_BENCHES) <= set(load_rig_scales())


def test_scale_is_fitted_on_one_set_and_applied_to_another(monkeypatch):
    fitting_sets, scale = [], IntervalScale(location_floor=10)
    monkeypatch.setattr(
        rig_calibration, "RIG_BENCHES", {"axial": rig_calibration.RIG_BENCHES["axial"]}
    )
    monkeypatch.setattr(
        rig_calibration,
        "fit_floored_interval_scale",
        lambda table: fitting_sets.append(table) or scale,
    )
    calibration = rig_calibration.run_rig_calibration(3, seed=0)

    assert calibration.scales == {"axial": scale}
    assert set(fitting_sets[0].length_mm).isdisjoint(calibration.predictions.length_mm)
    metrics = calibration.compute_metrics()["axial"]
    assert metrics["location_median_width_percent"] == pytest.approx(20, abs=1)
    assert metrics["location_coverage_percent"] == 100
