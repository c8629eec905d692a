import numpy as np
import pytest

from crackecho.signals.baseband import LEAD, compute_aligned_envelopes
from crackecho.waves.burst import Burst

BURST, DT = Burst(), 0.3e-6


def demodulate_pulse_and_echo(start, delay, phase):
    """The pulse starts at `start`. The echo has amplitude 0.1, `delay` and `phase` (radians)."""
    frequencies = np.fft.rfftfreq(16_384, DT)[1:]
    pulse = (
        BURST.compute_spectrum(frequencies) * BURST.compute_taper(frequencies) * frequencies**-1.5
    )
    paths = np.exp(-2j * np.pi * frequencies * start) * (
        1 + 0.1 * np.exp(1j * phase - 2j * np.pi * frequencies * delay)
    )
    return compute_aligned_envelopes(
        np.fft.irfft(np.pad(pulse * paths, (1, 0)))[None, :4000], DT, BURST, 1.2e-3, 240
    )


def test_echo_delay_and_amplitude_are_preserved_and_direct_pulse_is_removed():
    envelopes = demodulate_pulse_and_echo(30e-6, 400e-6, 0)
    amplitude = abs(envelopes.echoes[0])
    assert envelopes.arrival[0] == pytest.approx(30e-6 + BURST.duration / 2, abs=0.2e-6)
    assert amplitude.argmax() * 5e-6 == pytest.approx(LEAD * BURST.duration + 400e-6)
    assert amplitude.max() == pytest.approx(0.1, rel=0.01)
    assert amplitude[:40].max() < 1e-3


def test_overlapping_echo_amplitude_is_insensitive_to_phase():
    amplitudes = [
        abs(demodulate_pulse_and_echo(30e-6, 45e-6, phase).echoes).max() for phase in range(6)
    ]
    assert np.ptp(amplitudes) < 0.05 * np.mean(amplitudes)
