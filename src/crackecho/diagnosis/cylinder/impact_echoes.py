"""What an impact's echo shows at the low frequencies that the fit omits: its front and its area."""

import numpy as np

from crackecho.diagnosis.cylinder.fitting import Fit
from crackecho.diagnosis.cylinder.model import Reflector
from crackecho.diagnosis.cylinder.preparation import PulseRecord
from crackecho.diagnosis.cylinder.thresholds import CYLINDER_THRESHOLDS

_STEP_LENGTH = 0.12  # pulses, on each side of an edge
# The fit may match either edge of a flat-topped pulse to either edge of its echo.
_SEARCH_RANGE = (-1.7, 1.3)  # pulses from the fitted echo's middle
_DIRECT_RANGE = (-0.8, 0.7)  # pulses


def locate_front(fit: Fit, position: float) -> float:
    """The nominal position by the front of the echo that was fitted at `position`.

    Whatever a reflector does to the rest of its echo, the front arrives after the travel time.
    """
    record = fit.model.record
    middle = float(fit.compute_delay(position)) / record.duration
    start, stop = max(middle + _SEARCH_RANGE[0], _DIRECT_RANGE[1]), middle + _SEARCH_RANGE[1]
    delay = _find_front(record, start, stop) - _find_front(record, *_DIRECT_RANGE)
    phase_velocity = 2 * np.pi * record.frequency / fit.model.carrier_wavenumber
    path = phase_velocity * delay / 2
    return position if np.isnan(path) else path + fit.sensor * (position > fit.sensor)


def has_net_area(fit: Fit, index: int) -> bool:
    """Whether the pulse is an impact, and this reflector echoes at 0 Hz, which no notch does."""
    record = fit.model.record
    if not record.is_impact:
        return False
    middle = float(fit.compute_delay(fit.reflectors[index, Reflector.POSITION])) / record.duration
    echo = _extract_window(record, max(middle - 1, _DIRECT_RANGE[1]), middle + 1)[1]
    direct = _extract_window(record, *_DIRECT_RANGE)[1]
    return bool(abs(echo.sum()) > CYLINDER_THRESHOLDS.max_area_ratio * abs(direct.sum()))


def may_be_rebound(fit: Fit, index: int) -> bool:
    """Whether the pulse is an impact, and this echo is as weak as the striker's later contacts."""
    is_weak = fit.reflections[index] < CYLINDER_THRESHOLDS.max_rebound
    return bool(fit.model.record.is_impact and is_weak and not has_net_area(fit, index))


def _extract_window(record: PulseRecord, start: float, stop: float) -> tuple[np.ndarray, ...]:
    """The times in seconds and the values without their offset, from `start` to `stop` pulses."""
    times, values = record.signal.times, record.signal.values
    is_inside = (times > start * record.duration) & (times < stop * record.duration)
    return times[is_inside], values[is_inside] - np.median(values)


def _find_front(record: PulseRecord, start: float, stop: float) -> float:
    """The time of the steepest step towards the window's largest lobe; NaN if it is too short."""
    times, values = _extract_window(record, start, stop)
    size = max(round(_STEP_LENGTH * record.duration / record.signal.dt), 1)
    if len(values) <= 2 * size:
        return np.nan
    means = np.convolve(values, np.ones(size), "valid")
    steps = (means[size:] - means[:-size]) * np.sign(means[abs(means).argmax()])
    return float(times[size + steps.argmax()])
