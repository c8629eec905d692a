"""Graded element edges and section bases, shared by the meshes of a rod's and a tube's notch.

The unit of length is the outer diameter.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from crackecho.waves.sections.assembly import SectionMatrices, assemble_segment, integrate_fields
from crackecho.waves.sections.basis import build_element_basis, get_gauss_rule
from crackecho.waves.sections.cylinder import RADIUS

KRYLOV_TOLERANCE = 0.03  # the last change in the interior's compliance; its error is far smaller
_FINEST_FRACTION = 0.15  # of the notch's depth or of its ligament, whichever is less
_MAX_GROWTH = 6  # from one element to the next
_MAX_ELEMENT_PHASE = 2.5  # radians of the shear wave in one element


@dataclass(frozen=True)
class Grading:
    """Elements grow geometrically from about `finest`, at a singular edge, up to `coarsest`."""

    finest: float
    coarsest: float

    @classmethod
    def from_notch(cls, depth: float, height: float, omega: np.ndarray, refinement: int) -> Grading:
        """For a notch through the fraction `depth` of `height`, at the frequencies `omega`.

        Each level of `refinement` divides the finest size by 4 and the coarsest by 1.5.
        """
        finest = _FINEST_FRACTION * height * (min(depth, 1 - depth) or 1)
        coarsest = min(_MAX_ELEMENT_PHASE / abs(omega).max(), RADIUS)
        return cls(finest / 4**refinement, coarsest / 1.5**refinement)

    def compute_edges(self, length: float) -> np.ndarray:
        """Distances from the singular edge, from 0 to `length`."""
        graded_length = min(length, self.coarsest)
        level_count = max(math.ceil(math.log(graded_length / self.finest, _MAX_GROWTH) - 0.3), 0)
        graded = np.geomspace(graded_length, self.finest, level_count + 1)[::-1]
        uniform = np.linspace(graded_length, length, math.ceil(length / self.coarsest - 0.2) or 1)
        return np.concatenate([[0], graded[:-1], uniform[:-1], [length]])

    def compute_edges_around(self, corner: float, low: float, high: float) -> np.ndarray:
        """From `low` to `high`, graded towards a `corner` strictly between them."""
        below, above = self.compute_edges(corner - low), self.compute_edges(high - corner)
        return corner + np.append(-below[:0:-1], above)


def get_odd_components(is_symmetric: bool) -> tuple[bool, bool, bool]:
    """Whether u, w (or u_r) and v (or u_θ) are odd about the plane y = 0."""
    return not is_symmetric, not is_symmetric, is_symmetric


def embed_components(components: Sequence[Sequence[Any]]) -> list[list[sparse.csr_array]]:
    """Each component's (points, its own unknowns) matrices, widened to all the unknowns."""
    starts = np.cumsum([0, *(matrices[0].shape[1] for matrices in components)])
    return [
        [
            sparse.csr_array(matrix) @ sparse.eye_array(matrix.shape[1], starts[-1], k=start)
            for matrix in matrices
        ]
        for matrices, start in zip(components, starts[:-1], strict=True)
    ]


def assemble_half_section(
    fields: Any, weights: np.ndarray, poisson: float, axial_count: int
) -> SectionMatrices:
    """The whole section's matrices, from the quadrature `weights` of its half y > 0."""
    lame, doubled = 2 * poisson / (1 - 2 * poisson), 2 * weights
    return integrate_fields(fields, lame * doubled, doubled, doubled, axial_count)


def extrude_section(
    section: SectionMatrices, edges: np.ndarray, order: int
) -> tuple[sparse.csr_array, sparse.csr_array]:
    """The stiffness and mass of elements of this `order` between `edges` along x."""
    return assemble_segment(section, build_element_basis(edges, order, get_gauss_rule(order + 1)))
