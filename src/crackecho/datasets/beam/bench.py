"""Simulated recordings with the effects of a real test bench."""

from typing import Annotated, Literal, Self, get_args

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeFloat, PositiveFloat, model_validator

from crackecho.datasets.beam.bench_effects import BenchSampler, list_defect_columns
from crackecho.datasets.beam.config import Share
from crackecho.runtime.validation import Range, StrictModel
from crackecho.waves.materials import Material, get_metal
from crackecho.waves.specimens import END_CLEARANCE, Setup
from crackecho.waves.synthesis import Synthesis

type Family = Literal[
    "notch", "underside", "saw-cut", "thinning", "hole", "side-cut", "multiple",
    "free-ends", "ringing", "window", "crosstalk", "glitches",
]  # fmt: skip

_CASE_BATCH_SIZE = 64
_MAX_CARRIER_OMEGA = 2.35  # within the tables, and within what diagnosis accepts
_MAX_ASPECT = 3.4  # a wider beam also bends across its width, which the tables omit
_PAST_SENSOR_MM = 50
_MIN_DEFECT_SPACING_MM = 100


class MeasurementConfig(StrictModel):
    """Each range is sampled uniformly, except `loss_factor`, which is log-uniform.

    `families` are relative weights. A family differs from "notch" in its damage or in its rig.
    """

    metals: Annotated[list[str], Field(min_length=1)]
    thickness_mm: Range[Annotated[float, Field(ge=2, le=15)]]
    width_mm: Range[Annotated[float, Field(ge=1, le=50)]]
    length_mm: Range[Annotated[float, Field(ge=300, le=5000)]]
    location_mm: Range[PositiveFloat]
    depth_percent: Range[Annotated[float, Field(ge=2, le=80)]]
    slot_mm: Range[Annotated[float, Field(ge=0.2, le=3)]]
    intact_share: Share
    modulus_error: Annotated[float, Field(ge=0, le=0.5)]
    sensor_error_mm: Annotated[float, Field(ge=0, le=10)]
    echo_error: Annotated[float, Field(ge=0, le=0.3)]
    loss_factor: Range[Annotated[float, Field(gt=0, le=0.02)]]
    far_end_echo: Range[Share]
    near_end_echo: Range[Share]
    axial_end_echo: Range[Share]
    clay_mm: Range[NonNegativeFloat]
    clay_echo_share: Range[Share]
    resonance_khz: Range[PositiveFloat]
    resonance_q: Range[PositiveFloat]
    high_pass_khz: Range[PositiveFloat]
    low_pass_khz: Range[PositiveFloat]
    delay_us: Range[NonNegativeFloat]
    snr_db: Range[float]
    families: Annotated[dict[Family, NonNegativeFloat], Field(min_length=1)] = dict.fromkeys(
        get_args(Family.__value__), 1.0
    )
    saw_cut_mm: Range[Annotated[float, Field(ge=0.2, le=3)]] = (0.2, 3)
    thinning_mm: Range[Annotated[float, Field(ge=2, le=100)]] = (10, 50)
    one_sided_share: Share = 0.7
    launched_s0: Range[Annotated[float, Field(ge=0, le=3)]] = (0.1, 1)
    ringing_q: Range[PositiveFloat] = (3, 8)
    crosstalk: Range[Share] = (0.02, 0.3)

    @model_validator(mode="after")
    def _check_values(self) -> Self:
        if not sum(self.families.values()):
            raise ValueError("at least one of the families needs a weight above 0")
        for name in self.metals:
            get_metal(name)
        if self.location_mm[0] > self.length_mm[0] - END_CLEARANCE * 1e3:
            raise ValueError(
                "location_mm must start at least 100 mm before the shortest beam's end"
            )
        return self

    def suited_to(self, setup: Setup) -> MeasurementConfig:
        """Without beams too thick for the burst, or slots that are not past the sensor."""
        metals = map(get_metal, self.metals)
        slowest = min(
            Material(
                metal.density_range[1], metal.youngs_range[0], metal.typical.poisson
            ).shear_speed
            for metal in metals
        )
        limit = 1e3 * _MAX_CARRIER_OMEGA * slowest / (2 * np.pi * setup.burst.frequency)
        (thinnest, thickest), (nearest, farthest) = self.thickness_mm, self.location_mm
        if thinnest > limit:
            raise ValueError(f"for this burst, thickness_mm must start below {limit:.2g}")
        if nearest <= setup.sensor * 1e3:
            nearest = setup.sensor * 1e3 + _PAST_SENSOR_MM
        if nearest > min(farthest, self.length_mm[0] - END_CLEARANCE * 1e3):
            raise ValueError("location_mm and length_mm leave no room for a slot past the sensor")
        thicknesses, locations = (thinnest, min(thickest, limit)), (nearest, farthest)
        return self.model_copy(update={"thickness_mm": thicknesses, "location_mm": locations})


