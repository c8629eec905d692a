"""A notch in a rod or tube, solved on its own mesh."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.damage.base import Scattering
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.sections.cylinder import (
    RADIUS,
    CylinderGuide,
    CylinderSection,
    count_harmonics,
)
from crackecho.waves.sections.modes import Modes
from crackecho.waves.specimens import Cylinder, Face, Slot, Specimen, require_face

MARGIN = 0.5  # diameters from the notch's wall within which its local field decays
_EVANESCENT_HARMONIC_COUNT = 2  # that the guide holds beyond the propagating ones
_MAX_HARMONIC, _MAX_OMEGA = 12, 12


@dataclass(frozen=True)
class CylinderNotch:
    """A notch `width` metres long, centred at `location` on the `face` side.

    In a rod it has a flat floor, `depth` is a fraction of the diameter, and `arc` is None. In a
    tube it is cut from the outside through the fraction `depth` of the wall, over the fraction
    `arc` of the circumference.
    """

    name: ClassVar[str] = "notch"
    location: float
    depth: float
    width: float = 2e-3
    arc: float | None = None
    face: Face = "top"

    def __post_init__(self) -> None:
        require_within("the notch's location", self.location * 1e3, 5, 20_000, "mm")
        require_within("the notch's depth", self.depth * 100, 1, 100 if self.arc else 90, "%")
        require_within("the notch's width", self.width * 1e3, 0.05, 2000, "mm")
        require_face("the notch's face", self.face)
        if self.arc is not None:
            require_within("the notch's arc", self.arc * 360, 5, 360, "°")
            if self.depth * self.arc > 0.95:
                raise InputError("the notch's depth and arc sever the tube; reduce one of them")

    @classmethod
    def from_slot(cls, slot: Slot) -> CylinderNotch:
        """The same straight cut, made in a rod."""
        return cls(slot.location, slot.depth, slot.width, face=slot.face)

    @property
    def size(self) -> float:
        return self.depth

    def compute_reach(self, beam: Specimen) -> float:
        if not isinstance(beam, Cylinder):
            raise InputError(
                "the notch of a rod or tube is not modelled on a beam, which takes a Slot"
            )
        if beam.wall is None and self.arc is not None:
            raise InputError(
                "a notch with an arc is not modelled in a rod, only a flat-bottomed one"
            )
        if beam.wall is not None and self.arc is None:
            raise InputError(
                "a flat-bottomed notch is not modelled in a tube; give its arc (--arc-notch)"
            )
        require_within("the notch's width", self.width / beam.diameter, 0.002, 3, "diameters")
        return self.width / 2 + MARGIN * beam.diameter

    def adapt_waveguide(self, guide: CylinderGuide, omega: float) -> CylinderGuide:
        return add_scattered_harmonics(guide, omega)

    def compute_scattering(self, section: CylinderSection) -> Scattering:
        reflection, transmission, reach = solve_notch(
            section.guide, section.modes, self.depth, self.width / section.diameter, self.arc
        )
        scattering = Scattering.from_symmetric(
            convert_to_batch(reflection), convert_to_batch(transmission), reach * section.diameter
        )
        return scattering.flip_face(section.parity, self.face == "bottom")


def solve_notch(
    guide: CylinderGuide,
    modes: Modes,
    depth: float,
    width: float,
    arc: float | None,
    refinement: int = 0,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Reflection and transmission (frequencies, leaving, arriving), and their reach.

    `width` and the reach are in diameters. A higher `refinement` gives a finer mesh.
    """
    from crackecho.waves.damage.cylinder import (
        rod_mesh,
        tube_mesh,
    )  # scipy.sparse is slow to import

    if arc is None:
        matrices = rod_mesh.solve_scattering(guide, modes, depth, width, MARGIN, refinement)
        return *matrices, width / 2 + MARGIN
    return *tube_mesh.solve_scattering(guide, modes, depth, width, arc, refinement), width / 2


def add_scattered_harmonics(guide: CylinderGuide, omega: float) -> CylinderGuide:
    """`guide` with every harmonic in which a notch's field leaves its mesh, up to `omega`."""
    require_within(
        "a notched rod's or tube's diameter",
        omega / (2 * np.pi),
        0,
        _MAX_OMEGA / (2 * np.pi),
        "shear wavelengths at the top of the band",
    )
    propagating_count = count_harmonics(guide, omega)
    require_within(
        "the highest circumferential order that propagates in a notched tube",
        propagating_count - 1,
        0,
        _MAX_HARMONIC,
    )
    harmonics = tuple(range(propagating_count + _EVANESCENT_HARMONIC_COUNT))
    degree = guide.degree if guide.wall_ratio else max(guide.degree, len(harmonics))
    return replace(guide, harmonics=harmonics, degree=degree)


def compute_area_loss(
    depth: ArrayLike, arc: ArrayLike | None, wall_ratio: float | None
) -> np.ndarray:
    """The fraction of the section that a `CylinderNotch` removes; `wall_ratio` is wall / D."""
    depth = np.asarray(depth)
    if wall_ratio is None:
        angle = 2 * np.arccos(1 - 2 * depth)
        return (angle - np.sin(angle)) / (2 * np.pi)
    return np.asarray(arc) * depth * (2 * RADIUS - depth * wall_ratio) / (2 * RADIUS - wall_ratio)
