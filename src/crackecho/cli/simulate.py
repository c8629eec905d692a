"""`crackecho simulate`: the sensor's signal for one beam, rod or tube."""

from dataclasses import replace
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Option

from crackecho.cli import damage_options, options
from crackecho.cli.specimen_options import build_specimen
from crackecho.runtime.errors import InputError, require_within
from crackecho.runtime.outputs import ANIMATION, PLOT, OutputKind, check_outputs, is_signal_csv

if TYPE_CHECKING:
    from crackecho.waves.burst import Burst
    from crackecho.waves.hobm.mesh import Layer
    from crackecho.waves.specimens import Setup

_MAX_SAMPLES = 1_000_000
_DEFAULT_KHZ, _DEFAULT_CYCLES, _DEFAULT_WAFER_MM = 60, 6, 7
_SIGNAL_COLUMNS = {"displacement": "displacement_m", "velocity": "velocity_m_s", "strain": "strain"}
_CSV_PRECISION = 9  # significant digits
_SIGNAL_CSV = OutputKind(
    "a CSV written by `crackecho simulate`",
    lambda path: any(
        is_signal_csv(path, ("time_s", column), _CSV_PRECISION)
        for column in _SIGNAL_COLUMNS.values()
    ),
)


class Solver(StrEnum):
    fast = "fast"
    hobm = "hobm"


class MeshName(StrEnum):
    converged = "converged"
    paper = "paper"


def simulate(
    out: Annotated[Path, Option(help="The CSV to write: time_s, and the quantity.")],
    thickness_mm: options.Thickness = None,
    material: options.MaterialName = None,
    density_kg_m3: options.Density = None,
    youngs_gpa: options.Youngs = None,
    poisson: options.Poisson = None,
    width_mm: options.Width = None,
    diameter_mm: options.Diameter = None,
    wall_mm: options.Wall = None,
    length_mm: options.Length = None,
    end_reflection: Annotated[
        float, Option(help="With a length: the reflection coefficient of each end; 1 is free.")
    ] = 1,
    crack: damage_options.Cracks = None,
    notch: damage_options.Notches = None,
    arc_notch: damage_options.ArcNotches = None,
    thinning: damage_options.Thinnings = None,
    hole: damage_options.Holes = None,
    side_cut: damage_options.SideCuts = None,
    slot_mm: options.SlotWidth = 2,
    frequency_khz: options.Frequency = _DEFAULT_KHZ,
    cycles: options.Cycles = _DEFAULT_CYCLES,
    impact_us: Annotated[
        float | None, Option(help="An impact of this duration, in place of the burst.")
    ] = None,
    source: Annotated[
        Literal["transverse", "wafer", "axial", "torsional"],
        Option(help="wafer needs a beam, and torsional a rod or tube."),
    ] = "transverse",
    source_mm: Annotated[float, Option(help="From the near end to the source.")] = 0,
    wafer_mm: Annotated[float, Option(help="The wafers' length.")] = _DEFAULT_WAFER_MM,
    sensor_mm: Annotated[float, Option(help="From the near end to the sensor.")] = 50,
    quantity: Annotated[
        Literal["displacement", "velocity", "strain"],
        Option(help="What the sensor reads. With a wafer source, strain is read by a wafer."),
    ] = "displacement",
    duration_ms: Annotated[float, Option(help="The record's length.")] = 1.2,
    interval_us: Annotated[float, Option(help="The time between samples.")] = 0.3,
    solver: Annotated[
        Solver,
        Option(help="hobm is the paper's time stepper, with absorbers unless given a length."),
    ] = Solver.fast,
    mesh: Annotated[
        MeshName | None, Option(help="Left out: converged for the fast solver, paper for hobm.")
    ] = None,
    layer: Annotated[
        list[str] | None,
        Option(
            metavar="MATERIAL:MM",
            help="Paper's mesh: another material, from the top face down, as copper:1 or "
            "DENSITY,GPA,POISSON:1. Repeatable.",
        ),
    ] = None,
    sublayers: Annotated[int, Option(help="Paper's mesh: split each layer into this many.")] = 1,
    element_mm: Annotated[float | None, Option(help="Paper's mesh: the elements' length.")] = None,
    corner_levels: Annotated[
        int, Option(help="Paper's mesh: levels of refinement towards each slot's corners.")
    ] = 0,
    step_ns: Annotated[
        float | None, Option(help="hobm: the time step. Left out: just under the stable limit.")
    ] = None,
    plot: Annotated[Path | None, Option(help="Draw the signal: .png, .svg or .pdf.")] = None,
    space_time: Annotated[
        Path | None, Option(help="hobm: draw the wave over distance and time: .png, .svg or .pdf.")
    ] = None,
    animation: Annotated[Path | None, Option(help="hobm: animate the wave: .gif.")] = None,
    force: options.Force = False,
) -> None:
    """Simulate the sensor's signal for a unit source: 1 N/m on a beam, else 1 N or 1 N·m."""
    import pandas as pd

    from crackecho.reporting.figures import save_figure
    from crackecho.runtime.files import atomic_write_all, write_csv
    from crackecho.waves import direct
    from crackecho.waves.hobm import harmonic
    from crackecho.waves.hobm.mesh import Meshing, require_top_slots
    from crackecho.waves.materials import resolve_material
    from crackecho.waves.specimens import Beam, Cylinder

    metal = resolve_material(material, density_kg_m3, youngs_gpa, poisson)
    dimensions = thickness_mm, width_mm, diameter_mm, wall_mm, length_mm
    beam = build_specimen(metal, *dimensions, end_reflection)
    defects = damage_options.parse_defects(
        {
            "--crack": crack,
            "--notch": notch,
            "--arc-notch": arc_notch,
            "--thinning": thinning,
            "--hole": hole,
            "--side-cut": side_cut,
        },
        slot_mm,
        isinstance(beam, Cylinder),
    )
    setup = replace(
        _build_setup(_build_drive(frequency_khz, cycles, impact_us), duration_ms, interval_us),
        source=source,
        source_position=source_mm / 1e3,
        wafer_length=wafer_mm / 1e3,
        sensor=sensor_mm / 1e3,
        quantity=quantity,
    )
    element = None if element_mm is None else element_mm / 1e3
    meshing = Meshing(tuple(map(_parse_layer, layer or [])), sublayers, corner_levels, element)
    uses_stepper = solver == Solver.hobm
    uses_paper_mesh = uses_stepper or mesh == MeshName.paper
    if uses_paper_mesh and not isinstance(beam, Beam):
        raise InputError(f"the paper's mesh does not model a {beam.name}; use the default solver")
    if source != "wafer" and wafer_mm != _DEFAULT_WAFER_MM:
        raise InputError("--wafer-mm needs --source wafer")
    if length_mm is None and end_reflection != 1:
        raise InputError(f"--end-reflection needs a finite {beam.name}; add --length-mm")
    if uses_stepper and mesh == MeshName.converged:
        raise InputError("hobm runs on the paper's mesh; refine that with --corner-levels")
    if not uses_stepper and (step_ns is not None or space_time or animation):
        raise InputError("--step-ns, --space-time and --animation need --solver hobm")
    if not uses_stepper and mesh != MeshName.paper and meshing != Meshing():
        raise InputError("layers and mesh settings need --mesh paper or --solver hobm")
    slots = require_top_slots(defects) if uses_paper_mesh else []
    outputs = (out, _SIGNAL_CSV), (plot, PLOT), (space_time, PLOT), (animation, ANIMATION)
    check_outputs(*outputs, force=force)

    with atomic_write_all(out, plot, space_time, animation) as temp_paths:
        if not (uses_paper_mesh and isinstance(beam, Beam)):
            signal = direct.simulate(beam, defects, setup)
        elif uses_stepper:
            from crackecho.waves.hobm import stepper

            step = None if step_ns is None else step_ns / 1e9
            field = stepper.simulate(
                beam, slots, setup, meshing, step, bool(space_time or animation)
            )
            signal = field.signal
        else:
            signal = harmonic.simulate(beam, slots, setup, meshing)
        table = pd.DataFrame({"time_s": setup.times, _SIGNAL_COLUMNS[quantity]: signal})
        write_csv(temp_paths[out], table, f"%.{_CSV_PRECISION}g")
        if plot or space_time or animation:
            from crackecho.reporting import waves
        if plot:
            save_figure(waves.plot_signal(setup, signal, beam, defects), temp_paths[plot])
        if space_time:
            save_figure(waves.plot_space_time(field, slots, setup.sensor), temp_paths[space_time])
        if animation:
            waves.save_animation(field, slots, setup.sensor, temp_paths[animation])
    step_note = f", from steps of {field.step * 1e9:.4g} ns" if uses_stepper else ""
    print(f"wrote {setup.samples:,} samples to {out}{step_note}")


