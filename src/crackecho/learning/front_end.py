"""Front ends: from raw signals to a network's input channels. This module does not import torch.

"raw" is the signal, scaled to a peak of 1. "baseband" is the echoes' complex envelope, with the
direct pulse filtered out. "multiband" adds the echoes' envelope in other bands, and their energy
by frequency. "centred" has the envelopes around the strongest echo, and that echo's delay and
amplitude as separate channels. All are computed from the signal and the burst alone.

None has that echo's carrier phase, which changes by a cycle every few millimetres of its path.
"""

import numpy as np

from crackecho.learning.design import NetworkDesign
from crackecho.signals.baseband import (
    IDEAL_PULSE,
    LEAD,
    RECORDED_PULSE,
    AlignedSpectra,
    compute_aligned_envelopes,
    compute_aligned_spectra,
    compute_phasors,
)
from crackecho.waves.specimens import Setup

_COMPRESSION_KNEE = 0.02  # Amplitudes below this fraction of the direct pulse stay linear.

# The "multiband" front end. Frequencies are offsets from the carrier, in units of one over the
# burst's duration, so the main lobe is from -2 to 2.
_TIME_WARP = 2  # the logarithm of the last time step over the first
_PHASE_LAG = 1 / 8  # in burst durations
_WATER_LEVEL = 0.03  # regularises the deconvolution; relative to the burst's spectral peak
_WIDE_BAND_EDGE = 3.5
_SUB_BAND_CENTRES, _SUB_BAND_WIDTH = (-1.3, 1.3), 0.7
_ENERGY_CENTRES, _ENERGY_WIDTH = (0, -2.5, -1.4, -0.7, 0.7, 1.4, 2.5), 0.4

# The "centred" front end. Times are in burst durations.
_CENTRED_SPAN = (-3.5, 2)  # around the echo; the S0 echo precedes it
_CENTRED_KNEE = 0.6  # Steps are uniform up to about this time from the echo, and then grow.
_CENTROID_POWER = 8  # of the amplitude, so that weaker arrivals hardly shift the centroid


def compute_network_input(
    signals: np.ndarray, setup: Setup, design: NetworkDesign, ideal: bool
) -> np.ndarray:
    """Convert `signals` (cases, samples), in any unit, to float32 (cases, channels, steps).

    For `ideal` signals, the last three channels are the direct pulse's arrival time and phase,
    which depend on the beam. In a recording they would depend on the trigger and the transducer.
    """
    if design.front_end == "raw":
        peaks = abs(signals).max(axis=1, keepdims=True)
        return (signals / np.where(peaks > 0, peaks, 1))[:, None].astype(np.float32)
    compute_channels = {
        "baseband": _compute_baseband,
        "multiband": _compute_multiband,
        "centred": _compute_centred,
    }[design.front_end]
    channels = compute_channels(signals, setup, design.envelope_samples, ideal)
    return np.stack(np.broadcast_arrays(*channels), axis=1, dtype=np.float32)


def _compute_baseband(
    signals: np.ndarray, setup: Setup, step_count: int, ideal: bool
) -> list[np.ndarray]:
    pulse_terms = IDEAL_PULSE if ideal else RECORDED_PULSE
    envelopes = compute_aligned_envelopes(
        signals, setup.dt, setup.burst, setup.duration, step_count, pulse_terms
    )
    echoes, distortion = envelopes.echoes, envelopes.distortion * (20 if ideal else 5)
    compressed, cosine, sine = _describe_envelope(echoes, np.roll(echoes, 1, axis=1))
    return [
        compressed,
        np.minimum(abs(echoes), 0.4) * 5,
        cosine,
        2 * sine,
        np.linspace(-1, 1, step_count),
        distortion.real,
        distortion.imag,
        *(_describe_arrival(envelopes.arrival, envelopes.phase, setup) if ideal else ()),
    ]


def _compute_multiband(
    signals: np.ndarray, setup: Setup, step_count: int, ideal: bool
) -> list[np.ndarray]:
    burst, pulse_terms = setup.burst, IDEAL_PULSE if ideal else RECORDED_PULSE
    spectra = compute_aligned_spectra(signals, setup.dt, burst, setup.duration, pulse_terms)
    frequencies = spectra.offsets * burst.duration
    # Steps are shortest at the start, where the echoes overlap each other and the direct pulse.
    ramp = np.arange(step_count) / step_count
    times = setup.duration * np.expm1(_TIME_WARP * ramp) / np.expm1(_TIME_WARP)
    times -= LEAD * burst.duration
    phasors = compute_phasors(spectra.offsets, times)
    lagged_phasors = compute_phasors(spectra.offsets, times - _PHASE_LAG * burst.duration)

    wide_band, *sub_bands = _split_bands(spectra, frequencies)
    envelope = spectra.echoes @ phasors
    return [
        *_describe_envelope(envelope, spectra.echoes @ lagged_phasors),
        np.minimum(abs(envelope), 0.4),
        *_describe_envelope(wide_band @ phasors, wide_band @ lagged_phasors),
        *(_compress_amplitude(band @ phasors) for band in sub_bands),
        ramp,
        *_describe_energy(spectra, frequencies),
        *_describe_pulse_shape(spectra, frequencies),
        *(_describe_arrival(spectra.arrival, spectra.phase, setup) if ideal else ()),
    ]


