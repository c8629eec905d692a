"""Classify a time column as uniform, rounded, slightly uneven or broken by gaps."""

from collections.abc import Callable

import numpy as np

from crackecho.runtime.errors import InputError

# Deviations from the fitted line, as fractions of a step, that need no resampling.
EXACT_TOLERANCE = 0.01
ROUNDED_TOLERANCE = 0.05  # In addition to the rounding, which also biases the fit.
# Steps that are resampled, relative to the fitted step. A missing sample gives 2.
MIN_STEP_RATIO, MAX_STEP_RATIO = 0.1, 1.45
MAX_ISOLATED_GAPS = 4  # So few odd steps among equal ones are gaps, whatever the rounding.


def make_uniform(
    times: np.ndarray, values: np.ndarray, get_row_number: Callable[[int], int]
) -> tuple[float, float, np.ndarray]:
    """Return (start, step, values) on a uniform grid, in the unit of `times`.

    Rounded times leave `values` unchanged. Slightly uneven times, as explicit finite-element
    solvers write, are resampled. A gap or jump raises InputError with its row.
    """
    if not times[-1] > times[0] and not np.any(times[1:] > times[:-1]):
        raise InputError(
            f"time does not increase at row {get_row_number(1)}; "
            "save it in increasing order, with enough digits to distinguish the samples"
        )
    start, step, deviation = _fit_line(times)
    if step > 0 and deviation.max() <= EXACT_TOLERANCE * step:
        return float(times[0]), step, values

    quantum = _estimate_quantum(times)
    steps = np.diff(times)
    median_step = float(np.quantile(steps, 0.5, method="lower"))
    step_quantum = np.maximum(quantum[1:], quantum[:-1])
    gaps = np.flatnonzero(
        (np.abs(steps - median_step) > 0.6 * median_step) & (step_quantum < 1.5 * median_step)
    )
    if not 0 < len(gaps) <= MAX_ISOLATED_GAPS:
        weights = 1 / (quantum + ROUNDED_TOLERANCE * abs(step)) ** 2
        start, rounded_step, deviation = _fit_line(times, weights)
        deviation -= 0.6 * quantum
        tolerance = np.clip(quantum.max(), EXACT_TOLERANCE * step, ROUNDED_TOLERANCE * step)
        if rounded_step > 0 and deviation.max() <= tolerance:
            start = 0.0 if times[0] == 0 and abs(start) < rounded_step / 2 else start
            return start, rounded_step, values
        if not 0 < len(gaps) < len(steps) / 50:
            gaps = _find_steps_beyond_rounding(steps, step_quantum, median_step)

    # A solver shortens its last step to end on time.
    is_valid = (steps > 0) & (steps < min(MAX_STEP_RATIO * step, 1.75 * median_step))
    is_valid[:-1] &= steps[:-1] > MIN_STEP_RATIO * step
    if is_valid.all():
        return float(times[0]), step, _resample_uniformly(times, values, step)
    if not is_valid[gaps].all():  # Among uneven steps, report one that cannot be resampled.
        gaps = gaps[~is_valid[gaps]]
    index = int(gaps[0]) + 1 if len(gaps) else max(int(np.argmax(deviation)), 1)
    advice = f", or delete row {get_row_number(0)} if it is a header" if index == 1 else ""
    raise InputError(
        f"time has a gap or a jump at row {get_row_number(index)}, from {times[index - 1]:.9g} "
        f"to {times[index]:.9g}; export one continuous, evenly sampled record{advice}"
    )


def _resample_uniformly(times: np.ndarray, values: np.ndarray, step: float) -> np.ndarray:
    from scipy.interpolate import CubicSpline

    positions = (times - times[0]) / step
    return CubicSpline(positions, values)(np.arange(round(positions[-1]) + 1))


def _find_steps_beyond_rounding(
    steps: np.ndarray, step_quantum: np.ndarray, median_step: float
) -> np.ndarray:
    """Return the indices of the steps that differ from the mean by more than rounding explains."""

    def find_outliers(reference: float) -> np.ndarray:
        tolerance = 1.01 * step_quantum + 2 * ROUNDED_TOLERANCE * abs(reference)
        return np.abs(steps - reference) > tolerance

    # The median is itself rounded, perhaps to zero. The mean of the steps near it is not.
    return np.flatnonzero(find_outliers(steps[~find_outliers(median_step)].mean()))


def _fit_line(
    times: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float, np.ndarray]:
    """Return the least-squares start and step, and each time's absolute deviation from the line.

    The arithmetic is in place, since `times` may have 25 million elements.
    """
    index = np.arange(len(times), dtype=float)
    mean_index = np.average(index, weights=weights)
    index -= mean_index
    deviation = times - times[0]
    mean_time = np.average(deviation, weights=weights)
    deviation -= mean_time
    weighted_index = index if weights is None else index * weights
    step = float(weighted_index @ deviation / (weighted_index @ index))
    index *= step
    deviation -= index
    return float(times[0] + mean_time - step * mean_index), step, np.abs(deviation, out=deviation)


def _estimate_quantum(times: np.ndarray) -> np.ndarray:
    """Return the resolution with which each time was stored, in decimal digits or in bits.

    The number of digits is found per decade, which covers fixed decimals, significant digits,
    and LabVIEW's change from one to the other at 1e-4.
    """
    decades = _compute_decades(times)
    stride = max(1, len(times) // 2000) | 1
    is_nonzero = times[::stride] != 0
    probe, probe_decades = times[::stride][is_nonzero], decades[::stride][is_nonzero]
    is_float32 = np.allclose(probe.astype(np.float32), probe, rtol=2e-9, atol=0)
    quantum = np.abs(times) * 2.0 ** (-23 if is_float32 else -52)
    # What holds for all decades also covers those with too few times to judge.
    quantum = np.maximum(quantum, _find_common_quantum(probe, probe_decades.max()))
    quantum = np.maximum(quantum, _find_common_quantum(probe / probe_decades, 1.0) * decades)
    for decade, count in zip(*np.unique(probe_decades, return_counts=True), strict=True):
        if count > 2:
            decade_quantum = _find_common_quantum(probe[probe_decades == decade], decade)
            np.maximum(quantum, decade_quantum, out=quantum, where=decades == decade)
    return quantum


def _compute_decades(values: np.ndarray) -> np.ndarray:
    return 10.0 ** np.floor(np.log10(np.maximum(np.abs(values), 1e-30)) + 1e-12)


def _find_common_quantum(values: np.ndarray, largest: float) -> float:
    """Return the largest power of ten, up to `largest`, that divides all `values`; else 0."""
    for quantum in largest * 10.0 ** -np.arange(12):
        ratio = values / quantum
        if np.all(np.abs(ratio - np.rint(ratio)) <= 1e-14 * np.abs(ratio)):
            return float(quantum)
    return 0.0
