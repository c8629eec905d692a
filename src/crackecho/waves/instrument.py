"""The measurement chain between the specimen and the recorded samples."""

from dataclasses import dataclass

import numpy as np

type PerCase = float | np.ndarray  # an array is (cases, 1)

_BUTTERWORTH_QUALITY = 2**-0.5


@dataclass(frozen=True, eq=False)
class Instrument:
    """A resonant transducer, second-order Butterworth high- and low-pass filters, and a delay.

    `resonance`, `high_pass` and `low_pass` are in Hz, and `delay` is in seconds.
    """

    resonance: PerCase
    quality_factor: PerCase
    high_pass: PerCase
    low_pass: PerCase
    delay: PerCase = 0.0

    def compute_transfer_function(self, frequencies: np.ndarray) -> np.ndarray:
        """(cases, frequencies), at real or complex `frequencies` in Hz."""
        transducer = compute_resonator_response(frequencies / self.resonance, self.quality_factor)
        low_pass = compute_resonator_response(frequencies / self.low_pass, _BUTTERWORTH_QUALITY)
        ratio = frequencies / self.high_pass
        high_pass = -(ratio**2) * compute_resonator_response(ratio, _BUTTERWORTH_QUALITY)
        return transducer * low_pass * high_pass * np.exp(-2j * np.pi * frequencies * self.delay)


def compute_resonator_response(frequency_ratio: np.ndarray, quality_factor: PerCase) -> np.ndarray:
    """A second-order low-pass, at frequencies divided by its resonance frequency."""
    return 1 / (1 + 1j * frequency_ratio / quality_factor - frequency_ratio**2)


def add_noise(signals: np.ndarray, snr_db: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add white noise `snr_db` (cases,) below the variance of each row of `signals`."""
    noise_std = (signals.std(axis=1) * 10 ** (-snr_db / 20)).astype(np.float32)
    return signals + noise_std[:, None] * rng.standard_normal(signals.shape, np.float32)
