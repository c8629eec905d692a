"""Builds the shipped tables of notches in rods and tubes. `make tables` runs this module."""

from dataclasses import replace
from itertools import product

import numpy as np

from crackecho.runtime.parallel import parallel_map
from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.damage.cylinder.tables import (
    CYLINDER_TABLES_PATH,
    MAX_SQUARED_COORDINATES,
    ROD_AXES,
    TUBE_AXES,
    TUBE_DEPTH_SCALE,
    TUBE_POISSON,
)
from crackecho.waves.damage.cylinder_notch import (
    add_scattered_harmonics,
    compute_area_loss,
    solve_notch,
)
from crackecho.waves.sections.cylinder import CylinderGuide, select_cylinder_guide
from crackecho.waves.sections.cylinder_tabulated import (
    MODE_COUNT,
    ModeSelection,
    compute_node_frequencies,
    count_nodes,
)
from crackecho.waves.tables.interpolation import Table
from crackecho.waves.tables.storage import save_tables

type NotchShape = tuple[float, float, float | None]  # depth, width in diameters, and arc

_RANK = 64
_TUBE_DEGREE = 2  # the residual compliance supplies what higher degrees would add
_MAX_FULL_ARC_DEPTH = 0.98  # stands in for the one node at which the notch would sever the tube


@limit_to_one_thread()
def sample_notches(guide: CylinderGuide, omega: np.ndarray, shapes: list[NotchShape]) -> np.ndarray:
    """The tabulated quantities (`shapes`, 2 × 3 × 3, `omega`), each from its own mesh."""
    guide = add_scattered_harmonics(guide, float(abs(omega).max()))
    modes = guide.solve_modes(omega)
    selection = ModeSelection.from_modes(guide, modes)
    samples = []
    for depth, width, arc in shapes:
        *matrices, reach = solve_notch(guide, modes, depth, width, arc)
        advance = np.exp(1j * reach * selection.select_vector(modes.wavenumbers))
        centred = np.array([selection.select_matrix(matrix) for matrix in matrices])
        centred *= advance[:, :, None] * advance[:, None]
        centred[1] -= np.eye(MODE_COUNT)
        area_loss = compute_area_loss(depth, arc, guide.wall_ratio)
        samples.append(np.moveaxis(centred, 1, -1).reshape(-1, len(omega)) / area_loss)
    return np.array(samples)


def list_jobs(name: str) -> list[tuple[CylinderGuide, np.ndarray, list[NotchShape]]]:
    """The arguments of `sample_notches` for the table `name`: one job per section and depth."""
    node_count, jobs = count_nodes(np.sqrt(MAX_SQUARED_COORDINATES[name])), []
    shapes: list[NotchShape]
    is_symmetric = name.endswith("_symmetric")
    if name.startswith("rod"):
        omega = compute_node_frequencies(node_count, None)
        for poisson, depth in product(ROD_AXES["poisson"].nodes, ROD_AXES["depth"].nodes):
            guide = select_cylinder_guide(poisson, None, abs(omega[-1]), "axial")
            guide = replace(guide, is_symmetric=is_symmetric)
            shapes = [(depth, width, None) for width in ROD_AXES["width"].nodes]
            jobs.append((guide, omega, shapes))
        return jobs
    depths = np.round(TUBE_AXES["depth"].nodes / TUBE_DEPTH_SCALE, 12)
    for wall_ratio, depth in product(TUBE_AXES["wall_ratio"].nodes, depths):
        guide = CylinderGuide(TUBE_POISSON, wall_ratio, _TUBE_DEGREE, (0,), is_symmetric)
        shapes = [
            (min(depth, _MAX_FULL_ARC_DEPTH) if arc == 1 else depth, width, arc)
            for arc, width in product(TUBE_AXES["arc"].nodes.round(12), TUBE_AXES["width"].nodes)
        ]
        jobs.append((guide, compute_node_frequencies(node_count, wall_ratio), shapes))
    return jobs


def fit_table(name: str, samples: np.ndarray) -> Table:
    """From the `samples` of all of `list_jobs`. Truncation minimises the relative error."""
    axes = list((ROD_AXES if name.startswith("rod") else TUBE_AXES).values())
    importance = 1 / np.sqrt(np.mean(abs(samples) ** 2, axis=0))
    return Table.fit(axes, samples, _RANK, importance, np.eye(samples.shape[2])[None])


def build_table(name: str) -> Table:
    jobs = list_jobs(name)
    results = track_progress(parallel_map(sample_notches, jobs), f"Solving {name}", len(jobs))
    return fit_table(name, np.concatenate(list(results)))


if __name__ == "__main__":
    save_tables(CYLINDER_TABLES_PATH, {name: build_table(name) for name in MAX_SQUARED_COORDINATES})
