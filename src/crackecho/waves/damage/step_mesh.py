"""Scattering at a step in thickness, and by a thinned patch between two steps.

Dimensionless, as in `sections.modes`. The step's mesh is half of a wide notch's mesh, with the thin
section's modes attached where the notch's centre would be.
"""

from dataclasses import replace

import numpy as np

from crackecho.waves.damage.notch import MARGIN
from crackecho.waves.damage.notch_mesh import (
    assemble_half_notch,
    build_graded_mesh,
    build_nodal_interpolation,
    condense_interior,
)
from crackecho.waves.sections.modes import Modes
from crackecho.waves.sections.rectangle import Waveguide


def build_thin_waveguide(guide: Waveguide, depth: float) -> Waveguide:
    """The section that remains under a cut of `depth`, in units of its own thickness."""
    return replace(guide, across=replace(guide.across, width=guide.across.width / (1 - depth)))


def solve_step(
    guide: Waveguide, modes: Modes, thin_modes: Modes, depth: float, levels: int = 2
) -> np.ndarray:
    """The scattering matrix (frequencies, outgoing, incoming) of a step in the top face.

    `modes` come first, then `thin_modes`, which are those of `build_thin_waveguide` at
    omega (1 - `depth`). Amplitudes are taken `MARGIN` from the step on each side. A section's
    dynamic stiffness per unit width does not depend on its scale, so `thin_modes` need no scaling.
    """
    mesh = build_graded_mesh(depth, 2 * MARGIN, levels)
    stiffness, mass, section_size = assemble_half_notch(guide, mesh)
    mode_count = len(guide.load)

    # The thin section's nodes are the mesh's below the floor, stretched to unit thickness.
    thin_mesh = replace(mesh, z=(mesh.z + 0.5) / (1 - depth) - 0.5)
    is_solid = stiffness.diagonal() > 0
    port_motions = np.zeros((len(is_solid), 2 * mode_count))
    port_motions[-section_size:, :mode_count] = build_nodal_interpolation(guide, mesh)
    # The thin section extends towards -x, so its port's motion is mirrored.
    thin_motions = build_nodal_interpolation(guide, thin_mesh) * modes.mirror.T
    port_motions[:section_size, mode_count:] = thin_motions * is_solid[:section_size, None]

    interior = is_solid.copy()
    interior[:section_size] = interior[-section_size:] = False
    port_stiffness = condense_interior(stiffness, mass, interior, port_motions, modes.omega)

    shapes = _join_diagonal(modes.shapes, thin_modes.shapes)
    forces = _join_diagonal(modes.forces, thin_modes.forces)
    mirror = np.tile(modes.mirror, (2, 1))
    return -np.linalg.solve(
        port_stiffness @ shapes - forces, port_stiffness @ (mirror * shapes) + mirror * forces
    )


def solve_patch(
    guide: Waveguide, modes: Modes, depth: float, length: float
) -> tuple[np.ndarray, np.ndarray]:
    """Reflection and transmission (frequencies, outgoing, incoming) of a patch in the top face.

    `length` is at least 2 `MARGIN`. Amplitudes are taken `MARGIN` beyond the patch's edges.
    """
    thin_modes = build_thin_waveguide(guide, depth).solve_modes(modes.omega * (1 - depth))
    step = solve_step(guide, modes, thin_modes, depth)
    thick, thin = slice(len(guide.load)), slice(len(guide.load), None)
    distance = (length - 2 * MARGIN) / (1 - depth)
    propagator = np.exp(-1j * thin_modes.wavenumbers * distance)[:, None]
    even, odd = (
        step[:, thick, thick]
        + (step[:, thick, thin] * signed)
        @ np.linalg.solve(
            np.eye(len(guide.load)) - step[:, thin, thin] * signed, step[:, thin, thick]
        )
        for signed in (propagator, -propagator)
    )
    return (even + odd) / 2, (even - odd) / 2


def _join_diagonal(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The block-diagonal matrix at each frequency."""
    return np.block([[first, np.zeros_like(first)], [np.zeros_like(second), second]])
