"""The paper's mesh solved frequency by frequency: the stepper's limit for a vanishing step.

Stiffnesses are dimensionless arrays (..., frequencies, U, U), defined at the left end of a
segment, as `Modes.stiffness` is.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import eigh

from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.hobm.elements import Element, Layering
from crackecho.waves.hobm.mesh import Mesh, Meshing, build_mesh
from crackecho.waves.sections.assembly import get_mirror_signs
from crackecho.waves.sections.modes import Modes
from crackecho.waves.specimens import Beam, Setup, Slot
from crackecho.waves.synthesis import Synthesis

_FREQUENCY_BATCH_SIZE = 128


@limit_to_one_thread()
def simulate(
    beam: Beam,
    slots: Sequence[Slot] = (),
    setup: Setup | None = None,
    meshing: Meshing | None = None,
) -> np.ndarray:
    """Return the signal of `direct.simulate`, but on the paper's mesh and between its absorbers."""
    setup = setup or Setup()
    mesh, synthesis = build_mesh(beam, slots, setup, meshing), Synthesis(setup)
    omega = 2 * np.pi * synthesis.frequencies * mesh.time_unit
    batches = np.array_split(omega, 1 + len(omega) // _FREQUENCY_BATCH_SIZE)
    chain = Chain(mesh.layering)
    response = np.concatenate(
        [_compute_response(chain, mesh, batch) for batch in track_progress(batches, "Simulating")]
    )
    return synthesis.compute_signals(response[None])[0] / beam.material.shear_modulus


@dataclass(frozen=True, eq=False)
class Chain:
    """Joins elements of one layering end to end. Each distinct element is factorised once."""

    layering: Layering
    _factors: dict[Element, tuple[np.ndarray, ...]] = field(default_factory=dict, init=False)

    def _condense_element(self, element: Element, omega: np.ndarray) -> np.ndarray:
        """Return the dynamic stiffness (frequencies, 2 U, 2 U), with the inner nodes eliminated."""
        undamped = Element(element.length, element.depth)
        if undamped not in self._factors:
            stiffness, mass = self.layering.assemble_element(undamped)
            size = len(self.layering.get_section().mass)
            ends, inner = np.r_[:size, -size:0], slice(size, -size)
            resonances, shapes = eigh(stiffness[inner, inner], mass[inner, inner])
            coupling, outer = stiffness[ends, inner] @ shapes, np.ix_(ends, ends)
            self._factors[undamped] = stiffness[outer], mass[outer], resonances, coupling
        stiffness, mass, resonances, coupling = self._factors[undamped]
        squared = (omega * (omega - 1j * element.damping))[:, None, None]
        weighted = (coupling * (1 / (resonances - squared))).reshape(-1, len(resonances))
        return stiffness - squared * mass - (weighted @ coupling.T).reshape(-1, *mass.shape)

    def condense_elements(
        self,
        elements: Sequence[Element],
        omega: np.ndarray,
        termination: np.ndarray | float = 0.0,
        readout_rows: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the dynamic stiffness of `elements` followed by `termination` (0: a free end).

        Also return `readout_rows`, which act on the right end's displacement, transformed to act on
        the left end's.
        """
        size = len(self.layering.get_section().mass)
        rows = np.empty((0, size)) if readout_rows is None else readout_rows
        stiffness, previous_element = np.zeros((len(omega), size, size)) + termination, None
        for element in reversed(elements):
            if element != previous_element:
                matrix, previous_element = self._condense_element(element, omega), element
            transfer = np.linalg.solve(
                stiffness + matrix[:, size:, size:], -matrix[:, size:, :size]
            )
            stiffness = matrix[:, :size, :size] + matrix[:, :size, size:] @ transfer
            rows = rows @ transfer
        return stiffness, rows

    def mirror_stiffness(self, stiffness: np.ndarray) -> np.ndarray:
        """Return the stiffness of the mirror image of a segment, which extends to the left."""
        section = self.layering.get_section()
        mirror = get_mirror_signs(len(section.mass), section.axial)
        return mirror * stiffness * mirror.T

    def solve_scattering(
        self, elements: Sequence[Element], modes: Modes
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return reflection and transmission (frequencies, outgoing, incident) in an endless beam.

        Waves arrive at the first element, and amplitudes are defined at the chain's ends.
        """
        amplitudes = np.linalg.inv(modes.shapes)
        stiffness, transfer = self.condense_elements(
            elements, modes.omega, -modes.forces @ amplitudes, amplitudes
        )
        reflection = modes.compute_reflection(self.mirror_stiffness(stiffness))
        return reflection, transfer @ (modes.shapes + (modes.mirror * modes.shapes) @ reflection)


def _compute_response(chain: Chain, mesh: Mesh, omega: np.ndarray) -> np.ndarray:
    elements, layering = mesh.elements, mesh.layering
    termination, _ = chain.condense_elements(elements[mesh.sensor :], omega)
    source_to_sensor = elements[mesh.source : mesh.sensor]
    right, readout_rows = chain.condense_elements(
        source_to_sensor, omega, termination, layering.sensor_row[None]
    )
    left, _ = chain.condense_elements(elements[: mesh.source][::-1], omega)
    displacement = np.linalg.solve(right + chain.mirror_stiffness(left), layering.load)
    return (readout_rows[:, 0] * displacement).sum(1)
