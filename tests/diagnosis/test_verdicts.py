import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample_poly

from crackecho.diagnosis.batch import Request, diagnose, diagnose_many
from crackecho.diagnosis.stated import Stated
from crackecho.runtime.errors import InputError
from crackecho.signals.conditioning import crop_signal
from crackecho.signals.signal import Signal
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot
from tests.diagnosis.recordings import DT, STEEL, is_covered, replace_values, simulate_recording

CRACK = (400, 25)


@pytest.mark.parametrize("crack", [(130, 15), (400, 25), (400, 48), (850, 12)])
def test_intervals_cover_a_notch(crack):
    result = diagnose(simulate_recording(crack, length_mm=1000), replace(STEEL, length_mm=1000))
    assert result.verdict == "cracked"
    assert is_covered(result, *crack)
    assert np.ptp(result.depth_interval_percent) < 12


@pytest.mark.parametrize("stated", [STEEL, replace(STEEL, length_mm=1000), Stated(length_mm=1000)])
def test_far_end_echo_is_not_damage(stated):
    result = diagnose(simulate_recording(length_mm=1000), stated)
    assert (result.verdict, result.inspected_range_mm) == ("intact", (100, 900))
    assert result.location_mm is result.depth_interval_percent is None


@pytest.mark.parametrize("cracks", [(), (CRACK,)])
def test_free_ends_are_not_damage(cracks):
    beam = Beam(METALS["steel"].typical, 8e-3, length=1.0, end_reflection=1)
    signal = simulate(beam, [Slot(at / 1e3, depth / 100) for at, depth in cracks])
    result = diagnose(Signal(signal, 0.3e-6), replace(STEEL, length_mm=1000))
    assert is_covered(result, *CRACK) if cracks else result.verdict == "intact"


def test_notch_of_the_detectable_depth_is_never_cleared():
    noise = np.random.default_rng(1).normal(0, 0.012, len(simulate_recording().values))
    limit = diagnose(
        replace_values(simulate_recording(), simulate_recording().values + noise), STEEL
    ).detectable_depth_percent
    assert 6 < limit < 25
    cracked = [simulate_recording((location, limit)) for location in (105, 500, 895)]
    near, *further = (diagnose(replace_values(s, s.values + noise), STEEL).verdict for s in cracked)
    # An echo inside the direct pulse may also be a longer burst, so it need not be confirmed.
    assert near != "intact"
    assert further == ["cracked", "cracked"]


def test_stating_less_widens_the_intervals():
    exact = Stated(None, 7950, 195, 0.3, thickness_mm=8)
    results = [diagnose(simulate_recording(CRACK), stated) for stated in (exact, STEEL, Stated())]
    assert all(is_covered(result, *CRACK) for result in results)
    widths = [np.ptp(result.location_interval_mm) for result in results]
    assert widths[0] < widths[1] < widths[2]


def test_an_echo_inside_the_pulse_gets_an_interval_over_both_depths():
    signal = simulate(Beam(METALS["aluminium"].typical, 0.01), [Slot(0.1155, 0.47)])
    assert is_covered(
        diagnose(Signal(signal, 0.3e-6), Stated("aluminium", thickness_mm=10)), 115.5, 47
    )


def test_the_fit_answers_alone_for_another_burst_and_sensor():
    measured = {"frequency_khz": 90, "sensor_mm": 80}
    result = diagnose(simulate_recording(CRACK, **measured), replace(STEEL, **measured))
    assert is_covered(result, *CRACK)
    assert result.network_location_mm is None


@pytest.mark.parametrize("cycles", [3, 3.5, 4])
def test_short_burst_gives_the_default_bursts_result(cycles):
    short = replace(STEEL, cycles=cycles)
    assert diagnose(simulate_recording(cycles=cycles), short).verdict == "intact"
    # The far end fixes the wave speed, which dispersion alone gives only to 2 %.
    expected, result = (
        diagnose(
            simulate_recording(CRACK, length_mm=1000, cycles=count),
            replace(STEEL, length_mm=1000, cycles=count),
        )
        for count in (6, cycles)
    )
    assert result.location_mm == pytest.approx(expected.location_mm, abs=3)
    assert (
        round(abs(result.depth_percent - expected.depth_percent), 1) <= 0.7
    )  # Both are in tenths.


