"""Times a rod's and a tube's dispersion curves, and checks them and the notch tables.

    make benchmark-cylinders [OPTIONS='--points 200 --notches 8']

The peer scans the exact frequency equation of each family for sign changes, and refines each with
SciPy's `brentq` to 1e-7. Its scan is the coarsest of `SCAN_SIZES` that finds every mode, and it is
told which circumferential orders propagate. Both run on one thread, after their imports.
"""

import argparse
import re
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits
from timing import print_ratio, time_call

from crackecho.waves.damage.cylinder.tables import TabulatedCylinderNotch, get_table_limits
from crackecho.waves.damage.cylinder_notch import (
    add_scattered_harmonics,
    compute_area_loss,
    solve_notch,
)
from crackecho.waves.dispersion import propagating_waves
from crackecho.waves.materials import METALS
from crackecho.waves.sections.cylinder import select_cylinder_guide
from crackecho.waves.sections.cylinder_tabulated import ModeSelection, TabulatedCylinderSection
from crackecho.waves.specimens import Cylinder

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.waves.cylinder_equations import find_roots

STEEL = METALS["steel"].typical
# Each specimen, and the top of its frequency range in Hz.
SPECIMENS = (Cylinder(STEEL, 10e-3), 500e3), (Cylinder(STEEL, 26.7e-3, 2.9e-3), 200e3)
SCAN_SIZES = 15, 30, 60, 120, 240, 480


def group_wavenumbers(cylinder, waves):
    """The sorted k D of each (omega, letter, circumferential order)."""
    groups = defaultdict(list)
    for wave in waves:
        family = wave.mode[0], int(re.findall(r"\d+", wave.mode)[0])
        omega = wave.frequency * cylinder.omega_per_hertz
        groups[omega, *family].append(wave.wavenumber * cylinder.diameter)
    return {key: np.sort(values) for key, values in groups.items()}


def search_roots(cylinder, groups, scan_size):
    material = cylinder.material
    return {
        (omega, *family): find_roots(
            omega,
            material.poisson,
            cylinder.wall_ratio,
            *family,
            1.5 * max(omega, *values),
            scan_size,
        )
        for (omega, *family), values in groups.items()
    }


def benchmark_dispersion(cylinder, max_frequency, point_count):
    print(f"{cylinder.name}, {point_count} frequencies up to {max_frequency / 1e3:g} kHz")
    frequencies = np.linspace(max_frequency / point_count, max_frequency, point_count)
    waves, seconds = time_call("crackecho", propagating_waves, cylinder, frequencies)
    groups = group_wavenumbers(cylinder, waves)
    for scan_size in SCAN_SIZES:
        name = f"SciPy, {scan_size}-point scan"
        roots, peer_seconds = time_call(name, search_roots, cylinder, groups, scan_size)
        if (root_count := sum(map(len, roots.values()))) >= len(waves):
            break
    error = max(
        abs(values / roots[key] - 1).max() if len(values) == len(roots[key]) else np.inf
        for key, values in groups.items()
    )
    print(f"  {len(waves)} waves and {root_count} roots, with a worst difference of {error:.0e}")
    print_ratio(seconds, peer_seconds)


def compute_table_error(direction, is_tube, rng):
    """The driven mode's relative L2 error in reflection, at one random notch.

    The first value is over the table's whole band, and the second below 0.8 of F(1,2)'s cut-off.
    """
    poisson, wall_ratio = rng.uniform(0.28, 0.36), rng.uniform(0.06, 0.2) if is_tube else None
    limits = get_table_limits(direction, wall_ratio)
    depth, width = rng.uniform(*limits.depth), np.exp(rng.uniform(*np.log(limits.width)))
    arc = rng.uniform(*limits.arc) if is_tube else None
    if compute_area_loss(depth, arc, wall_ratio) > 0.8:
        return compute_table_error(direction, is_tube, rng)
    omega = rng.uniform(0.05, 1, 20) * limits.max_omega
    guide = select_cylinder_guide(poisson, wall_ratio, omega.max(), direction)
    guide = add_scattered_harmonics(guide, omega.max())
    modes = guide.solve_modes(omega)
    reflection, _, reach = solve_notch(guide, modes, depth, width, arc)
    selection, mode = ModeSelection.from_modes(guide, modes), int(direction == "transverse")
    advance = np.exp(2j * reach * selection.select_vector(modes.wavenumbers)[:, mode])
    expected = selection.select_matrix(reflection)[:, mode, mode] * advance
    section = TabulatedCylinderSection(direction, poisson, wall_ratio, omega[None], np.ones(1))
    notch = TabulatedCylinderNotch(np.array([depth]), np.array([width]), arc and np.array([arc]))
    tabulated = notch.compute_scattering(section).left_reflection[mode, mode, 0]
    cut_off = 2 / (1 - wall_ratio) if is_tube else 3.68
    return [
        np.linalg.norm((tabulated - expected)[band]) / np.linalg.norm(expected[band])
        for band in (slice(None), omega < 0.8 * cut_off)
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=200)
    parser.add_argument("--notches", type=int, default=8)
    options = parser.parse_args()
    for cylinder, max_frequency in SPECIMENS if options.points else ():
        benchmark_dispersion(cylinder, max_frequency, options.points)
    rng = np.random.default_rng(0)
    for name in ("rod", "tube") if options.notches else ():
        for direction in ("axial", "torsional", "transverse"):
            errors = [
                compute_table_error(direction, name == "tube", rng) for _ in range(options.notches)
            ]
            for band, values in zip(("all", "low"), np.transpose(errors), strict=True):
                summary = f"{np.median(values):.1%} median, {max(values):.1%} worst"
                print(f"{name} table, {direction}, {band} frequencies: {summary}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
