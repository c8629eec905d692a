"""Building the shipped tables of thinning, holes and side cuts from direct solves.

Dimensionless, as in `sections.modes`. `python -m crackecho.waves.damage.building` rebuilds them.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache

import numpy as np

from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.damage.notch import MARGIN
from crackecho.waves.damage.plan_mesh import (
    PlanMesh,
    build_hole_mesh,
    build_side_cut_mesh,
    solve_through_scattering,
)
from crackecho.waves.damage.step_mesh import build_thin_waveguide, solve_step
from crackecho.waves.damage.storage import DAMAGE_TABLES_PATH
from crackecho.waves.damage.thinning import OUTER_PORT_COUNT
from crackecho.waves.damage.through_tables import (
    compute_spline_terms,
    estimate_cut_ons,
    get_ratio_nodes,
)
from crackecho.waves.sections.assembly import FullWidthBasis, WidthBasis
from crackecho.waves.sections.modes import Modes, solve_modes
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.tables.building import (
    list_grid_points,
    solve_modes_at_nodes,
    solve_scaled_modes,
)
from crackecho.waves.tables.interpolation import Axis, Table, get_omega_nodes
from crackecho.waves.tables.storage import A0, A1, S0, save_tables

# Depth, Poisson's ratio and beam width.
_STEP_AXES = [Axis(0.02, 0.75, 9), Axis(0.2, 0.42, 3), Axis(0, 10, 6, "saturating")]
# Thickness over beam width, Poisson's ratio, area loss, and a cut's width over the beam's. The
# beam's axes come first, so that successive nodes share their modes.
_HOLE_AXES = [Axis(1 / 6, 1.25, 12, stencil=4), Axis(0.2, 0.42, 3), Axis(0.02, 0.7, 18, stencil=4)]
_SIDE_CUT_AXES = [
    Axis(1 / 6, 1.25, 8, stencil=4),
    Axis(0.2, 0.42, 3),
    Axis(0.02, 0.7, 17),
    Axis(0.005, 0.4, 4, "root"),
]
_STEP_RANK, _HOLE_RANK, _SIDE_CUT_RANK = 64, 96, 64
_ELEMENT_ORDER = 4


@limit_to_one_thread()
def build_damage_tables() -> dict[str, Table]:
    """The tables of `storage.load_damage_tables`. This takes several minutes."""
    step = _sample_grid(sample_step, _STEP_AXES, "Steps")
    hole = _sample_grid(sample_hole, _HOLE_AXES, "Holes")
    side_cut = _sample_grid(sample_side_cut, _SIDE_CUT_AXES, "Side cuts")
    # Compression favours the frequencies below the cut-ons, where the values are smooth.
    step_importance = 1 / (1 + (get_omega_nodes() / 2.6) ** 16)
    importance = 0.02 + 1 / (1 + (get_ratio_nodes() / 0.8) ** 16)
    terms = compute_spline_terms(get_ratio_nodes()[None])
    return {
        "step": Table.fit(_STEP_AXES, step, _STEP_RANK, step_importance),
        "hole": Table.fit(_HOLE_AXES, hole, _HOLE_RANK, importance, terms),
        "side_cut": Table.fit(_SIDE_CUT_AXES, side_cut, _SIDE_CUT_RANK, importance, terms),
    }


def sample_step(depth: float, poisson: float, beam_width: float) -> np.ndarray:
    """One row (quantities, frequencies) of the `step` table.

    It holds the scattering matrix between the ports of `thinning`, with amplitudes at the step,
    then the thin section's three wavenumbers over the beam's. As in the notch's table, the matrix
    is that of plane stress, plus the width's effect on A0 and S0 from a coarser mesh.
    """
    matrix, wavenumbers = _solve_step_ports(Waveguide(poisson), depth, 2)
    wide, plane = (
        _solve_step_ports(Waveguide(poisson, 4, WidthBasis(width, 2, inertia=False)), depth, 1)[0]
        for width in (beam_width, 0.0)
    )
    width_effect = wide - plane
    width_effect[OUTER_PORT_COUNT + A1] = width_effect[:, OUTER_PORT_COUNT + A1] = 0
    thin_wavenumbers = wavenumbers[OUTER_PORT_COUNT:].copy()
    guide = Waveguide(poisson, 4, WidthBasis(beam_width, 6))
    thin_wavenumbers[A0] = _solve_a0_wavenumber(guide, depth)
    outer_a0 = _solve_a0_wavenumber(guide, 0.0)
    ratios = thin_wavenumbers / [outer_a0, wavenumbers[S0], outer_a0]
    return np.concatenate([*(matrix + width_effect), ratios])


def sample_hole(aspect: float, poisson: float, area_loss: float) -> np.ndarray:
    """One row of the `hole` table. `aspect` is the thickness over the beam's width."""
    guide = Waveguide(poisson, 3, WidthBasis(1 / aspect, 4))
    return _sample_through(guide, build_hole_mesh(area_loss, 1 / aspect, _ELEMENT_ORDER))


