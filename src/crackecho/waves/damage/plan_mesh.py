"""Scattering by damage that passes through the thickness, from 3-D finite elements.

Dimensionless, as in `sections.modes`. The length-width plane has curved spectral elements, and the
thickness has the waveguide's Legendre polynomials. The damage is symmetric about its centre along
the beam, so only x > 0 is meshed. It is also symmetric about the mid-plane, so flexural and
extensional motion are solved separately.
"""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import legendre
from scipy import sparse

from crackecho.waves.damage.notch_mesh import condense_interior
from crackecho.waves.damage.through import PORT_MARGIN
from crackecho.waves.sections.basis import (
    build_element_basis,
    build_legendre_basis,
    compute_element_nodes,
    get_gauss_rule,
)
from crackecho.waves.sections.modes import Modes
from crackecho.waves.sections.rectangle import Waveguide

_AXIS_OF_COMPONENT = (0, 2, 1)  # U lists u, w, v; the derivatives here are along x, y, z
_CORNER_SIZE = 0.027  # the smallest element, relative to the cut's depth or the ligament


@dataclass(frozen=True, eq=False)
class PlanMesh:
    """A grid of elements of one `order`, mapped onto the length-width plane.

    `x` and `y` are the nodes' coordinates (rows, columns), from the damage's centre and the beam's
    centre line. `solid` marks the elements (rows, columns) that hold material.
    """

    x: np.ndarray
    y: np.ndarray
    solid: np.ndarray
    order: int

    @property
    def reach(self) -> float:
        """The port's x."""
        return float(self.x.max())


def build_side_cut_mesh(
    area_loss: float, cut_width: float, beam_width: float, order: int
) -> PlanMesh:
    """A cut from the side y > 0. Elements shrink geometrically towards its singular corner."""
    depth, half_cut = area_loss * beam_width, cut_width / 2
    finest = _CORNER_SIZE / (1 / depth + 1 / (beam_width - depth))

    def grade_edges(length: float, count: int = 2) -> np.ndarray:
        """Distances from the corner."""
        return np.append(0, np.geomspace(1 / (1 / finest + 4**count / length), length, count + 1))

    floor = beam_width / 2 - depth
    x_edges = half_cut + np.append(
        -grade_edges(half_cut, 1)[:0:-1], grade_edges(PORT_MARGIN * beam_width)
    )
    y_edges = floor + np.append(-grade_edges(beam_width - depth)[:0:-1], grade_edges(depth))
    x, y = (compute_element_nodes(edges, order) for edges in (x_edges, y_edges))
    in_cut = np.outer(x_edges[1:] <= half_cut, y_edges[:-1] >= floor)
    x, y = np.meshgrid(x, y, indexing="ij")
    return PlanMesh(x, y, ~in_cut, order)


def build_hole_mesh(area_loss: float, beam_width: float, order: int, rings: int = 2) -> PlanMesh:
    """A centred round hole. Rays join its edge to the beam's sides and to the port."""
    radius, half_width = area_loss * beam_width / 2, beam_width / 2
    reach = radius + PORT_MARGIN * beam_width
    perimeter = compute_element_nodes(np.arange(5.0), order)
    outer_x = np.interp(perimeter, range(5), [0, reach, reach, reach, 0])
    outer_y = np.interp(perimeter, range(5), half_width * np.array([-1, -1, 0, 1, 1]))
    inner = -1j * radius * np.exp(1j * np.pi / 4 * perimeter)
    ring_edges = (np.geomspace(radius, reach, rings + 1) - radius) / (reach - radius)
    fraction = compute_element_nodes(ring_edges, order)[:, None]
    nodes = inner + fraction * (outer_x + 1j * outer_y - inner)
    return PlanMesh(nodes.real, nodes.imag, np.ones((rings, 4), bool), order)


