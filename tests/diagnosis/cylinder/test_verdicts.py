"""Rods and tubes from the direct solver and the simulated bench."""

import json
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from crackecho.datasets import cylinder_bench
from crackecho.diagnosis.batch import diagnose
from crackecho.diagnosis.stated import Stated
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst, Impact
from crackecho.waves.damage.cylinder_notch import CylinderNotch, compute_area_loss
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Cylinder, Setup
from tests.diagnosis.cylinder import hopkinson
from tests.diagnosis.recordings import is_covered

pytestmark = pytest.mark.usefixtures("one_core")

ROD = Stated("steel", diameter_mm=12, length_mm=1200, source="axial", sensor_mm=0)
BURST = {"frequency_khz": 50, "cycles": 5}
BENCH_ROD = {"diameter_mm": 12, "length_mm": 2000, "source": "axial", "sensor_mm": 0}
BENCH_TUBE = BENCH_ROD | {
    "diameter_mm": 26.7,
    "wall_mm": 2.9,
    "source": "torsional",
    "sensor_mm": 150,
}


@cache
def solve_rod(*notches, burst=None, quantity="displacement"):
    """By the direct solver, with all modes."""
    setup = Setup(burst or Burst(50e3, 5), 0, 1e-6, 1000, source="axial", quantity=quantity)
    values = simulate(Cylinder(METALS["steel"].typical, 12e-3, None, 1.2), notches, setup)
    values = np.pad(values / abs(values).max(), (100, 0))
    return Signal(values + np.random.default_rng(0).normal(0, 1e-3, len(values)), 1e-6)


def simulate_bench(rig, notches=(), family="free-ends", stretch=1.0, seed=0):
    """The signal and its `Stated`. `notches` maps locations in mm to (depth, width, arc)."""
    fields = {"density_kg_m3": 7860, "youngs_gpa": 200, "poisson": 0.3, **BURST} | rig
    specimen = {"family": family, "quantity": "displacement"} | fields
    specimen |= {"notches": list(dict(notches).values())}
    specimen |= dict(zip(("location_mm", "location_2_mm"), notches, strict=False))
    signal = cylinder_bench.simulate_recording(specimen, np.random.default_rng(seed))
    return replace(signal, dt=signal.dt * stretch), Stated(**fields)


@pytest.mark.parametrize(
    "changes", [BURST, {}, BURST | {"material": None}, BURST | {"length_mm": None}]
)
def test_rod_notch_is_located_and_sized(changes):
    result = diagnose(solve_rod(CylinderNotch(0.5, 0.3)), replace(ROD, **changes))
    (defect,) = result.defects
    assert (result.verdict, is_covered(result, 500, 30)) == ("cracked", True)
    low, high = defect.area_loss_interval_percent
    assert high - 20 < low < 100 * compute_area_loss(0.3, None, None) < high
    json.dumps(result.to_dict())


def test_stated_width_narrows_the_size_interval():
    signal, stated = solve_rod(CylinderNotch(0.5, 0.3)), replace(ROD, **BURST)
    any_width, known = (diagnose(signal, replace(stated, slot_mm=slot)) for slot in (None, 2))
    assert is_covered(known, 500, 30)
    assert np.ptp(known.depth_interval_percent) < 0.7 * np.ptp(any_width.depth_interval_percent)


def test_profile_peaks_at_the_notch_above_its_limit():
    result = diagnose(solve_rod(CylinderNotch(0.5, 0.3)), replace(ROD, **BURST))
    profile = result.profile
    peak = np.argmax(profile.amplitudes * (abs(profile.distances - 0.6) < 0.3))
    assert profile.distances[peak] == pytest.approx(0.5, abs=0.01)
    # A free end doubles the echo.
    assert profile.amplitudes[peak] == pytest.approx(2 * result.defects[0].reflection, rel=0.1)
    assert profile.amplitudes[peak] > 5 * profile.limits[peak]


@pytest.mark.parametrize("quantity", ["displacement", "velocity"])
def test_impact_is_taken_from_the_record(quantity):
    impact = Impact.from_duration(30e-6)
    result = diagnose(solve_rod(burst=impact, quantity=quantity), ROD)
    assert (result.verdict, result.inspected_range_mm) == ("intact", (100, 1100))


