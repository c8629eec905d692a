"""The beam, rod or tube, a beam's slot, and the measurement setup. Lengths are in metres."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, get_args

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.burst import Burst, Impact
from crackecho.waves.damage.base import Defect, Part, Scattering
from crackecho.waves.damage.notch import MARGIN, SolvedNotch
from crackecho.waves.materials import Material
from crackecho.waves.sections.base import Direction
from crackecho.waves.sections.cylinder import CylinderSection, select_cylinder_guide
from crackecho.waves.sections.rectangle import RectangleSection, Waveguide, select_waveguide

END_CLEARANCE = 0.1  # metres before the far end that are not inspected, as clay may cover them
WALL_RATIO_RANGE = 0.005, 0.45  # of a tube, in outer diameters

type Face = Literal["top", "bottom"]
type Source = Literal["transverse", "wafer", "axial", "torsional"]
type Quantity = Literal["displacement", "velocity", "strain"]


@dataclass(frozen=True)
class Beam:
    """With no `width` the beam is in plane stress. With no `length` it is endless.

    A beam with a length is driven at its end, x = 0. `end_reflection` is the fraction of a wave's
    amplitude that each end reflects: 1 for a free end, less for a damped one.
    """

    name: ClassVar[str] = "beam"
    material: Material
    thickness: float
    width: float | None = None
    length: float | None = None
    end_reflection: float = 1.0

    def __post_init__(self) -> None:
        _check_specimen(self)
        require_within("the thickness", self.thickness * 1e3, 0.3, 100, "mm")
        if self.width is not None:
            require_within("the width", self.width * 1e3, 1, 200, "mm")

    @property
    def omega_per_hertz(self) -> float:
        """Converts Hz to the dimensionless frequency omega = 2π f h / c_s."""
        return 2 * np.pi * self.thickness / self.material.shear_speed

    def solve_section(
        self, frequencies: np.ndarray, max_frequency: float, defects: Sequence[Defect] = ()
    ) -> RectangleSection:
        """All modes at `frequencies`, discretised for `defects` up to `max_frequency`, in Hz."""
        max_omega = self.omega_per_hertz * max_frequency
        guide = select_waveguide(self, max_omega)
        for defect in defects:
            guide = defect.adapt_waveguide(guide, max_omega)
        return RectangleSection(guide, self.omega_per_hertz * frequencies, self.thickness)


@dataclass(frozen=True)
class Cylinder:
    """A rod of this outer `diameter`, or with a `wall` a tube. Its ends are as a `Beam`'s."""

    material: Material
    diameter: float
    wall: float | None = None
    length: float | None = None
    end_reflection: float = 1.0

    def __post_init__(self) -> None:
        _check_specimen(self)
        require_within("the diameter", self.diameter * 1e3, 0.3, 2000, "mm")
        if self.wall is not None:
            thinnest, thickest = (1e3 * self.diameter * ratio for ratio in WALL_RATIO_RANGE)
            require_within("the wall", self.wall * 1e3, thinnest, thickest, "mm")

    @property
    def name(self) -> str:
        return "rod" if self.wall is None else "tube"

    @property
    def thickness(self) -> float:
        """The section's height, which is the unit of length of the dimensionless solvers."""
        return self.diameter

    @property
    def wall_ratio(self) -> float | None:
        return None if self.wall is None else self.wall / self.diameter

    @property
    def omega_per_hertz(self) -> float:
        """Converts Hz to the dimensionless frequency omega = 2π f D / c_s."""
        return 2 * np.pi * self.diameter / self.material.shear_speed

    def solve_section(
        self,
        frequencies: np.ndarray,
        max_frequency: float,
        defects: Sequence[Defect] = (),
        direction: Direction = "transverse",
    ) -> CylinderSection:
        """As `Beam.solve_section`, for the modes that a source in `direction` can excite."""
        max_omega = self.omega_per_hertz * max_frequency
        guide = select_cylinder_guide(self.material.poisson, self.wall_ratio, max_omega, direction)
        for defect in defects:
            guide = defect.adapt_waveguide(guide, max_omega)
        return CylinderSection(guide, self.omega_per_hertz * frequencies, self.diameter, direction)


type Specimen = Beam | Cylinder


def _check_specimen(specimen: Specimen) -> None:
    if not isinstance(specimen.material, Material):
        raise InputError('the material must be a Material, such as METALS["steel"].typical')
    if specimen.length is not None:
        require_within("the length", specimen.length * 1e3, 50, 20_000, "mm")
    require_within("the end reflection", specimen.end_reflection, 0, 1)


