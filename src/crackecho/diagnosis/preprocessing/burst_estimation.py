"""Estimating the burst's frequency and length from a recording, when they are not stated."""

from dataclasses import replace

import numpy as np

from crackecho.diagnosis.preprocessing.repair import repair_signal
from crackecho.diagnosis.stated import DEFAULT_BURST, Stated
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.signals.conditioning import (
    compute_envelope,
    compute_spectrum,
    crop_signal,
    demodulate_spectrum,
    find_direct_pulse,
)
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst

_FREQUENCY_RANGE = (5e3, 2e6)  # Hz
_HANN_TENTH_WIDTH = 0.795  # the share of a Hann window above a tenth of its peak
_BAND_RATIO = 1.35  # neighbouring six-cycle bands overlap at this ratio


def complete_burst(stated: Stated, signal: Signal) -> Stated:
    """`stated`, with an omitted frequency or number of cycles taken from the direct pulse.

    The transducer biases both, so an estimate near the default burst is the default burst. The
    fit corrects what error remains, along with the window's shape.
    """
    if stated.frequency_khz is not None and stated.cycles is not None:
        return stated
    start = _find_strongest_band(signal) if stated.frequency_khz is None else stated.burst
    estimate = _measure_pulse(repair_signal(signal, start)[0], start) or start
    frequency, cycles = estimate.frequency, estimate.cycles
    if abs(frequency / DEFAULT_BURST.frequency - 1) < THRESHOLDS.default_frequency_tolerance:
        frequency = DEFAULT_BURST.frequency
    if abs(cycles / DEFAULT_BURST.cycles - 1) < THRESHOLDS.default_cycles_tolerance:
        cycles = DEFAULT_BURST.cycles
    return replace(
        stated,
        frequency_khz=stated.frequency_khz or float(f"{frequency / 1e3:.3g}"),
        cycles=stated.cycles or round(2 * cycles) / 2,
    )


def _find_strongest_band(signal: Signal) -> Burst:
    """The six-cycle burst whose matched filter peaks highest above its own median."""
    lowest = max(_FREQUENCY_RANGE[0], 2 * DEFAULT_BURST.cycles / signal.duration)
    highest = min(_FREQUENCY_RANGE[1], 1 / (3 * signal.dt))
    if lowest >= highest:
        return DEFAULT_BURST
    frequencies = np.exp(np.arange(np.log(lowest), np.log(highest), np.log(_BAND_RATIO)))
    bursts = [Burst(frequency) for frequency in frequencies]
    spectrum = compute_spectrum(signal, bursts[-1])

    def compute_energy(burst: Burst) -> float:
        magnitude = abs(demodulate_spectrum(*spectrum, signal, burst).values)
        return max(magnitude.max() - 3 * np.quantile(magnitude, 0.25), 0) ** 2 * burst.duration

    energies = [compute_energy(burst) for burst in bursts]
    return bursts[int(np.argmax(energies))] if max(energies) else DEFAULT_BURST


def _measure_pulse(signal: Signal, start: Burst) -> Burst | None:
    """The Hann burst with the direct pulse's mean frequency and duration."""
    if np.ptp(signal.values) == 0 or signal.duration < 2 * start.duration:
        return None
    peak_time = find_direct_pulse(compute_envelope(signal, start))
    reach = 50 / start.frequency
    pulse = crop_signal(signal, peak_time - reach, peak_time + reach)
    frequency, cycles = start.frequency, start.cycles
    for _ in range(2):  # The second pass centres the band on the first one's estimate.
        spectrum, frequencies, period = compute_spectrum(pulse, Burst(frequency))
        weight = np.interp(frequencies / frequency, (0.3, 0.5, 1.6, 2), (0, 1, 1, 0))
        analytic = np.fft.ifft(spectrum * weight, 4 * len(spectrum))
        dt, magnitude = period / len(analytic), abs(analytic)
        distance = abs(pulse.t0 + dt * np.arange(len(analytic)) - peak_time)
        peak = int(np.argmax(magnitude * (distance < start.duration / 3)))
        core, skirt = (analytic[_find_lobe(magnitude, peak, level)] for level in (0.5, 0.1))
        if len(core) > len(analytic) / 2:
            return None
        frequency = np.angle(np.vdot(core[:-1], core[1:])) / (2 * np.pi * dt)
        if not _FREQUENCY_RANGE[0] / 2 < frequency < 2 * _FREQUENCY_RANGE[1]:
            return None
        # A flat window lengthens the first measure, and ringing or an echo the second.
        cycles = min(len(core) / 0.5, len(skirt) / _HANN_TENTH_WIDTH) * dt * frequency
    return Burst(frequency, float(np.clip(cycles, 3, 50)))


def _find_lobe(magnitude: np.ndarray, peak: int, level: float) -> slice:
    """The samples around `peak` that exceed `level` times its height."""
    below = np.concatenate(
        [[-1], np.flatnonzero(magnitude < level * magnitude[peak]), [len(magnitude)]]
    )
    after = np.searchsorted(below, peak)
    return slice(below[after - 1] + 1, below[after])
