"""Building the tables of modes and notch scattering from direct solves."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.damage.notch_mesh import build_graded_mesh, solve_scattering
from crackecho.waves.sections.assembly import WidthBasis
from crackecho.waves.sections.modes import Modes
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.tables.axial import compute_axial_terms, get_axial_nodes
from crackecho.waves.tables.cache import load_or_build_tables
from crackecho.waves.tables.interpolation import Axis, Table, get_omega_nodes
from crackecho.waves.tables.storage import A0, A1, S0, SHIPPED_PATH, Tables, save_tables
from crackecho.waves.transducers import compute_bending_gain

_SHIPPED_SLOT_RANK, _AXIAL_RANK = 96, 24


@cache
def load_plane_tables(poisson: float, slot_width: float, depths: tuple[float, float]) -> Tables:
    """Plane-stress tables for one Poisson's ratio and slot width (in thicknesses)."""

    def build_tables() -> dict[str, Table]:
        beam_axes = [Axis.from_value(poisson), Axis.from_value(0.0)]
        depth_axis = Axis.from_depths(*depths, min_count=6, nodes_per_log_odds=5.5)
        axes = [depth_axis, Axis.from_value(slot_width), *beam_axes]
        samples = np.array([sample_notch(*point[:3]) for point in list_grid_points(axes)])
        return {"modes": _build_mode_table(beam_axes), "slots": Table.fit(axes, samples)}

    key = f"plane {np.array([poisson, slot_width, *depths], float).tolist()}"
    return Tables(**load_or_build_tables(key, build_tables))


@limit_to_one_thread()
def build_shipped_tables() -> Tables:
    """Tables over every beam and notch that diagnosis covers. This takes a few minutes."""
    poisson = Axis(0.2, 0.42, 3)
    plane = [Axis(0.02, 0.8, 27, stencil=4), Axis(0.03, 1.1, 10, "root", stencil=4), poisson]
    width = Axis(0, 10, 5, "saturating")
    # The width's effect is small and smooth, so it is solved on a coarser grid.
    coarse = [replace(axis, count=n) for axis, n in zip(plane, (14, 5, 2), strict=True)]
    points = track_progress(list_grid_points(plane), "Slots")
    plane_samples = np.array([sample_notch(*point) for point in points])
    sample_shape = plane_samples.shape[1:]
    points = track_progress(list_grid_points([*coarse, width]), "Widths")
    effect = np.array([_compute_width_effect(*point) for point in points])
    effect = effect.reshape(*(axis.count for axis in coarse), width.count, *sample_shape)
    weights = [axis.compute_weights(fine.nodes) for axis, fine in zip(coarse, plane, strict=True)]
    effect = np.einsum("ai,bj,ck,ijk...->abc...", *weights, effect, optimize=True)
    samples = np.concatenate(
        plane_samples[:, None] + effect.reshape(-1, width.count, *sample_shape)
    )
    return Tables(
        modes=_build_mode_table([poisson, replace(width, count=12)]),
        slots=Table.fit([*plane, width], samples, _SHIPPED_SLOT_RANK, _compute_importance()),
        axial=_build_axial_table(poisson),
        ends=_build_end_table(poisson),
    )


def list_grid_points(axes: Sequence[Axis]) -> list[tuple[Any, ...]]:
    """All combinations of the axes' nodes, in the order that `Table.fit` expects."""
    return list(itertools.product(*(axis.nodes for axis in axes)))


def sample_notch(
    depth: float, slot_width: float, poisson: float, omega: np.ndarray | None = None
) -> np.ndarray:
    """One plane-stress row (quantities, frequencies) of `Tables.slots`, by a direct solve."""
    return _solve_notch_row(_get_plane_waveguide(poisson), depth, slot_width, 2, omega)


def sample_modes(
    modes: Modes, columns: list[int], top_row: np.ndarray, load: np.ndarray
) -> np.ndarray:
    """One row of `Tables.modes`, (modes, quantities, frequencies), from these `columns`."""
    gain = compute_bending_gain(modes.omega[:, None])
    launched = [modes.compute_launch_amplitudes(load, at_end) / gain for at_end in (False, True)]
    quantities = np.array([modes.wavenumbers, top_row @ modes.shapes, *launched])
    return quantities[..., columns].transpose(2, 0, 1)


