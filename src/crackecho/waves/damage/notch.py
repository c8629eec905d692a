"""A rectangular notch across the full width, cut from the top or the bottom face."""

from dataclasses import dataclass

import numpy as np

from crackecho.waves.damage.base import Scattering
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.sections.rectangle import RectangleSection
from crackecho.waves.sections.tabulated import TabulatedSection

# Thicknesses from the notch's wall to where the field is a low-order polynomial in z.
MARGIN = 0.75


@dataclass(frozen=True)
class SolvedNotch:
    """One notch, solved on its own mesh. `depth` is a fraction and `width` is in metres."""

    depth: float
    width: float
    is_bottom: bool = False

    def compute_scattering(self, section: RectangleSection) -> Scattering:
        from crackecho.waves.damage import notch_mesh  # scipy.sparse is slow to import

        mesh = notch_mesh.build_graded_mesh(self.depth, self.width / section.thickness)
        reflection, transmission = notch_mesh.solve_scattering(section.guide, section.modes, mesh)
        scattering = Scattering.from_symmetric(
            convert_to_batch(reflection),
            convert_to_batch(transmission),
            mesh.reach * section.thickness,
        )
        return scattering.flip_face(section.parity, self.is_bottom)


@dataclass(frozen=True, eq=False)
class TabulatedNotch:
    """As `SolvedNotch`, with arrays (cases,). Amplitudes are taken at the notch's centre."""

    depth: np.ndarray
    width: np.ndarray
    is_bottom: bool | np.ndarray = False

    def compute_scattering(self, section: TabulatedSection) -> Scattering:
        point = [self.depth, self.width / section.thickness, *section.coordinates]
        scattering = interpolate_scattering(section, point)
        return scattering.flip_face(section.parity, self.is_bottom)


def interpolate_scattering(section: TabulatedSection, point: list[np.ndarray]) -> Scattering:
    """From the section's `tables.slots`. `point` has one array (cases,) per axis of that table."""
    values = section.interpolate_table(section.tables.slots, point)
    mode_count = len(section.parity)
    matrices = values.reshape(mode_count, mode_count, 2, *values.shape[1:])
    return Scattering.from_symmetric(matrices[:, :, 0], matrices[:, :, 1])
