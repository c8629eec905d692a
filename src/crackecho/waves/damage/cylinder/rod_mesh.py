"""The scattering of a flat-bottomed notch in a rod, from a 3-D finite-element mesh.

The unit of length is the diameter. The notch has two planes of symmetry, so a quarter of it is
meshed, with a margin of intact rod. The basis is the product of elements along x, elements in z
that meet at the notch's floor, and Legendre polynomials in y; quadrature follows the circle.
"""

import numpy as np

from crackecho.waves.damage.cylinder.meshing import (
    KRYLOV_TOLERANCE,
    Grading,
    assemble_half_section,
    embed_components,
    extrude_section,
    get_odd_components,
)
from crackecho.waves.damage.notch_mesh import join_segments, solve_symmetric_piece
from crackecho.waves.sections.basis import build_element_basis, evaluate_legendre, get_gauss_rule
from crackecho.waves.sections.cylinder import RADIUS, CylinderGuide
from crackecho.waves.sections.modes import Modes

_ELEMENT_ORDER = 3


def solve_scattering(
    guide: CylinderGuide, modes: Modes, depth: float, width: float, margin: float, refinement: int
) -> tuple[np.ndarray, np.ndarray]:
    """Reflection and transmission (frequencies, leaving, arriving), `margin` beyond the walls."""
    grading, floor = Grading.from_notch(depth, 1, modes.omega, refinement), RADIUS - depth
    y_degree = max(guide.harmonics[-1] + 2, 6) + 2 * refinement
    edges = grading.compute_edges_around(floor, -RADIUS, RADIUS)
    components, y, z, weights = _sample_basis(edges, y_degree, guide.is_symmetric)
    fields, axial_count = embed_components(components), components[0][0].shape[1]
    notched, intact = (
        assemble_half_section(fields, weights * is_solid, guide.poisson, axial_count)
        for is_solid in (z < floor, True)
    )
    under = extrude_section(notched, -grading.compute_edges(width / 2)[::-1], _ELEMENT_ORDER)
    beside = extrude_section(intact, grading.compute_edges(margin), _ELEMENT_ORDER)
    stiffness, mass = (
        join_segments(first, second, len(intact.mass))
        for first, second in zip(under, beside, strict=True)
    )

    # The mesh's last section follows the least-squares fit to the waveguide's basis.
    angles = np.arctan2(y, z)
    u, radial, hoop = guide.sample_basis(np.hypot(y, z), angles)
    cosine, sine = np.cos(angles)[:, None], np.sin(angles)[:, None]
    cartesian = u, cosine * radial - sine * hoop, sine * radial + cosine * hoop
    moments = sum(
        (field[0].T * (2 * weights)) @ values
        for field, values in zip(fields, cartesian, strict=True)
    )
    projection = np.linalg.solve(intact.mass, moments)
    return solve_symmetric_piece(stiffness, mass, axial_count, projection, modes, KRYLOV_TOLERANCE)


def _sample_basis(
    z_edges: np.ndarray, y_degree: int, is_symmetric: bool
) -> tuple[list[list[np.ndarray]], np.ndarray, np.ndarray, np.ndarray]:
    """Each component's values and slopes in z and y; then y, z and the weights of the half disc."""
    # The sine map removes the square root with which the chord vanishes at the top and bottom.
    points, weights = get_gauss_rule(2 * _ELEMENT_ORDER + y_degree)
    rule = np.sin(np.pi / 2 * points), np.pi / 2 * np.cos(np.pi / 2 * points) * weights
    z_basis = build_element_basis(z_edges, _ELEMENT_ORDER, rule)
    y_count = y_degree // 2 + 2
    points, weights = (values[y_count:] for values in get_gauss_rule(2 * y_count))
    half_chords = np.sqrt(RADIUS**2 - z_basis.points**2)
    y, z = np.outer(half_chords, points).ravel(), np.repeat(z_basis.points, y_count)
    z_values, z_slopes = (np.repeat(rows, y_count, 0) for rows in (z_basis.values, z_basis.slopes))
    y_values, y_slopes = evaluate_legendre(y / RADIUS, y_degree)
    components = []
    for is_odd in get_odd_components(is_symmetric):
        values, slopes = y_values[:, is_odd::2], y_slopes[:, is_odd::2] / RADIUS
        pairs = (z_values, values), (z_slopes, values), (z_values, slopes)
        components.append([np.einsum("pi,pj->pij", *pair).reshape(len(z), -1) for pair in pairs])
    return components, y, z, np.outer(z_basis.weights * half_chords, weights).ravel()