def test_a_long_burst_names_the_start_from_which_it_clears_the_beam():
    signal, stated = simulate_recording(cycles=14), Stated("steel", cycles=14)
    nearest = re.search(r"nearer than (\d+) mm", diagnose(signal, stated).reason)[1]
    assert diagnose(signal, replace(stated, from_mm=int(nearest))).verdict == "intact"


def test_a_brief_record_of_a_very_short_burst_is_too_short():
    brief = crop_signal(simulate_recording(cycles=3), -1, 150e-6)
    assert "too short" in diagnose(brief, replace(STEEL, cycles=3)).reason


def test_no_more_than_the_beam_is_cleared():
    result = diagnose(simulate_recording(length_mm=1000), replace(STEEL, to_mm=1050))
    assert result.verdict == "intact"
    assert result.inspected_range_mm[1] == pytest.approx(950, abs=25)


@pytest.mark.parametrize("length_mm", [450, 750])
def test_the_end_of_a_short_beam_is_no_crack_with_no_length_stated(length_mm):
    intact = diagnose(simulate_recording(length_mm=length_mm), STEEL)
    assert (intact.verdict, "give --length-mm" in intact.reason) == ("inconclusive", True)
    cracked = diagnose(simulate_recording((250, 25), length_mm=length_mm), STEEL)
    assert is_covered(cracked, 250, 25)
    assert len(cracked.defects) == 1
    assert cracked.inspected_range_mm[1] == pytest.approx(length_mm - 50, rel=0.04)


def test_thin_wide_beam_is_cleared_only_if_wholly_stated():
    beam = Beam(METALS["brass"].typical, 4e-3, 15e-3, length=0.5, end_reflection=0.1)
    signal = Signal(simulate(beam, setup=Setup(dt=1e-6, samples=800)), 1e-6)
    stated = Stated("brass", thickness_mm=4, width_mm=15, length_mm=500)
    assert diagnose(signal, stated).verdict == "intact"
    result = diagnose(signal, replace(stated, material=None))
    assert (result.verdict, "across the width" in result.reason) == ("inconclusive", True)


def resample_by_ratio(signal, up, down):
    return Signal(resample_poly(signal.values, up, down), signal.dt * down / up, signal.t0)


EQUIVALENT_RECORDINGS = {
    "gain, polarity and offset": lambda s: replace_values(s, 5 - 1e-6 * s.values),
    "time origin": lambda s: replace(s, t0=17.3),
    "long pre-trigger": lambda s: replace_values(s, np.pad(s.values, (30_000, 0))),
    "slow sampling": lambda s: resample_by_ratio(s, 1, 8),
    "fast sampling": lambda s: resample_by_ratio(s, 20, 1),
    "hum": lambda s: replace_values(s, s.values + 3 * np.sin(2 * np.pi * 50 * s.times)),
    "radio": lambda s: replace_values(s, s.values + 0.1 * np.sin(2 * np.pi * 540e3 * s.times)),
    "8 bits": lambda s: replace_values(s, np.round(100 * s.values)),
    "velocity": lambda s: replace(s, values=np.gradient(s.values), unit="mm/s"),
}


@pytest.mark.parametrize("change", EQUIVALENT_RECORDINGS)
def test_result_is_invariant_to_acquisition_settings(change):
    # The length fixes the scale, which otherwise moves with the noise that 8 bits add.
    signal, stated = simulate_recording(CRACK, length_mm=1000), replace(STEEL, length_mm=1000)
    plain, changed = (diagnose(s, stated) for s in (signal, EQUIVALENT_RECORDINGS[change](signal)))
    assert changed.location_mm == pytest.approx(plain.location_mm, abs=1.5)
    assert changed.depth_percent == pytest.approx(plain.depth_percent, abs=0.7)


def test_averaging_shots_lowers_the_detectable_depth():
    rng, clean = np.random.default_rng(2), simulate_recording()
    shots = [
        replace_values(
            clean, (-1) ** shot * np.roll(clean.values, 3 * shot) + rng.normal(0, 0.1, 3450)
        )
        for shot in range(9)
    ]
    far = replace(STEEL, from_mm=200)  # nearer, the direct pulse sets the limit
    one, all_ = diagnose_many([lambda: Request(shots[:1], far), lambda: Request(shots, far)])
    assert all_.detectable_depth_percent < 0.75 * one.detectable_depth_percent


