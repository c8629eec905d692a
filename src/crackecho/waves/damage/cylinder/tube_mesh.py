"""The scattering of a notch in a tube, from finite elements under the notch alone.

The unit of length is the outer diameter. The intact tube beside the notch needs no mesh, as its
circumferential harmonics are uncoupled. The waveguide's modes give its dynamics. What they cannot
resolve, the singular field at the notch's edges, is local and so nearly static: it is a residual
compliance, in series between the modes and the mesh. That compliance is real and symmetric, so the
result conserves energy and is reciprocal on any mesh.
"""

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy import sparse
from scipy.interpolate import make_interp_spline
from scipy.linalg import block_diag

from crackecho.waves.damage.cylinder.meshing import (
    KRYLOV_TOLERANCE,
    Grading,
    assemble_half_section,
    embed_components,
    extrude_section,
    get_odd_components,
)
from crackecho.waves.damage.notch_mesh import join_segments, solve_symmetric_piece
from crackecho.waves.sections.assembly import SectionMatrices
from crackecho.waves.sections.basis import (
    Basis,
    build_element_basis,
    compute_element_nodes,
    get_gauss_rule,
)
from crackecho.waves.sections.cylinder import RADIUS, CylinderGuide, assemble_harmonics
from crackecho.waves.sections.modes import Modes, solve_modes

_ELEMENT_ORDER = 2
_HARMONIC_COUNT, _SOLVED_HARMONIC_COUNT = 128, 24  # the others' compliance is interpolated
_MIN_ELEMENT_ANGLE = 0.04  # radians; about the finest that `_HARMONIC_COUNT` harmonics resolve
_REFERENCE_OMEGA = np.array([-1j])  # imaginary, so that harmonics 0 and 1 have a real compliance
_MIN_COMPLIANCE = 1e-4  # of a layer this many walls thick; it keeps the residual one invertible


@dataclass(frozen=True, eq=False)
class _NotchWall:
    """The notched `section`, and its coupling to the waveguide at the notch's wall.

    `spring` is the inverse of the residual compliance, and `projection` maps the waveguide's U to
    the section's unknowns.
    """

    section: SectionMatrices
    spring: np.ndarray
    projection: np.ndarray


def solve_scattering(
    guide: CylinderGuide, modes: Modes, depth: float, width: float, arc: float, refinement: int
) -> tuple[np.ndarray, np.ndarray]:
    """Reflection and transmission (frequencies, leaving, arriving), at the notch's walls."""
    grading = Grading.from_notch(depth, RADIUS - guide.inner_radius, modes.omega, refinement)
    wall = _build_notch_wall(guide, depth, arc, grading, refinement)
    # The residual compliance holds most of the singularity, so x needs less grading than r.
    edges = -replace(grading, finest=3 * grading.finest).compute_edges(width / 2)[::-1]
    stiffness, mass = extrude_section(wall.section, edges, _ELEMENT_ORDER)
    spring = sparse.csr_array(np.kron([[1, -1], [-1, 1]], wall.spring))
    stiffness = join_segments(stiffness, spring, len(wall.spring))
    mass.resize(stiffness.shape)
    return solve_symmetric_piece(
        stiffness, mass, wall.section.axial, wall.projection, modes, KRYLOV_TOLERANCE
    )


