"""Thinning: a flat-bottomed patch across the full width, on the top or the bottom face.

A patch is two steps joined by a thinner beam, so its cost does not grow with its length.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from crackecho.runtime.errors import require_within
from crackecho.waves.damage.base import Scattering
from crackecho.waves.damage.notch import MARGIN, SolvedNotch
from crackecho.waves.damage.storage import load_damage_tables
from crackecho.waves.matrices import compute_phasor, convert_to_batch
from crackecho.waves.sections.rectangle import RectangleSection, Waveguide
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.specimens import Beam, Face, require_face

# The step table's ports: A0 and S0 of the beam, then A0, S0 and A1 of the thin section.
OUTER_PORT_COUNT, PORT_COUNT = 2, 5
_PARITY_SIGNS = np.array([1, -1], np.float32)[:, None, None]


@dataclass(frozen=True)
class Thinning:
    """A patch `length` metres long, centred at `location`; `depth` is a fraction."""

    name: ClassVar[str] = "thinning"
    location: float
    depth: float
    length: float
    face: Face = "top"

    def __post_init__(self) -> None:
        require_within("the thinning's location", self.location * 1e3, 5, 20_000, "mm")
        require_within("the thinning's depth", self.depth * 100, 1, 90, "%")
        require_within("the thinning's length", self.length * 1e3, 0.5, 20_000, "mm")
        require_face("the thinning's face", self.face)

    @property
    def size(self) -> float:
        return self.depth

    def compute_reach(self, beam: Beam) -> float:
        return self.length / 2 + MARGIN * beam.thickness

    def adapt_waveguide(self, guide: Waveguide, omega: float) -> Waveguide:
        return guide

    def compute_scattering(self, section: RectangleSection) -> Scattering:
        from crackecho.waves.damage.step_mesh import solve_patch  # scipy.sparse is slow to import

        length, is_bottom = self.length / section.thickness, self.face == "bottom"
        if length < 2 * MARGIN:  # the two steps' meshes would overlap
            return SolvedNotch(self.depth, self.length, is_bottom).compute_scattering(section)
        reflection, transmission = solve_patch(section.guide, section.modes, self.depth, length)
        scattering = Scattering.from_symmetric(
            convert_to_batch(reflection),
            convert_to_batch(transmission),
            (length / 2 + MARGIN) * section.thickness,
        )
        return scattering.flip_face(section.parity, is_bottom)


@dataclass(frozen=True, eq=False)
class TabulatedThinning:
    """As `Thinning`, with arrays (cases,), for a section with A0 and S0 alone.

    `depth` is 0.02 to 0.75, and `length`, in metres, is at least one thickness. Amplitudes are
    taken at the patch's centre.
    """

    depth: np.ndarray
    length: np.ndarray
    is_bottom: bool | np.ndarray = False

    def compute_scattering(self, section: TabulatedSection) -> Scattering:
        values = section.interpolate_table(
            load_damage_tables()["step"], [self.depth, *section.coordinates]
        )
        matrix = values[: PORT_COUNT**2].reshape(PORT_COUNT, PORT_COUNT, 1, *values.shape[1:])
        outer_phases = section.wavenumbers * self.length[:, None].astype(np.float32)
        # The table has the thin section's wavenumbers over the beam's; A1's is over A0's.
        inner_phases = values[PORT_COUNT**2 :] * outer_phases[[0, 1, 0]]
        # In even or odd motion, a wave that leaves one step returns to it times ± its transfer.
        transfers = compute_phasor(inner_phases)[:, None] * _PARITY_SIGNS
        for port in reversed(range(OUTER_PORT_COUNT, PORT_COUNT)):
            transfer = transfers[port - OUTER_PORT_COUNT]
            gain = transfer / (1 - matrix[port, port] * transfer)
            matrix = matrix[:port, :port] + matrix[:port, port, None] * (gain * matrix[port, :port])
        to_centre = compute_phasor(-0.5 * outer_phases)
        even, odd = np.moveaxis(matrix, 2, 0) * (0.5 * to_centre[:, None] * to_centre)
        scattering = Scattering.from_symmetric(even + odd, even - odd)
        return scattering.flip_face(section.parity, self.is_bottom)
