"""Meshing a beam as the paper does: elements of about 10 mm, split at each slot's floor."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.burst import Burst
from crackecho.waves.damage.base import Defect
from crackecho.waves.hobm.elements import Element, Layering
from crackecho.waves.materials import Material
from crackecho.waves.sections.rectangle import select_waveguide
from crackecho.waves.specimens import Beam, Setup, Slot, check_layout

_GRADING = 0.2  # each level of refinement shrinks the elements at a slot's corner by this
_MAX_ELEMENTS, _MAX_SECTION_UNKNOWNS = 5000, 200


@dataclass(frozen=True)
class Layer:
    """A layer of another material. `thickness` is in metres."""

    material: Material
    thickness: float

    def __post_init__(self) -> None:
        require_within("a layer's thickness", self.thickness * 1e3, 0.01, 100, "mm")


@dataclass(frozen=True)
class Meshing:
    """The defaults are the paper's mesh.

    `layers` are stacked from the top face down, and the beam's material fills the rest. Each
    layer, cut at the slots' floors, is split into `sublayers`. `corner_levels` adds graded
    elements towards the slots' corners. `element_length` is in metres.
    """

    layers: tuple[Layer, ...] = ()
    sublayers: int = 1
    corner_levels: int = 0
    element_length: float | None = None

    def __post_init__(self) -> None:
        require_within("the number of sublayers", self.sublayers, 1, 16)
        require_within("the number of corner levels", self.corner_levels, 0, 4)
        if self.element_length is not None:
            require_within("the element length", self.element_length * 1e3, 0.05, 100, "mm")


@dataclass(frozen=True, eq=False)
class Mesh:
    """Dimensionless `elements` in order along x; `source` and `sensor` are edge indices."""

    beam: Beam
    layering: Layering
    elements: list[Element]
    source: int
    sensor: int

    @property
    def time_unit(self) -> float:
        """Seconds in one unit of dimensionless time."""
        return self.beam.thickness / self.beam.material.shear_speed

    @property
    def edges(self) -> np.ndarray:
        """The elements' edges, in metres from the source."""
        edges = np.cumsum([0, *(element.length for element in self.elements)])
        return (edges - edges[self.source]) * self.beam.thickness


def build_mesh(
    beam: Beam, slots: Sequence[Slot], setup: Setup, meshing: Meshing | None = None
) -> Mesh:
    """Mesh a finite beam with free ends, or an endless beam between two absorbers."""
    meshing = meshing or Meshing()
    slots = sorted(slots, key=lambda slot: slot.location)
    if unmodelled := setup.list_departures() if isinstance(beam, Beam) else [f"a {beam.name}"]:
        raise InputError(f"the paper's mesh does not model {unmodelled[0]}; use the default solver")
    check_layout(beam, require_top_slots(slots), setup.sensor)
    if beam.length is not None and beam.end_reflection != 1:
        raise InputError("the paper's mesh has free ends or absorbers; omit the end reflection")
    materials = [beam.material, *(layer.material for layer in meshing.layers)]
    speed = min(material.shear_speed for material in materials)
    size = meshing.element_length or compute_element_length(beam.thickness, speed, setup.burst)
    end_position = beam.length or compute_absorber_start(
        max([setup.sensor, *(slot.location for slot in slots)])
    )
    require_within("the number of elements", round(end_position / size), 0, _MAX_ELEMENTS)

    faces = {slot.location + side * slot.width / 2 for slot in slots for side in (-1, 1)}
    edges = _subdivide_spans(sorted({0.0, setup.sensor, end_position, *faces}), size)
    edges = _grade_edges(edges, faces, meshing.corner_levels)
    elements = []
    for low, high in itertools.pairwise(edges):
        slot_depths = (s.depth for s in slots if abs((low + high) / 2 - s.location) < s.width / 2)
        # Rounding makes elements of one length compare equal, so that they share matrices.
        elements.append(Element(round((high - low) / beam.thickness, 10), next(slot_depths, 0.0)))
    time_unit = beam.thickness / beam.material.shear_speed
    absorber = [] if beam.length else build_absorber(beam.thickness, time_unit, setup.burst, size)
    layering = _build_layering(beam, slots, meshing, speed / setup.burst.main_lobe[1])
    sensor = len(absorber) + int(np.argmin(abs(edges - setup.sensor)))
    return Mesh(beam, layering, absorber[::-1] + elements + absorber, len(absorber), sensor)