def _compute_centred(
    signals: np.ndarray, setup: Setup, step_count: int, ideal: bool
) -> list[np.ndarray]:
    burst, pulse_terms = setup.burst, IDEAL_PULSE if ideal else RECORDED_PULSE
    spectra = compute_aligned_spectra(signals, setup.dt, burst, setup.duration, pulse_terms)
    frequencies = spectra.offsets * burst.duration
    wide_band, *sub_bands = _split_bands(spectra, frequencies)
    delays = np.arange(-LEAD, setup.duration / burst.duration, _PHASE_LAG)
    delay, *sub_band_delays = (
        _compute_centroid(band, frequencies, delays) for band in (spectra.echoes, *sub_bands)
    )
    # Move the echo to time zero, and give it a phase of zero and the direct pulse's energy.
    shift = np.exp(2j * np.pi * frequencies * delay)
    peak = (spectra.echoes * shift).sum(axis=1, keepdims=True)
    energy = (abs(spectra.echoes) ** 2).sum(axis=1, keepdims=True)
    amplitude = np.sqrt(energy / (abs(spectra.burst) ** 2).sum()) + 1e-9
    alignment = shift * peak.conj() / ((abs(peak) + 1e-9) * amplitude)

    start, stop = np.arcsinh(np.divide(_CENTRED_SPAN, _CENTRED_KNEE))
    times = _CENTRED_KNEE * np.sinh(np.linspace(start, stop, step_count))
    phasors, lagged_phasors = (compute_phasors(frequencies, times - lag) for lag in (0, _PHASE_LAG))
    channels = [times, *(abs(band * alignment @ phasors) for band in sub_bands)]
    for band in (spectra.echoes * alignment, wide_band * alignment):
        envelope = band @ phasors
        rotation = envelope * (band @ lagged_phasors).conj() / (abs(envelope) + 0.01)
        channels += [envelope.real, envelope.imag, abs(envelope), rotation.real, rotation.imag]
    return [
        *channels,
        delay,
        np.log(delay + LEAD + 0.1),
        *((band_delay - delay) / (abs(delay) + 1) for band_delay in sub_band_delays),
        amplitude,
        np.log(amplitude),
        *_describe_energy(spectra, frequencies)[1:],
        *_describe_pulse_shape(spectra, frequencies),
        *(_describe_arrival(spectra.arrival, spectra.phase, setup) if ideal else ()),
    ]


def _compute_centroid(band: np.ndarray, frequencies: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the time (cases, 1) of the strongest arrival in the spectra `band`."""
    amplitudes = abs(band @ compute_phasors(frequencies, times)) + 1e-9
    weights = (amplitudes / amplitudes.max(axis=1, keepdims=True)) ** _CENTROID_POWER
    return weights @ times[:, None] / weights.sum(axis=1, keepdims=True)


def _split_bands(spectra: AlignedSpectra, frequencies: np.ndarray) -> list[np.ndarray]:
    """Return the deconvolved echoes' spectra in the wide band, then in each sub-band."""
    wide_window = np.cos(np.pi / 2 * np.clip(frequencies / _WIDE_BAND_EDGE, -1, 1))
    sub_windows = _build_gaussians(frequencies, _SUB_BAND_CENTRES, _SUB_BAND_WIDTH)
    return [_deconvolve_burst(spectra, window) for window in (wide_window, *sub_windows)]


def _compress_amplitude(envelope: np.ndarray) -> np.ndarray:
    return np.arcsinh(abs(envelope) / _COMPRESSION_KNEE) / 2


def _describe_envelope(envelope: np.ndarray, lagged: np.ndarray) -> list[np.ndarray]:
    """Return the compressed amplitude, and the cosine and sine of the phase gained over the lag.

    The last two fade out with the amplitude.
    """
    compressed = _compress_amplitude(envelope)
    rotation = envelope * lagged.conj() / ((abs(envelope) + 1e-9) * (abs(lagged) + 1e-9))
    rotation *= np.minimum(compressed, 1)
    return [compressed, rotation.real, rotation.imag]


def _describe_arrival(arrival: np.ndarray, phase: np.ndarray, setup: Setup) -> list[np.ndarray]:
    delay = 10 * (arrival / setup.burst.duration - 0.7)
    return [values[:, None] for values in (delay, np.cos(phase), np.sin(phase))]


def _describe_energy(spectra: AlignedSpectra, frequencies: np.ndarray) -> list[np.ndarray]:
    """Return the log of the reflected energy fraction at the carrier, and other bands' ratio to it.

    Dispersion does not change these. Their slope separates depths with the same echo amplitude.
    """
    windows = _build_gaussians(frequencies, _ENERGY_CENTRES, _ENERGY_WIDTH).T
    fractions = abs(spectra.echoes) ** 2 @ windows / (abs(spectra.burst) ** 2 @ windows)
    central, *others = np.log(fractions + 1e-12).T[..., None]
    return [central, *(other - central for other in others)]


def _describe_pulse_shape(spectra: AlignedSpectra, frequencies: np.ndarray) -> list[np.ndarray]:
    """Return the slope, curvature and chirp of the direct pulse's spectrum over the burst's."""
    terms = spectra.burst[:, None] * np.vander(frequencies / 2, len(IDEAL_PULSE), increasing=True)
    _, linear, quadratic, *_ = (np.linalg.pinv(terms) @ spectra.distortion.T)[..., None]
    return [linear.real, quadratic.real, quadratic.imag]


def _build_gaussians(
    frequencies: np.ndarray, centres: tuple[float, ...], width: float
) -> np.ndarray:
    return np.exp(-(((frequencies - np.array(centres)[:, None]) / width) ** 2) / 2)


def _deconvolve_burst(spectra: AlignedSpectra, window: np.ndarray) -> np.ndarray:
    """Return the echoes' spectra as if the burst's spectrum were `window`, and its peak 1."""
    power = abs(spectra.burst) ** 2
    response = window * spectra.burst.conj() / (power + _WATER_LEVEL**2 * power.max())
    return spectra.echoes * response / (response @ spectra.burst)
