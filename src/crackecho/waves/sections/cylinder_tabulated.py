"""Three modes of a batch of rods or tubes, interpolated in frequency in complex64.

The modes are L(0,1), or T(0,1) for a torsional source, then F(1,1) and F(1,2). The interpolation
coordinate is s = sqrt(omega r), where r is a rod's radius or a tube's mean radius in diameters.
Flexural waves are analytic in it, and F(1,2) cuts on near s = 1 in every tube. The nodes lie
slightly below the real axis, which smooths the cusps at cut-ons and resonances too sharp to sample.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.sections.base import Direction
from crackecho.waves.sections.cylinder import (
    CylinderGuide,
    get_load_exponent,
    require_direction,
    select_cylinder_guide,
)
from crackecho.waves.sections.modes import Modes

MODE_COUNT = 3
_NODE_STEP, _FIRST_NODE = 0.022, 1.5 - 0.75j  # in s; and in steps
_NODE_COUNT_STEP = 36  # bands that need about the same nodes share one cached solve
_MODE_STENCIL, _MATRIX_STENCIL = 6, 4
_SENSOR_DIRECTIONS: tuple[Direction, ...] = ("axial", "transverse", "torsional")


def compute_node_coordinate(omega: np.ndarray, wall_ratio: float | None) -> np.ndarray:
    """s at the dimensionless `omega`, which is real or below the real axis."""
    return np.sqrt(omega * (1 - (wall_ratio or 0)) / 2 + 0j)


def count_nodes(max_coordinate: float) -> int:
    return math.ceil(max_coordinate / _NODE_STEP) + 1


def compute_node_frequencies(count: int, wall_ratio: float | None) -> np.ndarray:
    """The complex omega of the first `count` nodes."""
    return 2 * (_NODE_STEP * (np.arange(count) + _FIRST_NODE)) ** 2 / (1 - (wall_ratio or 0))


@dataclass(frozen=True, eq=False)
class ModeSelection:
    """The three modes among all those of a solve. Both arrays are (frequencies, 3).

    `indices` are columns of `Modes`. A solved amplitude times `scales` is the tabulated amplitude:
    the section's mean displacement, or its rotation in radians times the diameter. For F(1,2),
    whose mean displacement has zeros, it is the section's tilt in radians times the diameter / s.
    """

    indices: np.ndarray
    scales: np.ndarray

    @classmethod
    def from_modes(cls, guide: CylinderGuide, modes: Modes) -> ModeSelection:
        """`guide` has the harmonics 0, 1 and so on, in that order."""
        harmonics, wavenumbers = np.sort(guide.entry_harmonics), modes.wavenumbers
        ranks = 2 * abs(wavenumbers.imag) - wavenumbers.real  # slowest and least evanescent first
        ranked = [np.argsort(np.where(harmonics == n, ranks, np.inf)) for n in (0, 1)]
        indices = np.hstack([ranked[0][:, :1], ranked[1][:, :2]])
        # A force along y drives antisymmetric F modes as one along z drives symmetric ones.
        mean_motion = guide.compute_load("axial" if guide.is_symmetric else "torsional")
        mean_motion = mean_motion + guide.compute_load("transverse")
        tilt = guide.compute_tilt_row() @ modes.shapes
        tilt /= compute_node_coordinate(modes.omega, guide.wall_ratio)[:, None]
        scales = [
            np.take_along_axis(values, columns, 1)
            for values, columns in (
                (mean_motion @ modes.shapes, indices[:, :2]),
                (tilt, indices[:, 2:]),
            )
        ]
        return cls(indices, np.hstack(scales))

    def select_vector(self, values: np.ndarray) -> np.ndarray:
        """The three columns of `values` (frequencies, modes), unscaled."""
        return np.take_along_axis(values, self.indices, 1)

    def select_matrix(self, matrix: np.ndarray) -> np.ndarray:
        """A `matrix` (frequencies, leaving, arriving) between the three tabulated amplitudes."""
        rows = np.take_along_axis(matrix, self.indices[:, :, None], 1)
        block = np.take_along_axis(rows, self.indices[:, None], 2)
        return block * self.scales[:, :, None] / self.scales[:, None]


class TabulatedCylinderSection:
    """As `CylinderSection`, at any `omega` (cases, frequencies), for the first `mode_count` modes.

    `diameter` (cases,) is in metres. The modes are solved at the nodes, and cached, for each
    `direction`, `poisson` and `wall_ratio`.
    """

    def __init__(
        self,
        direction: Direction,
        poisson: float,
        wall_ratio: float | None,
        omega: np.ndarray,
        diameter: np.ndarray,
        mode_count: int = MODE_COUNT,
    ) -> None:
        self.direction, self.poisson, self.wall_ratio = direction, poisson, wall_ratio
        self.omega, self.diameter = omega, np.asarray(diameter)
        self.parity = np.array([1, -1, -1])[:mode_count]
        self._coordinate = compute_node_coordinate(omega, wall_ratio)
        group_count = math.ceil(count_nodes(self._coordinate.real.max()) / _NODE_COUNT_STEP)
        self._node_vectors, self._node_reflection = _solve_nodes(
            direction, poisson, wall_ratio, _NODE_COUNT_STEP * max(group_count, 2)
        )

    @cached_property
    def wavenumbers(self) -> np.ndarray:
        exponents = np.array([4, 2, 2])[: len(self.parity), None, None]
        roots = np.sqrt(self._vectors[0] * self._coordinate**exponents)
        roots *= np.where(roots.imag > roots.real, -1, 1)  # an evanescent wave decays towards +x
        return (roots / self.diameter[:, None]).astype(np.complex64)

    def compute_displacements(self, direction: Direction) -> np.ndarray:
        return self._vectors[3 + _SENSOR_DIRECTIONS.index(direction)]

    def compute_launch_amplitudes(self, direction: Direction, at_end: bool) -> np.ndarray:
        require_direction(direction, self.direction)
        divisor = self._coordinate ** _get_launch_exponent(direction)
        divisor *= self.diameter[:, None] ** get_load_exponent(direction)
        return self._vectors[1 + at_end] / divisor.astype(np.complex64)

    def compute_free_reflection(self) -> np.ndarray:
        return self.interpolate_matrices(self._node_reflection[:, :, None])

    def interpolate_matrices(self, samples: np.ndarray) -> np.ndarray:
        """`samples` (..., 3, 3, cases or 1, nodes) for this section's modes and frequencies."""
        count = len(self.parity)
        return self._interpolate_nodes(samples[..., :count, :count, :, :], _MATRIX_STENCIL)

    @cached_property
    def _vectors(self) -> np.ndarray:
        samples = self._node_vectors[:, : len(self.parity), None]
        return self._interpolate_nodes(samples, _MODE_STENCIL)

    def _interpolate_nodes(self, samples: np.ndarray, stencil_size: int) -> np.ndarray:
        """Local Lagrange interpolation of `samples` (..., cases or 1, nodes) in the complex s."""
        *quantity_shape, case_count, node_count = samples.shape
        position = self._coordinate / _NODE_STEP - _FIRST_NODE
        position.real = np.minimum(position.real, node_count - 1)
        first = (
            (position.real + 1 - stencil_size / 2).astype(int).clip(0, node_count - stencil_size)
        )
        offsets = np.arange(stencil_size)[:, None]
        distances = (position - first)[:, None] - offsets
        denominators = (offsets - offsets.T + np.eye(stencil_size)).prod(axis=1, keepdims=True)
        stencil = distances.prod(axis=1, keepdims=True) / (distances * denominators)
        weights = np.zeros((len(position), node_count, position.shape[1]), np.complex64)
        np.put_along_axis(weights, first[:, None] + offsets, stencil, axis=1)
        values = samples.reshape(-1, case_count, node_count).swapaxes(0, 1) @ weights
        return values.swapaxes(0, 1).reshape(*quantity_shape, len(values), -1)