def compute_element_length(thickness: float, shear_speed: float, burst: Burst) -> float:
    """Return 10 mm, halved until it is at most the shortest A0 wavelength of the main lobe."""
    frequency = burst.main_lobe[1]
    bending_wavelength = math.sqrt(0.9 * math.pi * shear_speed * thickness / frequency)
    wavelength = 1 / math.hypot(1 / bending_wavelength, frequency / shear_speed)
    return 10e-3 / 2 ** max(0, math.ceil(math.log2(10e-3 / wavelength)))


def compute_absorber_start(farthest: float) -> float:
    """Return the far absorber's start: 1 m, or 100 mm past the `farthest` slot or sensor."""
    return max(1.0, farthest + 0.1)


def count_elements(span: float, size: float) -> int:
    return max(1, round(span / size))


def build_absorber(thickness: float, time_unit: float, burst: Burst, size: float) -> list[Element]:
    """Return an absorber's elements, from its inner edge outwards.

    At 60 kHz it is the paper's: 100 mm, damped by 4e5 (i/n)³ /s. For other bursts the damping
    scales with the frequency, and the length with the A0 wavelength.
    """
    ratio = burst.frequency / 60e3
    length = 0.1 / ratio**0.75
    count = count_elements(length, size)
    dampings = 4e5 * ratio * time_unit * (np.arange(1, count + 1) / count) ** 3
    return [Element(length / count / thickness, damping=damping) for damping in dampings]


def _subdivide_spans(breakpoints: Sequence[float], size: float) -> np.ndarray:
    spans = itertools.pairwise(breakpoints)
    parts = [np.linspace(a, b, count_elements(b - a, size), endpoint=False) for a, b in spans]
    return np.append(np.concatenate(parts), breakpoints[-1])


def _grade_edges(edges: np.ndarray, corners: set[float], levels: int) -> np.ndarray:
    new_edges = [
        edges[index] + (edges[index + side] - edges[index]) * _GRADING**level
        for index in (np.argmin(abs(edges - corner)) for corner in corners)
        for side in (-1, 1)
        for level in range(1, levels + 1)
    ]
    return np.sort(np.append(edges, new_edges))


def _build_layering(
    beam: Beam, slots: Sequence[Slot], meshing: Meshing, wavelength: float
) -> Layering:
    """A beam thicker than half the shear `wavelength` gets six sublayers per wavelength."""
    interfaces = 0.5 - np.cumsum([layer.thickness for layer in meshing.layers]) / beam.thickness
    if len(interfaces) and interfaces[-1] < -0.5 - 1e-9:
        raise InputError(f"the layers are thicker than the beam's {beam.thickness * 1e3:g} mm")
    floors = {0.5 - slot.depth for slot in slots}
    breakpoints = np.unique(np.round([-0.5, 0.5, *([*floors, *interfaces] or [0.0])], 6))
    wavelength_count = beam.thickness / wavelength
    counts = np.ceil(
        np.diff(breakpoints) * (6 * wavelength_count if wavelength_count > 0.5 else 1)
    ).astype(int)
    parts = map(
        np.linspace, breakpoints[:-1], breakpoints[1:], meshing.sublayers * counts + 1, strict=True
    )
    z = _grade_edges(np.unique(np.concatenate(list(parts))), floors, meshing.corner_levels)
    across = select_waveguide(beam, 2 * np.pi * wavelength_count).across
    sublayer_count = len(z) - 1
    size = (3 * sublayer_count + 1) * len(across.even + across.odd) + (
        2 * sublayer_count + 1
    ) * len(across.even)
    require_within("the number of unknowns in a section", size, 0, _MAX_SECTION_UNKNOWNS)
    base_material = beam.material
    materials = [*(layer.material for layer in meshing.layers), base_material]
    sublayer_materials = [materials[np.sum(interfaces > middle)] for middle in (z[:-1] + z[1:]) / 2]
    poisson, modulus, density = np.array(
        [(m.poisson, m.shear_modulus, m.density) for m in sublayer_materials]
    ).T
    return Layering(
        z, poisson, modulus / base_material.shear_modulus, density / base_material.density, across
    )


def require_top_slots(defects: Sequence[Defect]) -> list[Slot]:
    """Return `defects` if all are slots in the top face, the only damage that this mesh models."""
    slots = []
    for defect in defects:
        if not isinstance(defect, Slot) or defect.is_bottom:
            kind = "bottom-face notch" if isinstance(defect, Slot) else defect.name
            raise InputError(
                f"the paper's mesh models only top-face notches, not the {kind} at "
                f"{defect.location * 1e3:g} mm; use the fast solver with the converged mesh"
            )
        slots.append(defect)
    return slots
