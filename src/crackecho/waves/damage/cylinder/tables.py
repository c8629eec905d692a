"""The shipped tables of a notch in a rod or tube, and their evaluation. `building` writes them.

A table holds the reflection and the transmission less the identity, about the notch's centre and
divided by its area loss, at the frequency nodes of `sections.cylinder_tabulated`.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.damage.base import Scattering
from crackecho.waves.damage.cylinder_notch import compute_area_loss
from crackecho.waves.sections.base import Direction
from crackecho.waves.sections.cylinder_tabulated import MODE_COUNT, TabulatedCylinderSection
from crackecho.waves.tables.interpolation import Axis, Table
from crackecho.waves.tables.storage import SHIPPED_PATH, load_tables

CYLINDER_TABLES_PATH = SHIPPED_PATH.with_name("cylinder_tables.npz")
# A tube's depth is multiplied by this, so that a through-wall notch has finite odds.
TUBE_DEPTH_SCALE = 0.94

ROD_AXES = {
    "poisson": Axis(0.26, 0.38, 2),
    "depth": Axis(0.04, 0.8, 13, "root"),
    "width": Axis(0.02, 0.6, 6, "root"),
}
TUBE_AXES = {
    "wall_ratio": Axis(0.06, 0.2, 3, "root"),
    "depth": Axis(0.1 * TUBE_DEPTH_SCALE, TUBE_DEPTH_SCALE, 7, "odds", stencil=4),
    "arc": Axis(0.1, 1.0, 5),
    "width": Axis(0.02, 0.5, 4, "root"),
}
TUBE_POISSON = 0.32  # a tube's scattering depends on it too little for an axis
# The highest s² of each table. A tube's L(0,1) ends below its ring frequency, which is near 1.7.
MAX_SQUARED_COORDINATES = {
    "rod_symmetric": 2.25,
    "rod_antisymmetric": 2.25,
    "tube_symmetric": 1.4,
    "tube_antisymmetric": 2.25,
}


@dataclass(frozen=True)
class TableLimits:
    """The ranges that a table covers. `width` is in diameters, and a rod has no `arc`."""

    depth: tuple[float, float]
    width: tuple[float, float]
    arc: tuple[float, float] | None
    max_omega: float


def get_table_limits(direction: Direction, wall_ratio: float | None) -> TableLimits:
    """Raises InputError if no table covers a tube of this `wall_ratio`."""
    max_omega = 2 * MAX_SQUARED_COORDINATES[_get_table_name(direction, wall_ratio)]
    axes = ROD_AXES if wall_ratio is None else TUBE_AXES
    ranges = {name: (axis.low, axis.high) for name, axis in axes.items()}
    if wall_ratio is None:
        return TableLimits(ranges["depth"], ranges["width"], None, max_omega)
    name = "in the notch tables, the tube's wall"
    require_within(name, wall_ratio, *ranges["wall_ratio"], "diameters")
    depth = axes["depth"].low / TUBE_DEPTH_SCALE, 1.0
    return TableLimits(depth, ranges["width"], ranges["arc"], max_omega / (1 - wall_ratio))


def _get_table_name(direction: Direction, wall_ratio: float | None) -> str:
    symmetry = "antisymmetric" if direction == "torsional" else "symmetric"
    return f"{'rod' if wall_ratio is None else 'tube'}_{symmetry}"


@cache
def load_cylinder_tables() -> dict[str, Table]:
    return load_tables(CYLINDER_TABLES_PATH)


@dataclass(frozen=True, eq=False)
class TabulatedCylinderNotch:
    """As `CylinderNotch`, with arrays (cases,). Amplitudes are taken at the notch's centre.

    The caller keeps the shape and the frequencies within `get_table_limits`. Outside them the
    scattering per area loss is that of the nearest shape, and at the highest frequency.
    """

    depth: np.ndarray
    width: np.ndarray
    arc: np.ndarray | None = None
    is_bottom: bool | np.ndarray = False

    def compute_scattering(self, section: TabulatedCylinderSection) -> Scattering:
        wall_ratio, width = section.wall_ratio, self.width / section.diameter
        if (wall_ratio is None) != (self.arc is None):
            raise InputError("a notch has an arc in a tube, and none in a rod")
        if self.arc is None:
            point = [np.full(len(width), section.poisson), self.depth, width]
        else:
            point = [
                np.full(len(width), wall_ratio),
                TUBE_DEPTH_SCALE * self.depth,
                self.arc,
                width,
            ]
        table = load_cylinder_tables()[_get_table_name(section.direction, wall_ratio)]
        node_count = table.patterns.shape[2]
        samples = table.interpolate_values(point, np.eye(node_count, dtype=np.float32)[None])
        samples *= compute_area_loss(self.depth, self.arc, wall_ratio)[:, None]
        reflection, transmission = section.interpolate_matrices(
            samples.reshape(2, MODE_COUNT, MODE_COUNT, -1, node_count)
        )
        transmission[np.diag_indices(len(transmission))] += 1
        scattering = Scattering.from_symmetric(reflection, transmission)
        return scattering.flip_face(section.parity, self.is_bottom)
