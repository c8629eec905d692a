"""The interface that a cross-section gives to the other links of the forward model."""

from typing import Literal, Protocol

import numpy as np

type Position = float | np.ndarray  # along x, in metres; an array is (cases, 1)
type Direction = Literal["transverse", "axial", "torsional"]


class Section(Protocol):
    """The modes of a uniform specimen, at a batch of cases and frequencies.

    Vectors are (modes, cases, frequencies), and describe the waves that travel or decay towards
    +x. The scaling of the modes is free, but must be the same in every member.
    """

    @property
    def wavenumbers(self) -> np.ndarray:
        """In rad/m."""

    @property
    def parity(self) -> np.ndarray:
        """(modes,): the sign by which each amplitude changes when top and bottom are swapped."""

    def compute_displacements(self, direction: Direction) -> np.ndarray:
        """Each mode's displacement at the centre of the top face, at unit amplitude."""

    def compute_launch_amplitudes(self, direction: Direction, at_end: bool) -> np.ndarray:
        """The rightward amplitudes from a unit force per width, at unit shear modulus.

        The force is uniform over the section, in an endless specimen or `at_end` of a free one.
        """

    def compute_free_reflection(self) -> np.ndarray:
        """The reflection matrix (leaving, arriving, cases, frequencies) of a traction-free end."""
