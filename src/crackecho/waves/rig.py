"""The links of one simulated measurement: the source, the sensor, and what lies between them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from crackecho.runtime.errors import InputError
from crackecho.waves.boundaries import build_free_end
from crackecho.waves.damage.base import Defect, Scatterer
from crackecho.waves.damage.cylinder_notch import CylinderNotch
from crackecho.waves.propagation import Chain, read_sensor, solve_amplitudes
from crackecho.waves.sections.base import Direction, Section
from crackecho.waves.specimens import Cylinder, Setup, Specimen, check_layout
from crackecho.waves.transducers import (
    Transducer,
    build_displacement_sensor,
    build_end_source,
    build_force_source,
    build_strain_sensor,
)
from crackecho.waves.wafers.link import BondedWafer, Wafer


@dataclass(frozen=True)
class Rig:
    """A checked layout. `wafers` holds the source's and the sensor's, and any passive ones."""

    specimen: Specimen
    setup: Setup
    defects: Sequence[Defect]
    wafers: Sequence[Wafer]
    source_wafer: Wafer | None
    sensor_wafer: Wafer | None

    @classmethod
    def from_setup(cls, specimen: Specimen, items: Sequence[Defect | Wafer], setup: Setup) -> Rig:
        """Raises InputError for a combination that is not modelled, or for parts that overlap."""
        source_wafer = sensor_wafer = None
        if setup.source == "wafer":
            source_wafer = _build_wafer(specimen, setup.source_position, setup.wafer_length)
            if setup.quantity == "strain":
                sensor_wafer = _build_wafer(specimen, setup.sensor, setup.wafer_length)
        active_wafers = {wafer for wafer in (source_wafer, sensor_wafer) if wafer}
        parts: list[Defect | Wafer] = [*items, *active_wafers]
        parts.sort(key=lambda part: part.location)
        _check_combination(specimen, parts, setup)
        sensor = None if sensor_wafer else setup.sensor
        check_layout(specimen, parts, sensor, None if source_wafer else setup.source_position)
        defects = [part for part in parts if not isinstance(part, Wafer)]
        wafers = [part for part in parts if isinstance(part, Wafer)]
        return cls(specimen, setup, defects, wafers, source_wafer, sensor_wafer)

    def compute_response(self, frequencies: np.ndarray, max_frequency: float) -> np.ndarray:
        """The sensor's reading (1, `frequencies`) for a unit source, at unit shear modulus."""
        specimen: Any = self.specimen  # a wafer's is a Beam, as `from_setup` has checked
        setup = self.setup
        options = {"direction": setup.direction} if isinstance(specimen, Cylinder) else {}
        section = specimen.solve_section(frequencies, max_frequency, self.defects, **options)
        links = {wafer: wafer.build_link(specimen, section) for wafer in self.wafers}
        chain = self._build_chain(section, list(links.values()))
        if self.source_wafer:
            sources = links[self.source_wafer].sources
        elif specimen.length is not None and setup.source_position == 0:
            sources = [build_end_source(section, setup.direction)]
        else:
            sources = [build_force_source(section, setup.source_position, setup.direction)]
        field = solve_amplitudes(chain, sources)
        if self.sensor_wafer:
            return links[self.sensor_wafer].read_strain(field)
        if setup.quantity == "strain":
            return read_sensor(field, _build_gauge(section, setup.sensor, setup.direction))
        sensor = build_displacement_sensor(section, setup.sensor, setup.direction)
        displacement = read_sensor(field, sensor)
        return displacement * (2j * np.pi * frequencies if setup.quantity == "velocity" else 1)

    def _build_chain(self, section: Section, links: Sequence[BondedWafer]) -> Chain:
        scatterers = [link.scatterer for link in links] + [
            Scatterer(defect.location, defect.compute_scattering(section))
            for defect in self.defects
        ]
        scatterers.sort(key=lambda scatterer: float(scatterer.location))
        if self.specimen.length is None:
            return Chain(section.wavenumbers, scatterers)
        left = build_free_end(section, 0.0, self.specimen.end_reflection)
        right = replace(left, location=self.specimen.length)
        return Chain(section.wavenumbers, scatterers, left, right)


def _build_wafer(specimen: Specimen, position: float, length: float) -> Wafer:
    """A wafer centred at `position`, or flush with an end if `position` is at that end."""
    if specimen.length is not None and position in (0, specimen.length):
        position = min(max(position, length / 2), specimen.length - length / 2)
    return Wafer(position, length)


def _build_gauge(section: Section, position: float, direction: Direction) -> Transducer:
    """Reads the lengthwise strain, or in torsion the engineering shear strain of the surface."""
    if direction != "torsional":
        return build_strain_sensor(section, position)
    strains = -1j * section.wavenumbers * section.compute_displacements(direction)
    return Transducer(position, strains, -strains)


def _check_combination(specimen: Specimen, parts: Sequence[Defect | Wafer], setup: Setup) -> None:
    if isinstance(specimen, Cylinder):
        for part in parts:
            if not isinstance(part, CylinderNotch):
                raise InputError(
                    f"a beam's {part.name} is not modelled on a {specimen.name}, which takes only "
                    "its own notches and a transverse, axial or torsional source"
                )
    elif setup.source == "torsional":
        raise InputError("a torsional source is not modelled on a beam, only on a rod or tube")