def _build_drive(frequency_khz: float, cycles: float, impact_us: float | None) -> Burst:
    from crackecho.waves.burst import Burst, Impact

    if impact_us is None:
        return Burst(frequency_khz * 1e3, cycles)
    if (frequency_khz, cycles) != (_DEFAULT_KHZ, _DEFAULT_CYCLES):
        raise InputError(
            "--impact-us replaces the burst, so it takes no --frequency-khz or --cycles"
        )
    return Impact.from_duration(impact_us / 1e6)


def _build_setup(burst: Burst, duration_ms: float, interval_us: float) -> Setup:
    from crackecho.waves.specimens import Setup

    require_within("the record's duration", duration_ms, 0.01, 100, "ms")
    require_within("--interval-us", interval_us, 0.01, 0.5e6 / burst.support[1], "µs")
    sample_count = round(duration_ms * 1e3 / interval_us)
    require_within("the number of samples", sample_count, 2, _MAX_SAMPLES)
    return Setup(burst, dt=interval_us / 1e6, samples=sample_count)


def _parse_layer(text: str) -> Layer:
    from crackecho.waves.hobm.mesh import Layer
    from crackecho.waves.materials import resolve_material

    try:
        name, thickness_mm = text.split(":")
        thickness = float(thickness_mm) / 1e3
        density, youngs, poisson = map(float, name.split(",")) if "," in name else [None] * 3
    except ValueError:
        raise InputError(
            f"--layer {text!r} is not MATERIAL:MM, such as copper:1 or 8940,120,0.34:1"
        ) from None
    return Layer(
        resolve_material(name if density is None else None, density, youngs, poisson), thickness
    )
