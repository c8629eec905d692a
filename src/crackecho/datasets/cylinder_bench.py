"""Simulated recordings of rods and tubes, with the effects of a real test bench.

They hold what diagnosis does not fit: the flexural modes that a notch launches, a transducer's mass
and resonance, an analogue band-pass, and clay that echoes from its front as well as from the end.
"""

from typing import Any, Literal

import numpy as np
import pandas as pd

from crackecho.datasets.beam.bench_effects import list_defect_columns
from crackecho.signals.signal import Signal
from crackecho.waves.boundaries import Boundary, build_damped_end
from crackecho.waves.burst import Burst, Impact
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.damage.cylinder.tables import TabulatedCylinderNotch
from crackecho.waves.damage.cylinder_notch import compute_area_loss
from crackecho.waves.instrument import Instrument, add_noise
from crackecho.waves.materials import METALS, Material
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.sections.cylinder_tabulated import TabulatedCylinderSection
from crackecho.waves.specimens import END_CLEARANCE, Setup
from crackecho.waves.synthesis import Synthesis
from crackecho.waves.transducers import Transducer

type Source = Literal["axial", "torsional"]
type Specimen = dict[str, Any]

FAMILIES = ("free-ends", "clay", "multiple", "strain", "pitch-catch", "impact")
_METALS = ("aluminium", "steel", "brass")
_ROD_DIAMETERS_MM = (8, 10, 12, 16, 20)
_PIPE_SIZES_MM = ((17.1, 2.3), (21.3, 2.8), (26.7, 2.9), (33.4, 3.4))  # schedule 40
_INTACT_SHARE, _MAX_AREA_LOSS = 0.2, 0.7
_MAX_CARRIER_OMEGA = 2.6  # the band's top is then within the tables
_PRETRIGGER = 1e-4  # seconds


def draw_specimens(source: Source, count: int, rng: np.random.Generator) -> pd.DataFrame:
    """Rods for an axial `source`, or tubes for a torsional one, in a manifest's columns.

    Each has a `family`, and its defects in `list_defect_columns`, whose size is the area loss.
    `notches` holds their depth, width in metres and arc. An impact lasts `impact_us`.
    """
    return pd.DataFrame([_draw_specimen(source, rng) for _ in range(count)])


def _draw_specimen(source: Source, rng: np.random.Generator) -> Specimen:
    name, family = str(rng.choice(_METALS)), str(rng.choice(FAMILIES))
    metal, is_rod = METALS[name], source == "axial"
    material = Material(
        rng.uniform(*metal.density_range), rng.uniform(*metal.youngs_range), metal.typical.poisson
    )
    diameter, wall = (rng.choice(_ROD_DIAMETERS_MM), None) if is_rod else rng.choice(_PIPE_SIZES_MM)
    length, cycles = rng.uniform(1000, 2500), int(rng.integers(4, 8))
    highest = _MAX_CARRIER_OMEGA * material.shear_speed / (2 * np.pi * diameter)
    frequency = min(rng.uniform(40, 100) if is_rod else rng.uniform(30, 70), highest)
    sensor = {"pitch-catch": rng.uniform(0.7, 0.9) * length, "strain": rng.uniform(50, 200)}.get(
        family, 0 if is_rod else rng.uniform(0, 200)
    )
    specimen: Specimen = {
        "family": family,
        "material": name,
        "density_kg_m3": material.density,
        "youngs_gpa": material.youngs / 1e9,
        "poisson": material.poisson,
        "diameter_mm": diameter,
        "wall_mm": wall,
        "length_mm": length,
        "source": source,
        "sensor_mm": sensor,
        "quantity": {"strain": "strain", "impact": "velocity"}.get(family, "displacement"),
    }
    if family == "impact":
        specimen |= {"impact_us": 1e3 / frequency, "from_mm": sensor + 200}
    else:
        specimen |= {"frequency_khz": frequency, "cycles": cycles}

    count = 0 if rng.random() < _INTACT_SHARE else 2 if family == "multiple" else 1
    nearest = specimen.get("from_mm", 100 if family == "pitch-catch" else max(100, sensor + 50))
    locations = np.sort(rng.uniform(nearest, length - 1e3 * END_CLEARANCE, count))
    notches = []
    for location, (location_column, size_column) in zip(
        locations, list_defect_columns(), strict=False
    ):
        depth, arc = rng.uniform(0.15, 0.6), None
        if not is_rod:
            depth, arc = rng.uniform(0.3, 1), rng.uniform(1 / 6, 1)
            arc = min(arc, _MAX_AREA_LOSS / depth)
        width = np.exp(rng.uniform(np.log(0.7e-3), np.log(4e-3)))
        notches.append((depth, width, arc))
        area_loss = compute_area_loss(depth, arc, wall and wall / diameter)
        specimen |= {location_column: location, size_column: 100 * float(area_loss)}
    return specimen | {"notches": notches}