def solve_through_scattering(
    guide: Waveguide, modes: Modes, mesh: PlanMesh, flexural: tuple[bool, ...] = (True, False)
) -> tuple[np.ndarray, np.ndarray]:
    """Reflection and transmission, each (frequencies, outgoing mode, incoming mode).

    Amplitudes are taken `mesh.reach` either side of the centre. Only the mode families listed in
    `flexural` are solved: True is the A family and False the S family.
    """
    x, y = mesh.x.ravel(), mesh.y.ravel()
    on_port, on_centre = np.isclose(x, mesh.reach), np.isclose(x, 0)
    component, z_degree, y_degree = guide.entries
    port_values = legendre.legvander(2 * y / guide.across.width, y_degree.max()) * on_port[:, None]
    port_stiffness = np.zeros((2, *modes.shapes.shape), complex)
    for family in flexural:
        entries = np.flatnonzero(guide.flexural == family)
        entry_fields = np.array([component, z_degree]).T[entries]
        fields, field_of_entry = np.unique(entry_fields, axis=0, return_inverse=True)
        stiffness, mass = _assemble_family(mesh, guide, fields)
        selector = np.equal.outer(range(len(fields)), field_of_entry)
        port_motions = np.concatenate(port_values[:, None, y_degree[entries]] * selector)
        interior = (stiffness.diagonal() > 0) & np.repeat(~on_port, len(fields))
        is_axial = fields[:, 0] == 0
        for parity, fixed_at_centre in enumerate((is_axial, ~is_axial)):
            free = interior & ~np.outer(on_centre, fixed_at_centre).ravel()
            port_stiffness[parity][:, entries[:, None], entries] = condense_interior(
                stiffness, mass, free, port_motions, modes.omega
            )
    even, odd = (modes.compute_reflection(stiffness) for stiffness in port_stiffness)
    return (even + odd) / 2, (even - odd) / 2


def _integrate_elements(mesh: PlanMesh) -> tuple[np.ndarray, np.ndarray]:
    """The solid elements' node indices (elements, nodes), and their integrals.

    The integrals (elements, nodes, nodes, 3, 3) are of products of two shape functions' d/dx, d/dy
    and value.
    """
    basis = build_element_basis(np.array([0.0, 1.0]), mesh.order, get_gauss_rule(mesh.order + 1))
    windows = sliding_window_view(np.arange(mesh.x.size).reshape(mesh.x.shape), basis.values.shape)
    nodes = windows[:: mesh.order, :: mesh.order][mesh.solid].reshape(mesh.solid.sum(), -1)
    along_rows = np.kron(basis.slopes, basis.values)
    along_columns = np.kron(basis.values, basis.slopes)
    (x_row, x_column), (y_row, y_column) = (
        [slopes @ coordinate.ravel()[nodes, None] for slopes in (along_rows, along_columns)]
        for coordinate in (mesh.x, mesh.y)
    )
    jacobian = x_row * y_column - x_column * y_row
    functions = np.array(
        np.broadcast_arrays(
            (y_column * along_rows - y_row * along_columns) / jacobian,
            (x_row * along_columns - x_column * along_rows) / jacobian,
            np.kron(basis.values, basis.values),
        )
    )
    weights = np.kron(basis.weights, basis.weights)[:, None] * abs(jacobian)
    return nodes, np.moveaxis((functions * weights).mT[:, None] @ functions, (0, 1), (3, 4))


def _assemble_family(
    mesh: PlanMesh, guide: Waveguide, fields: np.ndarray
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Stiffness and mass per unit beam width, ordered node by node.

    Each row of `fields` is a displacement component and its Legendre degree in z.
    """
    basis = build_legendre_basis(1.0, list(fields[:, 1]), fields[:, 1].max() + 1)
    factors = np.array([basis.values, basis.values, basis.slopes])  # of d/dx, d/dy and d/dz
    z_integrals = np.einsum("apf,p,bpg->abfg", factors, basis.weights, factors).round(13)
    direction = np.eye(3)[:, np.take(_AXIS_OF_COMPONENT, fields[:, 0])]
    same_component = direction.T @ direction
    lame = 2 * guide.poisson / (1 - 2 * guide.poisson)
    elasticity = (
        lame * np.einsum("af,bg->abfg", direction, direction)
        + np.einsum("bf,ag->abfg", direction, direction)
        + np.einsum("ab,fg->abfg", np.eye(3), same_component)
    )
    nodes, integrals = _integrate_elements(mesh)
    integrals /= guide.across.width
    indices = nodes[:, :, None] * len(fields) + np.arange(len(fields))
    rows, columns = np.broadcast_arrays(indices[:, :, None, :, None], indices[:, None, :, None, :])

    def sum_elements(blocks: np.ndarray) -> sparse.csr_array:
        nonzero, size = blocks != 0, mesh.x.size * len(fields)
        return sparse.csr_array((blocks[nonzero], (rows[nonzero], columns[nonzero])), (size, size))

    return (
        sum_elements(np.tensordot(integrals, elasticity * z_integrals)),
        sum_elements(np.multiply.outer(integrals[..., 2, 2], same_component * z_integrals[0, 0])),
    )
