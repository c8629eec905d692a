"""The parameters of the beam datasets, in the units that their names give."""

from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from crackecho.runtime.validation import Range, StrictModel
from crackecho.waves.burst import Burst
from crackecho.waves.damage.cylinder_notch import CylinderNotch
from crackecho.waves.materials import Material
from crackecho.waves.specimens import Beam, Cylinder, Setup, Slot, check_layout

Share = Annotated[float, Field(ge=0, le=1)]
SectionName = Literal["rectangle", "rod"]
Size = Annotated[float, Field(ge=0.3, le=100)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_-]*$")]


class SetupConfig(StrictModel):
    frequency_khz: PositiveFloat
    cycles: PositiveFloat
    sensor_mm: PositiveFloat
    step_us: PositiveFloat
    samples: PositiveInt

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        self.build_setup()
        return self

    def build_setup(self) -> Setup:
        burst = Burst(self.frequency_khz * 1e3, self.cycles)
        return Setup(burst, self.sensor_mm / 1e3, self.step_us / 1e6, self.samples)


class MaterialConfig(StrictModel):
    """Nominal constants, and the ranges from which uncertain ones are drawn."""

    density_kg_m3: float
    youngs_gpa: float
    poisson: float
    density_range_kg_m3: Range[float]
    youngs_range_gpa: Range[float]

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        densities = (self.density_kg_m3, *self.density_range_kg_m3)
        for density, youngs in zip(
            densities, (self.youngs_gpa, *self.youngs_range_gpa), strict=True
        ):
            Material(density, youngs * 1e9, self.poisson)
        return self


class CrackConfig(StrictModel):
    location_mm: Range[float]
    depth_percent: Range[float]
    slot_mm: float

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        self.build_extreme_slots()
        return self

    @property
    def depths(self) -> tuple[float, float]:
        """As fractions of the thickness."""
        return self.depth_percent[0] / 100, self.depth_percent[1] / 100

    def build_extreme_slots(self) -> list[Slot]:
        bounds = zip(self.location_mm, self.depth_percent, strict=True)
        return [Slot(location / 1e3, depth / 100, self.slot_mm / 1e3) for location, depth in bounds]


class BeamDatasetConfig(StrictModel):
    """The beams are all combinations of a material and a thickness or a rod's diameter."""

    setup: SetupConfig
    materials: Annotated[dict[Name, MaterialConfig], Field(min_length=1)]
    thicknesses_mm: Annotated[list[Size], Field(min_length=1)]
    cracks: CrackConfig
    # An empty list is not stored, so that earlier releases still open a dataset without rods.
    rod_diameters_mm: list[Size] = Field(default=[], exclude_if=lambda diameters: not diameters)

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        for key in ("thicknesses_mm", "rod_diameters_mm"):
            if len(set(sizes := getattr(self, key))) < len(sizes):
                raise ValueError(f"{key} has a duplicate: {sizes}")
        if self.cracks.location_mm[0] <= self.setup.sensor_mm:
            raise ValueError(
                f"cracks.location_mm must lie beyond setup.sensor_mm ({self.setup.sensor_mm:g}), "
                f"but starts at {self.cracks.location_mm[0]:g}"
            )
        first = next(iter(self.materials.values()))
        material = Material(first.density_kg_m3, first.youngs_gpa * 1e9, first.poisson)
        slot, sensor = self.cracks.build_extreme_slots()[0], self.setup.build_setup().sensor
        for thickness in self.thicknesses_mm:
            check_layout(Beam(material, thickness / 1e3), [slot], sensor)
        for diameter in self.rod_diameters_mm:
            check_layout(
                Cylinder(material, diameter / 1e3), [CylinderNotch.from_slot(slot)], sensor
            )
        return self

    def list_beams(self) -> list[tuple[str, float, SectionName]]:
        """Each beam's material, thickness or diameter in mm, and section. The rods are last."""
        sizes: dict[SectionName, list[float]]
        sizes = {"rectangle": self.thicknesses_mm, "rod": self.rod_diameters_mm}
        return [
            (material, size, section)
            for section in sizes
            for material in self.materials
            for size in sizes[section]
        ]

    def add_default_rods(self) -> Self:
        """With its own rods or, if it lists none, a rod as thick as each beam."""
        diameters = self.rod_diameters_mm or self.thicknesses_mm
        return self.model_validate(self.model_dump() | {"rod_diameters_mm": diameters})

    def drop_rods(self) -> Self:
        return self.model_copy(update={"rod_diameters_mm": []})


class DatasetSizeConfig(StrictModel):
    cases_per_beam: Annotated[int, Field(ge=10, le=100_000)]
    mesh: Literal["converged", "paper"] = "converged"


class NoiseConfig(StrictModel):
    """`snr_db` compares the noise with the mean power of the whole record."""

    snr_db: Range[float]
    noise_free_share: Share
    shift_mm: Annotated[float, Field(ge=0, le=50)]
