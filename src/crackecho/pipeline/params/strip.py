"""The `strip` section of params.yaml, and the `strip` section of a profile."""

import math
from dataclasses import replace
from typing import Annotated, Self

from pydantic import Field, PositiveFloat, PositiveInt, field_validator, model_validator

from crackecho.datasets.strip.config import StripDatasetConfig, Variation
from crackecho.runtime.validation import Range, StrictModel
from crackecho.waves.burst import Burst
from crackecho.waves.materials import Material
from crackecho.waves.strip.specimen import Damage, Strip, Weld

Percent = Annotated[float, Field(ge=0, le=50)]
Axis = Annotated[tuple[PositiveFloat, ...], Field(min_length=1)]


class MaterialParams(StrictModel):
    density_kg_m3: float
    youngs_gpa: float
    poisson: float

    def build_material(self) -> Material:
        return Material(self.density_kg_m3, self.youngs_gpa * 1e9, self.poisson)


class Specimen(StrictModel):
    material: MaterialParams
    length_mm: float
    width_mm: float
    sensors_mm: list[float]
    patch_mm: float
    frequency_khz: float
    cycles: float

    def build_strip(self) -> Strip:
        return Strip(
            self.material.build_material(),
            self.length_mm / 1e3,
            self.width_mm / 1e3,
            tuple(mm / 1e3 for mm in self.sensors_mm),
            self.patch_mm / 1e3,
            Burst(self.frequency_khz * 1e3, self.cycles),
        )


class ReferenceNotch(StrictModel):
    size_mm: float
    angle_deg: float
    position_mm: float
    width_mm: float


class WeldBand(StrictModel):
    material: MaterialParams
    length_mm: float
    position_mm: float


class VariationParams(StrictModel):
    """Half-widths of uniform draws."""

    position_mm: Annotated[float, Field(ge=0)]
    modulus_percent: Percent
    gain_percent: Percent


class SampleCounts(StrictModel):
    noise_seeds: Annotated[int, Field(ge=1, le=100)]
    train_per_class: Annotated[int, Field(ge=4, le=200)]
    test_per_class: Annotated[int, Field(ge=1, le=1000)]
    varied_cases_per_class: Annotated[int, Field(le=10_000)]

    @model_validator(mode="after")
    def _check_case_count(self) -> Self:
        if self.varied_cases_per_class < self.train_per_class + self.test_per_class:
            raise ValueError(
                "varied_cases_per_class must be at least train_per_class + test_per_class"
            )
        return self


class Grid(StrictModel):
    folds: Annotated[int, Field(ge=2)]
    c: Axis
    gamma: Axis


class StripProfile(StrictModel):
    data: SampleCounts
    grid: Grid

    @model_validator(mode="after")
    def _check_fold_count(self) -> Self:
        if self.grid.folds > self.data.train_per_class:
            raise ValueError("grid.folds must not exceed data.train_per_class")
        return self


class StripData(StrictModel):
    specimen: Specimen
    notch: ReferenceNotch
    oval_ratio: float
    weld: WeldBand
    shapes: Annotated[list[str], Field(min_length=2)]
    sizes_mm: Annotated[list[float], Field(min_length=1)]
    angles_deg: Annotated[list[float], Field(min_length=2)]
    varied: VariationParams
    step_us: Annotated[float, Field(ge=0.05)]
    duration_us: PositiveFloat
    window_us: Range[Annotated[float, Field(ge=0)]]
    echo_peak: PositiveFloat
    noise_db: Annotated[list[Annotated[float, Field(ge=0, le=200)]], Field(min_length=1)]

    @field_validator("shapes", "sizes_mm", "angles_deg", "noise_db")
    @classmethod
    def _check_distinct(cls, values: list) -> list:
        if len(set(values)) < len(values):
            raise ValueError("a value is listed twice")
        return values

    @model_validator(mode="after")
    def _check_config(self) -> Self:
        self.build_config()
        return self

    def build_config(self, counts: SampleCounts | None = None, seed: int = 0) -> StripDatasetConfig:
        notch, weld, varied = self.notch, self.weld, self.varied
        config = StripDatasetConfig(
            strip=self.specimen.build_strip(),
            reference=Damage(
                "notch",
                notch.size_mm / 1e3,
                math.radians(notch.angle_deg),
                notch.position_mm / 1e3,
                notch.width_mm / 1e3,
                self.oval_ratio,
            ),
            weld=Weld(weld.material.build_material(), weld.length_mm / 1e3, weld.position_mm / 1e3),
            shapes=tuple(self.shapes),
            sizes=tuple(mm / 1e3 for mm in self.sizes_mm),
            angles=tuple(map(math.radians, self.angles_deg)),
            variation=Variation(
                varied.position_mm / 1e3, varied.modulus_percent / 100, varied.gain_percent / 100
            ),
            dt=self.step_us / 1e6,
            duration=self.duration_us / 1e6,
            window=(self.window_us[0] / 1e6, self.window_us[1] / 1e6),
            echo_peak=self.echo_peak,
            noise_db=tuple(self.noise_db),
            seed=seed,
        )
        if counts is None:
            return config
        sizes = counts.model_dump(exclude={"varied_cases_per_class"})
        variation = replace(config.variation, cases_per_class=counts.varied_cases_per_class)
        return replace(config, variation=variation, **sizes)


class Features(StrictModel):
    wavelets: Annotated[int, Field(ge=1, le=32)]
    selected: PositiveInt
    neighbours: PositiveInt


class StripParams(StrictModel):
    """`published` is the paper's accuracy in percent, by task, method and noise level.

    `shown_noise_db` is the level of the scatter plots, confusion matrices and registered models.
    """

    data: StripData
    features: Features
    shown_noise_db: float
    published: dict[str, dict[str, dict[float, float]]]

    @model_validator(mode="after")
    def _check_shown_level(self) -> Self:
        if self.shown_noise_db not in self.data.noise_db:
            raise ValueError("shown_noise_db must be one of data.noise_db")
        return self
