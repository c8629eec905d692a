"""A hypothesis about a rig: its ends, its sensor, its reflectors and their parameters.

Priors are normal. The vector has the `_REAL` entries, then one block for each reflector, then the
real and imaginary part of each coefficient of the model's `Term`s. Lengths are in metres.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import DamageKind
from crackecho.diagnosis.inference.parameters import DEFECT

type Sensor = Literal["wafer", "gauge", "laser"]
type Target = Literal["pulse", "crosstalk", "source", "sensor", "near", "far"]

_REAL = {
    "stretch": (1e-7,),  # log of the speed over a baseline's, which widens this prior
    "speed": (math.nan,),  # log of the shear speed over the metal's median, whose prior it has
    "thickness": (0.006,),  # log of the beam's, over the stated one
    # Relative errors of the tabulated wavenumbers: A0's and S0's, and their curvatures.
    "slowness": (0.003, 0.005, 0.004, 0.008),
    "loss": (0.002, 0.002),  # loss factors of the flexural modes and of S0
    "cut_on": (0.02,),  # relative error of a third mode's
    "length": (1.5e-3,),  # less the stated values
    "positions": (1e-3, 1e-3),
    "wafer_thickness": (0.6,),  # log of all wafers' over the typical one
    "wafer_stiffness": (0.7,),  # in steps of half of PZT's modulus
    "wafer_differences": (0.1, 0.1),  # of the source's and the sensor's log thickness
    "delay": (10.0,),  # of the burst's centre, in bursts
    "gain": (10.0, 10.0),  # its logarithm and its phase
}
_STOPS = np.cumsum([len(values) for values in _REAL.values()]).tolist()
SLICES = dict(zip(_REAL, map(slice, [0, *_STOPS[:-1]], _STOPS, strict=True), strict=True))
INDEX = {name: entries.start for name, entries in SLICES.items()}
RIG_SIZE = _STOPS[-1]
LOCATION, SIZE, EXTENT, REFLECTOR_SIZE = range(4)  # a further wafer's size is its log thickness

_DEFECT_ODDS, _WAFER_ODDS = 0.3, 0.5  # of each further one
_GAUGE_PROBABILITY, _UNLIKE_ENDS_PROBABILITY, _BOTTOM_PROBABILITY = 0.2, 0.2, 0.5


class Term(NamedTuple):
    """A smooth function of frequency: complex coefficients times the rows of `basis`.

    It multiplies the pulse, or a transducer's weight for one of the `modes`; or it is the
    crosstalk, or an end's reflection between two `modes`. The first coefficient's prior has this
    `mean`. At a damped end, the mean is 0 and `damped` replaces `deviations`.
    """

    target: Target
    modes: tuple[int, ...]
    basis: np.ndarray
    deviations: Sequence[float]
    mean: float = 0.0
    damped: Sequence[float] = ()


class Kind(NamedTuple):
    """Damage on one face, or with None a further wafer like the source."""

    damage: DamageKind | None = None
    is_bottom: bool = False

    @property
    def name(self) -> str:
        return self.damage.name if self.damage else "wafer"

    @property
    def has_face(self) -> bool:
        return self.name in ("notch", "thinning")

    @property
    def odds(self) -> float:
        if self.damage is None:
            return _WAFER_ODDS
        return _DEFECT_ODDS * self.damage.probability * _BOTTOM_PROBABILITY**self.has_face


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """`values`, and their prior's `means` and `deviations`, are (entries,).

    The first `permanent_count` reflectors are a baseline's.
    """

    free_ends: tuple[bool, bool]
    sensor: Sensor
    values: np.ndarray
    means: np.ndarray
    deviations: np.ndarray
    kinds: tuple[Kind, ...] = ()
    permanent_count: int = 0

    @classmethod
    def from_prior(
        cls,
        free_ends: tuple[bool, bool],
        sensor: Sensor,
        speed_deviation: float,
        terms: Sequence[Term],
    ) -> Hypothesis:
        """Without reflectors, at the prior's mean."""
        means, deviations = [0.0] * RIG_SIZE, [value for row in _REAL.values() for value in row]
        deviations[INDEX["speed"]] = speed_deviation
        for term in terms:
            is_damped = bool(term.damped) and not free_ends[term.target == "far"]
            means += [0 if is_damped else term.mean, *[0] * (2 * len(term.basis) - 1)]
            deviations += np.repeat(term.damped if is_damped else term.deviations, 2).tolist()
        return cls(free_ends, sensor, np.array(means), np.array(means), np.array(deviations))

    @property
    def reflectors(self) -> np.ndarray:
        """(reflectors, `REFLECTOR_SIZE`)."""
        return self.values[RIG_SIZE : get_entry(len(self.kinds))].reshape(-1, REFLECTOR_SIZE)

    @property
    def log_prior_probability(self) -> float:
        odds = math.prod(kind.odds for kind in self.kinds[self.permanent_count :])
        odds *= _GAUGE_PROBABILITY if self.sensor == "gauge" else 1
        return math.log(odds * (_UNLIKE_ENDS_PROBABILITY if len(set(self.free_ends)) > 1 else 1))

    def replace_terms(self, root: Hypothesis) -> Hypothesis:
        """With the ends of `root`, and its prior of the terms' coefficients."""
        count = get_entry(len(self.kinds))
        means, deviations = (
            np.append(current[:count], other[RIG_SIZE:])
            for current, other in ((self.means, root.means), (self.deviations, root.deviations))
        )
        return replace(self, free_ends=root.free_ends, means=means, deviations=deviations)

    def shift_value(self, entry: int, change: float) -> Hypothesis:
        values = self.values.copy()
        values[entry] += change
        return replace(self, values=values)

    def add_reflector(
        self, kind: Kind, location: float, size: float, extent: float, length: float
    ) -> Hypothesis:
        """Its location's prior is as dense as a uniform one over the beam's `length`."""
        size_prior = (DEFECT["size"].mean, *DEFECT["size"].deviations)
        mean, deviation = size_prior if kind.damage else (0, _REAL["wafer_differences"][0])
        deviations = length / math.sqrt(2 * math.pi), deviation, *DEFECT["extent"].deviations
        entry = get_entry(len(self.kinds))
        return replace(
            self,
            kinds=(*self.kinds, kind),
            values=np.insert(self.values, entry, [location, size, extent]),
            means=np.insert(self.means, entry, [location, mean, 0]),
            deviations=np.insert(self.deviations, entry, deviations),
        )

    def remove_reflector(self, index: int) -> Hypothesis:
        entries = slice(get_entry(index), get_entry(index + 1))
        return replace(
            self,
            kinds=(*self.kinds[:index], *self.kinds[index + 1 :]),
            values=np.delete(self.values, entries),
            means=np.delete(self.means, entries),
            deviations=np.delete(self.deviations, entries),
        )


def get_entry(reflector: int, offset: int = LOCATION) -> int:
    """The index in the vector of a reflector's `LOCATION`, `SIZE` or `EXTENT`."""
    return RIG_SIZE + REFLECTOR_SIZE * reflector + offset
