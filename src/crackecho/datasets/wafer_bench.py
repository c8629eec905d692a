"""Simulated recordings of beams with up to three bonded wafers, and their baselines.

Beside what is stated, the modulus, the positions and the wafers' sizes and material vary. The
wafers are solved over the 3-D section, whereas diagnosis solves them in plane stress.
"""

from dataclasses import replace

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
from crackecho.waves.boundaries import Boundary, build_damped_end, build_free_end
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.damage.notch import TabulatedNotch
from crackecho.waves.damage.thinning import TabulatedThinning
from crackecho.waves.damage.through_tables import TabulatedHole, estimate_cut_ons
from crackecho.waves.materials import Material, get_metal
from crackecho.waves.propagation import Chain, solve_amplitudes
from crackecho.waves.sections.assembly import WidthBasis
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.specimens import Beam
from crackecho.waves.tables.storage import load_shipped_tables
from crackecho.waves.wafers.link import BondedWafer, Wafer
from crackecho.waves.wafers.two_mode import TwoModeSolver, build_link

MAX_STRETCH = 0.005
_METALS = ("aluminium", "steel", "brass", "titanium")
_FAMILIES = {"notch": 0.55, "underside": 0.25, "thinning": 0.1, "hole": 0.1}
_ENDS = {"free": 0.6, "damped": 0.25, "far damped": 0.15}
_INTACT_SHARE, _FLUSH_SHARE, _THIRD_WAFER_SHARE = 0.2, 0.3, 0.7
_WAFER_MM = 7
_MAX_CARRIER_OMEGA, _MAX_CUT_ON_SHARE = 1.4, 0.8


def draw_specimens(count: int, rng: np.random.Generator) -> pd.DataFrame:
    """The arguments of `Stated`, and the truth: `family`, `location_mm` and `depth_percent`.

    `layout` is "pulse-echo" or "pitch-catch", and `passive_mm` locates the third wafer, if any.
    """
    return pd.DataFrame([_draw_specimen(rng) for _ in range(count)])


def _draw_specimen(rng: np.random.Generator) -> Specimen:
    name = str(rng.choice(_METALS))
    material, thickness, width = get_metal(name).typical, rng.uniform(3, 8), rng.uniform(8, 14)
    cut_on = estimate_cut_ons(np.array(material.poisson), np.array(width / thickness)).min()
    highest = min(_MAX_CARRIER_OMEGA, _MAX_CUT_ON_SHARE * cut_on)
    highest *= material.shear_speed / (2 * np.pi * thickness)
    length = rng.uniform(700, 1200)
    source = _WAFER_MM / 2 if rng.random() < _FLUSH_SHARE else rng.uniform(20, 130)
    near, far = source + rng.uniform(70, 130), length * rng.uniform(0.8, 0.9)
    is_echo, is_intact = rng.random() < 0.5, rng.random() < _INTACT_SHARE
    sensor, passive = (near, far) if is_echo else (far, near)
    return {
        "material": name,
        "density_kg_m3": material.density,
        "youngs_gpa": material.youngs / 1e9,
        "poisson": material.poisson,
        "thickness_mm": thickness,
        "width_mm": width,
        "length_mm": length,
        "source": "wafer",
        "source_mm": source,
        "sensor_mm": sensor,
        "quantity": "strain",
        "frequency_khz": min(rng.uniform(50, 100), highest),
        "cycles": 5,
        "layout": "pulse-echo" if is_echo else "pitch-catch",
        "ends": rng.choice(list(_ENDS), p=list(_ENDS.values())),
        "passive_mm": passive if rng.random() < _THIRD_WAFER_SHARE else np.nan,
        "family": rng.choice(list(_FAMILIES), p=list(_FAMILIES.values())),
        "location_mm": np.nan if is_intact else rng.uniform(near + 50, far - 45),
        "depth_percent": 0 if is_intact else rng.uniform(10, 50),
    }


