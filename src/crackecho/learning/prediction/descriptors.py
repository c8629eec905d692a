"""Physical descriptors of a raw signal: its direct pulse, its noise and its echoes."""

import numpy as np

from crackecho.learning.card import ModelCard
from crackecho.signals.baseband import (
    IDEAL_PULSE,
    LEAD,
    RECORDED_PULSE,
    AlignedSpectra,
    compute_aligned_spectra,
    compute_phasors,
)
from crackecho.waves.specimens import Setup

# Lower levels depend on the solver, on resampling and on rounding in files.
_NOISE_FLOOR_DB, _HARMONIC_FLOOR_DB = -70, -50
_ENVELOPE_STEP = 1 / 8  # in burst durations
_ECHO_HALF_WIDTH = 1.5  # in burst durations; dispersion stretches an echo


def compute_descriptors(signals: np.ndarray, card: ModelCard) -> dict[str, np.ndarray]:
    """Return each descriptor (rows,) of float32 `signals` (rows, samples), in any unit.

    `novelty.CHECKS` describes them. Levels in dB are relative to the direct pulse.
    """
    setup, pulse_terms = card.setup.build_setup(), IDEAL_PULSE if card.ideal else RECORDED_PULSE
    signals = _compute_ratio(signals, abs(signals).max(axis=1, keepdims=True))
    means = signals.mean(axis=1)
    spectra = compute_aligned_spectra(signals, setup.dt, setup.burst, setup.duration, pulse_terms)
    return {
        "offset_percent": 100 * abs(means),
        "harmonic_db": _measure_harmonics(signals, spectra.arrival, setup),
        **_describe_spectrum(signals - means[:, None], setup),
        **_describe_pulse(spectra, setup),
        **_describe_echoes(spectra, setup),
    }


def _describe_spectrum(signals: np.ndarray, setup: Setup) -> dict[str, np.ndarray]:
    """The noise is taken to be white, and is measured in the octave above the burst's support."""
    frequencies, spectra = np.fft.rfftfreq(setup.samples, setup.dt), np.fft.rfft(signals)
    powers = abs(spectra).astype(float) ** 2
    low, high = setup.burst.main_lobe
    lobe_powers = powers[:, (frequencies > low) & (frequencies < high)].mean(axis=1)
    top = min(setup.burst.support[1], frequencies[-2])
    bins = np.flatnonzero((frequencies >= top) & (frequencies < min(2 * top, frequencies[-1])))
    # A Hann window of unit power removes the leakage of an echo that the record's end truncates.
    noise = (2 * spectra[:, bins] - spectra[:, bins - 1] - spectra[:, bins + 1]) / np.sqrt(6)
    noise_powers = np.median(abs(noise) ** 2, axis=1) / np.log(2)
    return {
        # Squared powers as weights suppress a white noise floor, however wide its band.
        "dominant_khz": _compute_mean(frequencies, powers**2) / 1e3,
        "noise_db": np.maximum(_to_decibels(noise_powers, lobe_powers), _NOISE_FLOOR_DB),
    }


def _describe_pulse(spectra: AlignedSpectra, setup: Setup) -> dict[str, np.ndarray]:
    """The chirp is the quadratic part of the spectrum's phase, at the edge of the main lobe."""
    burst, offsets = setup.burst, spectra.offsets
    powers = abs(np.vstack([spectra.burst, spectra.burst + spectra.distortion])) ** 2
    centres = _compute_mean(offsets, powers)
    bandwidths = np.sqrt(np.maximum(_compute_mean(offsets**2, powers) - centres**2, 0))
    terms = spectra.burst[:, None] * np.vander(offsets * burst.duration / 2, 3)
    return {
        "frequency_khz": (burst.frequency + centres[1:]) / 1e3,
        "cycles": burst.cycles * _compute_ratio(bandwidths[0], bandwidths[1:]),
        "chirp_deg": np.degrees((spectra.distortion @ np.linalg.pinv(terms)[0]).imag),
        "arrival_us": spectra.arrival * 1e6,
        "phase_deg": np.degrees(spectra.phase),
    }


def _describe_echoes(spectra: AlignedSpectra, setup: Setup) -> dict[str, np.ndarray]:
    pulses, offsets = spectra.burst + spectra.distortion, spectra.offsets
    delays = np.arange(-LEAD, setup.duration / setup.burst.duration - 1, _ENVELOPE_STEP)
    phasors = compute_phasors(offsets, delays * setup.burst.duration)
    echoes = abs(spectra.echoes @ phasors)
    is_other_echo = abs(delays - delays[echoes.argmax(axis=1), None]) > _ECHO_HALF_WIDTH
    # Without the alignment, which would bring the zero padding into view.
    records = (pulses + spectra.echoes) * compute_phasors(offsets, -spectra.arrival).T
    powers = abs(records @ phasors) ** 2
    echo_energies, pulse_energies = (np.sum(abs(x) ** 2, axis=1) for x in (spectra.echoes, pulses))
    other_peaks = (echoes * is_other_echo).max(axis=1)
    return {
        "contrast_db": _to_decibels(powers.max(axis=1), np.median(powers, axis=1)),
        "echo_db": _to_decibels(echo_energies, pulse_energies),
        "other_echo_percent": 100 * _compute_ratio(other_peaks, echoes.max(axis=1)),
    }


def _measure_harmonics(signals: np.ndarray, arrivals: np.ndarray, setup: Setup) -> np.ndarray:
    """Return the level of the direct pulse's second and third harmonics, which clipping adds."""
    half_count = round(setup.burst.duration / setup.dt / 2)
    lags = np.arange(-half_count, half_count + 1)
    indices = np.rint(arrivals / setup.dt).astype(int)[:, None] + lags
    pulses = np.take_along_axis(signals, indices.clip(0, setup.samples - 1), axis=1)
    phasors = compute_phasors(lags * setup.dt, setup.burst.frequency * np.arange(1, 4))
    fundamental, *harmonics = abs(pulses * np.hanning(len(lags)) @ phasors).T ** 2
    return np.maximum(_to_decibels(np.sum(harmonics, axis=0), fundamental), _HARMONIC_FLOOR_DB)


def _compute_mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the mean of `values` (n,) under each row of `weights` (rows, n)."""
    return _compute_ratio(weights @ values, weights.sum(axis=1))


def _compute_ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return numerator / np.where(denominator > 0, denominator, 1)


def _to_decibels(power: np.ndarray, reference: np.ndarray) -> np.ndarray:
    return 10 * np.log10(_compute_ratio(power, reference).astype(float) + 1e-30)
