import numpy as np
import pandas as pd
import pytest
from scipy.signal import argrelmin

from crackecho.datasets.beam.bench import draw_specimens, simulate_recordings
from crackecho.datasets.beam.bench_effects import BenchSampler, list_defect_columns
from crackecho.waves.direct import simulate
from crackecho.waves.materials import Material
from crackecho.waves.specimens import Beam, Setup, Slot

NO_EFFECTS = {
    **dict.fromkeys(["far_end_echo", "near_end_echo", "axial_end_echo", "delay_us"], (0, 0)),
    **dict.fromkeys(["modulus_error", "sensor_error_mm", "echo_error", "one_sided_share"], 0),
    **dict.fromkeys(["resonance_khz", "low_pass_khz"], (1e7, 1e7)),
    "high_pass_khz": (1e-4, 1e-4),
    "snr_db": (200, 200),
    "loss_factor": (1e-9, 1e-9),
    "slot_mm": (2, 2),
}
SPECIMEN = {"density_kg_m3": 7860, "youngs_gpa": 200, "poisson": 0.3, "thickness_mm": 7.0}
SPECIMEN |= {"width_mm": 12.0, "length_mm": 1000, "location_mm": 430, "depth_percent": 33}
SETUP = Setup(sensor=0.3)
BAR_SPEED = (200e9 / 7860) ** 0.5
FREQUENCIES = np.linspace(40e3, 80e3, 81)
CARRIER_INDEX = 40


@pytest.fixture(scope="module")
def build_sampler(params):
    """A sampler of one specimen. Keywords override its columns and the bench's keys."""

    def build_family_sampler(family, **overrides):
        config = params.bench.model_copy(update=NO_EFFECTS | overrides)
        columns = {key: value for key, value in overrides.items() if np.isscalar(value)}
        specimens = pd.DataFrame([SPECIMEN | columns | {"family": family}])
        return BenchSampler(specimens, config, np.random.default_rng(0))

    return build_family_sampler


@pytest.fixture(scope="module")
def draw_response(build_sampler):
    """A transfer function at `FREQUENCIES`, timed from the start of the drive."""

    def draw_family_response(family="notch", setup=SETUP, **overrides):
        (response,) = build_sampler(family, **overrides).draw_transfer_functions(FREQUENCIES, setup)
        return response * np.exp(2j * np.pi * FREQUENCIES * SETUP.burst.duration)

    return draw_family_response


@pytest.fixture(scope="module")
def direct(draw_response):
    return draw_response(depth_percent=0)


@pytest.fixture(scope="module")
def group_velocity(direct):
    return SETUP.sensor / find_arrival_time(direct)


def compute_envelope(response):
    """Of the impulse response within the band, at steps of 1 µs."""
    return abs(np.fft.ifft(response * np.hanning(len(response)), 2000))


def find_arrival_time(response):
    return 1e-6 * compute_envelope(response).argmax()


@pytest.mark.parametrize(("family", "width"), [("notch", 2e-3), ("saw-cut", 0.3e-3)])
def test_bench_without_effects_equals_direct_solver(params, in_band, family, width):
    specimens = pd.DataFrame([SPECIMEN | {"width_mm": 0.0, "family": family}])
    bench = params.bench.model_copy(update=NO_EFFECTS | {"saw_cut_mm": (0.3, 0.3)})
    setup = Setup(dt=1e-4 / 320)
    (recorded,) = simulate_recordings(specimens, bench, setup, np.random.default_rng(0))

    beam = Beam(Material(7860, 200e9, 0.3), 7e-3, None, 1.0, end_reflection=0)
    expected = in_band(np.pad(simulate(beam, [Slot(0.43, 0.33, width)], setup), (320, 0))[:4000])
    recorded = in_band(recorded - recorded[:100].mean())
    error = recorded * (expected @ expected) / (recorded @ expected) - expected
    assert np.linalg.norm(error) < 0.01 * np.linalg.norm(expected)


def test_underside_notch_negates_only_the_converted_echo(draw_response, direct, group_velocity):
    top, bottom = (draw_response(name, location_mm=800) - direct for name in ("notch", "underside"))
    assert find_arrival_time(top + bottom) == pytest.approx(1.3 / group_velocity, rel=0.03)
    converted_time = 0.8 / group_velocity + 0.5 / BAR_SPEED
    assert find_arrival_time(top - bottom) == pytest.approx(converted_time, rel=0.03)


