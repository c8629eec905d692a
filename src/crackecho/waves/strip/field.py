"""The axial displacement anywhere in a strip, from the modal amplitudes of its wave field.

Dimensionless, as in `sections.modes`, with the strip's width as the unit of length.
"""

from collections.abc import Sequence

import numpy as np
from numpy.polynomial import legendre

from crackecho.waves.propagation import WaveField
from crackecho.waves.sections.modes import Modes
from crackecho.waves.strip.piece import Piece


def compute_axial_displacement(
    field: WaveField, modes: Modes, pieces: Sequence[Piece], x: np.ndarray, y: np.ndarray
) -> np.ndarray:
    """(frequencies, x, y), NaN in a hole. `pieces` has the mesh of each scatterer of the chain."""
    values = np.empty((len(modes.omega), len(x), len(y)), complex)
    faces = [face for item in field.chain.scatterers for face in (item.start, item.stop)]
    regions = np.searchsorted(np.array(faces), x)  # even: a span; odd: a piece
    for region in np.unique(regions):
        index, is_piece = divmod(region, 2)
        is_inside = regions == region
        if is_piece:
            scatterer = field.chain.scatterers[index]
            ports = _compute_motions(field, modes, np.array([scatterer.start, scatterer.stop]))
            grid = np.meshgrid(x[is_inside] - scatterer.location, y, indexing="ij")
            values[:, is_inside] = (
                pieces[index]
                .compute_displacement(
                    modes.omega, ports.reshape(len(ports), -1), np.reshape(grid, (2, -1)).T
                )
                .reshape(len(ports), -1, len(y))
            )
        else:
            coefficients = _compute_motions(field, modes, x[is_inside])[..., : modes.axial]
            values[:, is_inside] = coefficients @ legendre.legvander(2 * y, modes.axial - 1).T
    return values


def _compute_motions(field: WaveField, modes: Modes, x: np.ndarray) -> np.ndarray:
    """The Legendre coefficients U, as (frequencies, x, U), at points outside the pieces."""
    rightward, leftward = field.compute_amplitudes(x[:, None])
    assert rightward is not None and leftward is not None, "a strip has two reflecting ends"
    return rightward.T @ modes.shapes.mT + leftward.T @ (modes.mirror * modes.shapes).mT
