"""`crackecho dispersion`: the modes of a plate, a beam, a rod or a tube."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from crackecho.cli import options
from crackecho.cli.specimen_options import build_specimen
from crackecho.runtime.errors import InputError, require_within
from crackecho.runtime.outputs import PLOT, OutputKind, check_outputs, has_csv_header

if TYPE_CHECKING:
    from crackecho.waves.dispersion import Wave

_MAX_SHAPES = 40
_WAVE_COLUMNS = (
    "mode",
    "frequency_khz",
    "phase_velocity_m_s",
    "group_velocity_m_s",
    "wavelength_mm",
)
_CUT_OFF_COLUMNS = ("mode", "cut_off_khz")
_DISPERSION_CSV = OutputKind(
    "a CSV written by `crackecho dispersion`",
    lambda path: has_csv_header(path, _WAVE_COLUMNS) or has_csv_header(path, _CUT_OFF_COLUMNS),
)

type Row = tuple[str, *tuple[float, ...]]  # a mode's name, then the numeric columns


def list_modes(
    thickness_mm: options.Thickness = None,
    material: options.MaterialName = None,
    density_kg_m3: options.Density = None,
    youngs_gpa: options.Youngs = None,
    poisson: options.Poisson = None,
    width_mm: Annotated[
        float | None, Option(help="A rectangular beam's modes. Left out: a plate's Lamb modes.")
    ] = None,
    diameter_mm: options.Diameter = None,
    wall_mm: options.Wall = None,
    length_mm: Annotated[float | None, Option(help="Has no effect on dispersion.")] = None,
    plane_stress: Annotated[
        bool, Option("--plane-stress", help="The narrow beam that simulate takes with no width.")
    ] = False,
    at_khz: Annotated[list[float] | None, Option(help="A frequency. Repeatable.")] = None,
    from_khz: Annotated[float, Option(help="The start of a range.")] = 0,
    to_khz: Annotated[float | None, Option(help="The end of a range.")] = None,
    points: Annotated[int, Option(help="Frequencies in the range.")] = 200,
    mode: Annotated[
        list[str] | None, Option(help="Keep only this mode, such as A0 or L(0,1). Repeatable.")
    ] = None,
    cut_offs: Annotated[
        bool, Option("--cut-offs", help="List cut-offs up to the highest frequency instead.")
    ] = False,
    as_json: options.Json = False,
    out: Annotated[Path | None, Option(help="Write the table as CSV.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the curves: .png, .svg or .pdf.")] = None,
    shapes: Annotated[Path | None, Option(help="Draw the mode shapes at each --at-khz.")] = None,
    force: options.Force = False,
) -> None:
    """List the propagating modes with their velocities and wavelengths."""
    from crackecho.reporting.figures import save_figure
    from crackecho.runtime.files import atomic_write_all, write_csv
    from crackecho.waves import dispersion as solver
    from crackecho.waves.materials import resolve_material

    metal = resolve_material(material, density_kg_m3, youngs_gpa, poisson)
    beam = build_specimen(metal, thickness_mm, width_mm, diameter_mm, wall_mm, length_mm)
    explicit_frequencies = [khz * 1e3 for khz in at_khz or []]
    frequencies = [*explicit_frequencies, *_build_frequency_range(from_khz, to_khz, points)]
    if not frequencies or (shapes and not explicit_frequencies):
        raise InputError(
            f"give --at-khz{' for --shapes' if shapes else ', or --to-khz for a range'}"
        )
    check_outputs((out, _DISPERSION_CSV), (plot, PLOT), (shapes, PLOT), force=force)
    waves = _select_modes(solver.propagating_waves(beam, frequencies, plane_stress), mode)
    rows: list[Row]
    if cut_offs:
        cut_off_frequencies = solver.compute_cut_offs(beam, max(frequencies), plane_stress)
        branches = {wave.mode.rstrip("b") for wave in waves} if mode else cut_off_frequencies
        rows = [(name, hz / 1e3) for name, hz in cut_off_frequencies.items() if name in branches]
    else:
        rows = [_build_row(wave) for wave in waves]
    columns = _CUT_OFF_COLUMNS if cut_offs else _WAVE_COLUMNS

    second_dimension_mm = width_mm or wall_mm
    size = f"{beam.thickness * 1e3:g}" + (
        f" × {second_dimension_mm:g}" if second_dimension_mm else ""
    )
    name = beam.name if diameter_mm or width_mm or plane_stress else "plate"
    title = f"{size} mm {name}, {metal.youngs / 1e9:g} GPa, {metal.density:g} kg/m³"
    with atomic_write_all(out, plot, shapes) as temp_paths:
        if out:
            import pandas as pd

            table = pd.DataFrame(rows, columns=columns)
            write_csv(temp_paths[out], table, "%.10g")
        if plot or shapes:
            from crackecho.reporting.dispersion import dispersion_figure, plot_mode_shapes
        if plot:
            figure = dispersion_figure(waves, (min(frequencies), max(frequencies)), title)
            save_figure(figure, temp_paths[plot])
        if shapes:
            shape_waves = [wave for wave in waves if wave.frequency in explicit_frequencies]
            require_within("the number of shapes to draw", len(shape_waves), 1, _MAX_SHAPES)
            save_figure(plot_mode_shapes(shape_waves, title), temp_paths[shapes])
    if as_json:
        print(json.dumps([dict(zip(columns, row, strict=True)) for row in rows], indent=2))
    elif to_khz and not cut_offs and (out or plot):
        print(f"modes: {' '.join(dict.fromkeys(wave.mode for wave in waves))}")
    else:
        print(_format_table(columns, rows))


def _build_frequency_range(from_khz: float, to_khz: float | None, points: int) -> list[float]:
    """Return evenly spaced frequencies in Hz. A range from 0 starts one step above it."""
    import numpy as np

    if to_khz is None:
        if from_khz:
            raise InputError("--from-khz needs --to-khz")
        return []
    if not 0 <= from_khz < to_khz < float("inf"):
        raise InputError(
            f"the range is {from_khz:g} to {to_khz:g} kHz; it must rise from 0 or more"
        )
    require_within("--points", points, 2, 20_000)
    return np.linspace((from_khz or to_khz / points) * 1e3, to_khz * 1e3, points).tolist()


def _select_modes(waves: list[Wave], names: list[str] | None) -> list[Wave]:
    """Filter by mode name. A branch's name, such as S1, also selects its backward wave, S1b."""
    if not names:
        return waves
    requested = {name.replace(" ", "").capitalize() for name in names}
    available = dict.fromkeys(wave.mode for wave in waves)
    if missing := sorted(requested - set(available)):
        raise InputError(
            f"no mode {missing[0]} propagates at these frequencies; "
            f"raise them, or choose from {', '.join(available)}"
        )
    return [wave for wave in waves if {wave.mode, wave.mode.rstrip("b")} & requested]


def _format_table(columns: tuple[str, ...], rows: list[Row]) -> str:
    """Right-align the columns. Importing pandas for this would take longer than solving."""
    cells = ([v if isinstance(v, str) else f"{v:.6g}" for v in row] for row in rows)
    lines = [columns, *cells]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths, strict=True)) for line in lines)


def _build_row(wave: Wave) -> Row:
    """Return the values of `_WAVE_COLUMNS`."""
    frequency_khz = float(f"{wave.frequency / 1e3:.14g}")
    return wave.mode, frequency_khz, wave.phase_velocity, wave.group_velocity, wave.wavelength * 1e3
