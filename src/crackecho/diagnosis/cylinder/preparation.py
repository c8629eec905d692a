"""From recordings of a burst or an impact to a conditioned signal with its band."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice

import numpy as np

from crackecho.diagnosis.cylinder.thresholds import CYLINDER_THRESHOLDS
from crackecho.diagnosis.preprocessing.preparation import PreparedRecord, prepare_record
from crackecho.diagnosis.preprocessing.repair import estimate_rounding_error, repair_signal
from crackecho.diagnosis.preprocessing.screening import locate_direct_pulse, validate_signal
from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.stated import Stated
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.signals.conditioning import crop_signal
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst

_BURST_BANDWIDTH = 4.8  # inverse durations: a little more than the main lobe
_MIN_BAND_CYCLES = 5  # a shorter burst is fitted in the band of this many cycles
_RISE_BANDWIDTH = 0.6  # inverse 10 to 90 % rise times; the first null of a sin² pulse
_SAMPLES_PER_BANDWIDTH = 12
_MAX_DIFFERENCE_NOISE = 0.01  # of the largest difference
_BAND_RANGE = (1e3, 1e6)  # Hz
# Between free ends, only the record before the pulse may be quiet.
_LOCATE_PULSE = partial(locate_direct_pulse, quiet_share=0.05)


@dataclass(frozen=True, eq=False)
class PulseRecord(PreparedRecord):
    """The direct pulse lasts `duration` seconds, within `bandwidth` Hz around `frequency`."""

    duration: float
    frequency: float
    bandwidth: float
    is_impact: bool = False


def prepare_pulse_record(
    shots: Iterable[Signal], stated: Stated, velocity: bool | None = None
) -> PulseRecord:
    """With no burst stated, a first pulse of one sign is an impact."""
    remaining = map(validate_signal, shots)
    first = list(islice(remaining, 1))
    is_unstated = stated.frequency_khz is None and stated.cycles is None
    if first and is_unstated and (impact := _prepare_impact(first[0], stated)):
        if list(islice(remaining, 1)):
            raise InconclusiveError("impacts are not repeats of one pulse; leave out --average")
        return impact
    record = prepare_record(chain(first, remaining), stated, velocity, _LOCATE_PULSE)
    burst = record.stated.burst
    bandwidth = _BURST_BANDWIDTH * burst.frequency / max(burst.cycles, _MIN_BAND_CYCLES)
    return PulseRecord(
        **vars(record), duration=burst.duration, frequency=burst.frequency, bandwidth=bandwidth
    )


def _prepare_impact(
    signal: Signal, stated: Stated, is_velocity: bool = False
) -> PulseRecord | None:
    """None if the first pulse is not an impact. Its middle becomes t = 0."""
    if not (lobe := _find_first_lobe(signal.values)):
        return None
    pulse, start, stop = lobe
    if stop == len(pulse):
        return None if is_velocity else _prepare_displacement(signal, stated)
    width = stop - start
    nearby = pulse[max(start - 2 * width, 0) : stop + width]
    if nearby.sum() < CYLINDER_THRESHOLDS.min_impact_balance * abs(nearby).sum():
        return None
    crest = signal.values[start:stop][pulse[start:stop].argmax()]
    if np.mean(signal.values[start:stop] == crest) > CYLINDER_THRESHOLDS.max_plateau:
        raise InconclusiveError("the impact is clipped; lower the gain or widen the range")

    onset, rise = _measure_rise(pulse, start)
    end = stop + np.argmax(pulse[stop:] < 0.1)
    duration = (end - onset + rise / 2) * signal.dt
    bandwidth = max(_RISE_BANDWIDTH / rise, 2 * _RISE_BANDWIDTH / width) / signal.dt
    if not _BAND_RANGE[0] < bandwidth < min(_BAND_RANGE[1], 0.2 / signal.dt):
        raise InconclusiveError(
            f"an impact that rises in {rise * signal.dt * 1e6:.3g} µs is too fast for its sampling "
            "or outside 1 kHz to 1 MHz; check the time unit"
        )
    centred = replace(signal, t0=-(onset + end) / 2 * signal.dt)
    centred = crop_signal(centred, -3 * duration, THRESHOLDS.max_record / bandwidth * 5)
    band = Burst(bandwidth, 2)
    repaired, gaps = repair_signal(centred, band)
    if any(first < duration and last > -duration / 2 for first, last in gaps):
        raise InconclusiveError("the signal drops out during the impact; record it again")
    if repaired.t0 + repaired.duration < THRESHOLDS.min_record * duration:
        raise InconclusiveError("the record is too short: it ends soon after the impact")
    decimated = _average_blocks(repaired, 1 / (_SAMPLES_PER_BANDWIDTH * bandwidth))
    rounding = estimate_rounding_error(centred, band) / float(np.ptp(centred.values))
    return PulseRecord(decimated, gaps, stated, rounding, duration, bandwidth / 2, bandwidth, True)


def _prepare_displacement(signal: Signal, stated: Stated) -> PulseRecord | None:
    """An impact displaces the rod by a step. The shortest difference above the noise is a pulse."""
    for lag in 2 ** np.arange(1, int(np.log2(len(signal.values) / 8))):
        differences = signal.values[lag:] - signal.values[:-lag]
        noise = np.median(abs(np.diff(differences)))
        if noise < _MAX_DIFFERENCE_NOISE * abs(differences).max():
            return _prepare_impact(replace(signal, values=differences), stated, is_velocity=True)
    return None


def _find_first_lobe(values: np.ndarray) -> tuple[np.ndarray, int, int] | None:
    """`values` over the first strong lobe's height, and the index range above a half of that."""
    if len(values) < 8 * CYLINDER_THRESHOLDS.min_impact_width:
        return None
    despiked = np.median([values[:-2], values[1:-1], values[2:]], axis=0)
    despiked = np.pad(despiked, 1, "edge")
    despiked -= np.median(despiked[: 2 * CYLINDER_THRESHOLDS.min_impact_width])
    # A free end doubles each echo, and a weaker lobe may be a precursor.
    first = int(np.argmax(abs(despiked) > 0.4 * abs(despiked).max()))
    if first < 2 * CYLINDER_THRESHOLDS.min_impact_width:
        return None
    despiked = (despiked - np.median(despiked[: first // 2])) * np.sign(despiked[first])
    is_past = np.append(despiked[first:] < 0.5 * np.maximum.accumulate(despiked[first:]), True)
    stop = first + int(is_past.argmax())
    pulse = despiked / despiked[first:stop].max()
    crest = first + int(pulse[first:stop].argmax())
    start = crest + 1 - int(np.argmax(pulse[crest::-1] < 0.5))
    return (pulse, start, stop) if stop - start >= CYLINDER_THRESHOLDS.min_impact_width else None


def _measure_rise(pulse: np.ndarray, middle: int) -> tuple[int, float]:
    """The index at which `pulse` passes 10 %, and twice the samples from there to `middle`."""
    onset = middle - int(np.argmax(pulse[middle::-1] < 0.1))
    return onset, 2.0 * max(middle - onset - 1, 1)


def _average_blocks(signal: Signal, dt: float) -> Signal:
    """Means of as many samples as fit in `dt` seconds, which keeps white noise white."""
    size = max(1, int(dt / signal.dt))
    values = signal.values[: len(signal.values) // size * size].reshape(-1, size).mean(axis=1)
    return Signal(values, size * signal.dt, signal.t0 + (size - 1) / 2 * signal.dt)
