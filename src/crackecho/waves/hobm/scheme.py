"""Assembly of the compiled kernel's constants from a mesh and a time step."""

import math

import numpy as np

from crackecho.waves.hobm.elements import NODES, build_lengthwise_basis
from crackecho.waves.hobm.kernel import Scheme
from crackecho.waves.hobm.mesh import Mesh


def build_scheme(mesh: Mesh, step: float) -> Scheme:
    """Return the kernel's constants for a dimensionless `step`."""
    layering, unit_basis = mesh.layering, build_lengthwise_basis(1)
    section = layering.get_section()
    lengths, depths, dampings = np.array([(e.length, e.depth, e.damping) for e in mesh.elements]).T
    weights = np.outer(unit_basis.weights, lengths)
    lumped = _sum_shared_nodes(weights)
    half_step_damping = step / 2 * _sum_shared_nodes(weights * dampings) / lumped
    weighted_slopes = unit_basis.slopes.T * unit_basis.weights
    sections = np.dstack([section.e0, section.e2, section.e1 - section.e1.T])
    columns, factors = _pack_nonzero_entries(sections.reshape(len(sections), -1))
    irregular = np.unique([0, len(lengths) - 1, *np.flatnonzero(depths)])
    masses = np.array([layering.get_section(depth).mass for depth in depths])
    is_in_slot = _sum_shared_nodes(weights * depths) > 0
    relative_mass = (
        _sum_shared_nodes(weights[..., None, None] * masses)[is_in_slot]
        / lumped[is_in_slot, None, None]
    )
    return Scheme(
        weights=weights,
        derivatives=np.vstack([weighted_slopes @ unit_basis.slopes, weighted_slopes]),
        length_scales=lengths ** np.array([[-1], [0]]),
        columns=columns,
        factors=factors,
        irregular_elements=irregular,
        irregular_stiffness=np.array(
            [_assemble_irregular_stiffness(mesh, index) for index in irregular]
        ),
        slot_nodes=np.ascontiguousarray(np.argwhere(is_in_slot)),
        slot_inverse_mass=np.linalg.inv(relative_mass),
        decay=(1 - half_step_damping) / (1 + half_step_damping),
        compliance=step**2 / lumped / (1 + half_step_damping),
        load=layering.load,
        source=mesh.source,
        sensor_row=layering.sensor_row,
        sensor=mesh.sensor - 1,
    )


def _pack_nonzero_entries(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's nonzero columns and values, padded with zeros to a multiple of five."""
    matrix = np.where(abs(matrix) > 1e-14 * abs(matrix).max(), matrix, 0)
    width = 5 * math.ceil(np.count_nonzero(matrix, axis=1).max() / 5)
    columns = np.argsort(matrix == 0, axis=1, kind="stable")[:, :width].copy()
    return columns, np.take_along_axis(matrix, columns, 1)


def _assemble_irregular_stiffness(mesh: Mesh, index: int) -> np.ndarray:
    """Match the kernel, which integrates E1ᵀ by parts and omits the terms at shared nodes."""
    boundary_signs = np.zeros(NODES)
    boundary_signs[[0, -1]] = -int(index > 0), index < len(mesh.elements) - 1
    stiffness, _ = mesh.layering.assemble_element(mesh.elements[index])
    return stiffness - np.kron(np.diag(boundary_signs), mesh.layering.get_section().e1.T)


def _sum_shared_nodes(values: np.ndarray) -> np.ndarray:
    """Sum (node in element, element, ...) over the elements that share each node."""
    summed = values.copy()
    summed[0, 1:] = summed[-1, :-1] = values[0, 1:] + values[-1, :-1]
    return summed
