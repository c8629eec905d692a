"""Tabulated A0 and S0 scattering by a centred hole or a side cut.

Each mode is tabulated over its frequency ratio: omega over the cut-on of its family's next mode.
That keeps the resonances near one coordinate as the beam's width changes. They are sharp, so the
frequency basis is a cubic spline in the ratio's square root, whose errors stay local.
"""

from dataclasses import dataclass

import numpy as np

from crackecho.waves.damage.base import Scattering
from crackecho.waves.damage.storage import load_damage_tables
from crackecho.waves.matrices import build_diagonal_matrix
from crackecho.waves.sections.tabulated import TabulatedSection

_INTERVAL_COUNT = 93
_MIN_ROOT, _MAX_ROOT = 0.002**0.5, 1.5**0.5  # ratios outside take the values at these limits
# Rows: powers of the offset within an interval. Columns: the four B-splines that cover it.
_SPLINE_COEFFICIENTS = (
    np.array([[1, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]], np.float32) / 6
)


@dataclass(frozen=True, eq=False)
class TabulatedHole:
    """As `through.Hole`, for a section with A0 and S0 alone and a beam width above zero.

    `area_loss` (cases,) is the diameter over the beam's width, from 0.02 to 0.7. Amplitudes are
    taken at the hole's centre.
    """

    area_loss: np.ndarray

    def compute_scattering(self, section: TabulatedSection) -> Scattering:
        return _interpolate_scattering(section, "hole", [self.area_loss])


@dataclass(frozen=True, eq=False)
class TabulatedSideCut:
    """As `through.SideCut`, with the conventions of `TabulatedHole`.

    `width` (cases,) is in metres, from 0.005 to 0.4 of the beam's width. The energy that the cut
    converts to torsion and lateral bending is lost.
    """

    area_loss: np.ndarray
    width: np.ndarray

    def compute_scattering(self, section: TabulatedSection) -> Scattering:
        width_ratio = self.width / (section.thickness * section.coordinates[1])
        return _interpolate_scattering(section, "side_cut", [self.area_loss, width_ratio])


def estimate_cut_ons(poisson: np.ndarray, beam_width: np.ndarray) -> np.ndarray:
    """The omega (2, cases) at which the next flexural and the next extensional mode cut on.

    `beam_width` is in thicknesses. The first row is a smooth minimum of A1's cut-on, π, and that of
    bending across the width: a free-free plate strip's frequency, corrected for shear and rotary
    inertia. The second is the cut-on of lateral shear.
    """
    shear_correction = np.sqrt(beam_width**2 + 4.6 + 1 / (1 - poisson))
    across_width = 22.37 / np.sqrt(6 * (1 - poisson)) / (beam_width * shear_correction)
    return np.array([(np.pi**-8 + across_width**-8) ** -0.125, np.pi / beam_width])


def get_ratio_nodes() -> np.ndarray:
    """The frequency ratios to sample: the spline's knots, and the middle of each end interval."""
    knots = np.sort([*range(_INTERVAL_COUNT + 1), 0.5, _INTERVAL_COUNT - 0.5])
    return np.interp(knots, (0, _INTERVAL_COUNT), (_MIN_ROOT, _MAX_ROOT)) ** 2


def compute_spline_terms(ratios: np.ndarray) -> np.ndarray:
    """The B-splines (cases, terms, frequencies) at real frequency `ratios` (cases, frequencies)."""
    scaled = (np.sqrt(ratios.ravel()) - _MIN_ROOT) * (_INTERVAL_COUNT / (_MAX_ROOT - _MIN_ROOT))
    position = scaled.clip(0, _INTERVAL_COUNT)
    interval = np.minimum(np.floor(position), _INTERVAL_COUNT - 1)
    weights = np.vander(position - interval, 4, increasing=True) @ _SPLINE_COEFFICIENTS
    terms = np.zeros((ratios.size, _INTERVAL_COUNT + 3), np.float32)
    terms[np.arange(ratios.size)[:, None], interval.astype(int)[:, None] + np.arange(4)] = weights
    return terms.reshape(*ratios.shape, -1).mT


def _interpolate_scattering(
    section: TabulatedSection, table_name: str, damage_point: list[np.ndarray]
) -> Scattering:
    """The table's quantities are A0's reflection and transmission, then S0's."""
    poisson, beam_width = section.coordinates
    table, point = load_damage_tables()[table_name], [1 / beam_width, poisson, *damage_point]
    cut_ons = estimate_cut_ons(poisson, beam_width).T.astype(np.float32)
    # One interpolation serves both modes: A0's frequency ratios, followed by S0's.
    ratios = (section.omega.real[:, None] / cut_ons[:, :, None]).reshape(len(cut_ons), -1)
    at_a0, at_s0 = np.split(table.interpolate_values(point, compute_spline_terms(ratios)), 2, -1)
    reflection, transmission = section.continue_to_complex(np.stack([at_a0[:2], at_s0[2:]], axis=1))
    return Scattering.from_symmetric(
        build_diagonal_matrix(reflection), build_diagonal_matrix(transmission)
    )