def test_thinning_echo_has_period_of_half_a_wavelength(draw_response, direct):
    """The echoes of its two edges interfere."""
    lengths = np.arange(10, 51)
    echoes = np.array(
        [
            abs(draw_response("thinning", depth_percent=10, thinning_mm=(mm, mm)) - direct)
            for mm in lengths
        ]
    )[:, CARRIER_INDEX]
    minima = lengths[argrelmin(echoes)]
    near, far = (draw_response(setup=Setup(sensor=x), depth_percent=0) for x in (0.3, 0.31))
    # A bending wavelength scales about as the square root of the thickness.
    wavelength_mm = 0.9**0.5 * 10 * 2 * np.pi / np.angle(near / far)[CARRIER_INDEX]
    assert len(minima) >= 2
    assert np.diff(minima) == pytest.approx(wavelength_mm / 2, abs=1.5)


@pytest.mark.parametrize("family", ["hole", "side-cut"])
def test_through_damage_echo_grows_with_area_loss(draw_response, direct, group_velocity, family):
    small, large = (draw_response(family, depth_percent=size) - direct for size in (20, 45))
    assert find_arrival_time(large) == pytest.approx(0.56 / group_velocity, rel=0.06)
    # The remaining section keeps its whole thickness, so it is stiffer in bending than a notch's.
    notch = draw_response(depth_percent=45) - direct
    assert np.linalg.norm(small) < np.linalg.norm(large) < np.linalg.norm(notch)


def test_second_defect_adds_echo_at_its_travel_time(draw_response, group_velocity):
    one = draw_response("multiple", depth_percent=15)
    two = draw_response("multiple", depth_percent=15, location_2_mm=800, depth_2_percent=30)
    assert find_arrival_time(two - one) == pytest.approx(1.3 / group_velocity, rel=0.03)


def test_multiple_defects_are_ordered_and_inside_the_beam(params):
    specimens = draw_specimens(params.bench, 600, np.random.default_rng(0))
    locations = specimens[[location for location, _ in list_defect_columns()]]
    counts, is_multiple = locations.notna().sum(axis=1), specimens["family"] == "multiple"
    assert set(counts[is_multiple]) == {0, 2, 3, 4}
    assert set(counts[~is_multiple]) == {0, 1}
    assert locations.diff(axis=1).min(axis=None) >= 100
    assert (specimens["length_mm"] - locations.max(axis=1)).min() >= 100


def test_free_ends_return_the_whole_pulse(draw_response):
    """The far end's echo equals a direct pulse over the same path. Loss damps the later echoes."""
    lossy = {"depth_percent": 0, "loss_factor": (0.01, 0.01)}
    free = compute_envelope(draw_response("free-ends", **lossy))
    unreflected = compute_envelope(draw_response(setup=Setup(sensor=1.7), length_mm=3000, **lossy))
    index = unreflected.argmax()
    assert free[index] == pytest.approx(unreflected[index], rel=0.05)


def test_ringing_transducer_has_gain_q_at_resonance(draw_response):
    resonator = {"resonance_khz": (60, 60), "resonance_q": (1, 1), "ringing_q": (7, 7)}
    gain = draw_response("ringing", **resonator) / draw_response(**resonator)
    assert gain[CARRIER_INDEX] == pytest.approx(7, rel=1e-4)


def test_window_is_a_mixture_of_hann_and_rectangular(draw_response):
    phases = np.linspace(-0.5, 0.5, 2001)
    offsets = (FREQUENCIES - 60e3)[25:56] * SETUP.burst.duration
    transform = np.exp(-2j * np.pi * np.outer(offsets, phases))
    hann, rectangular = (
        np.trapezoid(transform * np.cos(np.pi * phases) ** 2),
        np.trapezoid(transform),
    )
    drive = hann * (draw_response("window") / draw_response())[25:56]
    share = ((drive - hann) / (rectangular - hann))[15].real
    assert 0 < share < 1
    np.testing.assert_allclose(
        drive, hann + share * (rectangular - hann), atol=1e-4 * hann[15].real
    )


def test_crosstalk_has_no_travel_time(draw_response, direct):
    crosstalk = draw_response("crosstalk", crosstalk=(0.2, 0.2)) - draw_response()
    np.testing.assert_allclose(crosstalk, crosstalk[0].real, rtol=1e-3)
    assert abs(crosstalk[0] / direct[CARRIER_INDEX]) == pytest.approx(0.2, rel=0.02)


def test_glitches_are_one_spike_and_eight_bit_levels(build_sampler):
    signals = np.sin(np.arange(2000.0))[None]
    (glitched,) = build_sampler("glitches").digitize_signals(signals.copy())
    residuals = glitched - np.polyval(np.polyfit(signals[0], glitched, 1), signals[0])
    assert len(np.unique(glitched)) <= 256
    assert (abs(residuals) > 0.02 * glitched.std()).sum() == 1
    assert len(np.unique(build_sampler("notch").digitize_signals(signals.copy()))) > 256


def test_one_sided_source_launches_s0(draw_response, direct):
    launched = draw_response(depth_percent=0, one_sided_share=1) - direct
    assert find_arrival_time(launched) == pytest.approx(SETUP.sensor / BAR_SPEED, abs=6e-6)
