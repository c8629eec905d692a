"""Wafer rigs, simulated by the direct solver with all modes."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from crackecho.diagnosis.batch import diagnose
from crackecho.diagnosis.stated import Stated
from crackecho.evaluation.grading import grade_diagnosis
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot
from crackecho.waves.wafers.link import Wafer

pytestmark = pytest.mark.usefixtures("one_core")

STEEL, DT, PRETRIGGER = METALS["steel"].typical, 1e-6, 100
# So narrow a beam is nearly in plane stress, which is quick to simulate.
STATED = Stated(
    "steel", STEEL.density, STEEL.youngs / 1e9, thickness_mm=6, width_mm=4, length_mm=600,
    frequency_khz=75, cycles=5, source="wafer", source_mm=60, sensor_mm=160, quantity="strain",
)  # fmt: skip
NOTCH = Slot(0.37, 0.3, 1e-3)


@cache
def simulate_recording(stated, *parts, stretch=0.0, end_reflection=1.0):
    material = replace(STEEL, youngs=STEEL.youngs / (1 + stretch) ** 2)
    setup = Setup(
        Burst(75e3, 5), stated.sensor_mm / 1e3, DT, 900,
        source="wafer", source_position=stated.source_mm / 1e3, quantity=stated.quantity,
    )  # fmt: skip
    values = simulate(Beam(material, 6e-3, None, 0.6, end_reflection), parts, setup)
    values = np.pad(values / abs(values).max(), (PRETRIGGER, 0))
    noise = np.random.default_rng(len(parts)).normal(0, 2e-3, len(values))
    return Signal(values + noise, DT, -PRETRIGGER * DT)


def grade_result(result, *notches):
    return grade_diagnosis(
        result, [(1e3 * item.location, 100 * item.depth, False) for item in notches], 600
    )


def test_pulse_echo_on_free_ends_tells_a_notch_from_a_further_wafer():
    result = diagnose(simulate_recording(STATED, NOTCH, Wafer(0.51)), STATED)
    assert grade_result(result, NOTCH) == "right"
    assert "from about 510 mm fits a further wafer" in result.reason
    peak = result.profile.distances[result.profile.amplitudes.argmax()]
    assert peak == pytest.approx(NOTCH.location, abs=0.02)
    assert np.std(result.overlay.recorded - result.overlay.fitted) < 0.2 * np.std(
        result.overlay.recorded
    )


def test_further_wafer_is_not_damage():
    result = diagnose(simulate_recording(STATED, Wafer(0.4)), STATED)
    assert result.verdict == "intact"
    assert result.detectable_depth_percent < 15


@pytest.mark.parametrize("notches", [(), (replace(NOTCH, depth=0.12),)])
def test_pitch_catch_with_a_stretched_baseline(notches):
    stated = replace(STATED, source_mm=0, sensor_mm=510)
    baseline = simulate_recording(stated, Wafer(0.1), stretch=0.005)
    result = diagnose(simulate_recording(stated, Wafer(0.1), *notches), stated, baseline)
    assert grade_result(result, *notches) == "right"


@pytest.mark.parametrize(
    ("changes", "end_reflection"), [({"quantity": "displacement"}, 0.1), ({"sensor_mm": 60}, 1.0)]
)
def test_other_sensors(changes, end_reflection):
    stated = replace(STATED, **changes)
    result = diagnose(simulate_recording(stated, NOTCH, end_reflection=end_reflection), stated)
    assert grade_result(result, NOTCH) == "right"


def test_two_notches_need_a_baseline():
    notches = NOTCH, Slot(0.25, 0.2, 1e-3)
    signal = simulate_recording(STATED, *notches)
    result = diagnose(signal, STATED)
    assert result.verdict == "inconclusive"
    assert "--baseline" in result.reason
    assert grade_result(diagnose(signal, STATED, simulate_recording(STATED)), *notches) == "right"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"width_mm": None, "length_mm": None}, "give --width-mm, --length-mm"),
        ({"width_mm": 30}, "use a burst below"),
        ({"sensor_mm": 595}, "far end"),
        ({"length_mm": 700}, "check the stated beam"),
    ],
)
def test_inconclusive_names_the_cause(changes, cause):
    result = diagnose(simulate_recording(STATED, Wafer(0.4)), replace(STATED, **changes))
    assert result.verdict == "inconclusive"
    assert cause in result.reason
