"""The modes of a uniform cross-section, from its stiffness and mass matrices.

Quantities are dimensionless: the thickness, the shear modulus and the density are 1. So `omega` is
2π f h / c_s, and a wavenumber is k h. `omega` may have a negative imaginary part.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crackecho.waves.sections.assembly import SectionMatrices, get_mirror_signs

# Slight damping selects, for a propagating mode, the root that carries energy towards +x.
_DAMPING_FACTOR = 1 - 1e-9j


@dataclass(frozen=True, eq=False)
class Modes:
    """The modes that travel or decay towards +x, as U exp(-i k x), at each frequency.

    `wavenumbers` is (frequencies, modes). `shapes` and `forces` are (frequencies, U, modes).
    The mode that travels towards -x with the same amplitude is the mirror image.
    """

    omega: np.ndarray
    wavenumbers: np.ndarray
    shapes: np.ndarray
    forces: np.ndarray
    axial: int

    @property
    def mirror(self) -> np.ndarray:
        return get_mirror_signs(self.shapes.shape[1], self.axial)

    @property
    def stiffness(self) -> np.ndarray:
        """The exact dynamic stiffness (frequencies, U, U) of a beam that fills x > 0."""
        return -self.forces @ np.linalg.inv(self.shapes)

    @property
    def power(self) -> np.ndarray:
        """The mean power (frequencies, modes) that each carries at unit amplitude."""
        return -0.5 * self.omega.real[:, None] * (self.shapes.conj() * self.forces).sum(1).imag

    def compute_norms(self) -> np.ndarray:
        """(frequencies, modes): amplitudes times these make reciprocal scattering symmetric.

        They are continuous in frequency for a mode whose scaling is.
        """
        products = (self.mirror * self.shapes * self.forces).sum(1)
        return np.sqrt(abs(products)) * np.exp(0.5j * np.unwrap(np.angle(products), axis=0))

    def compute_reflection(self, stiffness: np.ndarray | float = 0.0) -> np.ndarray:
        """Amplitudes (frequencies, leaving, arriving) at an end of this dynamic stiffness."""
        end_stiffness = np.broadcast_to(stiffness, self.shapes.shape)
        leaving = end_stiffness @ self.shapes - self.forces
        arriving = end_stiffness @ (self.mirror * self.shapes) + self.mirror * self.forces
        return -np.linalg.solve(leaving, arriving)

    def compute_launch_amplitudes(self, load: np.ndarray, at_end: bool) -> np.ndarray:
        """Amplitudes (frequencies, modes) from a `load` on a free end, or in an endless beam."""
        if at_end:
            return np.linalg.solve(-self.forces, load)
        # `load` is purely transverse or purely axial. By symmetry each side takes half of it, and
        # the loaded section has no displacement in the other direction.
        is_loaded = (self.mirror < 0) == load[: self.axial].any()
        return np.linalg.solve(np.where(is_loaded, -self.forces, self.shapes), load / 2)


def solve_squared_wavenumbers(
    section: SectionMatrices, omega: np.ndarray, family: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Every k² (frequencies, modes), and its shape over the `family`, with u divided by i k."""
    axial = (np.arange(len(family)) < section.axial)[family]
    e2, e1, e0, mass = (
        matrix[np.ix_(family, family)]
        for matrix in (section.e2, section.e1, section.e0, section.mass)
    )
    # With u = i k a, the quadratic eigenproblem in k becomes a linear one in k².
    skew = e1.T - e1
    inverse_leading = np.linalg.inv(e2 + skew * ~axial[:, None])
    squared = omega[:, None, None] ** 2
    operator = inverse_leading @ (skew * axial[:, None] - e0) + squared * (inverse_leading @ mass)
    return np.linalg.eig(operator)


def solve_modes(section: SectionMatrices, omega: np.ndarray, family: np.ndarray) -> Modes:
    """The modes within the entries of U that the mask `family` selects, least evanescent first."""
    axial = (np.arange(len(family)) < section.axial)[family]
    squares, vectors = solve_squared_wavenumbers(section, omega * _DAMPING_FACTOR, family)
    wavenumbers = -1j * np.sqrt(-squares)
    order = np.argsort(-wavenumbers.imag - 0.1 * wavenumbers.real, axis=1)
    wavenumbers = np.take_along_axis(wavenumbers, order, 1)
    vectors = np.take_along_axis(vectors, order[:, None], 2)
    shapes = np.zeros((len(omega), len(family), len(axial)), complex)
    shapes[:, family] = np.where(axial[:, None], 1j * wavenumbers[:, None], 1) * vectors
    forces = section.e1 @ shapes - 1j * wavenumbers[:, None] * (section.e2 @ shapes)
    return Modes(omega, wavenumbers, shapes, forces, section.axial)


def solve_families(
    section: SectionMatrices, omega: np.ndarray, families: Sequence[np.ndarray]
) -> Modes:
    """The modes of each mask in `families`, one family after another."""
    solved = [solve_modes(section, omega, family) for family in families]
    return Modes(
        omega,
        np.concatenate([modes.wavenumbers for modes in solved], axis=-1),
        np.concatenate([modes.shapes for modes in solved], axis=-1),
        np.concatenate([modes.forces for modes in solved], axis=-1),
        section.axial,
    )