def simulate_recordings(specimen: Specimen, rng: np.random.Generator) -> tuple[Signal, Signal]:
    """The recording, and a baseline without the defect, stretched by up to `MAX_STRETCH`."""
    beam = draw_true_beam(specimen, rng)
    synthesis = build_synthesis(specimen)
    frequencies = synthesis.frequencies

    slowing = np.array([1, 1 + rng.uniform(-MAX_STRETCH, MAX_STRETCH)])
    slowing = slowing * (1 - 0.5j * np.exp(rng.uniform(np.log(5e-5), np.log(2e-3))))
    section = TabulatedSection.from_rectangles(
        load_shipped_tables().drop_a1(),
        beam.omega_per_hertz * np.outer(slowing, frequencies),
        *np.repeat([[beam.thickness], [beam.material.poisson], [beam.width or 0]], 2, axis=1),
    )
    is_free = specimen["ends"] != "damped", specimen["ends"] == "free"
    ends = [
        build_free_end(section, location) if flag else _draw_damped_end(section, location, rng)
        for location, flag in zip((0.0, beam.length or 0), is_free, strict=True)
    ]
    source, sensor, *others = _draw_wafers(specimen, beam, frequencies, is_free[0], rng)
    scatterers = [link.scatterer for link in (source, sensor, *others)]
    if specimen["depth_percent"]:
        scatterers.append(_draw_defect(specimen, section, rng))
    chain = Chain(
        section.wavenumbers, sorted(scatterers, key=lambda item: float(item.location)), *ends
    )
    spectra = sensor.read_strain(solve_amplitudes(chain, source.sources))

    recording, baseline = record_spectra(spectra, synthesis, rng)
    return recording, baseline


def _draw_wafers(
    specimen: Specimen,
    beam: Beam,
    frequencies: np.ndarray,
    has_free_end: bool,
    rng: np.random.Generator,
) -> list[BondedWafer]:
    """The source, the sensor, and any third wafer. They are alike to within 10 % in thickness."""
    across = WidthBasis((beam.width or 0) / beam.thickness, 2, inertia=False)
    solver, links = TwoModeSolver(beam, frequencies, across), []
    material = Material(rng.uniform(7500, 7900), rng.uniform(55e9, 90e9), 0.32)
    wafer = Wafer(0, _WAFER_MM / 1e3, rng.uniform(0.2e-3, 1e-3), rng.uniform(5e-3, 8e-3), material)
    for name in ("source", "sensor", "passive"):
        if not np.isnan(location := specimen[f"{name}_mm"] / 1e3):
            location += (location > wafer.length) * rng.uniform(-1e-3, 1e-3)
            placed = replace(
                wafer, location=location, thickness=wafer.thickness * rng.uniform(0.9, 1.1)
            )
            ports = solver.solve_ports(placed, has_free_end and solver.is_near_end(placed))
            links.append(build_link(ports, location))
    return links


def _draw_damped_end(
    section: TabulatedSection, location: float, rng: np.random.Generator
) -> Boundary:
    """The end face and the clay's front each return a part of A0 and S0, at a random phase."""
    echoes = rng.uniform((0.01, 0.1), (0.15, 0.8)) * np.array([[1], [rng.uniform(0, 0.4)]])
    at_end, at_front = (echoes * np.exp(2j * np.pi * rng.random((2, 2))))[..., None, None]
    return build_damped_end(
        section.wavenumbers, location, [(at_end, 0.0), (at_front, rng.uniform(0.02, 0.06))]
    )


def _draw_defect(
    specimen: Specimen, section: TabulatedSection, rng: np.random.Generator
) -> Scatterer:
    """It is transparent in the second case of `section`, which is the baseline."""
    family, size = specimen["family"], np.full(2, specimen["depth_percent"] / 100)
    if family == "hole":
        scattering = TabulatedHole(size).compute_scattering(section)
    elif family == "thinning":
        scattering = TabulatedThinning(
            size, np.full(2, rng.uniform(0.01, 0.05))
        ).compute_scattering(section)
    else:
        notch = TabulatedNotch(size, np.full(2, rng.uniform(0.5e-3, 2.5e-3)), family == "underside")
        scattering = notch.compute_scattering(section)
    reflection = scattering.left_reflection * np.array([[rng.uniform(0.96, 1.04)], [0]])
    transmission = scattering.rightward_transmission.copy()
    transmission[:, :, 1] = np.eye(2)[..., None]
    return Scatterer(
        specimen["location_mm"] / 1e3, Scattering.from_symmetric(reflection, transmission)
    )


def draw_recordings(count: int, rng: np.random.Generator) -> tuple[pd.DataFrame, list[Recordings]]:
    """Specimens, and the recording of each. Every second one has its baseline."""
    specimens = draw_specimens(count, rng)
    pairs = [simulate_recordings(specimen, rng) for specimen in specimens.to_dict("records")]
    return specimens, [
        (signal, earlier if index % 2 else None) for index, (signal, earlier) in enumerate(pairs)
    ]