def solve_scaled_modes(guide: Waveguide, omega: np.ndarray) -> tuple[Modes, list[int]]:
    """All modes, and the columns of A0, S0 and A1, which are scaled to vary smoothly with omega."""
    modes = guide.solve_modes(omega)
    columns = [0, guide.flexural.sum(), 1]
    gauges = np.array([guide.get_coefficient_row(*entry) for entry in ((1, 0), (0, 0), (0, 1))])
    scale = np.ones_like(modes.wavenumbers)
    scale[:, columns] = np.einsum("mu,fum->fm", gauges, modes.shapes[:, :, columns])
    scale[:, 1] /= np.sqrt(omega)
    shapes, forces = modes.shapes / scale[:, None], modes.forces / scale[:, None]
    return replace(modes, shapes=shapes, forces=forces), columns


@cache
def solve_modes_at_nodes(guide: Waveguide) -> tuple[Modes, list[int]]:
    """`solve_scaled_modes` at the tables' frequencies."""
    return solve_scaled_modes(guide, get_omega_nodes())


def solve_wide_mode(mode: int, poisson: float, width: float, omega: np.ndarray) -> np.ndarray:
    """The wavenumber and top-face displacement (2, frequencies) in a beam of finite `width`."""
    guide = Waveguide(poisson, across=WidthBasis(width, 6))
    modes, columns = solve_scaled_modes(guide, omega)
    return np.array([modes.wavenumbers, guide.top @ modes.shapes])[..., columns[mode]]


@cache
def _get_plane_waveguide(poisson: float) -> Waveguide:
    """One instance per `poisson`, so that its section is assembled once."""
    return Waveguide(poisson)


def _compute_importance() -> np.ndarray:
    """Weights (quantities, frequencies) that prioritise A0 and S0 below A1's cut-on."""
    mode_weights = np.array([1, 0.5, 0.02])
    pair_weights = np.repeat(np.outer(mode_weights, mode_weights), 2)
    return np.outer(pair_weights, 1 / (1 + (get_omega_nodes() / 2) ** 8))


def _solve_notch_row(
    guide: Waveguide, depth: float, width: float, levels: int, omega: np.ndarray | None = None
) -> np.ndarray:
    modes, columns = (
        solve_modes_at_nodes(guide) if omega is None else solve_scaled_modes(guide, omega)
    )
    mesh = build_graded_mesh(depth, width, levels)
    to_centre = np.exp(1j * modes.wavenumbers[:, columns] * mesh.reach)
    matrices = np.stack(solve_scattering(guide, modes, mesh), axis=-1)[:, columns][:, :, columns]
    matrices *= to_centre[:, :, None, None] * to_centre[:, None, :, None]
    return matrices.reshape(len(matrices), -1).T


@cache
def _solve_coarse_row(depth: float, slot_width: float, poisson: float, width: float) -> np.ndarray:
    guide = Waveguide(poisson, 4, WidthBasis(width, 2, inertia=False))
    return _solve_notch_row(guide, depth, slot_width, levels=1)


def _compute_width_effect(
    depth: float, slot_width: float, poisson: float, width: float
) -> np.ndarray:
    """The change that a finite width makes to A0's and S0's scattering, without its resonances."""
    wide, plane = (_solve_coarse_row(depth, slot_width, poisson, value) for value in (width, 0.0))
    effect = (wide - plane).reshape(3, 3, 2, -1)
    effect[A1] = effect[:, A1] = 0
    return effect.reshape(wide.shape)


def _build_mode_table(axes: list[Axis]) -> Table:
    samples = []
    for poisson, width in list_grid_points(axes):
        guide = Waveguide(poisson)
        row = sample_modes(*solve_modes_at_nodes(guide), guide.top, guide.load)
        if width:
            row[A0, :2] = solve_wide_mode(A0, poisson, width, get_omega_nodes())
        samples.append(np.concatenate(row))
    return Table.fit(axes, np.array(samples))


def _build_axial_table(poisson: Axis) -> Table:
    axes = [replace(poisson, count=7), Axis(0, 10, 21, "saturating", stencil=4)]
    samples = [
        solve_wide_mode(S0, ratio, width, get_axial_nodes(width)) / get_axial_nodes(width)
        for ratio, width in track_progress(list_grid_points(axes), "S0")
    ]
    terms = compute_axial_terms(get_axial_nodes(0)[None], np.zeros(1))
    return Table.fit(axes, np.array(samples), _AXIAL_RANK, terms=terms)


def _build_end_table(poisson: Axis) -> Table:
    samples = []
    for ratio in poisson.nodes:
        modes, columns = solve_modes_at_nodes(Waveguide(ratio))
        reflection = modes.compute_reflection()[:, columns][:, :, columns]
        samples.append(reflection.reshape(len(reflection), -1).T)
    return Table.fit([poisson], np.array(samples))


if __name__ == "__main__":
    save_tables(SHIPPED_PATH, vars(build_shipped_tables()))
