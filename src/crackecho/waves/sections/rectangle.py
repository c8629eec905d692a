"""A rectangular cross-section, or one in plane stress, solved for all its modes."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.polynomial import legendre

from crackecho.runtime.errors import require_within
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.sections.assembly import (
    PLANE_STRESS,
    SectionMatrices,
    WidthBasis,
    assemble_section,
)
from crackecho.waves.sections.base import Direction
from crackecho.waves.sections.basis import build_legendre_basis
from crackecho.waves.sections.modes import Modes, solve_modes

if TYPE_CHECKING:
    from crackecho.waves.specimens import Beam

_COMPONENTS = {"axial": 0, "transverse": 1}


@dataclass(frozen=True)
class Waveguide:
    """A beam of unit thickness, discretised by Legendre polynomials up to `order` in z."""

    poisson: float
    order: int = 5
    across: WidthBasis = PLANE_STRESS

    @cached_property
    def section(self) -> SectionMatrices:
        basis = build_legendre_basis(1.0, list(range(self.order + 1)), self.order + 1)
        return assemble_section(basis, basis, self.poisson, across=self.across)

    @cached_property
    def entries(self) -> np.ndarray:
        """Rows: the component (0 u, 1 w, 2 v), degree in z and degree in y of each entry of U."""
        y_degrees = [self.across.even, self.across.even, self.across.odd]
        z_degrees = range(self.order + 1)
        return np.array([(c, z, y) for c in range(3) for z in z_degrees for y in y_degrees[c]]).T

    @property
    def flexural(self) -> np.ndarray:
        """A mask of the entries of U in the A modes. The S modes consist of the others."""
        component, z, _ = self.entries
        return (z % 2 == 0) == (component == 1)

    @property
    def top(self) -> np.ndarray:
        """The row that evaluates w at the centre of the top face."""
        return self.get_top_row(1)

    @property
    def load(self) -> np.ndarray:
        """A unit transverse force per width, uniform over the section."""
        return self.get_coefficient_row(1, 0)

    def get_top_row(self, component: int) -> np.ndarray:
        """The row that evaluates one component at the centre of the top face."""
        components, _, y = self.entries
        return (components == component) * legendre.legvander(0.0, y.max())[0, y]

    def get_coefficient_row(self, component: int, degree: int) -> np.ndarray:
        """The row that selects one Legendre coefficient in z, averaged across the width."""
        return np.equal(self.entries.T, (component, degree, 0)).all(axis=1).astype(float)

    def sample_shape(self, shape: np.ndarray, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """u, w and v (3, z, y) of a column U. `z` and `y` run from -1 to 1 over the section."""
        series = np.zeros(self.entries.max(axis=1).clip(2) + 1, shape.dtype)
        series[tuple(self.entries)] = shape
        return np.array([legendre.leggrid2d(z, y, component) for component in series])

    def solve_modes(self, omega: np.ndarray) -> Modes:
        """All modes: the A family, then from column `flexural.sum()` the S family."""
        masks = self.flexural, ~self.flexural
        families = [solve_modes(self.section, omega, mask) for mask in masks]
        return Modes(
            omega,
            np.concatenate([family.wavenumbers for family in families], axis=-1),
            np.concatenate([family.shapes for family in families], axis=-1),
            np.concatenate([family.forces for family in families], axis=-1),
            self.section.axial,
        )


def select_waveguide(beam: Beam, omega: float) -> Waveguide:
    """Polynomial orders that resolve the shear wavelength at the dimensionless `omega`."""
    width = (beam.width or 0) / beam.thickness
    wavelengths_thick, wavelengths_wide = omega / (2 * np.pi), omega * width / (2 * np.pi)
    unit = "in shear wavelengths at the top of the burst's band"
    require_within(f"the thickness {unit}", wavelengths_thick, 0, 1.5 if width else 4)
    require_within(f"the width {unit}", wavelengths_wide, 0, 6)
    across = WidthBasis(width, 4 + 2 * int(1.2 * wavelengths_wide))
    return Waveguide(beam.material.poisson, 5 + int(omega / 2), across)


class RectangleSection:
    """The `Section` of one beam. `omega` (frequencies,) is dimensionless; `thickness` in metres."""

    def __init__(self, guide: Waveguide, omega: np.ndarray, thickness: float) -> None:
        self.guide, self.thickness, self.modes = guide, thickness, guide.solve_modes(omega)
        self.wavenumbers = convert_to_batch(self.modes.wavenumbers / thickness)
        self.parity = np.where(np.arange(len(guide.flexural)) < guide.flexural.sum(), -1, 1)

    def compute_displacements(self, direction: Direction) -> np.ndarray:
        return convert_to_batch(self.guide.get_top_row(_COMPONENTS[direction]) @ self.modes.shapes)

    def compute_launch_amplitudes(self, direction: Direction, at_end: bool) -> np.ndarray:
        load = self.guide.get_coefficient_row(_COMPONENTS[direction], 0)
        return convert_to_batch(self.modes.compute_launch_amplitudes(load, at_end))

    def compute_free_reflection(self) -> np.ndarray:
        return convert_to_batch(self.modes.compute_reflection())
