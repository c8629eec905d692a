"""From a recording at any sample rate to one row of a model's input."""

import numpy as np

from crackecho.runtime.errors import InputError
from crackecho.signals.conditioning import (
    compute_envelope,
    crop_signal,
    find_direct_pulse,
    is_velocity,
    resample_signal,
)
from crackecho.signals.signal import Signal
from crackecho.waves.specimens import Setup

RECORDED_PULSE_TIME = 1.7  # the direct pulse's peak in a row of a recording, in burst durations
_MIN_SAMPLE_RATE = 2.2  # in multiples of the main lobe's upper edge
# The least share of a row that a record must span, for ideal models and for those of recordings.
# The second train on truncated records, and their rows start with a pre-trigger.
_MIN_IDEAL_SPAN, _MIN_RECORDED_SPAN = 0.95, 0.75
_MAX_UNFILTERED_OFFSET = 1e-3  # relative to the peak


class UnsuitableRecordError(InputError):
    """A valid recording that cannot fill a model's input."""


def resample_for_model(
    signal: Signal, setup: Setup, ideal: bool, velocity: bool | None = None
) -> np.ndarray:
    """Return float32 displacements (samples,) in an arbitrary unit.

    For an `ideal` model, the signal's t = 0 must be the start of the burst. Otherwise the row is
    aligned on the direct pulse. A signal that is already such a row is not filtered.
    A velocity is integrated; with `velocity` omitted, the signal's unit decides.
    """
    burst, min_span = setup.burst, _MIN_IDEAL_SPAN if ideal else _MIN_RECORDED_SPAN
    if 1 / signal.dt < (min_rate := _MIN_SAMPLE_RATE * burst.main_lobe[1]):
        raise UnsuitableRecordError(
            f"it is sampled at {1e-3 / signal.dt:.4g} kHz, but the model's burst needs at least "
            f"{min_rate / 1e3:.4g} kHz; check the time unit"
        )
    start = 0.0
    if not ideal and signal.duration >= min_span * setup.duration:
        pulse_time = find_direct_pulse(compute_envelope(signal, burst))
        start = pulse_time - RECORDED_PULSE_TIME * burst.duration
    elif not ideal:
        start = signal.t0
    stop, record_stop = start + setup.duration, signal.t0 + signal.duration
    if min(stop, record_stop) - max(start, signal.t0) < min_span * setup.duration:
        raise UnsuitableRecordError(
            f"it spans {signal.t0 * 1e3:.4g} to {record_stop * 1e3:.4g} ms, but the model needs "
            f"at least {min_span:.0%} of {start * 1e3:.4g} to {stop * 1e3:.4g} ms"
        )
    velocity = is_velocity(signal.unit) if velocity is None else velocity
    values = signal.values / (abs(signal.values).max() or 1)
    if (
        not velocity
        and len(values) == setup.samples
        and abs(signal.duration - setup.duration) < setup.dt / 100
        and abs(signal.t0 - start) < (setup.dt / 100 if ideal else burst.duration / 2)
        and abs(values.mean()) < _MAX_UNFILTERED_OFFSET
    ):
        return values.astype(np.float32)
    kept = crop_signal(signal, start - burst.duration, stop + burst.duration)
    return resample_signal(kept, burst, start + setup.times, velocity).astype(np.float32)
