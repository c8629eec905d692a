"""A record as in-phase and quadrature samples, and the linear models of its direct pulse."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crackecho.diagnosis.cylinder.preparation import PulseRecord
from crackecho.diagnosis.cylinder.thresholds import CYLINDER_THRESHOLDS
from crackecho.diagnosis.thresholds import THRESHOLDS

_FILTER_REACH = 3  # samples from the centre of the filter to its end
_FILTER_STOP = 0.8  # bandwidths from the centre frequency to the filter's stop band
_NOISE_OFFSET = 1.6  # bandwidths from the centre frequency to the band in which noise is measured
_PERIOD_RATIO = 1.4  # of the model's period to the record's duration
_WRAP_ATTENUATION = 7.0  # nepers, for echoes that wrap round that period
# Time constants of a pulse's tail, in pulses. At five cycles, quality factors of 2 to 8.
_RING_TIMES = (0.13, 0.26, 0.5)
_LEAD_TIME = 0.03  # of its leading edge
_QUARTILE_TO_VARIANCE = 1 / (2 * np.log(4 / 3))  # of the squared magnitude of two normal values


class PulseModel(NamedTuple):
    """The pulse's spectrum is `basis` (terms, frequencies) times standard normal coefficients.

    A plain pulse is the stated Hann burst with a short tail, so a near echo cannot pass for it.
    """

    basis: np.ndarray
    is_plain: bool


@dataclass(frozen=True, eq=False)
class Observation:
    """`values` are (2 × times,): a pair for each of `times`. The direct pulse's magnitude is 1.

    A spectrum over the complex `frequencies`, in Hz, gives such samples by `sample_spectra`.
    `white_noise` is a value's variance as measured above the band. `band_pass` is the in-phase
    filter's response at `frequencies`.
    """

    record: PulseRecord
    times: np.ndarray
    values: np.ndarray
    frequencies: np.ndarray
    operator: np.ndarray
    band_pass: np.ndarray
    white_noise: float

    def sample_spectra(self, spectra: np.ndarray) -> np.ndarray:
        """(..., frequencies) to (..., values)."""
        rows = np.ascontiguousarray(spectra, np.complex64).view(np.float32)
        return (rows.reshape(-1, rows.shape[-1]) @ self.operator).reshape(*rows.shape[:-1], -1)

    @property
    def nominal_noise(self) -> float:
        """A value's variance, with what an analogue filter or an impact may hide in the band."""
        is_impact = self.record.is_impact
        floor = CYLINDER_THRESHOLDS.impact_noise if is_impact else THRESHOLDS.filtered_noise
        return max(1.7 * self.white_noise, floor**2 / 2)

    @cached_property
    def pulse_models(self) -> list[PulseModel]:
        """The Hann burst, or any waveform of its duration, convolved with a decaying response.

        The first model is the most constrained.
        """
        record = self.record
        kernels = [(np.ones(len(self.frequencies)), 0.5)]  # each with its half length in pulses
        if not record.is_impact:
            advance = np.exp(1j * np.pi * self.frequencies * record.duration)
            kernels.insert(0, (record.stated.burst.compute_spectrum(self.frequencies) * advance, 0))
        step = 0.4 / self.frequencies[-1].real / record.duration
        models = []
        for kernel, half_length in kernels:
            for ring_time in _RING_TIMES:
                # Ringing delays the peak, so the response starts before t = 0.
                start, stop = -half_length - 0.7 * min(ring_time, 0.2), half_length
                lags = np.arange(start - 0.3, stop + 8 * ring_time, step)
                decay = np.maximum((start - lags) / _LEAD_TIME, (lags - stop) / ring_time)
                delays = np.exp(-2j * np.pi * np.outer(lags * record.duration, self.frequencies))
                basis = np.exp(-np.maximum(decay, 0))[:, None] * kernel * delays
                is_plain = not half_length and ring_time == _RING_TIMES[0]
                models.append(
                    PulseModel(self._compress_basis(basis).astype(np.complex64), is_plain)
                )
        return models

    def _compress_basis(self, basis: np.ndarray) -> np.ndarray:
        """The principal components that can exceed the noise, for a pulse of magnitude 1."""
        samples = self.sample_spectra(basis).astype(float)
        scale = np.sqrt(2 * (samples**2).sum(axis=0).max())
        variances, vectors = np.linalg.eigh(samples @ samples.T / scale**2)
        return vectors[:, variances > (THRESHOLDS.noise_floor / 3) ** 2].T @ basis / scale


def compute_power(values: np.ndarray) -> np.ndarray:
    """The squared magnitude of each pair: (..., 2 × times) to (..., times)."""
    return values[..., ::2] ** 2 + values[..., 1::2] ** 2


def estimate_noise(values: np.ndarray) -> float:
    """A value's variance, from the lower quartile, which echoes hardly affect."""
    return float(np.quantile(compute_power(values), 0.25) * _QUARTILE_TO_VARIANCE)


def sample_record(record: PulseRecord, last_time: float) -> Observation:
    """Up to `last_time` seconds, less samples that touch a drop-out or the end of the record."""
    signal = record.signal
    spacing = round(1 / (record.bandwidth * signal.dt))
    # An impact is strongest at the lower edge of its band, onto which the upper one would alias.
    stride = int(spacing / (0.5 + _FILTER_STOP)) if record.is_impact else spacing
    lags = np.arange(-_FILTER_REACH * spacing, _FILTER_REACH * spacing + 1)
    window = np.kaiser(len(lags), 6)

    def design_filters(frequency: float) -> np.ndarray:
        """Taps (lags, 2) that sum to zero, so that the offset drops out."""
        phase = 2 * np.pi * frequency * lags * signal.dt
        taps = np.sinc(lags / spacing) * window * [np.cos(phase), np.sin(phase)]
        return (taps - np.outer(taps.sum(axis=1), window / window.sum())).T

    first = round((-signal.t0 - 0.6 * record.duration) / signal.dt) - stride
    last = min(len(signal.values) - lags[-1], (last_time - signal.t0) / signal.dt)
    centres = np.arange(first, int(last), stride)
    times, reach = signal.t0 + signal.dt * centres, 2 * spacing * signal.dt
    for start, stop in record.gaps:
        is_valid = (times < start - reach) | (times > stop + reach)
        centres, times = centres[is_valid], times[is_valid]
    segments = signal.values[np.maximum(centres[:, None] + lags, 0)]
    taps = design_filters(record.frequency)
    values = (segments @ taps).ravel()
    above_band = segments @ design_filters(record.frequency + _NOISE_OFFSET * record.bandwidth)
    peak = np.sqrt(compute_power(values)[times < record.duration / 2].max())

    period = _PERIOD_RATIO * max(times[-1] - times[0], 4 * record.duration)
    low, high = record.frequency + _FILTER_STOP * record.bandwidth * np.array([-1, 1])
    bins = np.arange(max(int(low * period), 0), int(high * period)) + 0.5
    frequencies = (bins - 1j * _WRAP_ATTENUATION / (2 * np.pi)) / period
    responses = np.exp(2j * np.pi * np.outer(frequencies, lags * signal.dt)) @ taps
    advance = np.exp(2j * np.pi * np.outer(frequencies, times))
    operator = (advance[:, :, None] * responses[:, None]).reshape(len(bins), -1)
    operator = np.stack([operator.real, -operator.imag], axis=1).reshape(2 * len(bins), -1)
    noise = max(estimate_noise(above_band.ravel() / peak), record.rounding_error**2)
    return Observation(
        record,
        times,
        values / peak,
        frequencies,
        operator.astype(np.float32),
        responses[:, 0],
        noise,
    )