@pytest.mark.parametrize(
    "changes", [{"length_mm": 1000}, {"length_mm": 1500}, {"material": "brass"}]
)
def test_misstated_rod_gets_no_verdict(changes):
    assert diagnose(solve_rod(), replace(ROD, **BURST | changes)).verdict == "inconclusive"


@pytest.mark.parametrize("family", ["free-ends", "clay"])
@pytest.mark.parametrize("rig", [BENCH_ROD, BENCH_TUBE])
def test_notch_at_the_detection_limit_is_found(rig, family):
    intact = diagnose(*simulate_bench(rig, family=family))
    assert intact.verdict == "intact"
    notch = intact.detectable_depth_percent / 100, 1e-3, rig.get("wall_mm") and 0.25
    result = diagnose(*simulate_bench(rig, {900: notch}, family))
    assert result.location_mm == pytest.approx(900, abs=15)


@pytest.mark.parametrize("notch", [(0.3, 3e-3, 1.0), (0.9, 1e-3, 0.3)])
def test_tube_interval_covers_a_shallow_ring_and_a_deep_arc(notch):
    result = diagnose(*simulate_bench(BENCH_TUBE, {1100: notch}))
    low, high = result.defects[0].area_loss_interval_percent
    assert is_covered(result, 1100, 100 * notch[0])
    assert low < 100 * compute_area_loss(notch[0], notch[2], 2.9 / 26.7) < high


def test_two_notches_are_listed_without_their_multiples():
    notches = {500: (0.25, 2e-3, None), 1150: (0.4, 2e-3, None)}
    first, second = diagnose(*simulate_bench(BENCH_ROD, notches)).defects
    assert is_covered(first, 500, 25)
    assert is_covered(second, 1150, 40)


def test_baseline_echo_is_permanent_at_another_temperature():
    support, notch = {600: (0.2, 2e-3, None)}, {1300: (0.35, 2e-3, None)}
    baseline, stated = simulate_bench(BENCH_ROD, support, "clay")
    unchanged, damaged = (
        diagnose(simulate_bench(BENCH_ROD, notches, "clay", 1.004, 1)[0], stated, baseline)
        for notches in (support, support | notch)
    )
    assert unchanged.verdict == "intact"
    assert unchanged.baseline_echoes_mm == pytest.approx([600], abs=10)
    assert unchanged.inspected_range_mm[0] > 600
    assert [defect.location_mm for defect in damaged.defects] == pytest.approx([1300], abs=10)


def test_sensor_between_free_ends_cannot_tell_which_end_a_notch_is_near():
    rig, notches = BENCH_ROD | {"sensor_mm": 1700}, {700: (0.25, 2e-3, None)}
    assert diagnose(*simulate_bench(rig, notches)).verdict == "inconclusive"
    assert is_covered(diagnose(*simulate_bench(rig, notches, "clay")), 700, 25)


@pytest.mark.parametrize("yield_force", [None, 0.2, 0.5])
def test_yielding_specimen_is_located_as_unknown(yield_force):
    result = diagnose(hopkinson.simulate_hopkinson_bar(yield_force), hopkinson.STATED)
    expected = [("unknown", pytest.approx(1e3 * hopkinson.JOINT, rel=0.015))] if yield_force else []
    assert [(defect.kind, defect.location_mm) for defect in result.defects] == expected
    assert (result.verdict, result.profile is not None) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("transform", "changes", "reason"),
    [
        (
            lambda values: values + np.random.default_rng(0).normal(0, 0.3, len(values)),
            {},
            "stands out",
        ),
        (lambda values: values.clip(-0.3, 0.3), {}, "clipped"),
        (lambda values: values[:450], {}, "echo"),
        (lambda values: values, {"diameter_mm": 200}, "higher modes"),
    ],
)
def test_unusable_record_is_inconclusive(transform, changes, reason):
    signal = replace(solve_rod(), values=transform(solve_rod().values))
    result = diagnose(signal, replace(ROD, **BURST | changes))
    assert (result.verdict, result.defects) == ("inconclusive", ())
    assert reason in result.reason
