"""Plots of dispersion curves and mode shapes."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from crackecho.waves.dispersion import Wave, get_mode_sort_key
from crackecho.waves.sections.cylinder import CylinderGuide

# The legend entry and the colour of each family's letter.
_FAMILY_STYLES = {
    "A": ("A: flexural", "C0"),
    "S": ("S: extensional", "C1"),
    "B": ("B: sideways bending", "C2"),
    "T": ("T: torsional", "C3"),
    "F": ("F: flexural", "C0"),
    "L": ("L: longitudinal", "C1"),
}


def dispersion_figure(waves: Sequence[Wave], span: tuple[float, float], title: str) -> Figure:
    """Plot phase velocity, group velocity and wavelength over `span`, in Hz."""
    figure = Figure(figsize=(9, 9), layout="constrained")
    panels = figure.subplots(3, sharex=True)
    curves: dict[str, list[tuple[float, ...]]] = {}
    for w in waves:
        point = w.frequency / 1e3, w.phase_velocity, w.group_velocity, w.wavelength * 1e3
        curves.setdefault(w.mode, []).append(point)
    # Phase velocity is infinite at a cut-off, so the scale is set from the group velocities.
    min_velocities = [min(point[1] for point in points) for points in curves.values()]
    velocity_limit = max(2.5 * max(abs(w.group_velocity) for w in waves), 2 * min(min_velocities))
    legend: dict[str, Line2D] = {}
    for mode in sorted(curves, key=get_mode_sort_key):
        frequencies_khz, *columns = np.transpose(curves[mode])
        family_name, colour = _FAMILY_STYLES[mode[0]]
        # A non-monotonic branch has several forward waves at one frequency: do not join them.
        use_dots = len(frequencies_khz) < 3 or len(set(frequencies_khz)) < len(frequencies_khz)
        style = "." if use_dots else "--" if mode.endswith("b") else "-"
        for axes, values in zip(panels, columns, strict=True):
            (line,) = axes.plot(frequencies_khz, values, style, color=colour, linewidth=1.2)
        legend.setdefault(family_name, line)
        visible_indices = np.flatnonzero(columns[0] < 0.9 * velocity_limit)
        if len(visible_indices):
            label_index = visible_indices[len(visible_indices) // 8]
            label_position = frequencies_khz[label_index], columns[0][label_index]
            panels[0].annotate(
                mode, label_position, (3, 3), textcoords="offset points", color=colour
            )
    panels[0].set(ylabel="Phase velocity (m/s)", ylim=(0, velocity_limit), title=title)
    panels[1].set(ylabel="Group velocity (m/s)")
    panels[2].set(ylabel="Wavelength (mm)", yscale="log", xlabel="Frequency (kHz)")
    if span[0] < span[1]:
        panels[2].set_xlim(span[0] / 1e3, span[1] / 1e3)
    for axes in panels:
        axes.grid(alpha=0.3)
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=4)
    return figure


def plot_mode_shapes(waves: Sequence[Wave], title: str) -> Figure:
    """Plot a plate's profiles through the thickness, or any other deformed sections."""
    columns = min(len(waves), 4)
    rows = math.ceil(len(waves) / columns)
    figure = Figure(figsize=(max(7, 2.6 * columns), 2.6 * rows + 0.8), layout="constrained")
    guide = waves[0].guide
    has_width = isinstance(guide, CylinderGuide) or bool(guide.across.width)
    for index, wave in enumerate(waves):
        axes = figure.add_subplot(rows, columns, index + 1)
        (_draw_section if has_width else _draw_profile)(axes, wave)
        axes.set_title(f"{wave.mode} at {wave.frequency / 1e3:g} kHz", fontsize=10)
    figure.suptitle(title)
    if has_width:
        figure.supxlabel("The section as it deforms; colour is lengthwise motion", fontsize=10)
    else:
        figure.supylabel("Height / thickness", fontsize=10)
        lines = figure.axes[0].lines
        figure.legend(lines, ["Lengthwise", "Transverse"], loc="outside lower center", ncols=2)
    return figure


def _draw_profile(axes: Axes, wave: Wave) -> None:
    z = np.linspace(-1, 1, 201)
    axes.plot(wave.sample_shape(z)[:2, :, 0].T, z / 2)
    axes.set(xlim=(-1.05, 1.05), ylim=(-0.5, 0.5))
    axes.grid(alpha=0.3)


def _draw_section(axes: Axes, wave: Wave) -> None:
    """Points are y + i z, in half thicknesses or in radii."""
    guide, points = wave.guide, np.linspace(-1, 1, 41)
    if isinstance(guide, CylinderGuide):
        angles = np.linspace(-1, 1, 181)
        u, radial, circumferential = wave.sample_shape(points, angles)
        normals = 1j * np.exp(-1j * np.pi * angles)
        undeformed = np.outer(np.linspace(2 * guide.inner_radius, 1, len(points)), normals)
        deformed = undeformed + 0.2 * (radial - 1j * circumferential) * normals
        outline = undeformed[[0, -1]].T
        for spokes, style in ((undeformed[:, ::15], "k:"), (deformed[:, ::15], "k-")):
            axes.plot(spokes.real, spokes.imag, style, linewidth=0.5)  # they show twisting
    else:
        width = guide.across.width
        u, w, v = wave.sample_shape(points, points)
        undeformed = width * points + 1j * points[:, None]
        deformed = undeformed + 0.25 * min(1, width) * (v + 1j * w)
        outline = undeformed[[0, 0, -1, -1, 0], [0, -1, -1, 0, 0]]
    y, z = deformed.real, deformed.imag
    axes.pcolormesh(y, z, u, shading="gouraud", cmap="coolwarm", clim=(-1, 1), rasterized=True)
    axes.plot(outline.real, outline.imag, "k:", linewidth=0.8)
    axes.set_aspect("equal")
    axes.set_axis_off()