def sample_side_cut(
    aspect: float, poisson: float, area_loss: float, width_ratio: float
) -> np.ndarray:
    """As `sample_hole`. `width_ratio` is the cut's width over the beam's."""
    guide = Waveguide(poisson, 3, FullWidthBasis(1 / aspect, 3))
    mesh = build_side_cut_mesh(area_loss, width_ratio / aspect, 1 / aspect, _ELEMENT_ORDER)
    return _sample_through(guide, mesh)


def _sample_grid(sample: Callable[..., np.ndarray], axes: Sequence[Axis], label: str) -> np.ndarray:
    return np.array([sample(*point) for point in track_progress(list_grid_points(axes), label)])


@cache
def _solve_step_ports(guide: Waveguide, depth: float, levels: int) -> tuple[np.ndarray, np.ndarray]:
    """The scattering matrix (ports, ports, frequencies) at the step, and the ports' wavenumbers."""
    modes, columns = solve_modes_at_nodes(guide)
    thin_guide = build_thin_waveguide(guide, depth)
    thin_modes, _ = solve_scaled_modes(thin_guide, modes.omega * (1 - depth))
    ports = np.append(columns[:OUTER_PORT_COUNT], np.add(columns, len(guide.load)))
    wavenumbers = np.hstack([modes.wavenumbers, thin_modes.wavenumbers / (1 - depth)]).T[ports]
    matrix = np.moveaxis(solve_step(guide, modes, thin_modes, depth, levels), 0, -1)
    to_step = np.exp(1j * wavenumbers * MARGIN)
    return matrix[np.ix_(ports, ports)] * to_step[:, None] * to_step, wavenumbers


@cache
def _solve_a0_wavenumber(guide: Waveguide, depth: float) -> np.ndarray:
    """In the section that remains under a cut of `depth`, per thickness of the whole beam."""
    thin_guide = build_thin_waveguide(guide, depth)
    modes = solve_modes(thin_guide.section, get_omega_nodes() * (1 - depth), thin_guide.flexural)
    return modes.wavenumbers[:, 0] / (1 - depth)


def _sample_through(guide: Waveguide, mesh: PlanMesh) -> np.ndarray:
    """A0's reflection and transmission about the centre, then S0's: (4, frequency ratios)."""
    rows = []
    for mode in (A0, S0):
        modes, columns = _solve_modes_at_ratios(guide, mode)
        indices = np.arange(len(columns))
        to_centre = np.exp(2j * modes.wavenumbers[indices, columns] * mesh.reach)
        for matrix in solve_through_scattering(guide, modes, mesh, (mode == A0,)):
            rows.append(matrix[indices, columns, columns] * to_centre)
    return np.array(rows)


@lru_cache(maxsize=2)
def _solve_modes_at_ratios(guide: Waveguide, mode: int) -> tuple[Modes, np.ndarray]:
    """All modes at `mode`'s frequency nodes, and its column at each."""
    cut_on = estimate_cut_ons(np.array(guide.poisson), np.array(guide.across.width))[mode]
    modes = guide.solve_modes(cut_on * get_ratio_nodes())
    # Torsion and lateral bending may come first, but have no mean transverse or axial motion.
    mean_motion = guide.get_coefficient_row(1 if mode == A0 else 0, 0) @ modes.shapes
    return modes, np.argmax(abs(mean_motion) > 1e-4 * np.linalg.norm(modes.shapes, axis=1), axis=1)


if __name__ == "__main__":
    save_tables(DAMAGE_TABLES_PATH, dict(build_damage_tables()))
