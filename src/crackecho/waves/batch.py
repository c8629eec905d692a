"""The fast solver for many endless plane-stress beams or rods, from tables."""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.damage.base import Defect, Scatterer, Scattering
from crackecho.waves.damage.cylinder.tables import (
    ROD_AXES,
    TabulatedCylinderNotch,
    get_table_limits,
)
from crackecho.waves.damage.cylinder_notch import CylinderNotch
from crackecho.waves.damage.notch import TabulatedNotch
from crackecho.waves.direct import simulate
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.sections.base import Section
from crackecho.waves.sections.cylinder_tabulated import TabulatedCylinderSection
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.specimens import Beam, Cylinder, Setup, Slot, Specimen, check_layout
from crackecho.waves.synthesis import Synthesis
from crackecho.waves.tables.building import load_plane_tables
from crackecho.waves.tables.interpolation import MAX_OMEGA, MIN_OMEGA
from crackecho.waves.tables.storage import Tables
from crackecho.waves.transducers import build_displacement_sensor, build_force_source

_MIN_GAP = 3  # thicknesses over which the modes that the tables omit decay
# From this omega to A1's cut-on, a slot traps a resonance that is too sharp to interpolate.
_TRAPPED_OMEGA = 2.8
_ROD_TRAPPED_OMEGA = 3.3  # the same fraction of F(1,2)'s cut-on
_A1_NEGLIGIBLE_OMEGA, _A1_NEGLIGIBLE_GAP = 2, 6  # below that omega, A1 decays within that gap
_CASE_BATCH_SIZE = 64  # keeps the working arrays in the CPU cache


@dataclass(frozen=True, eq=False)
class CaseBatch[SpecimenType: Specimen]:
    """Cases that share tables. `omega` (cases, frequencies) is dimensionless."""

    beams: list[SpecimenType]
    slots: list[Slot]
    omega: np.ndarray
    synthesis: Synthesis

    def select_modes(self, tables: Tables) -> Tables:
        """`tables` without A1, if it decays before it reaches the sensor in every case."""
        gap = min(_compute_sensor_gap(slot, self.synthesis.setup) for slot in self.slots)
        is_distant = gap >= _A1_NEGLIGIBLE_GAP * self.beams[0].thickness
        is_evanescent = self.omega.real.max() < _A1_NEGLIGIBLE_OMEGA
        return tables.drop_a1() if is_distant and is_evanescent else tables


def simulate_many(
    beams: Sequence[Specimen], slots: Sequence[Slot], setup: Setup, depths: tuple[float, float]
) -> np.ndarray:
    """`simulate` for each beam with its slot, as float32 (cases, samples).

    Cases that share a thickness, Poisson's ratio and slot width share one table over the range
    `depths` of depth fractions. A case that no table covers is solved directly. In a rod, a
    slot is the same straight cut, and the shipped tables serve.
    """

    def get_table_key(beam: Specimen, slot: Slot) -> Hashable | None:
        is_covered = is_tabulated(beam, slot, setup, depths)
        return (
            (beam.name, beam.thickness, beam.material.poisson, slot.width) if is_covered else None
        )

    def simulate_case(beam: Specimen, slots: list[Slot], setup: Setup) -> np.ndarray:
        return simulate(beam, [_build_cut(beam, slot) for slot in slots], setup)

    solve_batch = partial(_solve_batch, depths=depths)
    return simulate_in_batches(beams, slots, setup, get_table_key, solve_batch, simulate_case)


def _build_cut(beam: Specimen, slot: Slot) -> Defect:
    return CylinderNotch.from_slot(slot) if isinstance(beam, Cylinder) else slot


