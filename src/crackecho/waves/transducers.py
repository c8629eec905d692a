"""Sources and sensors: a weight per mode and direction, at any position."""

from dataclasses import dataclass

import numpy as np

from crackecho.waves.matrices import compute_phasor
from crackecho.waves.sections.base import Direction, Position, Section


@dataclass(frozen=True, eq=False)
class Transducer:
    """A point source or sensor. Weights are (modes, cases, frequencies), or None for zero.

    A source launches waves of these amplitudes. A sensor sums the amplitudes at its position with
    these weights.
    """

    position: Position
    rightward: np.ndarray | None
    leftward: np.ndarray | None = None

    def swap_directions(self) -> Transducer:
        """With the two directions swapped: a sensor as the source of the adjoint problem."""
        return Transducer(self.position, self.leftward, self.rightward)


def build_force_source(
    section: Section, position: Position, direction: Direction = "transverse", force: float = 1.0
) -> Transducer:
    """A `force` per width, uniform over the section, anywhere along the specimen."""
    amplitudes = force * section.compute_launch_amplitudes(direction, at_end=False)
    return Transducer(position, amplitudes, _mirror_weights(amplitudes, direction))


def build_end_source(section: Section, direction: Direction = "transverse") -> Transducer:
    """A unit force per width on the end face at x = 0.

    The amplitudes include that end's immediate reflection, so no wave is launched leftward.
    """
    return Transducer(0.0, section.compute_launch_amplitudes(direction, at_end=True))


def build_displacement_sensor(
    section: Section, position: Position, direction: Direction = "transverse"
) -> Transducer:
    """Reads the displacement at the centre of the top face."""
    displacements = section.compute_displacements(direction)
    return Transducer(position, displacements, _mirror_weights(displacements, direction))


def build_strain_sensor(section: Section, position: Position) -> Transducer:
    """A massless gauge, which reads the lengthwise strain at the centre of the top face."""
    strains = -1j * section.wavenumbers * section.compute_displacements("axial")
    return Transducer(position, strains, strains)


def compute_bending_gain(frequencies: np.ndarray) -> np.ndarray:
    """`frequencies`^-1.5: how a slender beam's bending wave per unit force scales with frequency.

    The frequencies are positive or complex, in any unit. The result is complex.
    """
    return compute_phasor(1.5 * (np.angle(frequencies) - 1j * np.log(abs(frequencies))))


def _mirror_weights(weights: np.ndarray, direction: Direction) -> np.ndarray:
    """The leftward weights: mirroring along x negates axial forces and displacements."""
    return -weights if direction == "axial" else weights
