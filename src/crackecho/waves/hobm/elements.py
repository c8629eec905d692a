"""The layered spectral element: u cubic and w quadratic in each sublayer, eight GLL nodes along x.

Dimensionless, as in `sections.modes`: the beam's thickness and its base material's shear modulus
and density are 1. A section's coordinates are the intact section's modes at k = 0, so its mass
matrix is the identity.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from numpy.polynomial import legendre
from scipy.linalg import block_diag, eigh

from crackecho.waves.sections.assembly import (
    PLANE_STRESS,
    SectionMatrices,
    WidthBasis,
    assemble_section,
    assemble_segment,
)
from crackecho.waves.sections.basis import (
    Basis,
    build_element_basis,
    get_gauss_rule,
    get_lobatto_rule,
)
from crackecho.waves.sections.modes import Modes, solve_modes

NODES = 8
DELETED_FRACTION = 1e-4  # the fraction of stiffness and mass that a deleted element keeps
_ORDERS = (3, 2)


@dataclass(frozen=True)
class Element:
    """`depth` is the thickness fraction deleted at the top. Damping is mass-proportional."""

    length: float
    depth: float = 0.0
    damping: float = 0.0


def build_lengthwise_basis(length: float) -> Basis:
    """Return the basis along x. Its nodes are its quadrature points: the mass is block-diagonal."""
    basis = build_element_basis(np.array([0, length]), NODES - 1, get_lobatto_rule(NODES))
    return replace(basis, values=np.eye(NODES))


@dataclass(frozen=True, eq=False)
class Layering:
    """Sublayers between the heights `z`, from -0.5 to 0.5. Constants may vary by sublayer."""

    z: np.ndarray
    poisson: float | np.ndarray
    shear_modulus: float | np.ndarray = 1.0
    density: float | np.ndarray = 1.0
    across: WidthBasis = PLANE_STRESS
    _sections: dict[float, SectionMatrices] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def _bases(self) -> list[Basis]:
        return [build_element_basis(self.z, order, get_gauss_rule(4)) for order in _ORDERS]

    def _assemble_nodal_section(self, depth: float) -> SectionMatrices:
        axial, transverse = self._bases
        poisson, modulus, density = (
            np.repeat(np.broadcast_to(constant, len(self.z) - 1), 4)
            for constant in (self.poisson, self.shear_modulus, self.density)
        )
        scale = np.where(axial.points > 0.5 - depth, DELETED_FRACTION, 1)
        return assemble_section(
            axial, transverse, poisson, modulus * scale, density * scale, self.across
        )

    @cached_property
    def _modal_to_nodal(self) -> np.ndarray:
        intact = self._assemble_nodal_section(0)
        blocks = (slice(intact.axial), slice(intact.axial, None))
        return block_diag(*(eigh(intact.e0[p, p], intact.mass[p, p])[1] for p in blocks))

    def get_section(self, depth: float = 0.0) -> SectionMatrices:
        if depth not in self._sections:
            nodal, transform = self._assemble_nodal_section(depth), self._modal_to_nodal
            e2, e1, e0, mass = (
                transform.T @ matrix @ transform
                for matrix in (nodal.e2, nodal.e1, nodal.e0, nodal.mass)
            )
            self._sections[depth] = SectionMatrices(e2, e1, e0, mass, nodal.axial)
        return self._sections[depth]

    def assemble_element(self, element: Element) -> tuple[np.ndarray, np.ndarray]:
        """Return the element's stiffness and mass matrices, ordered node by node."""
        stiffness, mass = assemble_segment(
            self.get_section(element.depth), build_lengthwise_basis(element.length)
        )
        return stiffness.toarray(), mass.toarray()

    def _build_readout_rows(
        self, component: int, thickness_weights: np.ndarray, width_weights: np.ndarray
    ) -> np.ndarray:
        """Return rows from modal coordinates to weighted sums of u (`component` 0) or w (1)."""
        weights, start = (
            np.kron(thickness_weights, width_weights),
            component * self.get_section().axial,
        )
        return weights @ self._modal_to_nodal[start : start + weights.shape[-1]]

    def compute_moment_row(self, component: int, power: int = 0) -> np.ndarray:
        """Return the row to integrate z**power times u (`component` 0) or w (1) over the area."""
        basis = self._bases[component]
        thickness_weights = (basis.weights * basis.points**power) @ basis.values
        return self._build_readout_rows(component, thickness_weights, np.equal(self.across.even, 0))

    @cached_property
    def centre_line(self) -> np.ndarray:
        """Rows (2, heights, U) that give u and w at the bottom, middle and top of each sublayer."""
        ends_and_middle = get_lobatto_rule(3)
        point_count = 3 * (len(self.z) - 1)
        unique_indices = np.append(np.flatnonzero(np.arange(point_count) % 3 < 2), point_count - 1)
        centre = legendre.legvander(0.0, self.across.order)[0, self.across.even]
        bases = (build_element_basis(self.z, order, ends_and_middle) for order in _ORDERS)
        return np.array(
            [
                self._build_readout_rows(c, basis.values[unique_indices], centre)
                for c, basis in enumerate(bases)
            ]
        )

    @property
    def sensor_row(self) -> np.ndarray:
        """The row that gives w at the centre of the top face."""
        return self.centre_line[1, -1]

    @property
    def load(self) -> np.ndarray:
        """A unit transverse force per width, distributed uniformly over the section."""
        return self.compute_moment_row(1)

    def solve_modes(self, omega: np.ndarray) -> Modes:
        """Solve for all modes. The first three, A0, S0 and A1, are scaled to be smooth in omega."""
        modes = solve_modes(self.get_section(), omega, np.ones(len(self.load), bool))
        normalization_rows = np.array(
            [
                self.compute_moment_row(1),
                self.compute_moment_row(0),
                6 * self.compute_moment_row(0, 1),
            ]
        )
        scale = np.ones_like(modes.wavenumbers)
        scale[:, :3] = np.einsum("mu,fum->fm", normalization_rows, modes.shapes[:, :, :3])
        scale[:, 2] /= np.sqrt(omega)
        return replace(
            modes, shapes=modes.shapes / scale[:, None], forces=modes.forces / scale[:, None]
        )
