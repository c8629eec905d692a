"""The paper's data for many beams: the fast solver, on tables of the paper's mesh and absorbers.

On that mesh the sublayers meet at the slot's floor, so even the wavenumbers depend on the depth.
The echo also depends on the lengths of the two elements beside the slot.
"""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from crackecho.waves import batch
from crackecho.waves.boundaries import build_damped_end
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.damage.notch import interpolate_scattering
from crackecho.waves.hobm import harmonic, mesh
from crackecho.waves.hobm.elements import Element, Layering
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.specimens import Beam, Setup, Slot
from crackecho.waves.synthesis import Synthesis
from crackecho.waves.tables.building import sample_modes
from crackecho.waves.tables.interpolation import Axis, Table, get_omega_nodes
from crackecho.waves.tables.storage import A0, A1, S0, Tables
from crackecho.waves.transducers import Transducer, build_displacement_sensor

_NEIGHBOUR_AXIS = Axis(0.87, 1.13, 2)  # an adjacent element's length over the nominal length
_SPEED_RATIO = 1.01  # between the shear speeds at which the absorber is solved
_ABSORBER_STRIDE = 6  # its echo is short, so every sixth frequency describes it
_CASE_BATCH_SIZE = 20  # two boundaries need more working arrays, which should stay in the CPU cache


@dataclass(frozen=True)
class _TableKey:
    """The parameters of the cases that share tables. Lengths are in metres."""

    thickness: float
    poisson: float
    slot_width: float
    element_length: float


def simulate_many(
    beams: Sequence[Beam], slots: Sequence[Slot], setup: Setup, depths: tuple[float, float]
) -> np.ndarray:
    """As `batch.simulate_many`. A case that no table covers goes to `harmonic.simulate`."""

    def get_table_key(beam: Beam, slot: Slot) -> _TableKey | None:
        key = _build_table_key(beam, slot, setup)
        if slot.is_bottom or not batch.is_tabulated(beam, slot, setup, depths):
            return None
        lengths = _compute_neighbour_lengths(slot, setup, key.element_length)
        is_covered = _NEIGHBOUR_AXIS.low <= min(lengths) and max(lengths) <= _NEIGHBOUR_AXIS.high
        return key if is_covered else None

    solve_batch = partial(_solve_batch, depths=depths)
    return batch.simulate_in_batches(
        beams, slots, setup, get_table_key, solve_batch, harmonic.simulate, _CASE_BATCH_SIZE
    )


def _build_table_key(beam: Beam, slot: Slot, setup: Setup) -> _TableKey:
    length = mesh.compute_element_length(beam.thickness, beam.material.shear_speed, setup.burst)
    return _TableKey(beam.thickness, beam.material.poisson, slot.width, length)


def _compute_neighbour_lengths(slot: Slot, setup: Setup, nominal: float) -> list[float]:
    """The lengths of the elements before and after the slot, divided by the `nominal` length."""
    before = slot.location - slot.width / 2 - setup.sensor
    after = mesh.compute_absorber_start(slot.location) - slot.location - slot.width / 2
    return [span / mesh.count_elements(span, nominal) / nominal for span in (before, after)]


def _solve_batch(cases: batch.CaseBatch, depths: tuple[float, float]) -> np.ndarray:
    setup, slots = cases.synthesis.setup, cases.slots
    key = _build_table_key(cases.beams[0], slots[0], setup)
    location, depth = np.array([(slot.location, slot.depth) for slot in slots]).T
    neighbours = np.array([_compute_neighbour_lengths(s, setup, key.element_length) for s in slots])
    thickness = np.full(len(slots), key.thickness)
    tables = cases.select_modes(_build_tables(key, depths))
    section = TabulatedSection(tables, cases.omega, thickness, [depth])
    scattering = interpolate_scattering(section, [depth, *neighbours.T])

    speeds = [beam.material.shear_speed for beam in cases.beams]
    absorbers = [_interpolate_absorber(key, cases.synthesis, speed) for speed in speeds]
    launch_gain, a0_echo, s0_echo = np.stack(absorbers, axis=1)
    echoes = np.array([a0_echo, s0_echo, np.zeros_like(a0_echo)])[: tables.mode_count]
    left = build_damped_end(section.wavenumbers, 0.0, [(echoes, 0.0)])
    right = replace(left, location=np.vectorize(mesh.compute_absorber_start)(location)[:, None])
    launched = section.compute_launch_amplitudes("transverse", at_end=False)
    launched[A0] *= launch_gain
    return compute_response(
        Chain(section.wavenumbers, [Scatterer(location[:, None], scattering)], left, right),
        Transducer(0.0, launched),
        build_displacement_sensor(section, setup.sensor),
    )


