"""From a recording as saved to a band-limited displacement whose direct pulse peaks at t = 0."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst, compute_band_weight

_LEAD_BURSTS = 1.5  # burst durations kept before the direct pulse's peak
_SAMPLES_PER_CYCLE = 8
_HIGHEST_CARRIER_MULTIPLE = 3.9  # the spectrum above the burst is kept to measure the noise
_ENVELOPE_SAMPLES_PER_BURST = 20
_VELOCITY_UNITS = ("/s", "/sec", "s-1", "s^-1", "s⁻¹")


def is_velocity(unit: str | None) -> bool:
    return (unit or "").strip().lower().endswith(_VELOCITY_UNITS)


def compute_envelope(signal: Signal, burst: Burst) -> Signal:
    """The complex envelope within the main lobe of `burst`, in arbitrary units."""
    spectrum, frequencies, period = compute_spectrum(signal, burst)
    return demodulate_spectrum(spectrum, frequencies, period, signal, burst)


def demodulate_spectrum(
    spectrum: np.ndarray, frequencies: np.ndarray, period: float, signal: Signal, burst: Burst
) -> Signal:
    """`compute_envelope` from the result of `compute_spectrum`, so that bursts can share one."""
    flat = burst.frequency - 1 / burst.duration, burst.frequency + 1 / burst.duration
    edges = 0.9 * burst.main_lobe[0], burst.main_lobe[1] + 0.5 / burst.duration
    weight = compute_band_weight(frequencies, flat, edges)
    size = _get_fft_size(_ENVELOPE_SAMPLES_PER_BURST * period / burst.duration)
    values = np.fft.ifft((spectrum * weight)[weight > 0], size, norm="forward")
    dt = period / size
    return Signal(values[: int(signal.duration / dt) + 1], dt, signal.t0)


def find_direct_pulse(envelope: Signal) -> float:
    """The time in seconds of the first strong peak. At a free end, an echo is up to twice it."""
    magnitude = np.pad(abs(envelope.values), 1)
    first = int(np.argmax(magnitude >= 0.4 * magnitude.max()))
    best = first + int(np.argmax(magnitude[first : first + 12]))
    before, peak, after = np.pad(magnitude, 1)[best : best + 3]
    shift = (before - after) / (2 * min(before - 2 * peak + after, -1e-300))
    return envelope.t0 + envelope.dt * (best - 1 + np.clip(shift, -1, 1))


def condition_signal(
    signal: Signal, burst: Burst, pulse_time: float, max_duration: float, velocity: bool = False
) -> Signal:
    """Resample without aliasing, to at most `max_duration` seconds after `pulse_time`.

    A `velocity` is integrated. The gain stays arbitrary, and `pulse_time` becomes t = 0.
    """
    start = pulse_time - _LEAD_BURSTS * burst.duration
    kept = crop_signal(signal, start - burst.duration, pulse_time + max_duration + burst.duration)
    stop = min(kept.t0 + kept.duration, pulse_time + max_duration)
    dt = 1 / (_SAMPLES_PER_CYCLE * burst.frequency)
    times = np.arange(start, stop, dt)
    return Signal(resample_signal(kept, burst, times, velocity), dt, start - pulse_time)


def crop_signal(signal: Signal, start: float, stop: float) -> Signal:
    """The samples from `start` to `stop`, in seconds."""
    first, last = (max(0, round((time - signal.t0) / signal.dt)) for time in (start, stop))
    return replace(signal, values=signal.values[first:last], t0=signal.t0 + first * signal.dt)


def align_shots(shots: Sequence[Signal], burst: Burst) -> np.ndarray:
    """Conditioned shots as (shots, samples), with the first one's timing and polarity."""
    sample_count = min(len(shot.values) for shot in shots)
    spectra = np.fft.rfft([shot.values[:sample_count] for shot in shots], 2 * sample_count)
    frequencies = np.fft.rfftfreq(2 * sample_count, shots[0].dt)
    lags = np.arange(-0.3, 0.3, 1 / (64 * burst.cycles)) * burst.duration
    advance = np.exp(2j * np.pi * np.outer(frequencies, lags))
    correlations = ((spectra * spectra[0].conj()) @ advance).real
    best = abs(correlations).argmax(axis=1)
    scale = np.sign(correlations[np.arange(len(shots)), best]) / np.linalg.norm(spectra, axis=1)
    return np.fft.irfft(scale[:, None] * spectra * advance[:, best].T)[:, :sample_count]


def resample_signal(
    signal: Signal, burst: Burst, times: np.ndarray, velocity: bool = False
) -> np.ndarray:
    """The signal at `times` in seconds, without drift or aliasing; 0 outside the record."""
    spectrum, frequencies, period = compute_spectrum(signal, burst)
    top = _HIGHEST_CARRIER_MULTIPLE * burst.frequency
    spectrum *= compute_band_weight(
        frequencies, (burst.band[0], 0.9 * top), (burst.support[0], top)
    )
    if velocity:
        # Above the burst there is only noise, which keeps the level that it has at the carrier.
        in_band = frequencies[1:] < burst.support[1]
        spectrum[1:] /= 1j * np.where(in_band, frequencies[1:] / burst.frequency, 1)
    # At 128 samples a cycle, linear interpolation is exact to a few parts in 10,000.
    size = _get_fft_size(128 * burst.frequency * period)
    fine = np.fft.irfft(spectrum, size) * size * signal.dt / period
    return np.interp((times - signal.t0) / period * size, np.arange(size), fine, 0, 0)


def compute_spectrum(signal: Signal, burst: Burst) -> tuple[np.ndarray, np.ndarray, float]:
    """The detrended spectrum around `burst`, its frequencies in Hz, and the padded period in s."""
    values = np.asarray(signal.values, float)
    # The line between the two ends holds the offset and drift, whose steps would ring in band.
    cycle = max(1, round(1 / (burst.frequency * signal.dt)))
    detrended = values - np.linspace(values[:cycle].mean(), values[-cycle:].mean(), len(values))
    size = _get_fft_size(len(values) + 2 * burst.duration / signal.dt)
    period = size * signal.dt
    bin_count = int(_HIGHEST_CARRIER_MULTIPLE * burst.frequency * period) + 1
    spectrum = np.fft.rfft(detrended / (abs(detrended).max() or 1), size)[:bin_count]
    return spectrum, np.arange(len(spectrum)) / period, period


def _get_fft_size(minimum: float) -> int:
    """A length that transforms quickly: 4 to 8 times a power of two."""
    unit = 2 ** max(0, int(np.log2(minimum)) - 2)
    return unit * int(np.ceil(minimum / unit))
