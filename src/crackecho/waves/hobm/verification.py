"""One case solved by every solver, and the band in which their signals are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crackecho.waves import direct
from crackecho.waves.burst import compute_band_weight
from crackecho.waves.hobm import harmonic, stepper
from crackecho.waves.hobm.reflection import compute_mesh_convergence, compute_reflection_by_depth
from crackecho.waves.specimens import Beam, Setup, Slot

CONVERGED, PAPER, STEPPER = "fast, converged mesh", "fast, paper's mesh", "time stepper"
WITH_WIDTH = "fast, converged mesh, 3-D section"


@dataclass(frozen=True, eq=False)
class Verification:
    """`signals` is keyed by boundary condition, then by solver. The lists are rows of tables."""

    beam: Beam
    slot: Slot
    setup: Setup
    step: float
    signals: dict[str, dict[str, np.ndarray]]
    convergence: list[dict[str, str | float]]
    reflection: list[dict[str, float]]


def verify_solvers(
    beam: Beam, crack: Slot, setup: Setup, depths_percent: Sequence[float]
) -> Verification:
    """Solve `beam`, which must have a length, in plane stress and, if it has a width, in 3-D.

    `depths_percent` are the depths at which the reflection is solved.
    """
    free_beam = replace(beam, width=None)
    endless_beam = replace(free_beam, length=None)
    signals = {}
    for boundary, variant in (("absorbers", endless_beam), ("free ends", free_beam)):
        wavefield = stepper.simulate(variant, [crack], setup)
        signals[boundary] = {
            CONVERGED: direct.simulate(variant, [crack], setup),
            PAPER: harmonic.simulate(variant, [crack], setup),
            STEPPER: wavefield.signal,
        }
    if beam.width:
        signals["free ends"][WITH_WIDTH] = direct.simulate(beam, [crack], setup)
    tables = (
        compute_mesh_convergence(endless_beam, crack, setup),
        compute_reflection_by_depth(endless_beam, crack, setup, depths_percent),
    )
    return Verification(beam, crack, setup, wavefield.step, signals, *tables)


def get_comparison_band(setup: Setup) -> tuple[tuple[float, float], tuple[float, float]]:
    """Return the passband and the stopband edges in Hz.

    They are 35 to 90 and 25 to 100 kHz for the paper's burst.
    """
    low, high = setup.burst.band
    ramp = min(1 / setup.burst.duration, (high - low) / 4)
    return (low + ramp, high - ramp), (low, high)


def filter_to_band(signal: np.ndarray, setup: Setup) -> np.ndarray:
    size = 2 * setup.samples
    weight = compute_band_weight(np.fft.rfftfreq(size, setup.dt), *get_comparison_band(setup))
    return np.fft.irfft(np.fft.rfft(signal, size) * weight)[..., : setup.samples]
