"""The time window, unit and channel in which a classifier reads every recording."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline

from crackecho.runtime.errors import InputError
from crackecho.signals.readers import Reading, read_recording
from crackecho.signals.readers.units import PREFIXES
from crackecho.signals.signal import Signal

RATE_TOLERANCE = 1e-3  # relative difference that rounded time stamps cause between equal rates
MIN_SAMPLES = 32


@dataclass(frozen=True)
class Window:
    """`samples` values, `dt` seconds apart from time `t0`, in `unit` and multiplied by `gain`.

    `channel` is the one used in training; `channels_differ` is true if training used several.
    The field names are keys of the stored classifier.
    """

    dt: float
    t0: float
    samples: int
    unit: str | None = None
    channel: str | None = None
    gain: float = 1.0
    remove_offset: bool = False
    channels_differ: bool = False

    def read_record(self, file: Path, reading: Reading) -> np.ndarray:
        """Read the window from `reading.channel` or, if that is None, from the training channel."""
        recording, channel = read_recording(file), reading.channel or self.channel
        if channel is None and self.channels_differ and len(recording.channels) > 1:
            raise InputError(
                f"{file}: the classifier was trained on different channels; give --channel one "
                f"of: {recording.channel_summary}"
            )
        signal = replace(reading, channel=channel).extract_signal(recording)
        return self.extract_record(signal, file)

    def extract_record(self, signal: Signal, file: Path) -> np.ndarray:
        """Return the window of `signal`, with shape (samples,). `file` is named in errors."""
        require_sample_rate(signal, file, self.dt, "the classifier's recordings")
        times = self.t0 + self.dt * np.arange(self.samples)
        indices = (times - signal.t0) / signal.dt
        if indices[0] < -0.5 or indices[-1] > len(signal.values) - 0.5:
            raise InputError(
                f"{file} covers {format_span(signal.t0, signal.times[-1])}, but the classifier "
                f"reads {format_span(times[0], times[-1])}; record that whole interval"
            )
        nearest = np.round(indices).astype(int).clip(0, len(signal.values) - 1)
        values = signal.values[nearest].astype(float)
        if np.ptp(values) == 0:
            raise InputError(f"{file}: the signal is constant; check the channel and the probe")
        if np.abs(indices - nearest).max() > 0.05:
            values = CubicSpline(np.arange(len(signal.values)), signal.values)(indices)
        values = values * self.gain * _compute_unit_factor(signal.unit, self.unit, file)
        return values - values.mean() * self.remove_offset


def format_span(start: float, stop: float) -> str:
    """Format two times, given in seconds, as a range in ms."""
    return f"{start * 1e3:.5g} to {stop * 1e3:.5g} ms"


def require_sample_rate(signal: Signal, file: Path, expected_dt: float, reference: str) -> None:
    """Refuse a time step other than `expected_dt`, that of the recordings named `reference`."""
    if abs(signal.dt / expected_dt - 1) > RATE_TOLERANCE:
        raise InputError(
            f"{file} has a sample rate of {1 / signal.dt:,.0f} Hz, but {reference} have "
            f"{1 / expected_dt:,.0f} Hz; record or resample them all at one rate"
        )


def _compute_unit_factor(unit: str | None, target_unit: str | None, file: Path) -> float:
    """Return the factor from `unit` to `target_unit`, or 1 if either is unknown."""
    if unit is None or target_unit is None:
        return 1.0
    for prefix, scale in PREFIXES.items():
        for target_prefix, target_scale in PREFIXES.items():
            has_prefixes = unit.startswith(prefix) and target_unit.startswith(target_prefix)
            if has_prefixes and unit[len(prefix) :] == target_unit[len(target_prefix) :] != "":
                return scale / target_scale
    raise InputError(
        f"{file} is in {unit}, but the classifier's recordings are in {target_unit}; "
        "check the channel"
    )
