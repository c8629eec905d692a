"""Determine a channel's sample times from its time column, its metadata or the user's options."""

from math import isclose

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.signals.readers.channels import Channel, Column
from crackecho.signals.readers.metadata import MAX_UNITLESS_STEP, RATE_TOLERANCE
from crackecho.signals.readers.spacing import make_uniform
from crackecho.signals.readers.units import PREFIXES, parse_time_unit
from crackecho.signals.signal import Signal


def build_signal(
    channel: Channel, values: np.ndarray, sample_rate: float | None, time_unit: str | None
) -> Signal:
    """Attach times to `values`, the samples in the channel's span. `sample_rate` is in Hz."""
    if sample_rate is not None:
        require_within("--sample-rate-hz", sample_rate, 1e3, 1e12, "Hz")
    if time_unit is not None and not parse_time_unit(time_unit):
        raise InputError(f"--time-unit is {time_unit!r}; give s, ms, us or ns")
    axis, span, metadata = channel.axis, channel.column.span, channel.metadata
    if axis is None:
        _check_no_empty_rows(channel)
        start, step = float(span.start), 1.0
    else:
        times = axis.values[span].astype(float, copy=False)
        start, step, values = make_uniform(
            times, values, lambda index: channel.get_row_number(span.start + index)
        )
    # An unlabelled 0, 1, 2 … numbers the samples, unless only --time-unit could time them.
    if axis is None or (
        axis.is_counter and not axis.has_time_label and (metadata.interval or not time_unit)
    ):
        dt = _reconcile_interval(metadata.interval, sample_rate)
        t0 = (metadata.start or 0.0) + start * dt
    else:
        scale = _get_stated_scale(axis, metadata.time_unit, time_unit) or _infer_scale(
            step, sample_rate or (metadata.interval and 1 / metadata.interval)
        )
        dt, t0 = _reconcile_interval(step * scale, sample_rate), start * scale
    return Signal(values, _round_seconds(dt), _round_seconds(t0), channel.unit)


def _get_stated_scale(axis: Column, header_unit: str | None, time_unit: str | None) -> float | None:
    """Return the seconds in one unit of `axis`, if the file or `time_unit` states the unit."""
    unit = axis.unit or (axis.name if parse_time_unit(axis.name) else header_unit)
    file_scale, option_scale = parse_time_unit(unit), parse_time_unit(time_unit)
    if file_scale and option_scale and file_scale != option_scale:
        raise InputError(f"the times are in {unit}, not {time_unit}; omit --time-unit")
    if unit and not file_scale and not option_scale:
        raise InputError(f"the time axis is in {unit!r}; if that is a time, give --time-unit")
    return file_scale or option_scale


def _infer_scale(step: float, sample_rate: float | None) -> float:
    """Return the seconds in one unit of a time column that has no stated unit."""
    if sample_rate:
        scale = 1 / (sample_rate * step)
        if isclose(step, 1):
            return scale
        return min(PREFIXES.values(), key=lambda prefix: abs(np.log(prefix / scale)))
    if step > MAX_UNITLESS_STEP:
        raise InputError(
            f"the time column has a step of {step:.4g} and no unit; "
            "give --time-unit (s, ms, us or ns) or --sample-rate-hz"
        )
    return 1.0


def _reconcile_interval(file_interval: float | None, sample_rate: float | None) -> float:
    if sample_rate is None:
        if file_interval is None:
            raise InputError(
                "the file has no time column and no sample rate; give --sample-rate-hz"
            )
        return file_interval
    if file_interval and not isclose(file_interval * sample_rate, 1, rel_tol=RATE_TOLERANCE):
        raise InputError(
            f"the file is sampled at {1 / file_interval:.7g} Hz, not {sample_rate:.7g} Hz; "
            "omit --sample-rate-hz"
        )
    return 1 / sample_rate


def _check_no_empty_rows(channel: Channel) -> None:
    """Without a time column, an empty row cannot be distinguished from a missing sample."""
    if channel.rows is not None:
        steps = np.diff(channel.rows)
        if steps.max() > steps.min():
            row = channel.get_row_number(int(np.argmax(steps > steps.min()))) + 1
            raise InputError(f"row {row} is empty; delete it if no sample is missing there")


def _round_seconds(seconds: float) -> float:
    """Remove the floating-point error of fitting and unit conversion."""
    return float(f"{seconds:.12g}")
