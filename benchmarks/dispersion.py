"""Times the Lamb modes of a 1 mm aluminium plate in crackecho and in displam, and checks both.

    make benchmark-dispersion [OPTIONS='--points 200 --to-mhz 10']

displam scans 200 phase velocities up to 14 km/s, as in its own example, and also finds the
shear-horizontal modes. It refuses an isotropic plate, so its moduli are split by 0.06 %. Its binary
is timed alone, and our function without its imports. Both run on one thread.

Errors are against roots of the Rayleigh-Lamb equations, for the modes that displam's scan covers.
"""

import argparse
import subprocess
import tempfile
from functools import partial
from importlib.resources import files
from pathlib import Path

import numpy as np
from scipy.optimize import newton
from threadpoolctl import threadpool_limits
from timing import print_ratio, time_call

from crackecho.waves.dispersion import propagating_waves
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam

PLATE = Beam(METALS["aluminium"].typical, 1e-3)
MAX_VELOCITY, ANISOTROPY = 14e3, 3e-4


def solve_with_displam(frequencies):
    """Return rows of (frequency, phase velocity), and the (wall, CPU) seconds."""
    metal = PLATE.material
    moduli = (
        np.outer([metal.youngs, metal.shear_modulus], [1 - ANISOTROPY, 1 + ANISOTROPY]).ravel()
        / 1e9
    )
    moduli = moduli[[0, 1, 3, 2]]
    lines = [
        f"LAYUP\n plate {PLATE.thickness * 1e3} 0",
        "WAVE\n pa 0.01\n ia 90",
        f"RANGE\n cp 0.1 {MAX_VELOCITY / 1e3} 200",
        f" fq {frequencies[0] / 1e6} {frequencies[-1] / 1e6} {len(frequencies)}",
        f"MATERIAL\n plate 5 {metal.density / 1e3} {' '.join(map(str, moduli))} {metal.poisson}\n",
    ]
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "sample.inp").write_text("\n".join(lines))
        binary = files("displam") / "bin" / "displam"
        run = partial(subprocess.run, [binary], cwd=directory, capture_output=True, check=True)
        _, seconds = time_call("displam", run)
        table = np.loadtxt(
            Path(directory, "disp.txt"), skiprows=1, usecols=(0, 1), encoding="latin1"
        )
    return table * [1e3 / PLATE.thickness, 1e3], seconds


def solve_exact_velocity(wave):
    omega = 2 * np.pi * wave.frequency * PLATE.thickness / PLATE.material.shear_speed
    slowness = (1 - 2 * PLATE.material.poisson) / (2 - 2 * PLATE.material.poisson)

    def compute_residual(k):
        p, q = np.emath.sqrt([omega**2 * slowness - k**2, omega**2 - k**2])
        a, b = (q, p) if wave.mode[0] == "S" else (p, q)
        first = (q**2 - k**2) ** 2 * np.sin(a / 2) / a * np.cos(b / 2)
        return (first + 4 * k**2 * b * np.cos(a / 2) * np.sin(b / 2)).real

    root = newton(compute_residual, wave.wavenumber * PLATE.thickness, tol=1e-12)
    return PLATE.material.shear_speed * omega / root


def print_accuracy(roots, exact):
    errors = np.array(
        [
            abs(roots[np.isclose(roots[:, 0], frequency), 1] / velocity - 1).min(initial=1)
            for frequency, velocity in exact
        ]
    )
    matched_errors = errors[errors < 0.01]
    print(
        f"  {len(matched_errors)} of {len(exact)} roots within 1 %, "
        f"with a median error of {np.median(matched_errors):.0e} "
        f"and a worst of {matched_errors.max():.0e}"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--points", type=int, default=200)
    parser.add_argument("--to-mhz", type=float, default=10)
    options = parser.parse_args()
    frequencies = np.linspace(0.1e6, options.to_mhz * 1e6, options.points)
    waves, seconds = time_call("crackecho", propagating_waves, PLATE, frequencies)
    exact = [
        (w.frequency, solve_exact_velocity(w)) for w in waves if w.phase_velocity < MAX_VELOCITY
    ]
    print_accuracy(np.array([(w.frequency, w.phase_velocity) for w in waves]), exact)
    roots, peer_seconds = solve_with_displam(frequencies)
    print_accuracy(roots, exact)
    print_ratio(seconds, peer_seconds)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
