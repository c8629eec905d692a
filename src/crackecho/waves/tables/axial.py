"""The frequency coordinate in which a wide beam's S0 is tabulated.

S0 slows threefold at the section's first breathing resonance. That step moves along omega as the
width changes, so a polynomial in both converges slowly. In this coordinate it is nearly fixed.
"""

import numpy as np
from numpy.polynomial import chebyshev

from crackecho.waves.tables.interpolation import compute_chebyshev_terms

_NODE_COUNT = 28
_RESONANCE, _SHARPNESS = 4.2, 1.5
_RANGE = (0.2, 6)  # outside this range, S0 is nearly non-dispersive
_ANGLES = np.arctan((np.array(_RANGE) - _RESONANCE) / _SHARPNESS)


def get_axial_nodes(width: float) -> np.ndarray:
    """The omega of each node, for a `width` in thicknesses."""
    angles = np.interp(chebyshev.chebpts1(_NODE_COUNT), (-1, 1), _ANGLES)
    return (_RESONANCE + _SHARPNESS * np.tan(angles)) / _compute_longer_side(width)


def compute_axial_terms(omega: np.ndarray, width: np.ndarray) -> np.ndarray:
    """As `compute_frequency_terms`, for `width` (cases,)."""
    angles = np.arctan((omega * _compute_longer_side(width)[:, None] - _RESONANCE) / _SHARPNESS)
    return compute_chebyshev_terms((angles - _ANGLES[0]) / np.ptp(_ANGLES), _NODE_COUNT).swapaxes(
        0, 1
    )


def _compute_longer_side(width: float | np.ndarray) -> np.ndarray:
    """A smooth maximum of `width` and the unit thickness."""
    return np.asarray((1 + width**4) ** 0.25)
