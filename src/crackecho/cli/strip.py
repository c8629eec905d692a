"""`crackecho strip`: the sensor signals, wave field and reflection coefficients of a strip."""

import json
import math
from pathlib import Path
from typing import Annotated

from typer import Option

from crackecho.cli import options
from crackecho.runtime.errors import InputError
from crackecho.runtime.outputs import PLOT, OutputKind, check_outputs, is_signal_csv

SAMPLES_PER_CYCLE = 10
_CSV_PRECISION = 8  # significant digits


def simulate_strip(
    damage: Annotated[
        str | None, Option(help="notch, circle, square, diamond or oval. Left out: intact.")
    ] = None,
    size_mm: Annotated[float | None, Option(help="The damage's length.  [default: 6]")] = None,
    angle_deg: Annotated[float | None, Option(help="0 is lengthwise.  [default: 90]")] = None,
    position_mm: Annotated[float | None, Option(help="From the left end.  [default: 457]")] = None,
    notch_mm: Annotated[float | None, Option(help="A notch's width.  [default: 0.5]")] = None,
    weld: Annotated[bool, Option("--weld", help="Add a 5 mm titanium band at sensor B.")] = False,
    material: options.MaterialName = "aluminium",
    density_kg_m3: options.Density = None,
    youngs_gpa: options.Youngs = None,
    poisson: options.Poisson = None,
    width_mm: Annotated[float, Option(help="The strip's width.")] = 14,
    frequency_khz: options.Frequency = 100,
    cycles: options.Cycles = 5,
    duration_ms: Annotated[float, Option(help="The record's length.")] = 0.5,
    out: Annotated[Path | None, Option(help="The CSV to write: time_s, strain at A to E.")] = None,
    plot: Annotated[Path | None, Option(help="Draw the wave field: .png, .svg or .pdf.")] = None,
    as_json: options.Json = False,
    force: options.Force = False,
) -> None:
    """Simulate a 914 mm strip with a hole, a weld, both or neither."""
    import numpy as np

    from crackecho.reporting.figures import save_figure
    from crackecho.runtime.files import atomic_write_all, write_csv
    from crackecho.waves.burst import Burst
    from crackecho.waves.materials import resolve_material
    from crackecho.waves.strip.solver import StripSolver, reflection
    from crackecho.waves.strip.specimen import Damage, Strip, Weld

    lengths_mm = {"size": size_mm, "position": position_mm, "notch_width": notch_mm}
    damage_parameters = {name: mm / 1e3 for name, mm in lengths_mm.items() if mm is not None}
    if angle_deg is not None:
        damage_parameters["angle"] = math.radians(angle_deg)
    if damage_parameters and damage is None:
        raise InputError("a size, angle or position needs a shape; add --damage, such as notch")
    flaws: dict[str, Damage | Weld] = {}
    if damage is not None:
        flaws["reflection"] = Damage(damage.strip().lower(), **damage_parameters)
    if weld:
        flaws["weld_reflection"] = Weld()
    metal = resolve_material(material, density_kg_m3, youngs_gpa, poisson)
    specimen = Strip(metal, width=width_mm / 1e3, burst=Burst(frequency_khz * 1e3, cycles))
    columns = ["time_s", *specimen.sensor_names]
    csv_kind = OutputKind(
        "a CSV written by `crackecho strip`",
        lambda path: is_signal_csv(path, columns, _CSV_PRECISION),
    )
    check_outputs((out, csv_kind), (plot, PLOT), force=force)

    solver = StripSolver(specimen, duration_ms / 1e3)
    dt = min(1e-6, 1 / (SAMPLES_PER_CYCLE * specimen.burst.frequency))
    times = dt * np.arange(round(solver.duration / dt))
    strain = solver.strain(list(flaws.values()), times)
    summary = {"reflection": 0.0} | {key: reflection(specimen, flaw) for key, flaw in flaws.items()}
    with atomic_write_all(out, plot) as temp_paths:
        if plot:
            from crackecho.reporting.strip_field import plot_strip_field

            save_figure(plot_strip_field(solver, list(flaws.values()), times), temp_paths[plot])
        if out:
            import pandas as pd

            table = pd.DataFrame(np.column_stack([times, strain]), columns=columns)
            write_csv(temp_paths[out], table, f"%.{_CSV_PRECISION}g")
    if as_json:
        print(json.dumps(summary, indent=2))
        return
    for key, coefficient in summary.items():
        print(f"{key.replace('_', ' ')} at {frequency_khz:g} kHz: {coefficient:.4f}")
    for path in filter(None, (out, plot)):
        print(f"wrote {path}")
