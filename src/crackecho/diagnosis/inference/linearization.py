"""The tables, linearised about the nearest point of a fine grid, which fits share.

A table lookup costs more than the rest of the model. Steps near an optimum stay in one cell, so
each cell is looked up once. The error is second order in half a step: below 0.5 %.
"""

from collections.abc import Sequence

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import DamageKind, build_section
from crackecho.diagnosis.inference.rig import RigBases
from crackecho.waves.tables.storage import A0

_BEAM_STEP = 0.02  # in the logarithms of the transit time and of the aspect ratio
_SIZE_STEP = 0.12  # in the size's logit
_MAX_CELL_COUNT = 1000  # of defects, at about 30 kB each
_DIFFERENCE_STEP = 0.003


class LinearizedTables:
    """Lengths are in thicknesses. `beams` is (hypotheses, 3): the logarithm of the transit time
    (thickness over shear speed), that of the width, and Poisson's ratio."""

    def __init__(self, bases: RigBases) -> None:
        self.bases = bases
        self._sections: dict[tuple, np.ndarray] = {}
        self._defects: dict[tuple, np.ndarray] = {}

    def interpolate_section(self, beams: np.ndarray) -> np.ndarray:
        """(4, modes, hypotheses, frequencies): the wavenumbers, their derivatives by log frequency
        and by log width, and the sensor's weights relative to A0's."""
        cells = beams.copy()
        cells[:, :2] = _round_to_step(beams[:, :2], _BEAM_STEP)
        keys = list(map(tuple, cells.tolist()))
        if missing := [key for key in dict.fromkeys(keys) if key not in self._sections]:
            self._sections.update(
                zip(missing, self._look_up_sections(np.array(missing)), strict=True)
            )
        values = np.stack([self._sections[key] for key in keys], axis=2)
        transit_offset, width_offset, _ = (beams - cells).astype(np.float32).T[..., None]
        values[:2] += transit_offset * values[[1, 4]]
        values[0] += width_offset * values[2]
        return values[:4]

    def interpolate_defects(
        self, beams: np.ndarray, kinds: Sequence[DamageKind], sizes: np.ndarray, extents: np.ndarray
    ) -> np.ndarray:
        """(4, reflection or transmission, leaving, arriving, defects, frequencies): the matrices,
        and their derivatives by the size's logit, by log extent and by log frequency."""
        points = np.array([sizes, extents, beams[:, 0], beams[:, 1]])
        steps = [(_SIZE_STEP, kind.extent_step, _BEAM_STEP, 2 * _BEAM_STEP) for kind in kinds]
        cells = _round_to_step(points, np.transpose(steps))
        keys = list(zip(kinds, *cells.tolist(), beams[:, 2].tolist(), strict=True))
        if len(self._defects) > _MAX_CELL_COUNT:
            self._defects.clear()
        missing = [key for key in dict.fromkeys(keys) if key not in self._defects]
        for kind in {key[0] for key in missing}:
            same_kind = [key for key in missing if key[0] == kind]
            samples = self._look_up_defects(kind, np.array([key[1:] for key in same_kind]))
            self._defects.update(zip(same_kind, samples, strict=True))
        values = np.stack([self._defects[key] for key in keys], axis=-2)
        for slope, offset in zip(values[1:], (points - cells).astype(np.float32), strict=False):
            values[0] += slope * offset[:, None]
        return values

    def _look_up_sections(self, beams: np.ndarray) -> np.ndarray:
        transit, width, poisson = np.vstack([beams, beams + np.array([0, _BEAM_STEP, 0])]).T
        section = build_section(self.bases.frequencies, np.exp(transit), np.exp(width), poisson)
        wavenumbers, widened = np.split(section.wavenumbers, 2, axis=1)
        slope = self.bases.differentiate_spectra(wavenumbers)
        displacements = section.compute_displacements("transverse")[:, : len(beams)]
        width_slope, weights = (
            (widened - wavenumbers) / _BEAM_STEP,
            displacements / displacements[A0],
        )
        values = [wavenumbers, slope, width_slope, weights, self.bases.differentiate_spectra(slope)]
        return np.moveaxis(np.array(values, np.complex64), 2, 0)

    def _look_up_defects(self, kind: DamageKind, points: np.ndarray) -> np.ndarray:
        steps = _DIFFERENCE_STEP * np.eye(3, points.shape[1], -1)
        size, extent, transit, width, poisson = np.vstack(points + steps[:, None]).T
        section = build_section(self.bases.frequencies, np.exp(transit), np.exp(width), poisson)
        scattering = kind.model(section, kind.decode_size(size), np.exp(extent))
        both = np.array([scattering.left_reflection, scattering.rightward_transmission])
        matrices, *shifted = np.split(both, 3, axis=-2)
        slopes = [(other - matrices) / _DIFFERENCE_STEP for other in shifted]
        values = np.array(
            [matrices, *slopes, self.bases.differentiate_spectra(matrices)], np.complex64
        )
        return np.moveaxis(values, -2, 0)


def _round_to_step(values: np.ndarray, step: float | np.ndarray) -> np.ndarray:
    return np.round(values / step) * step
