"""The longest time step at which central differences stay stable on a mesh."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import eigh
from scipy.ndimage import binary_dilation

from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.hobm.elements import NODES, Element, Layering
from crackecho.waves.hobm.mesh import Mesh


@limit_to_one_thread()
def compute_stable_step(mesh: Mesh) -> float:
    """Return the longest time step, in seconds, that is guaranteed to be stable.

    A mesh's highest eigenfrequency is at most the highest of its segments'. A slot and its
    neighbours form one segment, since a short element alone would give a needlessly low bound.
    """
    near_slot = binary_dilation([element.depth > 0 for element in mesh.elements])
    segments: set[tuple[Element, ...]] = set()
    for is_near_slot, indices in itertools.groupby(range(len(near_slot)), near_slot.__getitem__):
        undamped = [replace(mesh.elements[index], damping=0) for index in indices]
        segments.update([tuple(undamped)] if is_near_slot else zip(undamped))
    return (
        2
        * mesh.time_unit
        / max(_compute_highest_omega(mesh.layering, segment) for segment in segments)
    )


def _compute_highest_omega(layering: Layering, elements: Sequence[Element]) -> float:
    size = len(layering.load)
    unknown_count = size * ((NODES - 1) * len(elements) + 1)
    stiffness, mass = matrices = np.zeros((2, unknown_count, unknown_count))
    for index, element in enumerate(elements):
        block = slice(size * (NODES - 1) * index, size * ((NODES - 1) * index + NODES))
        matrices[:, block, block] += layering.assemble_element(element)
    return math.sqrt(
        eigh(stiffness, mass, eigvals_only=True, subset_by_index=[unknown_count - 1] * 2)[0]
    )
