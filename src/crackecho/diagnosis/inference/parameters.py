"""The fitted parameter vector: one table of names, priors and bounds.

Priors are normal. Those of a `ScaleGroup` share an unknown factor, which makes them a Student-t
prior: a rig effect that the record does not show shrinks towards zero, and a large one is cheap.
A complex parameter takes two entries, its real and its imaginary part. Logarithms are of SI
values. `RIG` comes first in the vector, and is followed by one `DEFECT` block for each defect.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np


@dataclass(frozen=True)
class ScaleGroup:
    """A factor with an inverse-gamma prior of this `typical` value and degrees of freedom."""

    name: str
    typical: float
    initial: float
    maximum: float
    degrees_of_freedom: float = 0.7


@dataclass(frozen=True)
class Parameter:
    """One entry for each of `deviations`; two if complex. NaN is set by the hypothesis.

    A `uniform` parameter's prior has a normal's peak density and no gradient. The model is nearly
    linear over a change of `linear_range`. A coefficient that turns by `s0_turns` times the change
    of every defect's `s0_phase` leaves the echoes as they were.
    """

    deviations: tuple[float, ...]
    mean: float = 0.0
    group: ScaleGroup | None = None
    is_complex: bool = False
    uniform: bool = False
    bounds: tuple[float, float] = (-math.inf, math.inf)
    linear_range: float = math.inf
    s0_turns: int = 0


_CONTEXTUAL = Parameter((math.nan,))
_PHASE = Parameter((math.sqrt(2 * math.pi),), uniform=True)


def _define_coefficients(
    deviations: tuple[float, ...], group: ScaleGroup | None, s0_turns: int = 0
) -> Parameter:
    return Parameter(deviations, group=group, is_complex=True, s0_turns=s0_turns)


_NEAR_CONVERSION = ScaleGroup("near_conversion", 0.02, 0.5, 1.7)
_FAR_CONVERSION = ScaleGroup("far_conversion", 0.01, 0.1, 1.5, 3)

RIG = {
    "log_speed": _CONTEXTUAL,  # of shear waves
    "log_thickness": _CONTEXTUAL,
    "log_width": _CONTEXTUAL,
    "log_sensor": _CONTEXTUAL,
    "log_length": _CONTEXTUAL,
    "log_loss": Parameter((1.0,), math.log(3.5e-4), bounds=(-14, -3.5)),  # the loss factor
    "axial_slowness": Parameter((0.004,)),  # S0's relative error, from Poisson's ratio
    # Delays are in bursts.
    "near_delay": Parameter((0.06,)),  # of the near end's echoes, as the transducer has a length
    "pulse_delay": Parameter((0.25,), -0.05),
    "resonance_tuning": Parameter((0.2,)),  # log of the resonance over the carrier frequency
    "resonance_q": Parameter((3.0,), 1.0, bounds=(-0.2, 30)),
    # The logarithm of the burst's duration over the stated one, and its carrier's offset in lobes.
    "burst": Parameter((0.2, 0.3), group=ScaleGroup("burst", 0.01, 0.5, 2), bounds=(-1.5, 1.5)),
    "window": Parameter((0.1,) * 7, group=ScaleGroup("window", 0.001, 0.05, 2)),  # less Hann's
    "crosstalk_lead": Parameter((0.25,), 1.0),  # over its typical value
    # Complex coefficients of the bases in `response`, relative to the launched A0.
    "pulse_gain": _define_coefficients((3,), None),
    "pulse_shape": _define_coefficients((0.5, 0.2, 0.06), ScaleGroup("pulse", 0.02, 0.7, 1.5)),
    "crosstalk": _define_coefficients((0.2, 0.04), ScaleGroup("crosstalk", 0.002, 0.2, 5)),
    "launched_s0": _define_coefficients(
        (0.4, 0.2, 0.1), ScaleGroup("source", 0.01, 1, 2.5, 0.5), -1
    ),
    "near_a0": _define_coefficients((0.25, 0.15, 0.08), ScaleGroup("near_a0", 0.02, 0.7, 3)),
    "near_a0_clay": _define_coefficients((0.03,) * 2, ScaleGroup("near_clay", 0.05, 0.5, 3, 1.5)),
    "near_s0": _define_coefficients((0.4, 0.2, 0.1), ScaleGroup("near_s0", 0.1, 1, 1.7), -2),
    "near_s0_to_a0": _define_coefficients((0.2, 0.1), _NEAR_CONVERSION, -1),
    "near_a0_to_s0": _define_coefficients((0.2, 0.1), _NEAR_CONVERSION, -1),
    "far_a0": _define_coefficients((0.04,), ScaleGroup("far_a0", 0.8, 2, 18, 1.5)),
    "far_a0_shape": _define_coefficients((0.03, 0.015), ScaleGroup("far_shape", 0.05, 0.5, 8)),
    "far_a0_clay": _define_coefficients((0.008,) * 4, ScaleGroup("far_clay", 0.1, 0.7, 3, 1.5)),
    "far_s0": _define_coefficients((0.4, 0.15), ScaleGroup("far_s0", 0.3, 1, 1.7), 2),
    "far_s0_clay": _define_coefficients((0.15,), ScaleGroup("far_s0_clay", 0.2, 0.5, 2, 1.5), 2),
    "far_s0_to_a0": _define_coefficients((0.1,), _FAR_CONVERSION, 1),
    "far_a0_to_s0": _define_coefficients((0.1,), _FAR_CONVERSION, 1),
}

# The carrier's phase along a path turns once in a few millimetres, so it is a free parameter, and
# the location moves the envelope alone. A notch on the other face is a half turn of `s0_phase`.
DEFECT = {
    "log_location": Parameter((math.nan,), uniform=True),
    # Logits within the damage kind's ranges.
    "size": Parameter((1.2,), -0.7, bounds=(-6, 6), linear_range=0.12),
    "extent": Parameter((1.6,), bounds=(-4, 4), linear_range=0.6),
    "a0_phase": _PHASE,
    "s0_phase": _PHASE,
    "echo_gain": _CONTEXTUAL,  # relative error of the tabulated A0 reflection
}

GROUPS = list(dict.fromkeys(item.group for item in RIG.values() if item.group))


S0_GROUPS = [RIG["launched_s0"].group, _NEAR_CONVERSION, _FAR_CONVERSION]


def _expand_entries(parameters: Sequence[Parameter]) -> list[tuple[Parameter, float]]:
    return [
        (parameter, deviation)
        for parameter in parameters
        for deviation in parameter.deviations
        for _ in range(1 + parameter.is_complex)
    ]


def _assign_slices(table: dict[str, Parameter]) -> dict[str, slice]:
    stops = np.cumsum([len(_expand_entries([item])) for item in table.values()]).tolist()
    return dict(zip(table, map(slice, [0, *stops[:-1]], stops, strict=True), strict=True))


SLICES = _assign_slices(RIG)
INDEX = {name: entries.start for name, entries in (SLICES | _assign_slices(DEFECT)).items()}
RIG_SIZE, DEFECT_SIZE = len(_expand_entries(list(RIG.values()))), len(DEFECT)
FIRST_COMPLEX = INDEX["pulse_gain"]


def get_defect_index(defect: int, name: str) -> int:
    """The entry of one `DEFECT` parameter. Defects count from the source."""
    return RIG_SIZE + DEFECT_SIZE * defect + INDEX[name]


@dataclass(frozen=True, eq=False)
class Layout:
    """The table's columns as arrays (entries,). `membership` is (groups, entries), of 0 and 1."""

    means: np.ndarray
    deviations: np.ndarray
    uniform: np.ndarray
    bounds: np.ndarray
    membership: np.ndarray
    linear_ranges: np.ndarray
    s0_turns: np.ndarray


@cache
def build_layout(defect_count: int) -> Layout:
    parameters, deviations = zip(
        *_expand_entries([*RIG.values(), *[*DEFECT.values()] * defect_count]), strict=True
    )
    return Layout(
        np.array([item.mean for item in parameters]),
        np.array(deviations),
        np.array([item.uniform for item in parameters]),
        np.transpose([item.bounds for item in parameters]),
        np.array([[item.group == group for item in parameters] for group in GROUPS], float),
        np.array([item.linear_range for item in parameters]),
        np.array([item.s0_turns for item in parameters]),
    )
