"""Reading the sensor's channel. Scopes often show the drive first, and it has no echoes."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from crackecho.diagnosis.preprocessing.burst_estimation import complete_burst
from crackecho.diagnosis.preprocessing.screening import locate_direct_pulse
from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.stated import Stated
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.runtime.errors import InputError
from crackecho.signals.readers import Reading, Recording, read_recording
from crackecho.signals.signal import Signal

_MAX_COMPARED_CHANNELS = 8


def read_sensor_signal(path: Path, options: Reading, stated: Stated) -> Signal:
    """With no channel chosen it is the first, unless another holds the burst later."""
    recording = read_recording(path)
    if options.channel is None and len(recording.channels) > 1:
        _require_sensor_first(recording, options, stated)
    return options.extract_signal(recording)


def _require_sensor_first(recording: Recording, options: Reading, stated: Stated) -> None:
    pulse_times = {}
    for index, channel in enumerate(recording.channels[:_MAX_COMPARED_CHANNELS]):
        with suppress(InputError, InconclusiveError):
            signal = options.extract_signal(replace(recording, channels=(channel,)))
            stated = complete_burst(stated, signal)
            pulse_times[index] = locate_direct_pulse(signal, stated.burst)
    if 0 not in pulse_times:
        return
    latest = max(pulse_times, key=pulse_times.__getitem__)
    lead = pulse_times[latest] - pulse_times[0]
    if lead > stated.sensor_mm / 1e3 / THRESHOLDS.max_wave_speed:
        raise InputError(
            f"{recording.path}: channel {recording.names[0]} holds the burst {lead * 1e6:.0f} µs "
            f"before {recording.names[latest]}, so it may be the drive; give the sensor's --channel"
        )
