import numpy as np
import pytest
from scipy.signal import butter, freqs

from crackecho.waves.instrument import Instrument, add_noise, compute_resonator_response


def test_filters_and_delay_match_scipys_butterworth_design():
    frequencies = np.geomspace(5e3, 500e3, 20)
    high, low = (
        freqs(*butter(2, corner, kind, analog=True), frequencies)[1]
        for corner, kind in ((20e3, "highpass"), (150e3, "lowpass"))
    )
    instrument = Instrument(np.inf, 1, high_pass=20e3, low_pass=150e3, delay=3e-6)
    expected = high * low * np.exp(-2j * np.pi * frequencies * 3e-6)
    np.testing.assert_allclose(instrument.compute_transfer_function(frequencies), expected)


def test_resonator_has_gain_q_and_a_quarter_cycle_lag_at_resonance():
    np.testing.assert_allclose(compute_resonator_response(np.array([0, 1]), 5), [1, -5j])


def test_noise_has_the_requested_snr():
    signals = np.outer([1, 1e-12], np.sin(np.arange(40_000)))
    noise = add_noise(signals, np.array([10, 40]), np.random.default_rng(0)) - signals
    assert 20 * np.log10(signals.std(1) / noise.std(1)) == pytest.approx([10, 40], abs=0.1)
