"""Plot one recorded channel and its spectrum."""

import numpy as np
from matplotlib.figure import Figure

from crackecho.signals.signal import Signal

BIN_COUNT = 4000  # More than the figure's width in pixels.


def plot_recording(signal: Signal, title: str) -> Figure:
    figure = Figure(figsize=(9, 6), layout="constrained")
    trace, spectrum = figure.subplots(2, height_ratios=(3, 2))
    indices = decimate_min_max(signal.values)
    trace.plot((signal.t0 + indices * signal.dt) * 1e3, signal.values[indices], linewidth=0.7)
    trace.set_title(title, parse_math=False)
    trace.set_xlabel("Time (ms)")
    trace.set_ylabel(f"Amplitude ({signal.unit})" if signal.unit else "Amplitude", parse_math=False)

    amplitude = np.abs(np.fft.rfft(signal.values - signal.values.mean()))[1:]
    indices = decimate_min_max(amplitude)
    level = 20 * np.log10(np.maximum(amplitude[indices] / (amplitude.max() or 1), 1e-6))
    spectrum.semilogx((indices + 1) / signal.duration / 1e3, level, linewidth=0.7)
    spectrum.set(xlabel="Frequency (kHz)", ylabel="Level (dB re peak)", ylim=(-100, 5))
    for axes in (trace, spectrum):
        axes.grid(alpha=0.3)
        axes.margins(x=0)
    return figure


def decimate_min_max(values: np.ndarray) -> np.ndarray:
    """Return the indices of each bin's minimum and maximum, which plot like all `values`."""
    width = max(1, len(values) // BIN_COUNT)
    starts = np.arange(0, len(values) - width + 1, width)
    bins = values[: len(starts) * width].reshape(-1, width)
    # The first samples are all kept, since a logarithmic axis resolves them.
    edges = np.r_[: min(BIN_COUNT, len(values)), len(starts) * width : len(values)]
    return np.unique(np.r_[edges, starts + bins.argmin(axis=1), starts + bins.argmax(axis=1)])
