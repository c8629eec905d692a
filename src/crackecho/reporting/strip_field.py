"""A plot of the strip's wave field and its sensors."""

from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage

from crackecho.waves.strip.solver import Flaw, StripSolver

_SNAPSHOT_COUNT = 6
_COLORMAP = colormaps["RdBu_r"].with_extremes(bad="black")


def plot_strip_field(solver: StripSolver, flaws: Sequence[Flaw], times: np.ndarray) -> Figure:
    """Plot snapshots of the whole strip, a close-up of each flaw, and the sensors' signals."""
    strip = solver.strip
    figure = Figure(figsize=(11, 9), layout="constrained")
    halves = figure.add_gridspec(2)
    upper_figure, lower_figure = (figure.add_subfigure(halves[index]) for index in range(2))
    snapshot_times = times[-1] * (np.arange(_SNAPSHOT_COUNT) + 0.5) / _SNAPSHOT_COUNT
    x, y = (
        _compute_cell_centres(0, strip.length, 900),
        _compute_cell_centres(-strip.width / 2, strip.width / 2, 14),
    )
    fields = solver.compute_displacement(flaws, snapshot_times, x, y) * 1e9
    norm = Normalize(-np.nanmax(np.abs(fields)), np.nanmax(np.abs(fields)))
    rows = upper_figure.subplots(_SNAPSHOT_COUNT, sharex=True)
    for axes, snapshot_time, field in zip(rows, snapshot_times, fields, strict=True):
        image = _draw_field(axes, field, x, y, norm)
        axes.set(aspect="auto", yticks=[])
        axes.set_ylabel(f"{snapshot_time * 1e6:.0f} µs", rotation=0, ha="right", va="center")
    rows[0].secondary_xaxis("top").set_ticks(np.multiply(strip.sensors, 1e3), strip.sensor_names)
    rows[-1].set_xlabel("Along the strip (mm); its width is stretched")
    upper_figure.colorbar(image, ax=rows, label="Lengthwise displacement (nm)")

    grid = lower_figure.add_gridspec(max(len(flaws), 1), 3)
    _draw_sensor_signals(
        lower_figure.add_subplot(grid[:, :2] if flaws else grid[:]), solver, flaws, times
    )
    for row, flaw in enumerate(flaws):
        _draw_flaw_detail(lower_figure.add_subplot(grid[row, 2]), solver, flaws, flaw, times)
    return figure


def _compute_cell_centres(start: float, stop: float, count: int) -> np.ndarray:
    return start + (stop - start) * (np.arange(count) + 0.5) / count


def _draw_field(
    axes: Axes, field: np.ndarray, x: np.ndarray, y: np.ndarray, norm: Normalize
) -> AxesImage:
    dx, dy = (x[1] - x[0]) / 2, (y[1] - y[0]) / 2
    left, right, bottom, top = np.multiply([x[0] - dx, x[-1] + dx, y[0] - dy, y[-1] + dy], 1e3)
    return axes.imshow(field.T, _COLORMAP, norm, origin="lower", extent=(left, right, bottom, top))


def _draw_sensor_signals(
    axes: Axes, solver: StripSolver, flaws: Sequence[Flaw], times: np.ndarray
) -> None:
    strain = solver.strain(flaws, times) * 1e6
    trace_spacing = 1.8 * np.abs(strain).max()
    offsets = -trace_spacing * np.arange(strain.shape[1])
    axes.plot(times * 1e6, strain + offsets, linewidth=0.8)
    axes.set_yticks(offsets, solver.strip.sensor_names)
    axes.set(
        xlabel="Time (µs)",
        title=f"Lengthwise strain; traces are {trace_spacing:.3g} microstrain apart",
    )
    axes.margins(x=0)


def _draw_flaw_detail(
    axes: Axes, solver: StripSolver, flaws: Sequence[Flaw], flaw: Flaw, times: np.ndarray
) -> None:
    width, length = solver.strip.width, solver.strip.length
    x = _compute_cell_centres(
        max(flaw.position - width, 0), min(flaw.position + width, length), 120
    )
    y = _compute_cell_centres(-width / 2, width / 2, 60)
    strain = solver.compute_signals(times, solver.compute_sensor_spectra(flaws, [flaw.position]))[
        :, 0
    ]
    snapshot_time = times[[np.abs(strain).argmax()]]
    field = solver.compute_displacement(flaws, snapshot_time, x, y)[0]
    _draw_field(axes, field, x, y, Normalize(-np.nanmax(np.abs(field)), np.nanmax(np.abs(field))))
    name = getattr(flaw, "shape", "weld")
    axes.set(title=f"The {name} at {snapshot_time[0] * 1e6:.0f} µs, on its own scale", xlabel="mm")
