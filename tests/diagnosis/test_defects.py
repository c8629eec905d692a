"""Each kind of damage from the direct solver, which shares no table with the fit."""

from dataclasses import replace

import pytest

from crackecho.api import Hole, Slot, Thinning
from crackecho.diagnosis.batch import diagnose
from crackecho.evaluation.calibration import compute_calibration_metrics, run_calibration
from tests.diagnosis.recordings import STEEL, is_covered, simulate_recording


@pytest.mark.parametrize(
    ("defect", "kind", "extent_mm"),
    [
        (Slot(0.43, 0.3, face="bottom"), "notch", 2),
        (Slot(0.43, 0.3, 0.4e-3), "notch", 0.4),
        (Thinning(0.43, 0.3, 28e-3), "thinning", 28),
    ],
)
def test_full_width_damage_is_classified_and_sized(defect, kind, extent_mm):
    (found,) = diagnose(simulate_recording(defect), STEEL).defects
    assert found.kind == kind
    assert is_covered(found, 430, 30)
    assert found.extent_mm == pytest.approx(extent_mm, abs=1)


def test_hole_has_an_area_loss_and_no_depth():
    signal = simulate_recording(Hole(0.43, 0.5), thickness_mm=10, width_mm=10, length_mm=1000)
    result = diagnose(signal, replace(STEEL, thickness_mm=10, width_mm=10, length_mm=1000))
    (found,) = result.defects
    assert (result.verdict, found.kind, result.depth_percent) == ("cracked", "through", None)
    low, high = found.area_loss_interval_percent
    assert low <= 50 <= high
    assert found.location_mm == pytest.approx(430, abs=5)


@pytest.mark.parametrize(
    "notches",
    [[(300, 15), (650, 30)], [(300, 15), (610, 50)], [(200, 20), (390, 25), (610, 30), (820, 35)]],
)
def test_every_notch_is_sized_nearest_first(notches):
    result = diagnose(simulate_recording(*notches), STEEL)
    assert is_covered(result, *notches[0])
    assert all(
        is_covered(found, *notch) for found, notch in zip(result.defects, notches, strict=True)
    )


@pytest.mark.parametrize(
    ("burst", "location_mm"), [((60, 10), (105, 130)), ((100, 5), (300, 800))], ids=["long", "high"]
)
def test_other_bursts_find_deep_notches_in_slow_metals(params, burst, location_mm, one_core):
    """A long burst hides a near notch's echo. At a high frequency, such notches ring."""
    setup = params.beams.setup.model_copy(update={"frequency_khz": burst[0], "cycles": burst[1]})
    changes = {"metals": ["brass", "copper"], "thickness_mm": (4, 7), "intact_share": 0}
    changes |= {"location_mm": location_mm, "depth_percent": (30, 50), "families": {"notch": 1}}
    changes |= {"one_sided_share": 0}
    table = run_calibration(params.bench.model_copy(update=changes), setup, 10, 21, levels=["beam"])
    metrics = compute_calibration_metrics(table)
    assert metrics["missed_percent"] == 0
    assert metrics["right_percent"] >= 90
