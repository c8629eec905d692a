"""The `verification` section of params.yaml."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from crackecho.datasets.beam.config import SetupConfig
from crackecho.runtime.validation import StrictModel
from crackecho.waves.materials import resolve_material
from crackecho.waves.specimens import Beam, Slot, check_layout


class VerificationCase(StrictModel):
    """`material` is a metal's name. The reflection is solved at each of `depths_percent`."""

    setup: SetupConfig
    material: str
    thickness_mm: float
    width_mm: float | None = None
    length_mm: float
    location_mm: float
    depth_percent: float
    slot_mm: float
    depths_percent: Annotated[list[Annotated[float, Field(ge=1, le=90)]], Field(min_length=1)]

    @model_validator(mode="after")
    def _validate_layout(self) -> Self:
        beam, slot = self.build_specimen()
        check_layout(beam, [slot], self.setup.build_setup().sensor)
        return self

    def build_specimen(self) -> tuple[Beam, Slot]:
        metal, width = resolve_material(self.material), self.width_mm and self.width_mm / 1e3
        beam = Beam(metal, self.thickness_mm / 1e3, width, self.length_mm / 1e3)
        return beam, Slot(self.location_mm / 1e3, self.depth_percent / 100, self.slot_mm / 1e3)
