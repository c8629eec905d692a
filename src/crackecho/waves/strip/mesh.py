"""Graded triangles for a short piece of strip, in units of its width.

The piece spans ±`half_length` by ±0.5. Points come from a quadtree, and SciPy's Delaunay
triangulation joins them; boundary segments are halved until it contains them all.
"""

from collections.abc import Callable

import numpy as np
from scipy.spatial import Delaunay, KDTree
from skfem import MeshTri

# Element sizes at a refinement of 1: far from the hole, and at a corner, where stress is singular.
MAX_SIZE, CORNER_SIZE = 0.09, 0.002
SIZE_GROWTH = 0.6
ROUND_VERTICES = 96

type SizeField = Callable[[np.ndarray], np.ndarray]


def is_inside_polygon(outline: np.ndarray, points: np.ndarray, margin: float = 0.0) -> np.ndarray:
    """Which `points` (n, 2) lie in a convex, anticlockwise `outline`, or within `margin` of it."""
    sides = np.roll(outline, -1, axis=0) - outline
    normals = sides[:, ::-1] * [1, -1] / np.linalg.norm(sides, axis=1, keepdims=True)
    return (points @ normals.T - (outline * normals).sum(axis=1)).max(axis=1) < margin


def build_band_mesh(half_length: float, half_band: float, refinement: float) -> MeshTri:
    """A piece whose mesh has lines at ±`half_band`."""
    edges = np.array([-half_length, -half_band, half_band, half_length])
    counts = np.ceil(np.diff(edges) * refinement / MAX_SIZE).astype(int)
    x = np.interp(np.arange(counts.sum() + 1), np.cumsum([0, *counts]), edges)
    return MeshTri.init_tensor(x, np.linspace(-0.5, 0.5, int(refinement / MAX_SIZE) + 2))


def build_hole_mesh(half_length: float, outline: np.ndarray, refinement: float) -> MeshTri:
    """A piece with a convex hole, its elements growing away from the outline's vertices."""
    size = _build_size_field(outline, refinement)
    frame = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) * [half_length, 0.5]
    loops = [_subdivide_loop(loop, size) for loop in (frame, outline)]
    seeds = _build_quadtree(half_length, size)
    is_clear = KDTree(np.concatenate(loops)).query(seeds)[0] > 0.7 * size(seeds)
    seeds = seeds[is_clear & ~is_inside_polygon(outline, seeds)]
    while True:
        points = np.concatenate([*loops, seeds])
        triangles = Delaunay(points).simplices
        missing = _find_missing_segments(triangles, [len(loop) for loop in loops])
        if not any(segments.any() for segments in missing):
            break
        loops = [
            _bisect_segments(loop, segments) for loop, segments in zip(loops, missing, strict=True)
        ]
    # Collinear points of the outline can form a triangle of no area; the margin drops it too.
    metal = triangles[~is_inside_polygon(outline, points[triangles].mean(axis=1), 1e-9)]
    return MeshTri(np.ascontiguousarray(points.T), np.ascontiguousarray(metal.T))


def _build_size_field(outline: np.ndarray, refinement: float) -> SizeField:
    side = np.linalg.norm(outline[1] - outline[0])
    smallest = CORNER_SIZE if len(outline) == 4 else 1.5 * side * refinement
    vertices = KDTree(outline)
    return lambda points: (
        np.minimum(smallest + SIZE_GROWTH * vertices.query(points)[0], MAX_SIZE) / refinement
    )


def _bisect_segments(loop: np.ndarray, segments: np.ndarray) -> np.ndarray:
    middles = (loop + np.roll(loop, -1, axis=0)) / 2
    return np.insert(loop, np.flatnonzero(segments) + 1, middles[segments], axis=0)


def _subdivide_loop(loop: np.ndarray, size: SizeField) -> np.ndarray:
    sides = np.roll(loop, -1, axis=0) - loop
    too_long = np.linalg.norm(sides, axis=1) > 1.2 * size(loop + sides / 2)
    return _subdivide_loop(_bisect_segments(loop, too_long), size) if too_long.any() else loop


def _build_quadtree(half_length: float, size: SizeField) -> np.ndarray:
    """The centres of cells that are split in four until they are within the size field."""
    columns = max(1, round(2 * half_length))
    cell = np.array([2 * half_length / columns, 1.0])
    centres = (np.arange(columns)[:, None] - (columns - 1) / 2) * [cell[0], 0]
    quarters = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 4
    leaves = []
    while len(centres):
        split = cell.max() > 1.4 * size(centres)
        leaves.append(centres[~split])
        centres = (centres[split, None] + quarters * cell).reshape(-1, 2)
        cell = cell / 2
    return np.concatenate(leaves)


def _find_missing_segments(triangles: np.ndarray, counts: list[int]) -> list[np.ndarray]:
    """For each loop, whose points come first and in order, the segments that no triangle has."""

    def encode_edges(ends: np.ndarray) -> np.ndarray:
        following = np.roll(ends, -1, axis=-1)
        return np.minimum(ends, following) * 2**31 + np.maximum(ends, following)

    present = encode_edges(triangles.astype(np.int64))
    loops = np.split(np.arange(sum(counts)), np.cumsum(counts)[:-1])
    return [~np.isin(encode_edges(loop), present) for loop in loops]
