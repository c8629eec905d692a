"""Faults of the rig, wrong stated values and baselines, on signals from the direct solver."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample

from crackecho.diagnosis.batch import diagnose
from crackecho.diagnosis.stated import Stated
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst
from crackecho.waves.damage.base import Scattering
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.matrices import build_diagonal_matrix
from crackecho.waves.specimens import Beam, Setup, Slot
from tests.diagnosis.recordings import STEEL, is_covered, replace_values, simulate_recording

NOTCH = (400, 25)
BEAM = Stated(None, 7950, 195, 0.3, thickness_mm=8, length_mm=1000)


def add_crosstalk(signal):
    return signal.values + 0.2 * Burst().compute_waveform(signal.times)


def add_spikes(signal):
    values = signal.values.copy()
    values[[1500, 1501, 2300]] += [4, 2, -0.3]
    return values


@pytest.mark.parametrize("disturb", [add_crosstalk, add_spikes])
def test_disturbance_neither_adds_nor_moves_damage(disturb):
    intact, cracked = simulate_recording(length_mm=1000), simulate_recording(NOTCH, length_mm=1000)
    assert diagnose(replace_values(intact, disturb(intact)), BEAM).verdict == "intact"
    (defect,) = diagnose(replace_values(cracked, disturb(cracked)), BEAM).defects
    assert is_covered(defect, *NOTCH)


def test_dropout_over_the_echo_is_not_intact():
    signal = simulate_recording(NOTCH)
    values = np.where((signal.times > 170e-6) & (signal.times < 420e-6), 0, signal.values)
    result = diagnose(replace_values(signal, values), STEEL)
    assert (result.verdict, "drops out" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize(("frequency_khz", "cycles"), [(52, 6), (35, 4), (100, 9)])
def test_unstated_burst_is_taken_from_the_record(frequency_khz, cycles):
    signal = simulate_recording(NOTCH, frequency_khz=frequency_khz, cycles=cycles)
    result = diagnose(signal, STEEL)
    assert is_covered(result, *NOTCH)
    assert result.given["frequency_khz"] == pytest.approx(frequency_khz, rel=0.1)


@pytest.mark.parametrize(
    ("actual", "option"),
    [
        ({"length_mm": 1100}, "--length-mm"),
        ({"length_mm": 900}, "--length-mm"),
        ({"sensor_mm": 100}, "--sensor-mm"),
        ({"thickness_mm": 6}, "--thickness-mm"),
        ({"thickness_mm": 4}, "--thickness-mm"),
    ],
)
def test_wrong_stated_value_is_named_and_corrected(actual, option):
    result = diagnose(simulate_recording(NOTCH, **{"length_mm": 1000} | actual), BEAM)
    assert option in result.reason
    assert len(result.defects) == 1
    assert is_covered(result, *NOTCH)


def test_narrow_notch_is_not_taken_for_an_unstated_end():
    setup = Setup(Burst(250e3, 6), dt=0.2e-6, samples=4000)
    values = simulate(Beam(METALS["aluminium"].typical, 4e-3), [Slot(0.45, 0.4, 1e-3)], setup)
    result = diagnose(Signal(values, setup.dt), Stated("aluminium", thickness_mm=4))
    assert is_covered(result, 450, 40)


class Support:
    """A lossless reflector of 8 % of A0 at every frequency, which no damage is."""

    name, location, size = "support", 0.465, 0.1

    def compute_reach(self, beam):
        return 0.0

    def adapt_waveguide(self, guide, omega):
        return guide

    def compute_scattering(self, section):
        speeds = section.wavenumbers.real - 5 * abs(section.wavenumbers.imag)
        reflection = 0.08j * (speeds == speeds.max(axis=0))
        matrices = map(build_diagonal_matrix, (reflection, np.sqrt(1 + reflection**2)))
        return Scattering.from_symmetric(*matrices)


def add_support(*defects, seed=0, stretch=0.0):
    """A recording with a `Support`, stretched by temperature."""
    signal = simulate_recording(Support(), *defects, length_mm=1000, seed=seed)
    return replace_values(
        signal, resample(signal.values, round(len(signal.values) * (1 + stretch)))
    )


@pytest.mark.parametrize("stretch", [0, 0.002, -0.005])
def test_permanent_echo_is_no_damage_at_any_temperature(stretch):
    baseline, later = add_support(), add_support(seed=1, stretch=stretch)
    assert diagnose(later, BEAM).verdict != "intact"
    result = diagnose(later, BEAM, baseline)
    assert result.verdict == "intact"
    assert result.baseline_echoes_mm == pytest.approx([465], abs=15)
    (defect,) = diagnose(add_support((850, 20), stretch=stretch), BEAM, baseline).defects
    assert is_covered(defect, 850, 20)


def test_notch_in_the_baseline_is_listed_and_not_cleared():
    result = diagnose(simulate_recording((500, 49), seed=1), STEEL, simulate_recording((500, 49)))
    assert result.baseline_echoes_mm == pytest.approx([500], abs=10)
    start, stop = result.inspected_range_mm
    assert not start <= 500 <= stop
    assert "not cleared" in result.reason


@pytest.mark.parametrize("depths", [(15, 25), (30, 48)])
def test_growth_since_the_baseline_is_damage(depths):
    earlier, later = (simulate_recording((400, depth), seed=depth) for depth in depths)
    assert is_covered(diagnose(later, STEEL, earlier), 400, depths[1])


def test_short_baseline_is_named():
    baseline = simulate_recording()
    baseline = replace(baseline, values=baseline.values[:1300])
    result = diagnose(simulate_recording((800, 20)), STEEL, baseline)
    assert (result.verdict, "the baseline is the shorter" in result.reason) == (
        "inconclusive",
        True,
    )


@pytest.mark.parametrize("window", [np.hanning, np.hamming, np.blackman])
@pytest.mark.parametrize(("frequency_khz", "cycles"), [(60, 5), (64, 6)])
def test_any_symmetric_drive_signal_is_inconclusive(window, frequency_khz, cycles):
    phases = np.arange(0, cycles, frequency_khz * 1e3 * 4e-7)
    values = np.pad(window(len(phases)) * np.sin(2 * np.pi * phases), (200, 3000))
    values += np.random.default_rng(0).normal(0, 2e-3, len(values))
    result = diagnose(Signal(values, 4e-7), STEEL)
    assert (result.verdict, "the drive" in result.reason) == ("inconclusive", True)


def test_dropout_that_cuts_off_coarsely_digitised_signal_is_not_intact():
    signal = simulate_recording(NOTCH)
    values = np.round(signal.values / 0.02) * 0.02
    peak = int(abs(values[signal.times > 250e-6]).argmax() + (signal.times <= 250e-6).sum())
    values[(signal.times > 200e-6) & (np.arange(len(values)) < peak)] = 0
    values[peak + 1 :] = np.where(signal.times[peak + 1 :] < 700e-6, 0, values[peak + 1 :])
    assert diagnose(replace_values(signal, values), STEEL).verdict != "intact"


def test_dropout_over_most_of_the_record_is_inconclusive():
    signal = simulate_recording(NOTCH)
    values = signal.values.copy()
    values[abs(values).argmax() + round(60e-6 / signal.dt) : -5] = 0
    result = diagnose(replace_values(signal, values), STEEL)
    assert (result.verdict, "drops out" in result.reason) == ("inconclusive", True)


def test_deep_notch_that_grew_since_the_baseline_is_reported():
    baseline = simulate_recording((400, 50), seed=1)
    assert diagnose(simulate_recording((400, 60)), STEEL, baseline=baseline).verdict == "cracked"


def test_sensor_beyond_one_metre_needs_no_stated_length():
    stated = replace(STEEL, sensor_mm=1000, from_mm=1100, to_mm=1500)
    assert diagnose(simulate_recording(sensor_mm=1000), stated).verdict in (
        "intact",
        "inconclusive",
    )


def test_burst_below_the_tables_is_inconclusive():
    signal = simulate_recording((200, 30), thickness_mm=1, frequency_khz=12, cycles=3)
    result = diagnose(signal, Stated("steel", thickness_mm=1, frequency_khz=12, cycles=3))
    assert (result.verdict, "burst above" in result.reason) == ("inconclusive", True)