def simulate_recording(specimen: Specimen, rng: np.random.Generator) -> Signal:
    """A row of `draw_specimens`, with its own errors, ends and instrument, in arbitrary units."""
    specimen = pd.Series(specimen).dropna().to_dict()
    youngs = specimen["youngs_gpa"] * 1e9 * rng.uniform(0.98, 1.02)
    speed = Material(specimen["density_kg_m3"], youngs, specimen["poisson"]).shear_speed
    length, diameter = specimen["length_mm"] / 1e3, specimen["diameter_mm"] / 1e3
    if is_impact := "impact_us" in specimen:
        burst: Burst = Impact.from_duration(specimen["impact_us"] / 1e6)
    else:
        burst = Burst(specimen["frequency_khz"] * 1e3, specimen["cycles"])
    dt = min(1e-6, burst.duration / 30)
    duration = _PRETRIGGER + 2 * burst.duration + rng.uniform(2.1, 4) * length / speed
    synthesis = Synthesis(Setup(burst, dt=dt, samples=round(duration / dt)), padding=1.6, fade=8)
    frequencies = synthesis.frequencies

    loss = np.exp(rng.uniform(np.log(1e-4), np.log(2e-3)))
    omega = 2 * np.pi * diameter / speed * (1 - 0.5j * loss) * frequencies[None]
    wall_ratio = specimen.get("wall_mm") and specimen["wall_mm"] / specimen["diameter_mm"]
    section = TabulatedCylinderSection(
        specimen["source"], specimen["poisson"], wall_ratio, omega, np.array([diameter])
    )
    wavenumbers, free = section.wavenumbers, section.compute_free_reflection()
    # The transducer weighs as much as this length of the specimen.
    inertia = 1j * wavenumbers[0] * rng.uniform(0, 2e-3)
    loaded = free.copy()
    loaded[0, 0] *= (1 - inertia) / (1 + inertia)
    far = Boundary(length, free)
    if specimen["family"] in ("clay", "pitch-catch"):
        echoes = rng.uniform((0.1, 0), (0.5, 0.05)) * np.exp(2j * np.pi * rng.random(2))
        offsets = (0.0, rng.uniform(0.02, 0.8 * END_CLEARANCE))
        far = build_damped_end(wavenumbers, length, zip(echoes[:, None], offsets, strict=True))
    scatterers = [
        _build_scatterer(section, specimen[column] / 1e3, notch, rng)
        for notch, (column, _) in zip(specimen["notches"], list_defect_columns(), strict=False)
    ]
    chain = Chain(wavenumbers, scatterers, Boundary(0.0, loaded), far)

    # A ring reads only the first mode. A returning wave is the mirror image of an outgoing one.
    first_mode = np.zeros_like(wavenumbers)
    first_mode[0] = 1
    returning = first_mode * (-1 if specimen["source"] == "axial" else 1)
    returning *= -1 if specimen["quantity"] == "strain" else 1
    position = specimen["sensor_mm"] / 1e3
    if 0 < position < length:
        position += rng.uniform(-1e-3, 1e-3)
    sensor = Transducer(np.clip(position, 2e-9, length), first_mode, returning)
    response = compute_response(chain, Transducer(1e-9, first_mode), sensor)

    delay = _PRETRIGGER + rng.uniform(0, 5e-6)
    resonance, high, low = burst.frequency * rng.uniform((0.8, 0.1, 2), (1.6, 0.3, 5))
    instrument = Instrument(resonance, rng.uniform(0.7, 2.5), high, low, delay)
    if is_impact:
        instrument = Instrument(5 / burst.duration, 0.7, 0.002 / burst.duration, 0.4 / dt, delay)
    values = synthesis.compute_signals(response * instrument.compute_transfer_function(frequencies))
    values = add_noise(values / abs(values).max(), rng.uniform(32, 45, 1), rng)[0]
    gain = rng.choice([-1, 1]) * 10 ** rng.uniform(-1, 1)
    return Signal(gain * (values + rng.uniform(-0.1, 0.1)), dt, -_PRETRIGGER)


def _build_scatterer(
    section: TabulatedCylinderSection,
    location: float,
    notch: tuple[float, float, float | None],
    rng: np.random.Generator,
) -> Scatterer:
    """On either side, which sets the sign of the flexural waves that it launches."""
    depth, width, arc = notch
    arcs = None if arc is None else np.array([arc])
    link = TabulatedCylinderNotch(np.array([depth]), np.array([width]), arcs, rng.random() < 0.5)
    return Scatterer(location, link.compute_scattering(section))
