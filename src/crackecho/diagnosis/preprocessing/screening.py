"""Checks that a recording holds the stated burst, whole, before anything is fitted to it."""

from dataclasses import replace

import numpy as np

from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.runtime.errors import InputError
from crackecho.signals.conditioning import compute_envelope, crop_signal, find_direct_pulse
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst


def validate_signal(signal: Signal) -> Signal:
    """Files are validated as they are read, but a program may pass anything."""
    if not isinstance(signal, Signal):
        raise InputError("give a Signal: read_signal(path) for a file, or Signal(values, dt)")
    values = np.asarray(signal.values)
    if (
        values.ndim != 1
        or not values.size
        or values.dtype.kind not in "iuf"
        or not np.isfinite(values).all()
    ):
        raise InputError("a signal's values must be one row of finite, real numbers")
    if not 0 < signal.dt < np.inf:
        raise InputError("a signal's dt must be a positive number of seconds")
    if not np.isfinite(signal.t0):
        raise InputError("a signal's t0 must be a finite number of seconds")
    return replace(signal, values=values.astype(float, copy=False))


def require_repeats(shots: np.ndarray, dt: float, burst: Burst) -> None:
    """The rows of `shots` must differ only by stationary noise."""
    spectra = np.fft.fft(shots) * burst.compute_taper(np.fft.fftfreq(shots.shape[1], dt))
    analytic = np.fft.ifft(spectra)
    median = np.median(analytic.real, axis=0) + 1j * np.median(analytic.imag, axis=0)
    after_pulse = abs(median).argmax() + round(0.6 * burst.duration / dt)
    differences = abs(analytic - median)[:, after_pulse:]
    limits = np.maximum(
        6 * np.median(differences, axis=1), THRESHOLDS.max_shot_difference * abs(median).max()
    )
    excess = differences.max(axis=1) / limits
    if excess.max() > 1:
        raise InconclusiveError(
            f"shot {excess.argmax() + 1} has other echoes than the rest, so they are not repeats"
        )


def locate_direct_pulse(signal: Signal, burst: Burst, quiet_share: float = 0.25) -> float:
    """The time of the direct pulse's peak in seconds, if the recording can be diagnosed.

    At least `quiet_share` of the record around that pulse must be far weaker than it.
    """
    carrier = f"{burst.frequency / 1e3:g} kHz"
    if np.ptp(signal.values) == 0:
        raise InconclusiveError("the recording is a flat line; check the channel and the cables")
    if 1 / signal.dt < THRESHOLDS.min_sample_rate * burst.main_lobe[1]:
        raise InconclusiveError(
            f"sampling at {1e-3 / signal.dt:.4g} kHz is too slow for a {carrier} burst; "
            "check the time unit and --frequency-khz"
        )
    if signal.duration < (THRESHOLDS.min_pretrigger + THRESHOLDS.min_record) * burst.duration:
        raise InconclusiveError(
            f"the record lasts {signal.duration * 1e6:.3g} µs, too short to hold a {carrier} "
            "burst and its echoes; check the time unit"
        )
    envelope = compute_envelope(signal, burst)
    time = find_direct_pulse(envelope)
    pulse = crop_signal(signal, time - burst.duration, time + burst.duration)
    frequencies, spectrum = _compute_amplitude_spectrum(pulse)
    floor = np.median(spectrum[frequencies < 4 * burst.frequency])
    peak = int(np.argmax(spectrum * (frequencies > 0.2 * burst.frequency)))
    # The wider a short burst's band, the further the beam and the transducer can move its peak.
    max_detuning = THRESHOLDS.max_detuning * max(1, 6 / burst.cycles)
    is_detuned = abs(frequencies[peak] / burst.frequency - 1) > max_detuning
    if is_detuned and spectrum[peak] > THRESHOLDS.outlier_level * floor:
        raise InconclusiveError(
            f"the strongest pulse is not a {carrier} burst: its spectrum peaks near "
            f"{frequencies[peak] / 1e3:.3g} kHz; check the channel and --frequency-khz"
        )
    nearby = abs(
        crop_signal(envelope, time - 3 * burst.duration, time + 10 * burst.duration).values
    )
    if nearby.max() <= THRESHOLDS.min_pulse_contrast * np.quantile(nearby, quiet_share):
        raise InconclusiveError(
            f"no {carrier} burst stands out: this is noise or a steady wave, or it is too short; "
            "check the channel, the trigger and --frequency-khz"
        )
    if time - signal.t0 < THRESHOLDS.min_pretrigger * burst.duration:
        raise InconclusiveError("the record starts inside the direct pulse; trigger earlier")
    limits = {2: THRESHOLDS.max_second_harmonic, 3: THRESHOLDS.max_third_harmonic}
    is_distorted = any(
        np.interp(order * frequencies[peak], frequencies, spectrum, right=0)
        > max(limit * spectrum[peak], 5 * floor)
        for order, limit in limits.items()
        if order * frequencies[peak] > burst.frequency + 3 / burst.duration
    )
    if is_distorted or _has_plateau(pulse, burst):
        raise InconclusiveError(
            "the direct pulse is clipped or distorted, so echoes can't be sized against it; "
            "lower the gain or widen the range"
        )
    return time


def _compute_amplitude_spectrum(pulse: Signal) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies in Hz and amplitudes, without the offset and drift."""
    indices = np.arange(len(pulse.values))
    detrended = pulse.values - np.polynomial.Polynomial.fit(indices, pulse.values, 2)(indices)
    ramp = np.minimum(np.minimum(indices, indices[::-1]) / (0.05 * len(indices)), 1)
    size = 8 * len(indices)
    return np.fft.rfftfreq(size, pulse.dt), abs(np.fft.rfft(detrended * ramp, size))


def _has_plateau(pulse: Signal, burst: Burst) -> bool:
    """Whether `pulse` stays at an extreme for longer than a quantised sine would."""
    levels = np.unique(pulse.values)
    step = np.diff(levels).min() / (np.ptp(levels) / 2)
    samples_per_crest = np.arccos(max(1 - step, -1)) / np.pi / (burst.frequency * pulse.dt) + 1
    # The middle cycles of a long burst are nearly equal.
    crest_count = max(2, burst.cycles * np.sqrt(step))
    limit = (crest_count + 0.5) * samples_per_crest
    return any(np.sum(pulse.values == level) > limit for level in levels[[0, -1]])
