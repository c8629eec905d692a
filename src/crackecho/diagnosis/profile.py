"""The distance profile: a recording's echoes against distance, with dispersion compensated.

Each frequency is propagated back over the path of an echo from each distance (Wilcox, IEEE Trans.
UFFC 50, 2003), so an echo of that mode has the direct pulse's shape and peaks at its reflector.
"""

import numpy as np

from crackecho.diagnosis.result import DistanceProfile
from crackecho.signals.signal import Signal
from crackecho.waves.burst import compute_band_weight

_POINT_COUNT = 500


def build_distance_grid(sensor: float, stop: float) -> np.ndarray:
    return np.linspace(sensor, stop, _POINT_COUNT)


def compute_profile(
    signal: Signal,
    frequencies: np.ndarray,
    wavenumbers: np.ndarray,
    distances: np.ndarray,
    limits: np.ndarray,
    is_impact: bool = False,
) -> DistanceProfile:
    """`signal` has the direct pulse at t = 0, whose position in metres is `distances[0]`.

    The mode's `wavenumbers` in rad/m, less any constant, are given at `frequencies` in Hz, whose
    range is the band. `limits` are the detection limits at `distances`, over the direct pulse. An
    impact has no carrier, so its band starts at 0 Hz and its wavenumbers must be whole.
    """
    size = 2 * len(signal.values)
    bins = np.fft.rfftfreq(size, signal.dt)
    low, high = frequencies.real[[0, -1]]
    ramp = (high - low) / 4
    low = -high if is_impact else low
    weights = compute_band_weight(bins, (low + ramp, high - ramp), (low, high))
    weights[0] /= 2
    spectrum = np.fft.rfft(signal.values - np.median(signal.values), size) * weights
    spectrum *= np.exp(-2j * np.pi * bins * signal.t0)
    in_band = weights > 0
    rates = np.interp(bins[in_band], [0, *frequencies.real], [0, *wavenumbers.real])
    echoes = np.exp(2j * np.outer(distances - distances[0], rates)) @ spectrum[in_band]
    amplitudes = abs(echoes.real if is_impact else echoes)
    return DistanceProfile(distances, amplitudes / amplitudes[0], limits)
