"""The Hann-windowed tone burst and the impact, and the band that each occupies.

Fourier convention, throughout the package: a signal is the integral of X(f) exp(+2πi f t) df, as in
`numpy.fft`, so a wave that travels towards +x varies as exp(-i k x).
"""

from dataclasses import dataclass, field

import numpy as np

from crackecho.runtime.errors import require_within
from crackecho.waves.transducers import compute_bending_gain


@dataclass(frozen=True)
class Burst:
    """0.5 (1 - cos(2π f t / cycles)) sin(2π f t) for 0 ≤ t ≤ cycles / f. `frequency` is in Hz."""

    frequency: float = 60e3
    cycles: float = 6

    def __post_init__(self) -> None:
        require_within("the burst frequency", self.frequency / 1e3, 1, 5000, "kHz")
        require_within("the number of cycles", self.cycles, 2, 50)

    @property
    def duration(self) -> float:
        return self.cycles / self.frequency

    @property
    def main_lobe(self) -> tuple[float, float]:
        """The first nulls of the spectrum, in Hz. They hold 99.9 % of the energy between them."""
        half_width = 2 / self.duration
        return max(self.frequency - half_width, self.band[0]), self.frequency + half_width

    @property
    def band(self) -> tuple[float, float]:
        """The band, in Hz, in which the fast solver is exact: main lobe and first side lobes."""
        step = 1 / self.duration
        return max(self.frequency - 3.5 * step, 0.15 * self.frequency), self.frequency + 4 * step

    @property
    def support(self) -> tuple[float, float]:
        """The band with its ramps, in Hz. The fast solver's output is zero outside it."""
        low, high = self.band
        step = 1 / self.duration
        return max(low - step, low / 2), high + step

    def compute_waveform(self, times: np.ndarray) -> np.ndarray:
        phase = 2 * np.pi * self.frequency * times
        is_active = (times >= 0) & (times <= self.duration)
        return is_active * 0.5 * (1 - np.cos(phase / self.cycles)) * np.sin(phase)

    def compute_spectrum(self, frequencies: np.ndarray) -> np.ndarray:
        """The Fourier transform in seconds, at real or complex frequencies in Hz."""
        return (
            self._transform_window(frequencies - self.frequency)
            - self._transform_window(frequencies + self.frequency)
        ) / 2j

    def compute_bending_spectrum(self, frequencies: np.ndarray) -> np.ndarray:
        """The spectrum, up to a constant, of the bending wave that this burst of force launches."""
        return self.compute_spectrum(frequencies) * compute_bending_gain(frequencies)

    def compute_taper(self, frequencies: np.ndarray) -> np.ndarray:
        """A weight of 1 in `band` that falls to 0 at the edges of `support`."""
        return compute_band_weight(frequencies, self.band, self.support)

    def _transform_window(self, frequencies: np.ndarray) -> np.ndarray:
        lobes = frequencies * self.duration
        shape = np.sinc(lobes) + (np.sinc(lobes - 1) + np.sinc(lobes + 1)) / 2
        return self.duration / 2 * shape * np.exp(-1j * np.pi * lobes)


@dataclass(frozen=True)
class Impact(Burst):
    """The one-sided pulse sin²(2π f t), which lasts half a cycle of f. Its band starts at 0 Hz."""

    cycles: float = field(default=0.5, init=False)

    def __post_init__(self) -> None:
        require_within("the impact's frequency", self.frequency / 1e3, 0.05, 500, "kHz")

    @classmethod
    def from_duration(cls, duration: float) -> Impact:
        """`duration` is the contact time, in seconds."""
        require_within("the impact's duration", duration * 1e6, 1, 10_000, "µs")
        return cls(0.5 / duration)

    @property
    def main_lobe(self) -> tuple[float, float]:
        return 0.0, 2 / self.duration

    @property
    def band(self) -> tuple[float, float]:
        return 0.0, 4 / self.duration

    def compute_waveform(self, times: np.ndarray) -> np.ndarray:
        is_active = (times >= 0) & (times <= self.duration)
        return is_active * np.sin(np.pi * times / self.duration) ** 2

    def compute_spectrum(self, frequencies: np.ndarray) -> np.ndarray:
        return self._transform_window(frequencies)

    def compute_taper(self, frequencies: np.ndarray) -> np.ndarray:
        flat, edge = self.band[1], self.support[1]
        return compute_band_weight(frequencies, (-flat, flat), (-edge, edge))


def compute_band_weight(
    frequencies: np.ndarray, flat: tuple[float, float], edges: tuple[float, float]
) -> np.ndarray:
    """1 within `flat`, with sin² ramps to 0 at `edges`."""
    ramp = np.interp(frequencies, [edges[0], *flat, edges[1]], [0, 1, 1, 0])
    return np.sin(np.pi / 2 * ramp) ** 2
