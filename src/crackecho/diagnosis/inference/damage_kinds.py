"""The kinds of damage that are fitted, with their priors. A new kind is one more row here."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from crackecho.diagnosis.result import DefectKind
from crackecho.waves.damage.base import Scattering
from crackecho.waves.damage.notch import TabulatedNotch
from crackecho.waves.damage.thinning import TabulatedThinning
from crackecho.waves.damage.through_tables import TabulatedHole, TabulatedSideCut
from crackecho.waves.matrices import build_diagonal_matrix
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.tables.storage import Tables, load_shipped_tables

type ScatteringModel = Callable[[TabulatedSection, np.ndarray, np.ndarray], Scattering]

ANY_CUT_WIDTH = (0.2e-3, 3e-3)
_COMMON_CUT_WIDTH = 2e-3  # the beam paper's
_CUT_WIDTH_TOLERANCE = 1.3  # a factor on a stated or common width
_LONGEST_THINNING = 55e-3


@dataclass(frozen=True)
class DamageKind:
    """A `model` takes a size, which is a fraction of the section, and an extent in thicknesses.

    The extent is log-uniform in `extent_range`, in metres, where None stands for one thickness.
    Its scattering is nearly linear over an `extent_step` of the extent's logarithm.
    `echo_error` is the relative deviation of a real defect's A0 reflection from the model's.
    """

    name: DefectKind
    probability: float
    model: ScatteringModel
    size_range: tuple[float, float]
    extent_range: tuple[float | None, float]
    extent_step: float = 0.15
    echo_error: float = 0.025

    def decode_size(self, logit: np.ndarray | float) -> np.ndarray:
        low, high = self.size_range
        return low + (high - low) / (1 + np.exp(-logit))

    def decode_extent(self, logit: float, thickness: float) -> tuple[float, float, float]:
        """The log of the extent in thicknesses, and its slopes by `logit` and log `thickness`."""
        low, high = self.extent_range
        share, span = 1 / (1 + math.exp(-logit)), math.log(high / (low or thickness))
        log_extent = math.log(high / thickness) - span * (1 - share)
        return log_extent, span * share * (1 - share), -1 if low else -share


@cache
def list_damage_kinds(slot_mm: float | None) -> tuple[DamageKind, ...]:
    """The first is the most probable notch. A stated `slot_mm` replaces the unknown width."""
    width = _COMMON_CUT_WIDTH if slot_mm is None else slot_mm / 1e3
    widths = (width / _CUT_WIDTH_TOLERANCE, width * _CUT_WIDTH_TOLERANCE)
    notches = [(widths, 0.65)] if slot_mm else [(widths, 0.45), (ANY_CUT_WIDTH, 0.2)]
    return (
        *(DamageKind("notch", share, _scatter_notch, (0.02, 0.8), span) for span, share in notches),
        DamageKind(
            "thinning", 0.15, _scatter_thinning, (0.02, 0.7), (None, _LONGEST_THINNING), 0.025, 0.04
        ),
        DamageKind("through", 0.1, scatter_hole, (0.02, 0.7), widths, 10, 0.08),
        DamageKind("through", 0.1, _scatter_side_cut, (0.02, 0.7), ANY_CUT_WIDTH, 0.15, 0.08),
        DamageKind("unknown", 1e-4, _scatter_unknown, (0, 1), (1e-3, 50e-3)),
    )


@cache
def load_two_mode_tables() -> Tables:
    return load_shipped_tables().drop_a1()


def build_section(
    frequencies: np.ndarray,
    transit: np.ndarray | float,
    width: np.ndarray | float,
    poisson: np.ndarray | float,
) -> TabulatedSection:
    """A0 and S0 of lossless beams of unit thickness. The last three broadcast to (cases,).

    `transit` is the real thickness over the shear speed in seconds, and `width` is in thicknesses.
    """
    transit, width, poisson = np.broadcast_arrays(transit, width, poisson)
    omega = 2 * np.pi * np.outer(transit, frequencies)
    return TabulatedSection(load_two_mode_tables(), omega, np.ones(len(omega)), [poisson, width])


def scatter_hole(section: TabulatedSection, size: np.ndarray, _extent: np.ndarray) -> Scattering:
    """A hole's extent is its diameter, which follows from its size."""
    return TabulatedHole(size).compute_scattering(section)


def _scatter_notch(section: TabulatedSection, size: np.ndarray, extent: np.ndarray) -> Scattering:
    return TabulatedNotch(size, extent).compute_scattering(section)


def _scatter_thinning(
    section: TabulatedSection, size: np.ndarray, extent: np.ndarray
) -> Scattering:
    return TabulatedThinning(size, extent).compute_scattering(section)


def _scatter_side_cut(
    section: TabulatedSection, size: np.ndarray, extent: np.ndarray
) -> Scattering:
    return TabulatedSideCut(size, extent).compute_scattering(section)


def _scatter_unknown(section: TabulatedSection, size: np.ndarray, extent: np.ndarray) -> Scattering:
    """A lossless reflector of A0 alone, whose echo scales as frequency to the log of `extent`."""
    relative = section.omega / section.omega[:, section.omega.shape[1] // 2, None].real
    ratio = (size / np.sqrt(1 - size**2))[:, None] * relative ** np.log(extent)[:, None]
    transmission = (1 / np.sqrt(1 + ratio**2)).astype(np.complex64)
    reflection = (1j * ratio * transmission).astype(np.complex64)
    return Scattering.from_symmetric(
        build_diagonal_matrix(np.array([reflection, np.zeros_like(reflection)])),
        build_diagonal_matrix(np.array([transmission, np.ones_like(reflection)])),
    )