@lru_cache(maxsize=1)  # tables solve several widths in turn
def _build_notch_wall(
    guide: CylinderGuide, depth: float, arc: float, grading: Grading, refinement: int
) -> _NotchWall:
    inner, wall = guide.inner_radius, RADIUS - guide.inner_radius
    floor = RADIUS - depth * wall
    if depth < 1:
        r_edges = grading.compute_edges_around(floor, inner, RADIUS)
    else:
        r_edges = np.linspace(inner, RADIUS, 3 + refinement)
    angle_edges = _compute_angle_edges(guide, arc, refinement)
    r_basis = build_element_basis(r_edges, _ELEMENT_ORDER, get_gauss_rule(guide.degree + 2))
    angle_basis = _build_angle_basis(angle_edges, 4)
    is_solid = (r_basis.points < floor)[:, None] | (angle_basis.points > np.pi * arc)
    section = _assemble_section(guide, r_basis, angle_basis, is_solid)

    # Tractions on the wall have the section's own basis. `loads` holds their generalised forces.
    fine_basis, compliances, embedding = _compute_residual_compliances(guide, tuple(r_edges))
    loads = _compute_harmonic_loads(guide, fine_basis, r_basis, angle_edges, floor, arc)
    is_used = section.mass.diagonal() > 0
    used = np.ix_(is_used, is_used)
    loads, gram = loads[..., is_used], section.mass[used]
    compliance = np.concatenate(loads).T @ np.concatenate(compliances @ loads)
    spring = np.zeros_like(section.mass)
    spring[used] = gram @ np.linalg.solve(compliance + _MIN_COMPLIANCE * wall * gram, gram)
    projection = np.zeros((len(spring), embedding.shape[1]))
    projection[is_used] = np.linalg.solve(
        gram, np.einsum("uis,iu->su", loads[guide.entry_harmonics], embedding)
    )
    return _NotchWall(section, (spring + spring.T) / 2, projection)


def _compute_angle_edges(guide: CylinderGuide, arc: float, refinement: int) -> np.ndarray:
    """Edges from 0 to π, graded towards the notch's end."""
    coarsest = np.pi / max(guide.harmonics[-1] - 1, 3) / 1.5**refinement
    if arc == 1:
        return np.linspace(0, np.pi, 1 + round(np.pi / coarsest))
    finest = max(0.3 * (1 - guide.inner_radius / RADIUS), _MIN_ELEMENT_ANGLE) / 2**refinement
    return Grading(finest, coarsest).compute_edges_around(np.pi * arc, 0, np.pi)


def _build_angle_basis(edges: np.ndarray, point_count: int) -> Basis:
    """Continuous elements that span 1, cos θ and sin θ, and so hold every rigid-body motion."""
    basis = build_element_basis(edges, 2, get_gauss_rule(point_count))
    for element, half_angle in enumerate(np.diff(edges) / 2):
        angles = half_angle * get_gauss_rule(point_count)[0]
        even = np.array([1 - np.cos(angles), np.sin(angles)]) / (1 - np.cos(half_angle))
        odd = np.array([np.sin(angles), np.cos(angles)]) / np.sin(half_angle)
        nodal = np.stack([(even - odd) / 2, [[1], [0]] - even, (even + odd) / 2], axis=-1)
        block = np.s_[
            point_count * element : point_count * (element + 1), 2 * element : 2 * element + 3
        ]
        basis.values[block], basis.slopes[block] = nodal
    return basis


def _select_angle_nodes(is_odd: bool) -> slice:
    return slice(1, -1) if is_odd else slice(None)


def _assemble_section(
    guide: CylinderGuide, r_basis: Basis, angle_basis: Basis, is_solid: np.ndarray
) -> SectionMatrices:
    """Over polar components. `is_solid` is (radial points, angular points)."""
    components = []
    for is_odd in get_odd_components(guide.is_symmetric):
        nodes = _select_angle_nodes(is_odd)
        values, slopes = angle_basis.values[:, nodes], angle_basis.slopes[:, nodes]
        pairs = (r_basis.values, values), (r_basis.slopes, values), (r_basis.values, slopes)
        components.append([sparse.kron(*map(sparse.csr_array, pair)) for pair in pairs])
    (u, u_r, u_angle), (a, a_r, a_angle), (b, b_r, b_angle) = embed_components(components)
    curvature = sparse.diags_array(np.repeat(1 / r_basis.points, len(angle_basis.points)))
    fields = (
        (u, u_r, curvature @ u_angle),
        (a, a_r, curvature @ (a_angle - b)),
        (b, b_r, curvature @ (b_angle + a)),
    )
    weights = np.outer(r_basis.weights * r_basis.points, angle_basis.weights) * is_solid
    return assemble_half_section(fields, weights.ravel(), guide.poisson, components[0][0].shape[1])