@dataclass(frozen=True)
class Slot:
    """A notch cut from `face`, centred at `location`. `depth` is a fraction of the thickness.

    The sensor is on the top face.
    """

    name: ClassVar[str] = "crack"
    location: float
    depth: float
    width: float = 2e-3
    face: Face = "top"

    def __post_init__(self) -> None:
        require_within("the crack's location", self.location * 1e3, 5, 20_000, "mm")
        require_within("the crack's depth", self.depth * 100, 1, 90, "%")
        require_within("the slot's width", self.width * 1e3, 0.05, 20, "mm")
        require_face("the slot's face", self.face)

    @property
    def size(self) -> float:
        return self.depth

    @property
    def is_bottom(self) -> bool:
        return self.face == "bottom"

    def compute_reach(self, beam: Beam) -> float:
        require_within("the slot's width", self.width / beam.thickness, 0.005, 10, "thicknesses")
        return self.width / 2 + MARGIN * beam.thickness

    def adapt_waveguide(self, guide: Waveguide, omega: float) -> Waveguide:
        return guide

    def compute_scattering(self, section: RectangleSection) -> Scattering:
        return SolvedNotch(self.depth, self.width, self.is_bottom).compute_scattering(section)


@dataclass(frozen=True)
class Setup:
    """The drive, the transducers, and the sampling (`dt` in seconds).

    `sensor` and `source_position` are distances from x = 0, to a wafer's centre. The sensor reads
    the motion that the source drives. With a wafer source, a strain sensor is a wafer too.
    """

    burst: Burst = field(default_factory=Burst)
    sensor: float = 50e-3
    dt: float = 0.3e-6
    samples: int = 4000
    source: Source = "transverse"
    source_position: float = 0.0
    wafer_length: float = 7e-3
    quantity: Quantity = "displacement"

    def __post_init__(self) -> None:
        require_within("the sensor's distance", self.sensor * 1e3, 0, 20_000, "mm")
        require_within("the source's distance", self.source_position * 1e3, 0, 20_000, "mm")
        _require_choice("the source", self.source, get_args(Source.__value__))
        _require_choice("the quantity", self.quantity, get_args(Quantity.__value__))
        require_within("the record's duration", self.duration * 1e3, 0.01, 100, "ms")
        nyquist = 0.5 / self.dt
        require_within(
            "the top of the burst's band", self.burst.support[1] / 1e3, 0, nyquist / 1e3, "kHz"
        )

    @property
    def duration(self) -> float:
        return self.dt * self.samples

    @property
    def times(self) -> np.ndarray:
        return self.dt * np.arange(self.samples)

    @property
    def direction(self) -> Direction:
        """The direction of the motion that the sensor reads."""
        return "transverse" if self.source == "wafer" else self.source

    def list_departures(self) -> list[str]:
        """How this differs from the beam paper's rig, which HOBM and the datasets' tables model."""
        departures = {
            f"the {self.source} source": self.source != "transverse",
            "a source away from x = 0": self.source_position != 0,
            f"a {self.quantity} sensor": self.quantity != "displacement",
            "a sensor within 5 mm of the source": self.sensor < 5e-3,
            "an impact": isinstance(self.burst, Impact),
        }
        return [name for name, is_present in departures.items() if is_present]


def require_face(name: str, face: str) -> None:
    _require_choice(name, face, ("top", "bottom"))


def _require_choice(name: str, value: str, choices: Sequence[str]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; choose {' or '.join(map(repr, choices))}")


def check_layout(
    beam: Specimen, parts: Sequence[Part], sensor: float | None, source: float | None = 0.0
) -> None:
    """Reject `parts`, sorted by location, that overlap each other, a transducer or an end.

    `sensor` and `source` are the positions of point transducers, or None for a wafer in `parts`.
    """
    points = {"source": source, "sensor": sensor}
    transducers = {name: position for name, position in points.items() if position is not None}
    for name, position in transducers.items():
        if beam.length is not None and position > beam.length:
            raise InputError(f"the {name} at {position * 1e3:g} mm is beyond the {beam.name}'s end")
    previous_stop = -np.inf
    for part in parts:
        reach = part.compute_reach(beam)
        subject = f"the {part.name} at {part.location * 1e3:g} mm"
        advice = f"keep its centre {reach * 1e3:.3g} mm clear"
        if part.location - reach < previous_stop:
            raise InputError(f"{subject} is too near a wafer or another defect; {advice}")
        for name, position in transducers.items():
            if abs(part.location - position) < reach:
                raise InputError(f"{subject} is too near the {name}; {advice}")
        previous_stop = part.location + reach
        if beam.length is not None and not reach <= part.location <= beam.length - reach:
            raise InputError(f"{subject} is at or beyond the {beam.name}'s end; {advice}")
