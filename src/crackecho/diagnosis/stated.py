"""What the user states about the specimen and the measurement, and the resulting priors."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.burst import Burst
from crackecho.waves.materials import METALS, Material, Metal, get_metal
from crackecho.waves.specimens import END_CLEARANCE, Beam, Slot

DEFAULT_BURST = Burst()
SOURCES = ("transverse", "wafer", "axial", "torsional")
QUANTITIES = ("displacement", "velocity", "strain")
_MODULUS_TOLERANCE = 0.03  # relative error of a stated Young's modulus
_BAND_LOBES = 2.4  # the fitted band reaches this many inverse durations from the carrier
_FAMILY_BOUNDARY = 2600  # m/s; the shear speeds of common metals cluster on either side


class MetalPrior(NamedTuple):
    """The median shear speed in m/s, the deviation of its logarithm, and Poisson's ratio."""

    speed: float
    deviation: float
    poisson: float


@dataclass(frozen=True)
class Stated:
    """The options of `diagnose`, in the units that their names give. Any may be omitted.

    An omitted `frequency_khz` or `cycles` is estimated from the recording. `diameter_mm` makes the
    specimen a rod, and `wall_mm` a tube. `source` is one of `SOURCES`, and `quantity` is one of
    `QUANTITIES`; with that omitted, the signal's unit decides.
    """

    material: str | None = None
    density_kg_m3: float | None = None
    youngs_gpa: float | None = None
    poisson: float | None = None
    thickness_mm: float | None = None
    width_mm: float | None = None
    length_mm: float | None = None
    frequency_khz: float | None = None
    cycles: float | None = None
    sensor_mm: float = 50
    slot_mm: float | None = None
    from_mm: float | None = None
    to_mm: float | None = None
    diameter_mm: float | None = None
    wall_mm: float | None = None
    source: str = "transverse"
    source_mm: float = 0
    wafer_mm: float = 7
    quantity: str | None = None

    def __post_init__(self) -> None:
        self._normalize_choice("source", SOURCES)
        if self.quantity is not None:
            self._normalize_choice("quantity", QUANTITIES)
        self._validate_round_section()
        sizes = (self.thickness_mm, self.width_mm, self.length_mm)
        thickness, width, length = (None if size is None else size / 1e3 for size in sizes)
        # These constructors refuse unphysical values.
        material = self._get_extreme_materials(self._candidate_metals[0])[0]
        Beam(material, 1e-2 if thickness is None else thickness, width, length)
        if self.slot_mm is not None:
            Slot(1, 0.5, self.slot_mm / 1e3)
        far_end = self.length_mm or 20_000
        require_within("the sensor's distance", self.sensor_mm, 0, far_end, "mm")
        require_within("the source's distance", self.source_mm, 0, far_end / 2, "mm")
        require_within("the wafer's length", self.wafer_mm, 1, 50, "mm")
        require_within("the burst's number of cycles", self.burst.cycles, 3, 50)
        start, stop = (1e3 * edge for edge in self.inspected_range)
        if not self.source_mm < start < stop <= far_end:
            raise InputError(
                f"the range to inspect, {start:g} to {stop:g} mm, must lie between the source and "
                "the far end; check --sensor-mm, --length-mm, --from-mm and --to-mm"
            )

    def _normalize_choice(self, name: str, choices: tuple[str, ...]) -> None:
        value = getattr(self, name)
        if str(value).casefold() not in choices:
            raise InputError(f"the {name} {value!r} is not one of {', '.join(choices)}")
        object.__setattr__(self, name, value.casefold())

    def _validate_round_section(self) -> None:
        if self.diameter_mm is None:
            if self.wall_mm is not None:
                raise InputError("--wall-mm states a tube; give its outer --diameter-mm too")
            return
        if self.thickness_mm is not None or self.width_mm is not None:
            raise InputError(
                "--diameter-mm states a rod or tube; leave out --thickness-mm and --width-mm"
            )
        require_within("the diameter", self.diameter_mm, 1, 1000, "mm")
        if self.wall_mm is not None:
            require_within("the wall", self.wall_mm, 0.1, 0.45 * self.diameter_mm, "mm")

    @property
    def burst(self) -> Burst:
        """The drive signal, with the default's values where none is stated."""
        return Burst(
            DEFAULT_BURST.frequency if self.frequency_khz is None else self.frequency_khz * 1e3,
            DEFAULT_BURST.cycles if self.cycles is None else self.cycles,
        )

    @property
    def analysis_burst(self) -> Burst:
        """Sets the fitted band, which stays above slow bending waves and below A1's cut-on."""
        cycles = max(self.burst.cycles, DEFAULT_BURST.cycles)
        if self.thickness_mm is not None:
            cut_on = max(prior.speed for prior in self.metal_priors) / (2 * self.thickness_mm / 1e3)
            cycles = max(cycles, _BAND_LOBES / max(cut_on / self.burst.frequency - 1, 0.2))
        return Burst(self.burst.frequency, cycles)

    @property
    def inspected_range(self) -> tuple[float, float]:
        """The range of interest, in metres from the near end.

        By default it starts past the sensor, or past the source if the sensor is in the far half.
        """
        is_pitch_catch = self.source != "transverse" and self.sensor_mm > (
            (self.length_mm or math.inf) / 2
        )
        transducer = self.source_mm if is_pitch_catch else max(self.source_mm, self.sensor_mm)
        start = max(100, transducer + 50) if self.from_mm is None else self.from_mm
        stop = 900 if self.length_mm is None else self.length_mm - END_CLEARANCE * 1e3
        return start / 1e3, (stop if self.to_mm is None else self.to_mm) / 1e3

    def estimate_group_velocity(self, unstated_thickness: float) -> float:
        """Of A0 in m/s, within about 15 %, in the slowest metal. The thickness is in metres."""
        shear_speed = min(prior.speed for prior in self.metal_priors)
        thickness = self.thickness_mm / 1e3 if self.thickness_mm else unstated_thickness
        # It lies below both a slender beam's group velocity and the shear speed.
        bending_speed = 2 * math.sqrt(math.pi * self.burst.frequency * thickness * shear_speed)
        return 1 / math.hypot(1 / bending_speed, 1 / shear_speed)

    @cached_property
    def metal_priors(self) -> list[MetalPrior]:
        """One prior for each family of metals that is consistent with the stated values."""
        families: dict[bool, list[Material]] = {}
        for metal in self._candidate_metals:
            is_fast = metal.typical.shear_speed > _FAMILY_BOUNDARY
            families.setdefault(is_fast, []).extend(self._get_extreme_materials(metal))
        priors = []
        for materials in families.values():
            speeds = [material.shear_speed for material in materials]
            poisson = float(np.mean([material.poisson for material in materials]))
            # The standard deviation of a uniform distribution over the range.
            deviation = math.log(max(speeds) / min(speeds)) / 12**0.5
            priors.append(MetalPrior(math.sqrt(min(speeds) * max(speeds)), deviation, poisson))
        return priors

    @property
    def _candidate_metals(self) -> list[Metal]:
        if self.material is not None:
            return [get_metal(self.material)]
        if self.density_kg_m3 is not None and self.youngs_gpa is not None:
            material = Material(self.density_kg_m3, self.youngs_gpa * 1e9, 0.32)
            return [Metal(material, (0, 0), (0, 0))]
        if self.density_kg_m3 is None and self.youngs_gpa is None:
            return list(METALS.values())
        self._get_extreme_materials(METALS["steel"])  # Refuses a value in the wrong unit.
        matches = [metal for metal in METALS.values() if self._matches_metal(metal)]
        if not matches:
            raise InputError(
                "no common metal has that density or modulus; give both, or --material"
            )
        return matches

    def _matches_metal(self, metal: Metal) -> bool:
        if self.density_kg_m3 is not None:
            low, high = metal.density_range
            return 0.93 * low < self.density_kg_m3 < 1.07 * high
        low, high = metal.youngs_range
        return 0.9 * low < (self.youngs_gpa or 0) * 1e9 < 1.1 * high

    def _get_extreme_materials(self, metal: Metal) -> list[Material]:
        """The slowest and the fastest alloy of `metal`, with stated values replacing its own."""
        density = self.density_kg_m3
        lightest, heaviest = metal.density_range if density is None else (density, density)
        poisson = metal.typical.poisson if self.poisson is None else self.poisson
        softest, stiffest = metal.youngs_range
        if self.youngs_gpa is not None:
            youngs = Material(heaviest, self.youngs_gpa * 1e9, poisson).youngs
            softest, stiffest = youngs / (1 + _MODULUS_TOLERANCE), youngs * (1 + _MODULUS_TOLERANCE)
        return [Material(heaviest, softest, poisson), Material(lightest, stiffest, poisson)]
