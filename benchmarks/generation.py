"""Times dataset generation against Deepwave's elastic solver, and states each one's accuracy.

    make benchmark-generation [OPTIONS='--cases 12000 --cell-mm 0.5']

Times are for one signal, and both use every core. Our time includes starting the workers and
writing the file. "Cold" has an empty table cache, and "warm" is the next call. Deepwave runs the
paper's validation case, one copy a core, both at its defaults and at its fastest
(second order, the longest step).

An error is the in-band distance from `direct.simulate`, relative to the signal and to the echo.
"""

import argparse
import os
import tempfile
import warnings
from dataclasses import replace
from pathlib import Path

import deepwave
import numpy as np
import torch
from scipy.interpolate import CubicSpline
from timing import print_ratio, time_call

from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.cases import build_specimens
from crackecho.datasets.beam.simulation import generate
from crackecho.pipeline.params import load_params
from crackecho.waves import direct
from crackecho.waves.burst import compute_band_weight
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot

BEAM, SLOT, SETUP = Beam(METALS["steel"].typical, 8e-3), Slot(0.4, 0.375), Setup()
START, STOP = -0.1, 1.1  # the paper's model; the outer 100 mm of each end absorb
VACUUM = 2  # cells above and below the beam
ACCURACY = "an error of {:.2%} of the signal, {:.2%} of the echo"
SETTINGS = {"defaults": {}, "fastest": {"accuracy": 2, "courant_number": 0.95}}


def simulate_with_deepwave(cell, copies, settings):
    """Transverse velocity is defined midway along a cell's top face: the source is at cell / 2."""
    metal, rows, margin = BEAM.material, round(BEAM.thickness / cell), round(-START / cell)
    x = (np.arange(round((STOP + START) / cell)) + 0.5) * cell
    lame = 2 * metal.shear_modulus * metal.poisson / (1 - metal.poisson)
    model = np.zeros((3, rows + 2 * VACUUM, len(x)), np.float32)
    model[:, VACUUM:-VACUUM] = np.reshape([lame, metal.shear_modulus, 1 / metal.density], (3, 1, 1))
    floor = VACUUM + round(rows * (1 - SLOT.depth))
    model[:, floor:, abs(x - SLOT.location) < SLOT.width / 2] = 0
    sources = [[row, 0] for row in range(VACUUM - 1, VACUUM + rows)]
    weights = np.r_[0.5, np.ones(rows - 1), 0.5] / rows / cell**2
    forces = np.tile(np.outer(weights, SETUP.burst.compute_waveform(SETUP.times)), (copies, 1, 1))
    sensor = [VACUUM + rows - 1, round(SETUP.sensor / cell)]
    output = deepwave.elastic(
        *torch.tensor(model),
        cell,
        SETUP.dt,
        sources={"y": (torch.tensor(forces).float(), torch.tensor([sources] * copies))},
        receivers={"y": torch.tensor([[sensor]] * copies)},
        pml_width=[0, 0, margin, margin],
        pml_freq=SETUP.burst.frequency,
        **settings,
    )
    velocity = output.receiver_amplitudes_y[0, 0].numpy().astype(float)
    return CubicSpline(SETUP.times, velocity).antiderivative()(SETUP.times)


def compute_errors(signal, beam, slot):
    weight = compute_band_weight(
        np.fft.rfftfreq(2 * SETUP.samples, SETUP.dt), (35e3, 90e3), (25e3, 100e3)
    )

    def compute_band_norm(values):
        return np.linalg.norm(np.fft.rfft(values, 2 * SETUP.samples) * weight)

    reference = direct.simulate(beam, [slot])
    return compute_band_norm(signal - reference) / np.array(
        [compute_band_norm(reference), compute_band_norm(reference - direct.simulate(beam))]
    )


def time_generation(count, directory):
    os.environ["CRACKECHO_CACHE_DIR"] = str(directory / "cache")
    config, seconds = load_params(DEFAULT_PARAMS).beams, {}
    for seed, cache in enumerate(("cold", "warm")):
        job = config, count, seed, directory / cache
        dataset, seconds[cache] = time_call(f"crackecho, {cache}", generate, *job, count=count)
    rows = np.unique(np.linspace(0, count - 1, 24).astype(int))
    errors = map(
        compute_errors,
        dataset.signals(rows),
        *build_specimens(dataset.cases.iloc[rows]),
        strict=True,
    )
    print(f"  worst of {len(rows)}:", ACCURACY.format(*np.max(list(errors), axis=0)))
    time_call(
        "crackecho, paper's mesh", generate, config, count, 0, directory, True, "paper", count=count
    )
    return seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--cases", type=int, default=12_000)
    parser.add_argument("--cell-mm", type=float, default=0.5)
    options = parser.parse_args()
    # Deepwave warns about its boundaries, which the vacuum isolates, and the coarse output step.
    warnings.filterwarnings("ignore", ".*(zero-width PML|CFL-stable|stable internal)")
    with tempfile.TemporaryDirectory() as directory:
        seconds_by_cache = time_generation(options.cases, Path(directory))
    cores = torch.get_num_threads()
    for name, settings in SETTINGS.items():
        cell = options.cell_mm / 1e3
        signal, seconds = time_call(
            f"Deepwave, {name}", simulate_with_deepwave, cell, cores, settings, count=cores
        )
        as_gridded = replace(SLOT, location=SLOT.location - cell / 2)
        print(f"  {cores} at once:", ACCURACY.format(*compute_errors(signal, BEAM, as_gridded)))
        for cache, crackecho_seconds in seconds_by_cache.items():
            print_ratio(crackecho_seconds, seconds, f"  crackecho, {cache},")


if __name__ == "__main__":
    main()