@cache
def _build_tables(key: _TableKey, depths: tuple[float, float]) -> Tables:
    axis = Axis.from_depths(*depths, min_count=4, nodes_per_log_odds=3)
    modes, slots = zip(*(_sample_depth(key, depth) for depth in axis.nodes), strict=True)
    return Tables(
        Table.fit([axis], np.array(modes)),
        Table.fit([axis, _NEIGHBOUR_AXIS, _NEIGHBOUR_AXIS], np.concatenate(slots)),
    )


def _sample_depth(key: _TableKey, depth: float) -> tuple[np.ndarray, np.ndarray]:
    """One depth's row of `Tables.modes`, and a row of `Tables.slots` per pair of neighbours."""
    layering = Layering(np.array([-0.5, 0.5 - depth, 0.5]), key.poisson)
    chain, modes = harmonic.Chain(layering), layering.solve_modes(get_omega_nodes())
    width, count = (
        key.slot_width / key.thickness,
        mesh.count_elements(key.slot_width, key.element_length),
    )
    neighbour_lengths = _NEIGHBOUR_AXIS.nodes * key.element_length / key.thickness
    slot_rows = []
    for before, after in itertools.product(neighbour_lengths, repeat=2):
        elements = [Element(before), *[Element(width / count, depth)] * count, Element(after)]
        to_left, to_right = (
            np.exp(1j * modes.wavenumbers[:, :3] * (length + width / 2))
            for length in (before, after)
        )
        matrices = np.stack(chain.solve_scattering(elements, modes), axis=-1)[:, :3, :3]
        matrices *= np.stack([to_left, to_right], axis=-1)[:, :, None] * to_left[:, None, :, None]
        slot_rows.append(matrices.reshape(len(matrices), -1).T)
    mode_row = sample_modes(modes, [A0, S0, A1], layering.sensor_row, layering.load)
    return np.concatenate(mode_row), np.array(slot_rows)


def _interpolate_absorber(key: _TableKey, synthesis: Synthesis, speed: float) -> np.ndarray:
    node, fraction = divmod(math.log(speed, _SPEED_RATIO), 1)
    slower, faster = (_solve_absorber(key, synthesis, node + step) for step in (0, 1))
    return slower + fraction * (faster - slower)


@cache
def _build_intact_chain(poisson: float) -> harmonic.Chain:
    return harmonic.Chain(Layering(np.array([-0.5, 0.0, 0.5]), poisson))


@cache
def _solve_absorber(key: _TableKey, synthesis: Synthesis, node: float) -> np.ndarray:
    """Rows: its gain on the A0 that a source at its edge launches; its reflection of A0; of S0."""
    from scipy.interpolate import CubicSpline  # slow to import, and only this mesh needs it

    frequencies, time_unit = synthesis.frequencies, key.thickness / _SPEED_RATIO**node
    knots = np.linspace(frequencies[0], frequencies[-1], len(frequencies) // _ABSORBER_STRIDE + 4)
    chain = _build_intact_chain(key.poisson)
    modes, load = chain.layering.solve_modes(2 * np.pi * knots * time_unit), chain.layering.load
    elements = mesh.build_absorber(
        key.thickness, time_unit, synthesis.setup.burst, key.element_length
    )
    reflection = modes.compute_reflection(
        chain.mirror_stiffness(chain.condense_elements(elements, modes.omega)[0])
    )
    launched = modes.compute_launch_amplitudes(load, at_end=False)
    launch_gain = 1 + (reflection[:, A0] * launched).sum(1) / launched[:, A0]
    rows = [launch_gain, reflection[:, A0, A0], reflection[:, S0, S0]]
    return CubicSpline(knots.real, rows, axis=1)(frequencies.real).astype(np.complex64)
