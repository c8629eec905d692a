"""A conditioned recording as a few independent complex baseband samples, with its error model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crackecho.diagnosis.preprocessing.preparation import PreparedRecord
from crackecho.diagnosis.stated import Stated
from crackecho.diagnosis.thresholds import THRESHOLDS

_SAMPLES_PER_BURST = 4.8  # a little more than the main lobe needs
_FILTER_REACH = 3  # samples from the centre of the low-pass filter to its end
_FILTER_BANDWIDTH = 3.85  # inverse burst durations from the carrier to the filter's stop band
_INTERPOLATION_REACH = 8  # samples
_LEADING_SAMPLES = 4  # before the direct pulse's peak
_NOISE_BAND = 2.6  # carrier frequencies; neither the burst nor its harmonics lie there
_WRAP_ATTENUATION = 7.0  # nepers, for echoes that wrap round the model's period


@dataclass(frozen=True, eq=False)
class Observation:
    """`values` (samples,) at `times` in seconds. The direct pulse is 1, at t = 0.

    A spectrum over the complex `frequencies`, times `operator` (frequencies, samples), gives such
    samples. `white_noise` is a sample's standard deviation as measured above the burst's band.
    `rounding_error` is the record's. Samples that a drop-out touches are False in `valid`.
    """

    stated: Stated
    times: np.ndarray
    values: np.ndarray
    valid: np.ndarray
    frequencies: np.ndarray
    operator: np.ndarray
    white_noise: float
    rounding_error: float

    @cached_property
    def burst_duration(self) -> float:
        return self.stated.analysis_burst.duration

    @cached_property
    def offsets(self) -> np.ndarray:
        """The frequencies from the carrier, in radians per burst duration."""
        offsets = 2 * np.pi * (self.frequencies - self.stated.burst.frequency) * self.burst_duration
        return offsets.astype(np.complex64)

    @property
    def last_arrival(self) -> float:
        """Seconds. Enough of an echo that peaks by then is in the record to fit it."""
        return self.times[-1] + 0.2 * self.burst_duration

    def build_interpolation(self, times: np.ndarray) -> np.ndarray:
        """The windowed-sinc weights (times, samples) that give the baseband at any `times`."""
        lags = (times[:, None] - self.times) / (self.times[1] - self.times[0])
        return np.sinc(lags) * np.sinc(np.clip(lags / _INTERPOLATION_REACH, -1, 1))

    @cached_property
    def error_profiles(self) -> np.ndarray:
        """Variances (3, samples) for a unit noise level, echo error and pulse error."""
        bursts = self.times / self.burst_duration
        echoes = abs(self.values) ** 2 * np.interp(bursts, (0.3, 0.6), (0, 1))
        echoes = np.convolve(echoes, [0.25, 0.5, 0.25], "same")
        clutter = THRESHOLDS.clutter**2 * np.maximum.accumulate(echoes)
        pulse = np.exp(-2 * np.maximum(bursts, -2 * bursts))
        return np.array([np.ones_like(bursts), echoes + clutter, pulse])

    @cached_property
    def error_levels(self) -> np.ndarray:
        """The smallest, nominal and largest variance (3, 3) of each of `error_profiles`."""
        # The in-band estimate includes echoes, so it is an upper limit.
        in_band = _estimate_deviation(self.values[self.valid & (self.times > 0)])
        nominal = np.clip(
            1.3 * self.white_noise, min(in_band / 3, THRESHOLDS.filtered_noise), in_band
        )
        floor = np.hypot(THRESHOLDS.noise_floor, self.rounding_error)
        noise = np.hypot([0.6 * min(self.white_noise, in_band), nominal, 1], floor)
        return np.transpose([noise, THRESHOLDS.echo_error, THRESHOLDS.pulse_error]) ** 2


def demodulate_record(record: PreparedRecord, lead: float = 0.0) -> Observation:
    """Samples whose filter would run past the end of the record are omitted.

    They start `lead` seconds earlier than the direct pulse alone needs.
    """
    signal, burst = record.signal, record.stated.analysis_burst
    stride = round(burst.duration / _SAMPLES_PER_BURST / signal.dt)
    lags = np.arange(-_FILTER_REACH * stride, _FILTER_REACH * stride + 1)
    low_pass = np.sinc(lags / stride) * np.kaiser(len(lags), 6)
    leading_count = _LEADING_SAMPLES + int(lead / (stride * signal.dt))
    first = round(-signal.t0 / signal.dt) - leading_count * stride
    centres = np.arange(first, len(signal.values) - lags[-1], stride)

    def sample_band(frequency: float) -> np.ndarray:
        shifted = signal.values * np.exp(-2j * np.pi * frequency * signal.times)
        return shifted[centres[:, None] + lags] @ low_pass

    times, values = signal.times[centres], sample_band(burst.frequency)
    valid = np.ones(len(times), bool)
    for start, stop in record.gaps:
        valid &= (times < start - 2 * stride * signal.dt) | (times > stop + 2 * stride * signal.dt)
    above_band = sample_band(_NOISE_BAND * burst.frequency)[valid & (times > 0)]
    peak = values[leading_count]

    period = 1.2 * max(times[-1] - times[0], 6 * burst.duration)
    bin_count = int(_FILTER_BANDWIDTH * period / burst.duration)
    offsets = (np.arange(-bin_count, bin_count + 1) - 1j * _WRAP_ATTENUATION / (2 * np.pi)) / period
    response = np.exp(2j * np.pi * np.outer(offsets, lags * signal.dt)) @ low_pass / low_pass.sum()
    # Scaled so that a Hann burst whose spectrum peaks at 1 gives a pulse of height 1.
    scale = record.stated.burst.duration / (2 * period)
    operator = scale * response[:, None] * np.exp(2j * np.pi * np.outer(offsets, times))
    return Observation(
        record.stated,
        times,
        (values / peak).astype(np.complex64),
        valid,
        burst.frequency + offsets,
        operator.astype(np.complex64),
        _estimate_deviation(above_band / peak),
        record.rounding_error,
    )


def _estimate_deviation(samples: np.ndarray) -> float:
    """Of complex Gaussian noise, from the lower quartile, which echoes hardly affect."""
    return float(np.sqrt(np.quantile(abs(samples) ** 2, 0.25) / np.log(4 / 3)))
