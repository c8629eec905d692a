"""Simulated recordings of flat bars with a notch, solved over the 3-D section with all modes.

The source is a heavy block on the top face at the end, which also pushes on the whole section.
Clay scales a free end's reflection of each mode, at a random phase.
"""

import numpy as np
import pandas as pd

from crackecho.datasets.rig_effects import (
    Recordings,
    Specimen,
    build_synthesis,
    draw_true_beam,
    record_spectra,
)
from crackecho.signals.signal import Signal
from crackecho.waves.boundaries import Boundary
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.materials import Material, get_metal
from crackecho.waves.propagation import Chain, read_sensor, solve_amplitudes
from crackecho.waves.sections.assembly import WidthBasis
from crackecho.waves.sections.rectangle import RectangleSection, Waveguide
from crackecho.waves.specimens import Face, Slot
from crackecho.waves.transducers import build_displacement_sensor, build_force_source
from crackecho.waves.wafers.link import Wafer

_INTACT_SHARE = 0.2
_BLOCK_LENGTH, _BLOCK_WIDTH = 6e-3, 12e-3


def draw_recordings(count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, list[Recordings]]:
    """Specimens, with the columns of `wafer_bench.draw_specimens`, and the recording of each."""
    specimens = [_draw_specimen(rng) for _ in range(count)]
    return pd.DataFrame(specimens), [(simulate_recording(item, rng), None) for item in specimens]


def _draw_specimen(rng: np.random.Generator) -> Specimen:
    name = str(rng.choice(["aluminium", "steel"]))
    material, width, length = get_metal(name).typical, rng.uniform(20, 28), rng.uniform(800, 1100)
    is_intact = rng.random() < _INTACT_SHARE
    return {
        "material": name,
        "density_kg_m3": material.density,
        "youngs_gpa": material.youngs / 1e9,
        "poisson": material.poisson,
        "thickness_mm": width / rng.uniform(4, 7),
        "width_mm": width,
        "length_mm": length,
        "sensor_mm": 50,
        "frequency_khz": 60,
        "cycles": 6,
        "family": rng.choice(["notch", "underside"]),
        "location_mm": np.nan if is_intact else rng.uniform(150, length - 150),
        "depth_percent": 0 if is_intact else rng.uniform(10, 50),
    }


def simulate_recording(specimen: Specimen, rng: np.random.Generator) -> Signal:
    beam, synthesis = draw_true_beam(specimen, rng), build_synthesis(specimen)
    guide = Waveguide(beam.material.poisson, 3, WidthBasis((beam.width or 0) / beam.thickness, 4))
    omega = beam.omega_per_hertz * synthesis.frequencies * (1 - 0.5j * rng.uniform(0, 1e-3))
    section = RectangleSection(guide, omega, beam.thickness)
    material = Material(rng.uniform(8000, 11_000), 90e9, 0.33)
    block = Wafer(
        _BLOCK_LENGTH / 2, _BLOCK_LENGTH, rng.uniform(1e-3, 3e-3), _BLOCK_WIDTH, material
    ).build_link(beam, section)
    scatterers = [block.scatterer]
    if specimen["depth_percent"]:
        face: Face = "bottom" if specimen["family"] == "underside" else "top"
        slot = Slot(
            specimen["location_mm"] / 1e3,
            specimen["depth_percent"] / 100,
            rng.uniform(1e-3, 2.5e-3),
            face,
        )
        scatterers.append(Scatterer(slot.location, slot.compute_scattering(section)))
    ends = _draw_clay(section, 0.0, 0.3, rng), _draw_clay(section, beam.length or 0, 0.1, rng)
    chain = Chain(section.wavenumbers, scatterers, *ends)
    sensor = build_displacement_sensor(section, (specimen["sensor_mm"] + rng.uniform(-1, 1)) / 1e3)
    sources = block.sources, [build_force_source(section, 1.1 * _BLOCK_LENGTH)]
    stretched, pushed = (read_sensor(solve_amplitudes(chain, items), sensor) for items in sources)
    pushed *= omega**2 * rng.choice([-1, 1])  # The force is the block's inertia.
    share = rng.random()
    spectra = share * stretched / abs(stretched).mean() + (1 - share) * pushed / abs(pushed).mean()
    return record_spectra(spectra, synthesis, rng)[0]


def _draw_clay(
    section: RectangleSection, location: float, max_echo: float, rng: np.random.Generator
) -> Boundary:
    """`max_echo` is the largest share of a flexural wave that returns."""
    flexural, axial = rng.uniform((0.02, 0.2), (max_echo, 0.8)) * np.exp(2j * np.pi * rng.random(2))
    gains = np.sqrt(np.where(section.parity < 0, flexural, axial))
    gains *= np.exp(1j * rng.normal(0, 0.5, len(gains)))
    return Boundary(
        location, section.compute_free_reflection() * np.outer(gains, gains)[..., None, None]
    )
