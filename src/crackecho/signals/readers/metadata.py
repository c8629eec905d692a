"""Interpret a file's settings: header lines, scalar variables or attributes."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from math import isclose, isfinite

from crackecho.signals.readers.units import (
    normalize_name,
    normalize_unit,
    parse_rate_unit,
    parse_time_unit,
    split_label,
)

# A step with no unit is in seconds only if that means sampling faster than 10 kHz. A slower rate
# could record no guided wave, so such a step is more likely in ms or µs.
MAX_UNITLESS_STEP = 0.99e-4
RATE_TOLERANCE = 0.005  # Relative difference within which two statements of a rate agree.

# These patterns match whole keys, after `normalize_name`.
_INTERVAL_KEY = re.compile(
    r"(sample|sampling|time|t|x|h|horiz|horizontal|abtast)"
    r"(intervall?|step|spacing|inc|incr|increment)"
    r"|(sample|sampling)period|(time|h)resolution|timeper(point|sample)|increment|(d|δ|delta)t|deltax"
)
_RATE_KEY = re.compile(
    r"(sample|sampling|samp|acquisition|scan|abtast)(rate|freq|frequency|frequenz)|fs|f?srate|fsample"
)
# Keys that can also name something else, such as the pulse repetition rate.
_GENERIC_INTERVAL_KEY = re.compile("interval|ts|tsample|sampletime|samplingtime")
_GENERIC_RATE_KEY = re.compile("rate|sr")
_START_KEYS = ("t0", "xorigin", "xorg", "xzero", "hoffset", "tstart", "starttime", "start")
_TIME_UNIT_KEYS = ("horizontalunits", "horizontalunit", "xunits", "xunit", "timeunits", "timeunit")
_UNIT_KEYS = ("verticalunits", "verticalunit", "yunits", "yunit", "units", "unit")
# (gain, offset, reference), where value = (count - reference) * gain + offset.
_CALIBRATION_KEYS = (
    ("yinc", "yorg", ""),
    ("yincrement", "yorigin", "yreference"),
    ("ymult", "yzero", "yoff"),
    ("scalefactor", "addoffset", ""),
)

_QUANTITY = re.compile(r"(?:\w+:)?\s*([-+]?\d+(?:[.,]\d*)?(?:e[-+]?\d+)?)\s*(\S*)", re.IGNORECASE)
_GROUPED_DIGITS = re.compile(r"\d{1,3}([,. '])\d{3}(\1\d{3})+\b")

type _Settings = Mapping[str, tuple[str, str | None]]  # normalized key: (text, unit in the key)


@dataclass(frozen=True)
class Metadata:
    """What a file states about a channel; None where it states nothing.

    `interval` and `start` are in seconds. `time_unit` is the time column's and `unit` the
    amplitude's. `calibration` is the (gain, offset) that converts ADC counts to `unit`.
    """

    interval: float | None = None
    start: float | None = None
    time_unit: str | None = None
    unit: str | None = None
    calibration: tuple[float, float] | None = None


def parse_metadata(raw_settings: Mapping[str, str]) -> Metadata:
    """Parse settings such as {"Sample Rate": "2.5 MHz"} or {"fs_khz": "2500"}."""
    settings = {}
    for key, text in raw_settings.items():
        name, key_unit = split_label(key.rstrip(":= "))
        settings[normalize_name(name)] = text, key_unit
    start, start_unit = _get_quantity(settings, *_START_KEYS)
    start_scale = parse_time_unit(start_unit or "s")
    unit = normalize_unit(_get_text(settings, *_UNIT_KEYS).rpartition(":")[2])  # `CH1:V`
    return Metadata(
        interval=_find_interval(settings),
        start=start * start_scale if start is not None and start_scale else None,
        time_unit=_get_text(settings, *_TIME_UNIT_KEYS) or None,
        unit=None if parse_time_unit(unit) else unit,
        calibration=_find_calibration(settings),
    )


def _find_interval(settings: _Settings) -> float | None:
    """Return the sample interval, or None if no setting gives it or several disagree."""
    intervals = list(_iterate_intervals(settings, _INTERVAL_KEY, _RATE_KEY)) or [
        interval
        for interval in _iterate_intervals(settings, _GENERIC_INTERVAL_KEY, _GENERIC_RATE_KEY)
        if interval <= MAX_UNITLESS_STEP
    ]
    return get_common_interval(intervals)


def get_common_interval(intervals: list[float]) -> float | None:
    """Return the first of `intervals` if they all agree within RATE_TOLERANCE, else None."""
    agree = intervals and isclose(min(intervals), max(intervals), rel_tol=RATE_TOLERANCE)
    return intervals[0] if agree else None


def _iterate_intervals(
    settings: _Settings, interval_key: re.Pattern, rate_key: re.Pattern
) -> Iterator[float]:
    for pattern, parse_unit, exponent in (
        (interval_key, parse_time_unit, 1),
        (rate_key, parse_rate_unit, -1),
    ):
        for key in filter(pattern.fullmatch, settings):
            number, unit = _get_quantity(settings, key)
            scale = parse_unit(unit) if unit else 1.0
            if number and number > 0 and scale:
                interval = (number * scale) ** exponent
                if unit or interval <= MAX_UNITLESS_STEP:
                    yield interval


def _find_calibration(settings: _Settings) -> tuple[float, float] | None:
    for keys in _CALIBRATION_KEYS:
        gain, offset, reference = (_get_quantity(settings, key)[0] or 0.0 for key in keys)
        if gain:
            return gain, offset - reference * gain
    return None


def _get_text(settings: _Settings, *keys: str) -> str:
    return next((settings[key][0] for key in keys if key in settings), "")


def _get_quantity(settings: _Settings, *keys: str) -> tuple[float | None, str | None]:
    """Return the number and unit of the first of `keys` that is set to a finite number."""
    for text, key_unit in (settings[key] for key in keys if key and key in settings):
        text = _GROUPED_DIGITS.sub(lambda digits: digits[0].replace(digits[1], ""), text.strip())
        match = _QUANTITY.fullmatch(text)
        if match and isfinite(number := float(match[1].replace(",", "."))):
            return number, match[2] or key_unit
    return None, None
