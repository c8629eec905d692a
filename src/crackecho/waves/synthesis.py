"""The inverse FFT from spectra to time signals, with time aliasing suppressed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crackecho.waves.specimens import Setup


@dataclass(frozen=True)
class Synthesis:
    """Complex frequencies apply an exponential window to the signal; `compute_signals` removes it.

    The transform's period is `padding` records long, and aliases are attenuated by e^`fade`.
    """

    setup: Setup
    padding: float = 3
    fade: float = 6.5

    @cached_property
    def _size(self) -> int:
        from scipy.fft import next_fast_len

        min_samples = 12 * self.setup.burst.duration / self.setup.dt
        return next_fast_len(round(self.padding * max(self.setup.samples, min_samples)), real=True)

    @property
    def _period(self) -> float:
        return self._size * self.setup.dt

    @property
    def _bins(self) -> np.ndarray:
        low, high = self.setup.burst.support
        return np.arange(int(low * self._period) + (low > 0), int(high * self._period) + 1)

    @property
    def frequencies(self) -> np.ndarray:
        """Complex frequencies in Hz, over the burst's support."""
        return (self._bins - 1j * self.fade / (2 * np.pi)) / self._period

    def compute_signals(self, responses: np.ndarray) -> np.ndarray:
        """The burst filtered by `responses` (cases, frequencies), as (cases, samples)."""
        from scipy.fft import irfft

        burst, frequencies = self.setup.burst, self.frequencies
        drive = (
            burst.compute_spectrum(frequencies)
            * burst.compute_taper(frequencies.real)
            / self.setup.dt
        )
        spectra = np.zeros((len(responses), self._size // 2 + 1), responses.dtype)
        spectra[:, self._bins] = responses * drive
        windowed = irfft(spectra, self._size)[:, : self.setup.samples]
        return windowed * np.exp(self.fade * self.setup.times / self._period).astype(windowed.dtype)
