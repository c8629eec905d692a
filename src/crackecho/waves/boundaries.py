"""The specimen's ends, each a reflection matrix. An endless side has no `Boundary`."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from crackecho.waves.matrices import build_diagonal_matrix, compute_phasor
from crackecho.waves.sections.base import Position, Section


@dataclass(frozen=True, eq=False)
class Boundary:
    """`reflection` is (leaving, arriving, cases, frequencies), with amplitudes at `location`."""

    location: Position
    reflection: np.ndarray


def build_free_end(section: Section, location: Position, gain: float = 1.0) -> Boundary:
    """A traction-free end. A `gain` below 1 scales all its echoes, as uniform damping would."""
    return Boundary(location, gain * section.compute_free_reflection())


def build_damped_end(
    wavenumbers: np.ndarray, location: Position, echoes: Iterable[tuple[np.ndarray, Position]]
) -> Boundary:
    """An end in an absorber such as clay, which converts no mode into another.

    Each of the `echoes` is a pair: the modes' complex reflection coefficients, (modes, cases, 1 or
    frequencies), and the distance in metres in front of the end at which that echo arises.
    """
    diagonal = np.zeros_like(wavenumbers)
    for coefficients, offset in echoes:
        distance = np.asarray(offset, wavenumbers.real.dtype)
        advance = compute_phasor(-2 * distance * wavenumbers) if distance.any() else 1
        diagonal += coefficients.astype(diagonal.dtype, copy=False) * advance
    return Boundary(location, build_diagonal_matrix(diagonal))