@limit_to_one_thread()
def simulate_in_batches[SpecimenType: Specimen](
    beams: Sequence[SpecimenType],
    slots: Sequence[Slot],
    setup: Setup,
    get_table_key: Callable[[SpecimenType, Slot], Hashable | None],
    solve_batch: Callable[[CaseBatch[SpecimenType]], np.ndarray],
    simulate_case: Callable[[SpecimenType, list[Slot], Setup], np.ndarray],
    batch_size: int = _CASE_BATCH_SIZE,
) -> np.ndarray:
    """Signals (cases, samples). A case whose table key is None goes to `simulate_case`.

    Cases with equal keys go to `solve_batch`, which returns their responses at unit shear modulus.
    """
    synthesis = Synthesis(setup, padding=2.5, fade=4)
    signals = np.empty((len(beams), setup.samples), np.float32)
    is_paper_rig = not setup.list_departures()
    groups: dict[Hashable, list[int]] = {}
    for index, (beam, slot) in enumerate(zip(beams, slots, strict=True)):
        check_layout(beam, [_build_cut(beam, slot)], setup.sensor, setup.source_position)
        if not is_paper_rig or (key := get_table_key(beam, slot)) is None:
            signals[index] = simulate_case(beam, [slot], setup)
        else:
            groups.setdefault(key, []).append(index)
    for group in groups.values():
        for start in range(0, len(group), batch_size):
            indices = group[start : start + batch_size]
            batch_beams = [beams[index] for index in indices]
            omega = np.outer([beam.omega_per_hertz for beam in batch_beams], synthesis.frequencies)
            batch = CaseBatch(batch_beams, [slots[index] for index in indices], omega, synthesis)
            moduli = np.array([[beam.material.shear_modulus] for beam in batch_beams], np.float32)
            signals[indices] = synthesis.compute_signals(solve_batch(batch) / moduli)
    return signals


def is_tabulated(beam: Specimen, slot: Slot, setup: Setup, depths: tuple[float, float]) -> bool:
    """Whether the plane-stress tables over `depths`, or a rod's, are accurate for this case."""
    if beam.length is not None or _compute_sensor_gap(slot, setup) < _MIN_GAP * beam.thickness:
        return False
    low, high = (beam.omega_per_hertz * frequency for frequency in setup.burst.support)
    lobe_top = beam.omega_per_hertz * setup.burst.main_lobe[1]
    if isinstance(beam, Beam):
        return (
            beam.width is None
            and low >= MIN_OMEGA
            and high <= MAX_OMEGA
            and lobe_top <= _TRAPPED_OMEGA
            and depths[0] <= slot.depth <= depths[1]
        )
    values = {
        "poisson": beam.material.poisson,
        "depth": slot.depth,
        "width": slot.width / beam.diameter,
    }
    return (
        beam.wall is None
        and high <= get_table_limits("transverse", None).max_omega
        and lobe_top <= _ROD_TRAPPED_OMEGA
        and all(axis.low <= values[name] <= axis.high for name, axis in ROD_AXES.items())
    )


def _compute_sensor_gap(slot: Slot, setup: Setup) -> float:
    """The smaller of the distances from the source to the sensor, and from there to the slot."""
    return min(setup.sensor, slot.location - slot.width / 2 - setup.sensor)


def _solve_batch(batch: CaseBatch[Specimen], depths: tuple[float, float]) -> np.ndarray:
    section, scattering = _interpolate_links(batch, depths)
    scatterer = Scatterer(np.array([[slot.location] for slot in batch.slots]), scattering)
    return compute_response(
        Chain(section.wavenumbers, [scatterer]),
        build_force_source(section, 0.0),
        build_displacement_sensor(section, batch.synthesis.setup.sensor),
    )


def _interpolate_links(
    batch: CaseBatch[Specimen], depths: tuple[float, float]
) -> tuple[Section, Scattering]:
    beam, slots = batch.beams[0], batch.slots
    thickness, poisson, width = np.tile(
        [beam.thickness, beam.material.poisson, 0], (len(slots), 1)
    ).T
    depth, slot_width = np.array([(slot.depth, slot.width) for slot in slots]).T
    is_bottom = np.array([slot.is_bottom for slot in slots])
    if isinstance(beam, Cylinder):
        rods = TabulatedCylinderSection(
            "transverse", beam.material.poisson, None, batch.omega, thickness
        )
        notches = TabulatedCylinderNotch(depth, slot_width, is_bottom=is_bottom)
        return rods, notches.compute_scattering(rods)
    tables = load_plane_tables(beam.material.poisson, slots[0].width / beam.thickness, depths)
    tables = batch.select_modes(tables)
    section = TabulatedSection.from_rectangles(tables, batch.omega, thickness, poisson, width)
    return section, TabulatedNotch(depth, slot_width, is_bottom).compute_scattering(section)
