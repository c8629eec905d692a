"""Scattering matrices, and the interface that a kind of damage gives to the solver."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from crackecho.waves.sections.base import Position


@dataclass(frozen=True, eq=False)
class Scattering:
    """Four matrices (leaving mode, arriving mode, cases, frequencies).

    `left_reflection` and `rightward_transmission` act on the wave that arrives from the left.
    Amplitudes are taken `reach` metres to each side of the centre.
    """

    left_reflection: np.ndarray
    right_reflection: np.ndarray
    rightward_transmission: np.ndarray
    leftward_transmission: np.ndarray
    reach: Position = 0.0

    @classmethod
    def from_symmetric(
        cls, reflection: np.ndarray, transmission: np.ndarray, reach: Position = 0.0
    ) -> Scattering:
        """Of damage that is its own mirror image along x."""
        return cls(reflection, reflection, transmission, transmission, reach)

    def flip_face(self, parity: np.ndarray, mask: bool | np.ndarray = True) -> Scattering:
        """The same damage on the opposite face, in the cases where `mask` (cases,) is true.

        `parity` is the section's. Conversion between modes of opposite parity changes sign.
        """
        if not np.any(mask):
            return self
        signs = np.where(np.reshape(mask, (-1, 1)), np.outer(parity, parity)[..., None, None], 1)
        signs = signs.astype(np.int8)
        return Scattering(
            signs * self.left_reflection,
            signs * self.right_reflection,
            signs * self.rightward_transmission,
            signs * self.leftward_transmission,
            self.reach,
        )

    def transpose_matrices(self) -> Scattering:
        """The transpose of the whole two-port matrix, for `Chain.build_adjoint`."""
        return Scattering(
            self.left_reflection.swapaxes(0, 1),
            self.right_reflection.swapaxes(0, 1),
            self.leftward_transmission.swapaxes(0, 1),
            self.rightward_transmission.swapaxes(0, 1),
            self.reach,
        )


@dataclass(frozen=True, eq=False)
class Scatterer:
    """A `scattering` centred at `location`. It occupies x from `start` to `stop`."""

    location: Position
    scattering: Scattering

    @property
    def start(self) -> Position:
        return self.location - self.scattering.reach

    @property
    def stop(self) -> Position:
        return self.location + self.scattering.reach


class Part(Protocol):
    """Anything that occupies a length of the specimen: damage, or a wafer."""

    @property
    def name(self) -> str:
        """Its kind, for messages."""

    @property
    def location(self) -> float:
        """Its centre, in metres."""

    def compute_reach(self, beam: Any) -> float:
        """The metres that it occupies to each side. Raises InputError if it does not fit `beam`."""


class Defect(Part, Protocol):
    """What `direct.simulate` requires of one piece of damage. `specimens.Slot` is one."""

    @property
    def size(self) -> float:
        """Its depth as a fraction; through the whole thickness, the fraction of the area lost."""

    def adapt_waveguide(self, guide: Any, omega: float) -> Any:
        """The section's discretisation `guide`, with any modes that it needs up to `omega`."""

    def compute_scattering(self, section: Any) -> Scattering:
        """Between all the modes of `section`, which is what the specimen's `solve_section` gave."""
