"""The `experiment` section of params.yaml."""

from typing import Annotated, Self

import pandas as pd
from pydantic import Field, model_validator

from crackecho.datasets.beam.config import Name
from crackecho.runtime.validation import StrictModel
from crackecho.waves.materials import get_metal, resolve_material
from crackecho.waves.specimens import Beam, Slot

COLUMNS = ["material", "thickness_mm", "location_mm", "depth_percent"]
COLUMNS += ["published_location_mm", "published_depth_percent"]


class Alloy(StrictModel):
    density_kg_m3: float
    youngs_gpa: float
    poisson: float | None = None  # default: that of the metal with this name


class ExperimentConfig(StrictModel):
    """The paper's protocol uses `protocol_study`'s model. Each beam is a row of `COLUMNS`."""

    protocol_study: Name
    length_mm: float
    width_mm: float
    materials: dict[Name, Alloy]
    beams: Annotated[list[tuple[str, float, float, float, float, float]], Field(min_length=1)]

    @model_validator(mode="after")
    def _validate_beams(self) -> Self:
        for name, thickness, location, depth, *_ in self.beams:
            if name not in self.materials:
                raise ValueError(f"{name!r} is not one of its materials")
            material = resolve_material(None, **self._get_constants(name))
            Beam(material, thickness / 1e3, self.width_mm / 1e3, self.length_mm / 1e3)
            Slot(location / 1e3, depth / 100)
            if location >= self.length_mm:
                raise ValueError(f"the crack at {location:g} mm is beyond length_mm")
        return self

    def build_specimens(self) -> pd.DataFrame:
        table = pd.DataFrame(self.beams, columns=COLUMNS)
        constants = list(map(self._get_constants, table["material"]))
        sizes = {"width_mm": self.width_mm, "length_mm": self.length_mm}
        return table.join(pd.DataFrame(constants)).assign(**sizes)

    def _get_constants(self, name: str) -> dict[str, float]:
        constants = self.materials[name].model_dump(exclude_none=True)
        if "poisson" not in constants:
            constants["poisson"] = get_metal(name).typical.poisson
        return constants
