"""Times every state of the strip in crackecho and in Deepwave, and compares their echoes.

    make benchmark-strip [OPTIONS='--cell-mm 0.25 --state "square 6 mm"']

Deepwave is at its fastest: second order, a long step, and the coarsest cell that holds the notch.
Both solvers give sensors A to E for 0.5 ms. Imports are not timed; meshing is.
"""

import argparse
import warnings

import deepwave
import numpy as np
import torch
from scipy.interpolate import CubicSpline
from timing import print_ratio, time_call

from crackecho.datasets.strip.config import StripDatasetConfig
from crackecho.waves.strip.mesh import is_inside_polygon
from crackecho.waves.strip.solver import TRACTION, StripSolver
from crackecho.waves.strip.specimen import Weld

VACUUM = 2  # cells around the strip


def get_elastic_constants(material):
    """Return the plane-stress λ, μ and 1/ρ."""
    shear = material.shear_modulus
    return 2 * shear * material.poisson / (1 - material.poisson), shear, 1 / material.density


def build_deepwave_model(strip, flaws, cell):
    """Return (3, rows, columns). The 1 nm offset breaks ties for cell centres on an outline."""
    x = (np.arange(round(strip.length / cell)) + 0.5) * cell - 1e-9
    y = (np.arange(round(strip.width / cell)) + 0.5) * cell - strip.width / 2 - 1e-9
    model = np.tile(get_elastic_constants(strip.material), (len(y), len(x), 1))
    for flaw in flaws:
        if isinstance(flaw, Weld):
            model[:, np.abs(x - flaw.position) < flaw.length / 2] = get_elastic_constants(
                flaw.material
            )
        else:
            centres = np.stack(np.meshgrid(x - flaw.position, y), axis=-1).reshape(-1, 2)
            model[is_inside_polygon(flaw.compute_outline(96), centres).reshape(len(y), len(x))] = 0
    padded = np.pad(model, [(VACUUM, VACUUM), (VACUUM, VACUUM), (0, 0)])
    return torch.tensor(padded.transpose(2, 0, 1), dtype=torch.float32)


def simulate_with_deepwave(config, flaws, cell):
    strip, model = config.strip, build_deepwave_model(config.strip, flaws, cell)
    rows = np.arange(VACUUM, model.shape[1] - VACUUM)
    # Lengthwise velocity is defined on the right face of each cell.
    edges = np.add.outer(strip.sensors, [-strip.patch / 2, strip.patch / 2]).ravel()
    locations = torch.tensor([[[row, round(x / cell) + VACUUM - 1] for x in edges for row in rows]])
    drive = np.repeat([-1, 1], len(rows))[:, None] * strip.burst.compute_waveform(config.times)
    forces = torch.tensor(drive[None] * TRACTION / cell, dtype=torch.float32)
    output = deepwave.elastic(
        *model.contiguous(),
        cell,
        config.dt,
        sources={"x": (forces, locations[:, : 2 * len(rows)])},
        receivers={"x": locations},
        accuracy=2,
        courant_number=0.95,
        pml_width=0,
        pml_freq=strip.burst.frequency,
    )
    velocity = output.receiver_amplitudes_x.numpy().reshape(len(edges), len(rows), -1).mean(axis=1)
    strain_rate = (velocity[1::2] - velocity[::2]).astype(float) / strip.patch
    return CubicSpline(config.times, strain_rate.T).antiderivative()(config.times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    config = StripDatasetConfig()
    parser.add_argument("--cell-mm", type=float, default=0.5)
    parser.add_argument("--state", action="append", choices=config.states, help="default: all 18")
    options = parser.parse_args()
    # Deepwave warns about its boundaries, which the vacuum isolates, and the coarse output step.
    warnings.filterwarnings("ignore", ".*(zero-width PML|internal time step)")
    states = {name: config.states[name] for name in options.state or config.states}

    def run_crackecho() -> list:
        solver = StripSolver(config.strip, config.duration)
        return [solver.strain(flaws, config.times) for flaws in states.values()]

    def run_deepwave() -> list:
        return [
            simulate_with_deepwave(config, flaws, options.cell_mm / 1e3)
            for flaws in states.values()
        ]

    print(f"{len(states)} states, {torch.get_num_threads()} threads")
    crackecho_signals, crackecho_seconds = time_call("crackecho", run_crackecho)
    peer_signals, peer_seconds = time_call("Deepwave", run_deepwave)
    print_ratio(crackecho_seconds, peer_seconds)
    print(f"{'state':22} {'echo peak, Deepwave / ours':>27} {'L2 difference, A to E':>22}")
    for (name, flaws), a, b in zip(states.items(), crackecho_signals, peer_signals, strict=True):
        peaks = np.abs(b[config.window_slice, 0]).max() / np.abs(a[config.window_slice, 0]).max()
        ratio = f"{peaks:.3f}" if flaws else "-"
        print(f"{name:22} {ratio:>27} {np.linalg.norm(a - b) / np.linalg.norm(a):22.1%}")


if __name__ == "__main__":
    main()
