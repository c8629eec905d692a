"""A notch's scattering, from a finite-element mesh of the notch and a short margin beside it.

Dimensionless, as in `sections.modes`. The notch is symmetric, so only its right half is meshed,
and solved once for even and once for odd motion.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse
from scipy.linalg import block_diag
from scipy.sparse.linalg import splu

from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.damage.notch import MARGIN
from crackecho.waves.sections.assembly import assemble_section, assemble_segment
from crackecho.waves.sections.basis import (
    build_element_basis,
    compute_element_nodes,
    get_gauss_rule,
)
from crackecho.waves.sections.modes import Modes
from crackecho.waves.sections.rectangle import Waveguide

# The relative change at which the Krylov iteration stops. The remaining error is far smaller.
_KRYLOV_TOLERANCE = 1e-3
_MAX_KRYLOV_BLOCKS = 100


@dataclass(frozen=True, eq=False)
class NotchMesh:
    """Element edges. x is from the notch's centre, z from the mid-plane; `floor` is one of `z`."""

    x_under: np.ndarray
    x_beside: np.ndarray
    z: np.ndarray
    floor: float

    @property
    def reach(self) -> float:
        return self.x_beside[-1]


def build_graded_mesh(depth: float, width: float, levels: int = 2) -> NotchMesh:
    """A mesh refined towards the singular corner between the notch's floor and its wall."""
    scale = min(depth, 1 - depth, width)

    def compute_edges(length: float) -> np.ndarray:
        """Distances from the corner, up to `length`."""
        finest = 0.6 * 0.16**levels / (1 / scale + 1 / length)
        graded = np.geomspace(min(length, 1), finest, levels + 1)[::-1]
        return np.concatenate([[0], graded, np.linspace(1, length, math.ceil(length))[1:]])

    floor = 0.5 - depth
    return NotchMesh(
        x_under=width / 2 - compute_edges(width / 2)[::-1],
        x_beside=width / 2 + compute_edges(MARGIN),
        z=floor + np.append(-compute_edges(1 - depth)[:0:-1], compute_edges(depth)),
        floor=floor,
    )


def solve_scattering(
    guide: Waveguide, modes: Modes, mesh: NotchMesh
) -> tuple[np.ndarray, np.ndarray]:
    """Reflection and transmission, each (frequencies, leaving mode, arriving mode).

    Amplitudes are taken at the mesh's ends, `mesh.reach` to each side of the notch's centre. The
    elements have the waveguide's order, so the mesh represents every mode shape exactly.
    """
    stiffness, mass, size = assemble_half_notch(guide, mesh)
    axial_count = size * guide.section.axial // len(guide.flexural)
    interpolation = build_nodal_interpolation(guide, mesh)
    return solve_symmetric_piece(stiffness, mass, axial_count, interpolation, modes)


def solve_symmetric_piece(
    stiffness: sparse.csr_array,
    mass: sparse.csr_array,
    axial_count: int,
    interpolation: np.ndarray,
    modes: Modes,
    tolerance: float = _KRYLOV_TOLERANCE,
) -> tuple[np.ndarray, np.ndarray]:
    """As `solve_scattering`, from the matrices of the right half of any symmetric piece.

    Its unknowns are ordered section by section from the centre, each with `axial_count` axial ones
    first. `interpolation` maps the U of `modes` to the unknowns of the last section.
    """
    size = len(interpolation)
    is_axial = np.arange(size) < axial_count
    is_interior = stiffness.diagonal() > 0
    is_interior[-size:] = False
    port_motions = np.zeros((len(is_interior), interpolation.shape[1]))
    port_motions[-size:] = interpolation
    reflections = []
    for is_fixed_at_centre in (is_axial, ~is_axial):
        is_free = is_interior.copy()
        is_free[:size] &= ~is_fixed_at_centre
        port_stiffness = condense_interior(
            stiffness, mass, is_free, port_motions, modes.omega, tolerance
        )
        reflections.append(modes.compute_reflection(port_stiffness))
    even, odd = reflections
    return (even + odd) / 2, (even - odd) / 2


def assemble_half_notch(
    guide: Waveguide, mesh: NotchMesh
) -> tuple[sparse.csr_array, sparse.csr_array, int]:
    """The stiffness and mass of the right half, and the number of unknowns at each x."""
    rule = get_gauss_rule(guide.order + 1)
    z_basis = build_element_basis(mesh.z, guide.order, rule)
    segments = []
    for edges, is_solid in ((mesh.x_under, z_basis.points < mesh.floor), (mesh.x_beside, 1.0)):
        section = assemble_section(
            z_basis, z_basis, guide.poisson, is_solid, is_solid, guide.across
        )
        segments.append(assemble_segment(section, build_element_basis(edges, guide.order, rule)))
    size = len(section.mass)
    stiffness, mass = (
        join_segments(under, beside, size) for under, beside in zip(*segments, strict=True)
    )
    return stiffness, mass, size