@lru_cache(maxsize=1)  # tables solve several arcs in turn
def _compute_residual_compliances(
    guide: CylinderGuide, r_edges: tuple[float, ...]
) -> tuple[Basis, np.ndarray, np.ndarray]:
    """What the end of an endless tube yields beyond what `guide` gives, for each harmonic.

    Returns a fine radial basis, which holds the guide's polynomials; the compliances (harmonics,
    3 × its nodes, 3 × its nodes); and the guide's U as nodal values (3 × its nodes, U).
    """
    edges, order = np.array(r_edges), guide.degree
    basis = build_element_basis(edges, order, get_gauss_rule(order + 2))
    functions = np.array([np.kron(np.eye(3), rows) for rows in (basis.values, basis.slopes)])
    functions = functions.reshape(2, 3, len(basis.points), -1)
    size = functions.shape[-1]

    def compute_compliance(harmonic: int) -> np.ndarray:
        weights = basis.weights * basis.points
        section = assemble_harmonics(
            functions, np.full(size, harmonic), basis.points, weights, guide.poisson, size // 3
        )
        omega = _REFERENCE_OMEGA * (harmonic in guide.harmonics)
        return np.linalg.inv(solve_modes(section, omega, np.ones(size, bool)).stiffness[0].real)

    first = len(guide.harmonics)
    solved = np.unique(np.geomspace(first, _HARMONIC_COUNT, _SOLVED_HARMONIC_COUNT).round())
    samples = [harmonic * compute_compliance(harmonic) for harmonic in solved]
    higher = np.arange(first, _HARMONIC_COUNT)
    interpolated = make_interp_spline(solved, samples, k=1)(higher) / higher[:, None, None]
    compliances = np.array([*map(compute_compliance, guide.harmonics), *interpolated])

    embedding = np.concatenate(
        guide.sample_radial_functions(compute_element_nodes(edges, order))[0]
    )
    resolved = np.linalg.inv(guide.solve_modes(_REFERENCE_OMEGA).stiffness[0].real)
    for harmonic in guide.harmonics:
        columns = embedding * (guide.entry_harmonics == harmonic)
        compliances[harmonic] -= columns @ resolved @ columns.T
    return basis, compliances, embedding


def _compute_harmonic_loads(
    guide: CylinderGuide,
    fine_basis: Basis,
    r_basis: Basis,
    angle_edges: np.ndarray,
    floor: float,
    arc: float,
) -> np.ndarray:
    """(harmonics, 3 × fine radial nodes, the section's unknowns): overlaps over the solid wall."""
    angle_basis = _build_angle_basis(angle_edges, _HARMONIC_COUNT // 2)
    phase = np.outer(np.arange(_HARMONIC_COUNT), angle_basis.points)
    is_under = angle_basis.points < np.pi * arc
    regions = (r_basis.points < floor, is_under), (True, ~is_under)
    blocks = []
    for harmonics, is_odd in zip(
        guide.evaluate_harmonics(phase), get_odd_components(guide.is_symmetric), strict=True
    ):
        angle_values = angle_basis.values[:, _select_angle_nodes(is_odd)]
        overlap = sum(
            np.einsum(
                "ij,nk->nijk",
                (fine_basis.values.T * r_basis.weights * r_basis.points * in_r) @ r_basis.values,
                (2 * harmonics * angle_basis.weights * in_angle) @ angle_values,
            )
            for in_r, in_angle in regions
        )
        blocks.append(np.reshape(overlap, (_HARMONIC_COUNT, fine_basis.values.shape[1], -1)))
    return block_diag(*blocks)
