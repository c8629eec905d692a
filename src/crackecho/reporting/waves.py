"""Plots and animations of simulated waves."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import AsinhNorm
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from PIL import Image

from crackecho.runtime.files import atomic_write
from crackecho.runtime.outputs import CREATOR
from crackecho.runtime.progress import track_progress
from crackecho.waves.damage.base import Defect
from crackecho.waves.specimens import Beam, Setup, Slot, Specimen

if TYPE_CHECKING:
    from crackecho.waves.hobm.stepper import Wavefield

DISPLACEMENT = "Displacement (pm per N/m)"
# The unit in which each quantity is drawn, and the factor from SI.
_SENSOR_UNITS = {"displacement": ("pm", 1e12), "velocity": ("µm/s", 1e6), "strain": ("nm/m", 1e9)}
_ANIMATION_FRAMES = 200


def plot_signal(
    setup: Setup, signal: np.ndarray, beam: Specimen, slots: Sequence[Defect]
) -> Figure:
    labels = [f"{d.size * 100:g} % {d.name} at {d.location * 1e3:g} mm" for d in slots]
    state = ", ".join(labels) or "intact"
    figure = Figure(figsize=(9, 3.6), layout="constrained")
    axes = figure.subplots()
    unit, scale = _SENSOR_UNITS[setup.quantity]
    load = "N/m" if isinstance(beam, Beam) else "N·m" if setup.source == "torsional" else "N"
    axes.plot(setup.times * 1e3, signal * scale, linewidth=0.8)
    axes.set_title(f"Simulated {beam.thickness * 1e3:g} mm {beam.name}, {state}", wrap=True)
    axes.set(xlabel="Time (ms)", ylabel=f"{setup.quantity.capitalize()} ({unit} per {load})")
    axes.grid(alpha=0.3)
    axes.margins(x=0)
    return figure


def plot_space_time(field: Wavefield, slots: Sequence[Slot], sensor: float) -> Figure:
    """Plot the top face's motion, on an asinh colour scale that shows weak echoes."""
    top = field.motion[:, 1, -1] * 1e12
    peak = abs(top).max()
    figure = Figure(figsize=(9, 6), layout="constrained")
    axes = figure.subplots()
    norm = AsinhNorm(peak / 10, -peak, peak)
    image = axes.pcolormesh(
        field.x * 1e3, field.times * 1e3, top, cmap="RdBu_r", norm=norm, rasterized=True
    )
    figure.colorbar(image, label=DISPLACEMENT, ticks=MaxNLocator(8), format="%g")
    axes.axvline(sensor * 1e3, color="green", linewidth=0.8, label="Sensor")
    if slots:
        locations_mm = [slot.location * 1e3 for slot in slots]
        span = field.times[[0, -1]] * 1e3
        axes.vlines(locations_mm, span[0], span[1], "black", "dashed", label="Crack", linewidth=0.8)
    axes.set(xlabel="Distance from the source (mm)", ylabel="Time (ms)", title="Simulated top face")
    axes.legend(loc="lower right")
    return figure


def save_animation(field: Wavefield, slots: Sequence[Slot], sensor: float, target: Path) -> None:
    """Write a GIF of the top face's deflection, over the beam coloured by its lengthwise motion."""
    x, z, motion = field.x * 1e3, field.z * 1e3, field.motion * 1e12
    peak_lengthwise, peak_transverse = abs(motion).max(axis=(0, 2, 3))
    figure = Figure(figsize=(9, 3.6), dpi=90, layout="constrained")
    canvas = FigureCanvasAgg(figure)
    line_axes, beam_axes = figure.subplots(2, sharex=True, height_ratios=(3, 1))
    (line,) = line_axes.plot(x, 0 * x, linewidth=0.9, animated=True)
    time_label = line_axes.text(
        0.99, 0.9, "", ha="right", transform=line_axes.transAxes, animated=True
    )
    line_axes.axvline(sensor * 1e3, color="green", linewidth=0.8)
    line_axes.set(
        ylim=(-1.05 * peak_transverse, 1.05 * peak_transverse),
        ylabel=DISPLACEMENT,
        title="Simulated top face",
    )
    norm = AsinhNorm(peak_lengthwise / 5, -peak_lengthwise, peak_lengthwise)
    beam_mesh = beam_axes.pcolormesh(x, z, motion[0, 0], cmap="RdBu_r", norm=norm, animated=True)
    beam_axes.set(
        xlabel="Distance from the source (mm); colour is lengthwise motion", ylabel="z (mm)"
    )
    beam_axes.set_ylim(z[0], z[-1])
    slot_patches = []
    for slot in slots:
        corner = ((slot.location - slot.width / 2) * 1e3, z[-1])
        size = slot.width * 1e3, -slot.depth * np.ptp(z)
        slot_patches.append(beam_axes.add_patch(Rectangle(corner, *size, color="black")))
    canvas.draw()
    background, frames = canvas.copy_from_bbox(figure.bbox), []
    stride = 1 + (len(motion) - 1) // _ANIMATION_FRAMES
    for index in track_progress(range(0, len(motion), stride), "Animating"):
        canvas.restore_region(background)
        line.set_ydata(motion[index, 1, -1])
        beam_mesh.set_array(motion[index, 0])
        time_label.set_text(f"{field.times[index] * 1e3:.3f} ms")
        for artist in (line, beam_mesh, time_label, *slot_patches):
            figure.draw_artist(artist)
        frame = Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
        frames.append(frame.quantize(128, Image.Quantize.FASTOCTREE))
    with atomic_write(target) as temp_path:
        frames[0].save(
            temp_path, save_all=True, append_images=frames[1:], duration=50, loop=0, comment=CREATOR
        )