def join_segments(first: sparse.csr_array, second: sparse.csr_array, size: int) -> sparse.csr_array:
    """The sum of two matrices that share the last `size` unknowns of the `first`. Resizes it."""
    offset = first.shape[0] - size
    shape = (offset + second.shape[0],) * 2
    shifted = second.data, second.indices + offset, np.pad(second.indptr, (offset, 0))
    first.resize(shape)
    return first + sparse.csr_array(shifted, shape)


def build_nodal_interpolation(guide: Waveguide, mesh: NotchMesh) -> np.ndarray:
    """The matrix from the waveguide's Legendre coefficients to nodal values on a section."""
    at_nodes = legendre.legvander(2 * compute_element_nodes(mesh.z, guide.order), guide.order)
    y_degrees = (guide.across.even, guide.across.even, guide.across.odd)
    return block_diag(*(np.kron(at_nodes, np.eye(len(degrees))) for degrees in y_degrees))


@limit_to_one_thread()  # SciPy has its own BLAS, which is loaded with this module
def condense_interior(
    stiffness: sparse.csr_array,
    mass: sparse.csr_array,
    is_free: np.ndarray,
    port_motions: np.ndarray,
    omega: np.ndarray,
    tolerance: float = _KRYLOV_TOLERANCE,
) -> np.ndarray:
    """The dynamic stiffness (frequencies, U, U) for the columns of `port_motions`.

    The unknowns in the mask `is_free` are reduced to their static response and a Krylov subspace,
    so one factorisation serves every frequency.
    """
    free_rows = stiffness[is_free]
    factor = splu(
        free_rows[:, is_free].T,
        "MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    static = port_motions.copy()
    static[is_free] = -factor.solve(free_rows @ port_motions)
    inertia = mass @ static
    interior = _compute_interior_compliance(
        mass[is_free][:, is_free], factor.solve, inertia[is_free], omega, tolerance
    )
    squared = omega[:, None, None] ** 2
    return static.T @ (stiffness @ static) - squared * (static.T @ inertia) - squared**2 * interior


def _compute_interior_compliance(
    mass: sparse.csr_array,
    solve: Callable[[np.ndarray], np.ndarray],
    loads: np.ndarray,
    omega: np.ndarray,
    tolerance: float,
) -> np.ndarray:
    """`loads`ᵀ (K - omega² M)⁻¹ `loads`, as (frequencies, loads, loads). `solve` applies K⁻¹.

    This is block Lanczos on K⁻¹ M, from the static deflections. Blocks are added until the result
    at the highest `omega` changes by less than the relative `tolerance`.
    """
    deflections = solve(loads)
    previous = static = loads.T @ deflections
    basis = mass_basis = np.empty((0, len(loads)))  # one mass-orthonormal vector per row
    projected, block = np.empty((0, 0)), deflections.T
    squared, highest = omega[:, None, None] ** 2, abs(omega).argmax()
    for _ in range(_MAX_KRYLOV_BLOCKS):
        block = block - (block @ mass_basis.T) @ basis
        block, mass_block = _orthonormalize_rows(block, (mass @ block.T).T)
        overlap = block @ mass_basis.T  # a second pass makes it orthogonal to rounding error
        block, mass_block = block - overlap @ basis, mass_block - overlap @ mass_basis
        block, mass_block = _orthonormalize_rows(block, mass_block)
        basis, mass_basis = np.vstack([basis, block]), np.vstack([mass_basis, mass_block])
        block = solve(mass_block.T).T
        # eigh reads only the lower triangle, so each block adds only its rows.
        projected = np.vstack([np.pad(projected, ((0, 0), (0, len(block)))), block @ mass_basis.T])
        flexibilities, shapes = np.linalg.eigh(projected)
        coupling = (mass_basis @ deflections).T @ shapes
        gains = squared / (1 - squared * flexibilities)
        current = static + (coupling * gains[highest]) @ coupling.T
        if np.linalg.norm(current - previous) < tolerance * np.linalg.norm(current):
            return static + (coupling * gains) @ coupling.T
        previous = current
    raise ArithmeticError(f"the interior did not converge in {_MAX_KRYLOV_BLOCKS} Krylov blocks")


def _orthonormalize_rows(rows: np.ndarray, mass_rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A mass-orthonormal basis of `rows`, and its product with the mass; dependent rows drop."""
    norms, directions = np.linalg.eigh(rows @ mass_rows.T)
    is_independent = norms > 1e-12 * norms[-1]
    transform = (directions[:, is_independent] / np.sqrt(norms[is_independent])).T
    return transform @ rows, transform @ mass_rows
