"""Repairing acquisition faults: spikes, drop-outs and a buffer's unfilled end."""

from dataclasses import replace

import numpy as np

from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst

type Gaps = list[tuple[float, float]]

_MEDIAN_TO_DEVIATION = 1.4826  # for the absolute values of Gaussian noise


def repair_signal(signal: Signal, burst: Burst) -> tuple[Signal, Gaps]:
    """The repaired signal, and the start and stop in seconds of each drop-out in it."""
    cycle = 1 / (burst.frequency * signal.dt)  # samples
    values, gaps = signal.values.copy(), []
    for start, stop in _find_dropouts(values, cycle):
        if stop == len(values):  # An unfilled buffer must not pass for a stretch without echoes.
            values = values[:start]
        elif start > 0:
            values[start:stop] = np.linspace(values[start - 1], values[stop], stop - start)
            gaps.append((signal.t0 + start * signal.dt, signal.t0 + stop * signal.dt))
    return replace(signal, values=_remove_spikes(values, burst, cycle)), gaps


def estimate_rounding_error(signal: Signal, burst: Burst) -> float:
    """The RMS of the weak echoes that a digitiser erases where no noise dithers it."""
    edges, is_long, resolution = _find_constant_runs(
        signal.values, 1 / (burst.frequency * signal.dt)
    )
    return resolution * float(np.sqrt(np.diff(edges)[is_long].sum() / edges[-1] / 12))


def _find_constant_runs(values: np.ndarray, cycle: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The runs' edges, whether each is longer than clipping allows, and the smallest step."""
    steps = abs(np.diff(values))
    edges = np.concatenate([[0], np.flatnonzero(steps) + 1, [len(values)]])
    resolution = float(steps[steps > 0].min()) if steps.any() else 0.0
    return edges, np.diff(edges) >= max(cycle / 2, 8), resolution


def _find_dropouts(values: np.ndarray, cycle: float) -> list[tuple[int, int]]:
    """Index ranges in which the value is constant for longer than noise or clipping allow."""
    edges, is_long, resolution = _find_constant_runs(values, cycle)
    if not is_long.any() or not resolution:
        return []
    # Noise that spans several steps of the digitiser never leaves a value constant for long.
    is_dithered = np.diff(edges)[~is_long].sum() < 2 * (~is_long).sum()
    is_fine = resolution < THRESHOLDS.max_dropout_step * np.ptp(values)
    runs = list(zip(edges[:-1][is_long], edges[1:][is_long], strict=True))
    if is_fine or (is_dithered and len(runs) <= 3):
        return runs

    def cuts_off_wave(neighbours: np.ndarray, level: float) -> bool:
        """A spike jumps too, but does not last for most of a cycle."""
        jumps = abs(neighbours[: round(cycle)] - level) / resolution
        return bool(len(jumps)) and min(jumps[0], np.median(jumps)) > THRESHOLDS.min_dropout_jump

    return [
        (start, stop)
        for start, stop in runs
        if cuts_off_wave(values[:start][::-1], values[start])
        or cuts_off_wave(values[stop:], values[start])
    ]


def _remove_spikes(values: np.ndarray, burst: Burst, cycle: float) -> np.ndarray:
    """Interpolate over samples that stand out above the burst's band, the largest first."""
    if len(values) < 4 * cycle or np.ptp(values) == 0:
        return values
    top = burst.support[1] / burst.frequency / cycle  # cycles per sample
    gain = np.sin(np.pi / 2 * np.clip(np.fft.rfftfreq(2 * len(values)) / top - 1, 0, 1)) ** 2
    repaired, reach = values.copy(), max(2, round(cycle))
    for _ in range(THRESHOLDS.max_spike_count):
        mirrored = np.concatenate([repaired, repaired[::-1]])
        excess = abs(np.fft.irfft(np.fft.rfft(mirrored) * gain)[: len(values)])
        index = int(excess.argmax())
        window = slice(max(index - reach, 0), index + reach + 1)
        amplitude = np.median(abs(repaired[window] - np.median(repaired[window])))
        noise = max(_MEDIAN_TO_DEVIATION * np.median(excess), 1e-3 * np.ptp(repaired))
        limit = max(THRESHOLDS.outlier_level * noise, THRESHOLDS.min_spike_height * amplitude)
        if excess[index] <= limit:
            return repaired
        _interpolate_gap(repaired, index, cycle)
    return values


def _interpolate_gap(values: np.ndarray, centre: int, cycle: float) -> None:
    """Replace a third of a cycle, in place, by the modulated carrier that fits its neighbours."""
    reach = round(1.25 * cycle)
    indices = np.arange(max(centre - reach, 0), min(centre + reach + 1, len(values)))
    phase = (indices - centre) / cycle
    powers = np.vander(phase, 3)
    angle = 2 * np.pi * phase[:, None]
    basis = np.hstack([powers * np.cos(angle), powers * np.sin(angle), powers[:, -1:]])
    in_gap = abs(phase) < 1 / 6
    coefficients = np.linalg.lstsq(basis[~in_gap], values[indices[~in_gap]])[0]
    values[indices[in_gap]] = basis[in_gap] @ coefficients
