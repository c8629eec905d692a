"""The finite-element piece round a hole or a weld, and how it scatters the strip's modes.

Dimensionless, as in `sections.modes`: the strip's width, shear modulus and density are 1.
"""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, eigsh, splu
from skfem import Basis, BilinearForm, ElementTriP2, MeshTri

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.damage.base import Scattering
from crackecho.waves.materials import Material
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.sections.modes import Modes
from crackecho.waves.strip.mesh import (
    ROUND_VERTICES,
    build_band_mesh,
    build_hole_mesh,
    is_inside_polygon,
)
from crackecho.waves.strip.specimen import Damage, Strip, Weld

# Intact metal on each side, over which the field becomes a low-order polynomial in y.
MARGIN = 0.35
MIN_LIGAMENT = 0.02
MAX_LENGTH = 8
NORMAL_MODES_PER_WIDTH = 20


@dataclass(frozen=True, eq=False)
class Piece:
    """A Craig-Bampton model, whose first coordinates are U on the left face, then on the right.

    The others are fixed-interface normal modes, of squared frequencies `resonances`.
    `shapes` (nodes, coordinates) gives the axial displacement on `basis`.
    """

    half_length: float
    outline: np.ndarray | None
    basis: Basis
    shapes: np.ndarray
    stiffness: np.ndarray
    mass: np.ndarray
    coupling: np.ndarray
    resonances: np.ndarray

    def _compute_modal_response(self, omega: np.ndarray) -> np.ndarray:
        """Normal-mode amplitudes (frequencies, modes, faces) for unit motions of the faces."""
        squared = omega[:, None, None] ** 2
        return squared / (self.resonances[:, None] - squared) * self.coupling

    def compute_scattering(self, modes: Modes) -> Scattering:
        """With amplitudes taken at the two faces."""
        inertia = self.mass + self.coupling.T @ self._compute_modal_response(modes.omega)
        dynamic = self.stiffness - modes.omega[:, None, None] ** 2 * inertia
        shapes, forces, mirror = modes.shapes, modes.forces, modes.mirror
        leaving = dynamic @ _stack_diagonal(mirror * shapes, shapes) - _stack_diagonal(
            mirror * forces, forces
        )
        arriving = dynamic @ _stack_diagonal(shapes, mirror * shapes) + _stack_diagonal(
            forces, mirror * forces
        )
        matrix = convert_to_batch(-np.linalg.solve(leaving, arriving))
        left, right = slice(len(mirror)), slice(len(mirror), None)
        blocks = matrix[left, left], matrix[right, right], matrix[right, left], matrix[left, right]
        return Scattering(*blocks, reach=self.half_length)

    def compute_displacement(
        self, omega: np.ndarray, faces: np.ndarray, points: np.ndarray
    ) -> np.ndarray:
        """Axial, (frequencies, points), at `points` (n, 2) from the centre; NaN in the hole."""
        is_metal = (
            np.full(len(points), True)
            if self.outline is None
            else ~is_inside_polygon(self.outline, points, 1e-6)
        )
        coordinates = np.concatenate(
            [faces, np.matvec(self._compute_modal_response(omega), faces)], axis=1
        )
        values = np.full((len(omega), len(points)), np.nan, complex)
        values[:, is_metal] = coordinates @ (self.basis.probes(points[is_metal].T) @ self.shapes).T
        return values


