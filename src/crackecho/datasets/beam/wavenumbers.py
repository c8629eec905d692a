"""The wavenumbers of A0 and S0 in many beams at once. In a rod they are F(1,1) and L(0,1)."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from crackecho.datasets.beam.cases import build_specimens, get_sections
from crackecho.waves.sections.cylinder import CylinderGuide
from crackecho.waves.sections.cylinder_tabulated import ModeSelection
from crackecho.waves.sections.rectangle import Waveguide

_POINTS_PER_OCTAVE = 128
_ROD_DEGREE = 8


@dataclass(frozen=True, eq=False)
class Wavenumbers:
    """`values` in rad/m and group `slownesses` in s/m, each (A0 and S0, cases, frequencies)."""

    values: np.ndarray
    slownesses: np.ndarray


def compute_wavenumbers(cases: pd.DataFrame, frequencies: np.ndarray) -> Wavenumbers:
    beams, _ = build_specimens(cases)
    thickness = np.array([[beam.thickness] for beam in beams])
    shear_speed = np.array([[beam.material.shear_speed] for beam in beams])
    omega = 2 * np.pi * frequencies * thickness / shear_speed
    octaves = int(np.floor(np.log2(omega.min()))), int(np.ceil(np.log2(omega.max())))
    samples = np.empty((4, *omega.shape))
    for (section, poisson), rows in cases.groupby([get_sections(cases), "poisson"]).indices.items():
        grid, curves = _solve_dispersion_curves(section, poisson, *octaves)
        samples[:, rows] = [np.interp(omega[rows], grid, curve) for curve in curves]
    return Wavenumbers(samples[:2] / thickness, samples[2:] / shear_speed)


@lru_cache(64)
def _solve_dispersion_curves(
    section: str, poisson: float, low: int, high: int
) -> tuple[np.ndarray, np.ndarray]:
    """A grid of omega from 2^`low` to 2^`high`, and on it A0's and S0's k h, then their slopes."""
    grid = np.logspace(low, high, (high - low) * _POINTS_PER_OCTAVE + 3, base=2)
    if section == "rod":
        guide = CylinderGuide(poisson, None, _ROD_DEGREE, (0, 1))
        modes = guide.solve_modes(grid)
        wavenumbers = ModeSelection.from_modes(guide, modes).select_vector(modes.wavenumbers)[
            :, [1, 0]
        ]
    else:
        waveguide = Waveguide(poisson)
        wavenumbers = waveguide.solve_modes(grid).wavenumbers[:, [0, waveguide.flexural.sum()]]
    curves = abs(wavenumbers.real.T)
    return grid, np.vstack([curves, np.gradient(curves, grid, axis=1, edge_order=2)])
