import numpy as np
import pytest

from crackecho.learning.front_end import compute_network_input
from crackecho.waves.specimens import Setup

SETUP = Setup()
CENTRAL_ENERGY, RELATIVE_ENERGIES = 10, slice(11, 17)  # channels of "multiband"
DELAY = 13  # the first channel of "centred" that is constant in time


def synthesise_signal(reflection, delay_s, chirp=0.0):
    """A pulse, and an echo whose gain is `reflection(frequency / carrier)`."""
    frequencies = np.fft.rfftfreq(2 * SETUP.samples, SETUP.dt)[1:]
    ratios = frequencies / SETUP.burst.frequency
    phases = 2 * np.pi * frequencies * delay_s + chirp * (ratios - 1) ** 2
    pulse = SETUP.burst.compute_bending_spectrum(frequencies) * SETUP.burst.compute_taper(
        frequencies
    )
    pulse = pulse * np.exp(-2j * np.pi * frequencies * 20e-6)
    spectrum = pulse * (1 + reflection(ratios) * np.exp(-1j * phases))
    return np.fft.irfft(np.append(0, spectrum))[: SETUP.samples]


def compute_input(params, signals, front_end="multiband"):
    design = params.active.network.model_copy(update={"front_end": front_end})
    return compute_network_input(np.array(signals), SETUP, design, ideal=True)


@pytest.mark.parametrize(("delay_s", "chirp"), [(200e-6, 0), (500e-6, 0), (500e-6, 20)])
def test_energy_channels_give_the_reflection_at_any_delay_and_dispersion(params, delay_s, chirp):
    gains = (lambda ratio: 0.2, lambda ratio: 0.2 * ratio)
    flat, rising = compute_input(params, [synthesise_signal(g, delay_s, chirp) for g in gains])
    assert flat[CENTRAL_ENERGY] == pytest.approx(np.log(0.2**2), abs=0.02)
    assert flat[RELATIVE_ENERGIES] == pytest.approx(0, abs=0.05)
    assert np.all(np.diff(rising[RELATIVE_ENERGIES, 0]) > 0.05)


def test_centred_input_separates_the_delay_from_the_echo_shape(params):
    delays = (403e-6, 617e-6)
    signals = [synthesise_signal(lambda ratio: 0.2 * ratio, delay) for delay in delays]
    near, far = compute_input(params, signals, "centred")
    assert [near[DELAY, 0], far[DELAY, 0]] == pytest.approx(
        np.divide(delays, SETUP.burst.duration), abs=0.005
    )
    np.testing.assert_allclose(near[:DELAY], far[:DELAY], atol=0.05)


@pytest.mark.parametrize("front_end", ["raw", "baseband", "multiband", "centred"])
def test_input_is_independent_of_the_unit_and_finite_for_a_flat_signal(params, front_end):
    signal = synthesise_signal(lambda ratio: 0.2, 300e-6)
    original, scaled, flat = compute_input(params, [signal, 1e9 * signal, 0 * signal], front_end)
    np.testing.assert_allclose(scaled, original, atol=1e-5)
    assert np.isfinite(flat).all()
