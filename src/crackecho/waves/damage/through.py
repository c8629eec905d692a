"""Damage through the whole thickness: a round hole, and a cut from one side of the beam."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.damage.base import Scattering
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.sections.assembly import FullWidthBasis
from crackecho.waves.sections.rectangle import RectangleSection, Waveguide
from crackecho.waves.specimens import Beam

if TYPE_CHECKING:
    from crackecho.waves.damage.plan_mesh import PlanMesh

PORT_MARGIN = 0.5  # beam widths from the damage's edge to the end of its mesh
_MAX_WIDTH_IN_WAVELENGTHS = 3  # the solve's cost grows with about the fourth power of this


@dataclass(frozen=True)
class ThroughDamage(ABC):
    """Centred at `location`, where it removes the fraction `area_loss` of the cross-section."""

    name: ClassVar[str]
    location: float
    area_loss: float

    def __post_init__(self) -> None:
        require_within(f"the {self.name}'s location", self.location * 1e3, 5, 20_000, "mm")
        require_within(f"the {self.name}'s area loss", self.area_loss * 100, 1, 80, "%")

    @property
    def size(self) -> float:
        return self.area_loss

    @abstractmethod
    def compute_extent(self, beam_width: float) -> float:
        """Its length along the beam. Both lengths are in metres."""

    @abstractmethod
    def _build_mesh(self, section: RectangleSection, order: int) -> PlanMesh: ...

    def compute_reach(self, beam: Beam) -> float:
        if beam.width is None:
            raise InputError(f"a {self.name} needs the beam's width (--width-mm)")
        return self.compute_extent(beam.width) / 2 + PORT_MARGIN * beam.width

    def adapt_waveguide(self, guide: Waveguide, omega: float) -> Waveguide:
        """Resolves A0's wavelength at `omega` across the width, as the damage scatters sideways."""
        a0_wavenumber = Waveguide(guide.poisson).solve_modes(np.array([omega])).wavenumbers[0, 0]
        wavelength_count = a0_wavenumber.real * guide.across.width / (2 * np.pi)
        require_within(
            f"the width of a beam with a {self.name}",
            wavelength_count,
            0,
            _MAX_WIDTH_IN_WAVELENGTHS,
            "A0 wavelengths at the top of the burst's band",
        )
        order = max(guide.across.order, 2 + 2 * math.ceil(wavelength_count - 0.25))
        return replace(guide, across=replace(guide.across, order=order))

    def compute_scattering(self, section: RectangleSection) -> Scattering:
        from crackecho.waves.damage import plan_mesh  # scipy.sparse is slow to import

        mesh = self._build_mesh(section, 2 + section.guide.across.order // 2)
        matrices = plan_mesh.solve_through_scattering(section.guide, section.modes, mesh)
        reflection, transmission = map(convert_to_batch, matrices)
        return Scattering.from_symmetric(reflection, transmission, mesh.reach * section.thickness)


@dataclass(frozen=True)
class Hole(ThroughDamage):
    """A round hole on the beam's centre line. Its diameter is `area_loss` of the beam's width."""

    name = "hole"

    def compute_extent(self, beam_width: float) -> float:
        return self.area_loss * beam_width

    def _build_mesh(self, section: RectangleSection, order: int) -> PlanMesh:
        from crackecho.waves.damage.plan_mesh import build_hole_mesh

        return build_hole_mesh(self.area_loss, section.guide.across.width, order)


@dataclass(frozen=True)
class SideCut(ThroughDamage):
    """A cut `width` metres wide from one side, through `area_loss` of the beam's width."""

    name = "side cut"
    width: float = 2e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        require_within("the side cut's width", self.width * 1e3, 0.05, 20, "mm")

    def compute_extent(self, beam_width: float) -> float:
        require_within("the side cut's width", self.width / beam_width, 0, 1, "beam widths")
        return self.width

    def adapt_waveguide(self, guide: Waveguide, omega: float) -> Waveguide:
        across = super().adapt_waveguide(guide, omega).across
        return replace(guide, across=FullWidthBasis(across.width, across.order))

    def _build_mesh(self, section: RectangleSection, order: int) -> PlanMesh:
        from crackecho.waves.damage.plan_mesh import build_side_cut_mesh

        cut_width, beam_width = self.width / section.thickness, section.guide.across.width
        return build_side_cut_mesh(self.area_loss, cut_width, beam_width, order)
