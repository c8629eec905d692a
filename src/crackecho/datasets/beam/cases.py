"""Drawing the beams and cracks of a dataset."""

import zlib

import numpy as np
import pandas as pd

from crackecho.datasets.beam.config import BeamDatasetConfig
from crackecho.waves.materials import Material
from crackecho.waves.specimens import Beam, Cylinder, Slot, Specimen

TARGETS = ["location_mm", "depth_percent"]


def draw_cases(config: BeamDatasetConfig, count: int, seed: int, uncertain: bool) -> pd.DataFrame:
    """`count` cases divided equally among the beams, and ordered by beam.

    Each beam has its own random rng, so adding a beam leaves the others' cases unchanged. If
    there are rods, a `section` column marks them, and their `thickness_mm` is the diameter.
    """
    beams = config.list_beams()
    tables = []
    for index, (name, thickness, section) in enumerate(beams):
        material = config.materials[name]
        ranges = {
            "density_kg_m3": material.density_range_kg_m3,
            "youngs_gpa": material.youngs_range_gpa,
            "location_mm": config.cracks.location_mm,
            "depth_percent": config.cracks.depth_percent,
        }
        label = f"{name} {thickness}" + " rod" * (section == "rod")
        rng = np.random.default_rng([seed, uncertain, zlib.crc32(label.encode())])
        row_count = count // len(beams) + (index < count % len(beams))
        lows, highs = np.transpose(list(ranges.values()))
        samples = rng.uniform(lows, highs, (row_count, len(ranges)))
        table = pd.DataFrame(samples, columns=list(ranges))
        if not uncertain:
            table = table.assign(
                density_kg_m3=material.density_kg_m3, youngs_gpa=material.youngs_gpa
            )
        table.insert(0, "material", name)
        table.insert(1, "thickness_mm", thickness)
        table.insert(4, "poisson", material.poisson)
        if config.rod_diameters_mm:
            table.insert(2, "section", section)
        tables.append(table.assign(slot_mm=config.cracks.slot_mm))
    return pd.concat(tables, ignore_index=True).reset_index(names="case")


def get_sections(cases: pd.DataFrame) -> pd.Series:
    """Each case's section. A table without that column holds only rectangles."""
    return cases.get("section", pd.Series("rectangle", cases.index, name="section"))


def build_specimens(cases: pd.DataFrame) -> tuple[list[Specimen], list[Slot]]:
    records = cases.to_dict("records")
    beams = [
        (Cylinder if r.get("section") == "rod" else Beam)(
            Material(r["density_kg_m3"], r["youngs_gpa"] * 1e9, r["poisson"]),
            r["thickness_mm"] / 1e3,
        )
        for r in records
    ]
    slots = [
        Slot(r["location_mm"] / 1e3, r["depth_percent"] / 100, r["slot_mm"] / 1e3) for r in records
    ]
    return beams, slots