def draw_specimens(config: MeasurementConfig, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Nominal beams in a manifest's columns, with their `family` and their defects.

    The nearest defect has `location_mm` and `depth_percent`, which is the area loss of a hole or a
    side cut. Further ones are in `list_defect_columns`. An absent one has depth 0 and no location.
    """
    names = rng.choice(config.metals, count)
    metals = [get_metal(name) for name in names]
    weights = np.array(list(config.families.values()))
    table = pd.DataFrame(
        {
            "material": names,
            "density_kg_m3": rng.uniform(*np.transpose([m.density_range for m in metals])),
            "youngs_gpa": rng.uniform(*np.transpose([m.youngs_range for m in metals])) / 1e9,
            "poisson": [metal.typical.poisson for metal in metals],
            "family": rng.choice(list(config.families), count, p=weights / weights.sum()),
        }
    )
    for name in ("thickness_mm", "width_mm", "length_mm"):
        low, high = getattr(config, name)
        table[name] = rng.uniform(low, high, count)
    table["width_mm"] = np.minimum(table.width_mm, _MAX_ASPECT * table.thickness_mm)
    columns = list_defect_columns()
    nearest = config.location_mm[0]
    span = np.minimum(config.location_mm[1], table.length_mm - END_CLEARANCE * 1e3) - nearest
    counts = np.where(table.family == "multiple", rng.integers(2, len(columns) + 1, count), 1)
    counts = np.minimum(counts, 1 + span // _MIN_DEFECT_SPACING_MM).to_numpy()
    counts = counts * (rng.random(count) >= config.intact_share)
    is_present = np.arange(len(columns))[:, None] < counts
    shares = np.sort(np.where(is_present, rng.random(is_present.shape), np.nan), axis=0)
    free_span = span - _MIN_DEFECT_SPACING_MM * (counts - 1)
    for index, (location, depth) in enumerate(columns):
        table[location] = nearest + _MIN_DEFECT_SPACING_MM * index + shares[index] * free_span
        table[depth] = is_present[index] * rng.uniform(*config.depth_percent, count)
    return table


def simulate_recordings(
    specimens: pd.DataFrame, config: MeasurementConfig, setup: Setup, rng: np.random.Generator
) -> np.ndarray:
    """A recording (cases, samples) of each specimen, in arbitrary units.

    Each has its own errors, ends and instrument. The first sample is one burst before the trigger.
    Without a `family` column, every specimen has one notch.
    """
    synthesis = Synthesis(setup, padding=2, fade=6.5)  # Free ends ring for many record lengths.
    recordings = []
    for start in range(0, len(specimens), _CASE_BATCH_SIZE):
        sampler = BenchSampler(specimens.iloc[start : start + _CASE_BATCH_SIZE], config, rng)
        spectra = sampler.draw_transfer_functions(synthesis.frequencies, setup)
        recordings.append(sampler.digitize_signals(synthesis.compute_signals(spectra)))
    return np.concatenate(recordings).astype(np.float32)
