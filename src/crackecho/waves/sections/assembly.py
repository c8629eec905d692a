"""The cross-section's stiffness and mass, which every solver shares.

x runs along the beam, z through the thickness and y across the width. The displacement is a column
U(x) of coefficients: first the axial ones (u), then those through the thickness (w), then those
across the width (v). Per unit length and width, twice the strain energy is
U'ᵀ E2 U' + 2 U'ᵀ E1 U + Uᵀ E0 U, and the force on a face with normal +x is E2 U' + E1 U.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from crackecho.waves.sections.basis import Basis, build_legendre_basis

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False)
class SectionMatrices:
    """Square matrices over U; its first `axial` entries are u."""

    e2: np.ndarray
    e1: np.ndarray
    e0: np.ndarray
    mass: np.ndarray
    axial: int


def get_mirror_signs(size: int, axial: int) -> np.ndarray:
    """The column (U, 1) that turns a motion into its mirror image along x."""
    return np.where(np.arange(size) < axial, -1, 1)[:, None]


@dataclass(frozen=True)
class WidthBasis:
    """Even Legendre polynomials up to `order` across the width for u and w, odd ones for v.

    That is the motion that is symmetric about the centre line, as the source and the slot are.
    Without `symmetric`, `even` and `odd` are swapped, which gives torsion and lateral bending.
    A `width` of 0 is plane stress. Without `inertia`, motion that varies across the width has
    stiffness but no mass, which omits the resonances across the width.
    """

    width: float = 0.0
    order: int = 4
    inertia: bool = True
    symmetric: bool = True

    @property
    def even(self) -> list[int]:
        return list(range(not self.symmetric, self.order + 2, 2)) if self.width else [0]

    @property
    def odd(self) -> list[int]:
        return list(range(self.symmetric, self.order + 2, 2)) if self.width else []


@dataclass(frozen=True)
class FullWidthBasis(WidthBasis):
    """All Legendre degrees up to `order` + 1 across the width: adds torsion and lateral bending."""

    @property
    def even(self) -> list[int]:
        return list(range(self.order + 2))

    @property
    def odd(self) -> list[int]:
        return self.even


PLANE_STRESS = WidthBasis()


def assemble_section(
    axial: Basis,
    transverse: Basis,
    poisson: float | np.ndarray,
    shear_modulus: float | np.ndarray = 1.0,
    density: float | np.ndarray = 1.0,
    across: WidthBasis = PLANE_STRESS,
) -> SectionMatrices:
    """Integrate over the section. u and v use the `axial` basis in z, and w the `transverse` one.

    The bases share their quadrature. Each material constant is one number, or one per point of it.
    """
    even, odd = (
        build_legendre_basis(across.width or 1.0, degrees, across.order + 2 if across.width else 1)
        for degrees in (across.even, across.odd)
    )
    components = [(axial, even), (transverse, even), (axial, odd)]
    sizes = [z.values.shape[1] * y.values.shape[1] for z, y in components]
    starts = np.cumsum([0, *sizes])
    fields = np.zeros((3, 3, len(axial.points) * len(even.points), starts[-1]))
    for index, (z, y) in enumerate(components):
        pairs = [(z.values, y.values), (z.slopes, y.values), (z.values, y.slopes)]
        fields[index, :, :, starts[index] : starts[index + 1]] = [np.kron(*pair) for pair in pairs]

    # Plane stress has no v, so its softer Lamé constant stands for the free contraction in y.
    lame = 2 * shear_modulus * poisson / (1 - (2 if across.width else 1) * poisson)
    lame_weights, shear_weights, mass_weights = (
        np.kron(axial.weights * constant, even.weights / even.weights.sum())
        for constant in (lame, shear_modulus, density)
    )
    section = integrate_fields(fields, lame_weights, shear_weights, mass_weights, sizes[0])
    if not across.inertia:
        indices = np.arange(len(section.mass))
        section.mass[:] *= (indices % len(across.even) == 0) & (indices < starts[2])
    return section


def integrate_fields(
    fields: Any, lame: np.ndarray, shear_modulus: np.ndarray, density: np.ndarray, axial_count: int
) -> SectionMatrices:
    """The matrices of any section, from its basis functions at quadrature points.

    `fields[i][j]` is a dense or sparse (points, U): for u, w and v, the value and the derivatives
    along z and y, which may be any orthonormal frame in the section. Each material constant is
    (points,), already multiplied by the quadrature weights.
    """
    (u, u_z, u_y), (w, w_z, w_y), (v, v_z, v_y) = fields

    def sum_integrals(weights: np.ndarray, *pairs: tuple[Any, Any]) -> np.ndarray:
        total: Any = sum((left.T * weights) @ right for left, right in pairs)
        return total if isinstance(total, np.ndarray) else total.toarray()

    dilatation, shear = w_z + v_y, w_y + v_z
    in_section = [(w_z, 2 * w_z), (v_y, 2 * v_y), (shear, shear), (u_z, u_z), (u_y, u_y)]
    return SectionMatrices(
        e2=sum_integrals(lame, (u, u)) + sum_integrals(shear_modulus, (u, 2 * u), (w, w), (v, v)),
        e1=sum_integrals(lame, (u, dilatation)) + sum_integrals(shear_modulus, (w, u_z), (v, u_y)),
        e0=sum_integrals(lame, (dilatation, dilatation))
        + sum_integrals(shear_modulus, *in_section),
        mass=sum_integrals(density, (u, u), (w, w), (v, v)),
        axial=axial_count,
    )


def assemble_segment(section: SectionMatrices, basis: Basis) -> tuple[csr_array, csr_array]:
    """Stiffness and mass of a length of beam meshed by `basis`, ordered node by node along x."""
    from scipy import sparse  # slow to import, and diagnosis does not need it

    def sum_kronecker_products(*terms: tuple[np.ndarray, np.ndarray]) -> csr_array:
        """One block per coupled pair of nodes, on the union of the terms' sparsity patterns."""
        along_x, in_section = (np.array(factors) for factors in zip(*terms, strict=True))
        threshold = 1e-14 * abs(in_section).max(axis=(1, 2), keepdims=True)
        nodes, entries = along_x.any(0).nonzero(), (abs(in_section) > threshold).any(0).nonzero()
        data = along_x[:, nodes[0], nodes[1]].T @ in_section[:, entries[0], entries[1]]
        size = len(section.mass)
        rows, columns = (
            np.add.outer(size * node, entry, dtype=np.int32).ravel()
            for node, entry in zip(nodes, entries, strict=True)
        )
        return sparse.csr_array((data.ravel(), (rows, columns)), (size * along_x.shape[1],) * 2)

    values, slopes = basis.values.T * basis.weights, basis.slopes.T * basis.weights
    overlap, coupling = values @ basis.values, slopes @ basis.values
    stiffness = sum_kronecker_products(
        (slopes @ basis.slopes, section.e2),
        (coupling, section.e1),
        (coupling.T, section.e1.T),
        (overlap, section.e0),
    )
    return stiffness, sum_kronecker_products((overlap, section.mass))