def test_a_slot_past_the_range_is_not_taken_for_a_stated_end():
    signal = simulate(Beam(METALS["steel"].typical, 8e-3, length=1.0), [Slot(0.52, 0.3)])
    assert is_covered(
        diagnose(Signal(signal, 0.3e-6), replace(STEEL, length_mm=1000, to_mm=400)), 520, 30
    )


TIMES = DT * np.arange(3450)
UNUSABLE = {
    "flat line": lambda: Signal(np.ones(3450), DT),
    "noise": lambda: Signal(np.random.default_rng(0).normal(size=3450), DT),
    "steady wave": lambda: Signal(np.sign(np.sin(2 * np.pi * 60e3 * TIMES)), DT),
    "not a 60 kHz burst": lambda: Signal(np.sign(np.sin(2 * np.pi * 1e3 * TIMES)), DT),
    "clipped": lambda: replace_values(
        simulate_recording(CRACK), simulate_recording(CRACK).values.clip(-0.8, 0.8)
    ),
    "clipped or": lambda: replace_values(
        simulate_recording(CRACK), np.tanh(1.5 * simulate_recording(CRACK).values)
    ),
    "peaks near 9": lambda: simulate_recording(CRACK, frequency_khz=100),
    "too short": lambda: replace_values(simulate_recording(), simulate_recording().values[:1400]),
    "record for longer": lambda: replace_values(
        simulate_recording(), simulate_recording((800, 30)).values * (TIMES < 540e-6)
    ),
    "as the record ends": lambda: replace_values(
        simulate_recording(), simulate_recording((400, 30)).values[:1042]
    ),
    "too slow": lambda: replace(simulate_recording(), dt=1e3 * DT),
    "starts inside": lambda: replace_values(
        simulate_recording(CRACK), simulate_recording(CRACK).values[390:]
    ),
}


@pytest.mark.parametrize("reason", UNUSABLE)
def test_what_supports_no_verdict_is_inconclusive_with_its_reason(reason):
    result = diagnose(
        UNUSABLE[reason](), replace(STEEL, length_mm=1000, frequency_khz=60, cycles=6)
    )
    assert result.verdict == "inconclusive"
    assert reason in result.reason
    assert result.location_mm is None


def test_a_beam_in_which_a1_propagates_is_inconclusive():
    result = diagnose(simulate_recording(), replace(STEEL, thickness_mm=30))
    assert (result.verdict, "A1" in result.reason) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("beam", "message"),
    [
        ({"thickness_mm": 0.008}, "mm"),
        ({"youngs_gpa": 70e9}, "GPa"),
        ({"material": "cheese"}, "unknown material"),
        ({"length_mm": 150}, "range to inspect"),
        ({"sensor_mm": float("nan")}, "sensor"),
    ],
)
def test_an_unphysical_beam_is_refused(beam, message):
    with pytest.raises(InputError, match=message):
        Stated(**beam)


@pytest.mark.parametrize("values", [[], [1, np.nan, 2], np.ones((1, 4000)), [1j, 2]])
def test_values_that_are_no_signal_are_an_error(values):
    with pytest.raises(InputError, match="one row of finite"):
        diagnose(Signal(values, DT), STEEL)


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        (lambda: diagnose(np.ones(4000)), "a Signal"),
        (lambda: diagnose("shot.csv"), "read_signal"),
        (lambda: diagnose(simulate_recording(), "steel"), "a Stated"),
        (lambda: Beam(METALS["steel"], 8e-3), "a Material"),
    ],
)
def test_wrong_argument_types_are_named(call, expected):
    with pytest.raises(InputError, match=expected):
        call()


def test_shots_of_different_beams_are_not_averaged():
    shots = [
        simulate_recording(CRACK),
        simulate_recording(CRACK, seed=1),
        simulate_recording(seed=2),
    ]
    (result,) = diagnose_many([lambda: Request(shots, STEEL)])
    assert (result.verdict, result.reason[:6]) == ("inconclusive", "shot 3")


def test_a_slot_deeper_than_the_tables_has_an_open_interval():
    result = diagnose(simulate_recording((400, 88), length_mm=1000), replace(STEEL, length_mm=1000))
    assert is_covered(result, 400, 88)
    assert "at least" in result.reason