def _get_launch_exponent(direction: Direction) -> int:
    """The power of 1 / s by which the wave per unit load grows at low frequency."""
    return 3 if direction == "transverse" else 2


@lru_cache(maxsize=64)
@limit_to_one_thread()
def _solve_nodes(
    direction: Direction, poisson: float, wall_ratio: float | None, node_count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Vectors (6, 3, nodes), and a free end's reflection (3, 3, nodes).

    The vectors are k², the launch amplitudes in an endless specimen and at an end, and the three
    `_SENSOR_DIRECTIONS`. Powers of s make them finite at zero frequency.
    """
    omega = compute_node_frequencies(node_count, wall_ratio)
    coordinate = compute_node_coordinate(omega, wall_ratio)[:, None]
    guide = select_cylinder_guide(poisson, wall_ratio, abs(omega[-1]), direction)
    guide = replace(guide, harmonics=(0, 1))
    modes = guide.solve_modes(omega)
    selection = ModeSelection.from_modes(guide, modes)
    load, is_ring = guide.compute_load(direction), direction != "transverse"
    launches = [modes.compute_launch_amplitudes(load, at_end) for at_end in (False, True)]
    readings = [
        guide.compute_sensor_row(name, is_ring) @ modes.shapes for name in _SENSOR_DIRECTIONS
    ]
    launch_scales = selection.scales * coordinate ** _get_launch_exponent(direction)
    vectors = [
        selection.select_vector(modes.wavenumbers) ** 2 / coordinate ** np.array([4, 2, 2]),
        *(selection.select_vector(values) * launch_scales for values in launches),
        *(selection.select_vector(values) / selection.scales for values in readings),
    ]
    reflection = selection.select_matrix(modes.compute_reflection())
    return np.transpose(vectors, (0, 2, 1)).astype(np.complex64), reflection.transpose(
        1, 2, 0
    ).astype(np.complex64)
