"""Demodulate a burst recording to its complex envelope, aligned on the direct pulse."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from crackecho.waves.burst import Burst, compute_band_weight

LEAD = 0.4  # Time from an aligned envelope's start to the direct pulse's peak, in burst durations.

# Prior standard deviations of the polynomial coefficients that multiply the burst's spectrum over
# its main lobe to give the direct pulse. A recording's transducer and filters distort it more.
IDEAL_PULSE = (10, 3, 0.3, 0.03, 0.003)
RECORDED_PULSE = (10, 3, 0.5, 0.12, 0.03)
_MIN_ECHO_DELAY = 0.3  # In burst durations.
_ECHO_AMPLITUDE, _NOISE_AMPLITUDE = 0.1, 2e-3  # Relative to the direct pulse.


@dataclass(frozen=True, eq=False)
class Envelopes:
    """Complex envelopes, normalized by the direct pulse's peak.

    `echoes` is the signal minus the direct pulse, and `distortion` is that pulse minus the ideal
    burst; both have shape (cases, samples). `arrival` is the time of the peak, in seconds from the
    first sample, and `phase` the carrier's phase there, in radians; both have shape (cases,).
    """

    echoes: np.ndarray
    distortion: np.ndarray
    arrival: np.ndarray
    phase: np.ndarray


@dataclass(frozen=True, eq=False)
class AlignedSpectra:
    """The spectra (cases, bins) of `Envelopes`, with time zero at the direct pulse's peak.

    `offsets` (bins,) are in Hz from the carrier. `burst` (bins,) is the ideal pulse, of peak 1.
    """

    offsets: np.ndarray
    burst: np.ndarray
    echoes: np.ndarray
    distortion: np.ndarray
    arrival: np.ndarray
    phase: np.ndarray


def compute_phasors(offsets: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the matrix (bins, times) that converts spectra to envelopes at these `times`."""
    return np.exp(2j * np.pi * np.outer(offsets, times))


def compute_aligned_envelopes(
    signals: np.ndarray,
    dt: float,
    burst: Burst,
    duration: float,
    samples: int,
    pulse_terms: tuple[float, ...] = IDEAL_PULSE,
) -> Envelopes:
    """Demodulate `signals` (cases, n), `dt` apart, to `samples` values over `duration` seconds."""
    spectra = compute_aligned_spectra(signals, dt, burst, duration, pulse_terms)
    times = np.arange(samples) * duration / samples - LEAD * burst.duration
    phasors = compute_phasors(spectra.offsets, times)
    return Envelopes(
        spectra.echoes @ phasors, spectra.distortion @ phasors, spectra.arrival, spectra.phase
    )


def compute_aligned_spectra(
    signals: np.ndarray,
    dt: float,
    burst: Burst,
    duration: float,
    pulse_terms: tuple[float, ...] = IDEAL_PULSE,
) -> AlignedSpectra:
    """Split `signals` (cases, n), `dt` apart, into the direct pulse and `duration` s of echoes."""
    max_duration = max(duration, signals.shape[1] * dt)
    fft_size = 1 << int(np.ceil(np.log2((max_duration + burst.duration) / dt)))
    band = _build_band(burst, fft_size, dt, duration, pulse_terms)
    peaks = abs(signals).max(axis=1, keepdims=True)
    normalized = signals / np.where(peaks > 0, peaks, 1)
    spectra = np.fft.rfft(normalized, fft_size)[:, band.bins] * band.weight
    offsets, step = band.offsets, burst.duration / 16

    search_times = np.arange(-step, signals.shape[1] * dt, step)
    arrival = step * (_locate_peaks(abs(spectra @ compute_phasors(offsets, search_times))) - 1)
    # An overlapping echo biases the peak, so refine it on the isolated direct pulse.
    pulse_near_peak = band.pulse_filter @ compute_phasors(offsets, np.arange(-8, 9) * step / 4)
    for _ in range(2):
        envelopes = spectra * compute_phasors(offsets, arrival).T @ pulse_near_peak
        arrival += step / 4 * (_locate_peaks(abs(envelopes)) - 8)
    aligned_spectra = spectra * compute_phasors(offsets, arrival).T
    pulses = aligned_spectra @ band.pulse_filter
    pulse_peaks = pulses.sum(axis=1)
    scale = np.where(pulse_peaks == 0, 1, pulse_peaks)[:, None]
    phase = np.angle(pulse_peaks * np.exp(2j * np.pi * burst.frequency * arrival))
    echoes, distortion = (aligned_spectra - pulses) / scale, pulses / scale - band.burst_spectrum
    return AlignedSpectra(offsets, band.burst_spectrum, echoes, distortion, arrival, phase)


@dataclass(frozen=True, eq=False)
class _Band:
    """The FFT bins in use. `aligned_spectrum @ pulse_filter` isolates the direct pulse."""

    bins: np.ndarray
    offsets: np.ndarray
    weight: np.ndarray
    burst_spectrum: np.ndarray
    pulse_filter: np.ndarray


@cache
def _build_band(
    burst: Burst, fft_size: int, dt: float, duration: float, terms: tuple[float, ...]
) -> _Band:
    frequencies = np.fft.rfftfreq(fft_size, dt)
    # Frequencies beyond the first side lobes hold only noise, and would alias after decimation.
    weight = compute_band_weight(
        frequencies, burst.main_lobe, (0.95 * burst.band[0], burst.band[1])
    )
    bins = np.flatnonzero(weight)
    frequencies, weight = frequencies[bins], weight[bins]
    scaled_offsets = (frequencies - burst.frequency) * burst.duration
    burst_spectrum = (
        burst.compute_bending_spectrum(frequencies) * np.exp(1j * np.pi * scaled_offsets) * weight
    )
    burst_spectrum /= burst_spectrum.sum()

    # Wiener filter: the signal is the pulse under its prior; the interference is echoes and noise.
    shapes = (
        burst_spectrum[:, None] * np.vander(scaled_offsets / 2, len(terms), increasing=True) * terms
    )
    delays = np.arange(_MIN_ECHO_DELAY, duration / burst.duration, 0.1)
    echoes = (
        _ECHO_AMPLITUDE
        * burst_spectrum[:, None]
        * np.exp(-2j * np.pi * np.outer(scaled_offsets, delays))
    )
    pulse_covariance = shapes @ shapes.conj().T
    noise_covariance = (_NOISE_AMPLITUDE * np.linalg.norm(burst_spectrum)) ** 2 * np.eye(len(bins))
    pulse_filter = np.linalg.solve(
        pulse_covariance + echoes @ echoes.conj().T + noise_covariance, pulse_covariance
    ).conj()
    return _Band(bins, frequencies - burst.frequency, weight, burst_spectrum, pulse_filter)


def _locate_peaks(rows: np.ndarray) -> np.ndarray:
    """Return each row's argmax in fractional samples, by three-point parabolic interpolation."""
    peak_index = rows[:, 1:-1].argmax(axis=1) + 1
    before, peak, after = np.take_along_axis(rows, peak_index[:, None] + np.arange(-1, 2), axis=1).T
    curvature = np.minimum(before - 2 * peak + after, -1e-30)
    return peak_index + np.clip((before - after) / (2 * curvature), -1, 1)