def _stack_diagonal(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    empty = np.zeros_like(left)
    return np.block([[left, empty], [empty, right]])


def build_damage_piece(strip: Strip, damage: Damage, order: int, refinement: float = 1.0) -> Piece:
    outline = damage.compute_outline(4 * round(ROUND_VERTICES * refinement / 4)) / strip.width
    half_along, half_across = outline.max(axis=0)
    if half_across > 0.5 - MIN_LIGAMENT:
        width_mm = strip.width * 1e3
        raise InputError(
            f"the {damage.shape} spans {2 * half_across * width_mm:.3g} mm of a {width_mm:g} mm "
            f"strip; keep it under {(1 - 2 * MIN_LIGAMENT) * width_mm:.3g} mm across"
        )
    _check_length(strip, damage.shape, half_along)
    mesh = build_hole_mesh(half_along + MARGIN, outline, refinement)
    return _reduce_mesh(
        mesh, outline, np.tile([1, 1, strip.material.poisson], (mesh.nelements, 1)), order
    )


def build_weld_piece(strip: Strip, weld: Weld, order: int, refinement: float = 1.0) -> Piece:
    def compute_ratios(metal: Material) -> list[float]:
        host = strip.material
        return [
            metal.density / host.density,
            metal.shear_modulus / host.shear_modulus,
            metal.poisson,
        ]

    half_band = weld.length / 2 / strip.width
    _check_length(strip, "weld", half_band)
    mesh = build_band_mesh(half_band + MARGIN, half_band, refinement)
    in_band = np.abs(mesh.p[0, mesh.t].mean(axis=0))[:, None] < half_band
    return _reduce_mesh(
        mesh,
        None,
        np.where(in_band, compute_ratios(weld.material), compute_ratios(strip.material)),
        order,
    )


def _check_length(strip: Strip, name: str, half_length: float) -> None:
    width_mm = strip.width * 1e3
    extent = 2 * half_length * width_mm
    require_within(f"the {name}'s extent along the strip", extent, 0, MAX_LENGTH * width_mm, "mm")


def _assemble_matrices(
    basis: Basis, constants: np.ndarray
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Plane-stress stiffness and mass over all u, then all v.

    `constants` has each element's density, shear modulus and Poisson's ratio as a row.
    """
    density, shear, poisson = constants.T[:, :, None]
    lame = 2 * shear * poisson / (1 - poisson)

    def assemble_term(constant: np.ndarray, test: int, trial: int) -> sparse.csr_matrix:
        return BilinearForm(lambda u, v, _: constant * v.grad[test] * u.grad[trial]).assemble(basis)

    along = assemble_term(lame + 2 * shear, 0, 0) + assemble_term(shear, 1, 1)
    across = assemble_term(lame + 2 * shear, 1, 1) + assemble_term(shear, 0, 0)
    coupled = assemble_term(lame, 0, 1) + assemble_term(shear, 1, 0)
    mass = BilinearForm(lambda u, v, _: density * u * v).assemble(basis)
    return (
        sparse.block_array([[along, coupled], [coupled.T, across]], format="csr"),
        sparse.block_array([[mass, None], [None, mass]], format="csr"),
    )


def _build_face_motions(basis: Basis, order: int) -> np.ndarray:
    """Nodal values (unknowns, faces) of each Legendre polynomial of u and v on each face."""
    x, y = basis.doflocs
    polynomials = legendre.legvander(2 * y, order)
    on_faces = [np.isclose(x, end)[:, None] * polynomials for end in (x.min(), x.max())]
    return np.hstack([np.kron(np.eye(2), face) for face in on_faces])


def _reduce_mesh(
    mesh: MeshTri, outline: np.ndarray | None, constants: np.ndarray, order: int
) -> Piece:
    basis = Basis(mesh, ElementTriP2())
    stiffness, mass = _assemble_matrices(basis, constants)
    static = _build_face_motions(basis, order)
    free = ~static.any(axis=1)
    inner_stiffness, inner_mass = stiffness[free][:, free], mass[free][:, free]
    solve = splu(
        inner_stiffness.tocsc(), "MMD_AT_PLUS_A", 0.0, options={"SymmetricMode": True}
    ).solve
    static[free] = -solve(stiffness[free] @ static)
    inertia = (mass @ static)[free]

    # The basis is the lowest normal modes, plus the static response to the faces' inertia.
    inverse = LinearOperator(inner_mass.shape, solve, dtype=float)
    start = np.random.default_rng(0).standard_normal(free.sum())
    count = round(NORMAL_MODES_PER_WIDTH * np.ptp(mesh.p[0]))
    lowest = eigsh(inner_stiffness, count, inner_mass, 0, v0=start, tol=1e-4, OPinv=inverse)[1]
    subspace = linalg.qr(np.hstack([lowest, solve(inertia)]), mode="economic")[0]
    resonances, vectors = linalg.eigh(
        *(subspace.T @ (m @ subspace) for m in (inner_stiffness, inner_mass))
    )
    normal_modes = np.zeros((len(static), len(resonances)))
    normal_modes[free] = subspace @ vectors
    return Piece(
        half_length=mesh.p[0].max(),
        outline=outline,
        basis=basis,
        shapes=np.hstack([static, normal_modes])[: basis.N],
        stiffness=static.T @ (stiffness @ static),
        mass=static.T @ (mass @ static),
        coupling=normal_modes[free].T @ inertia,
        resonances=resonances,
    )
