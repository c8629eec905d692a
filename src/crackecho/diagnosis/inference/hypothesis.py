"""A hypothesis: which stated values hold, which defects exist, and a parameter vector for them."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import DamageKind
from crackecho.diagnosis.inference.parameters import (
    DEFECT_SIZE,
    GROUPS,
    INDEX,
    RIG,
    RIG_SIZE,
    S0_GROUPS,
    SLICES,
    build_layout,
    get_defect_index,
)
from crackecho.diagnosis.stated import MetalPrior, Stated

type Dimension = Literal["thickness", "length", "sensor"]

# Deviations of logarithms, unless they are in metres.
_STATED_DEVIATION = 0.004
_SENSOR_ERROR = 1.2e-3  # metres
_RELEASED_DEVIATION = {"thickness": 0.3, "length": 0.2, "sensor": 0.6}
# That a stated value is wrong. The sensor's has a default, which is easily overlooked.
_RELEASE_PROBABILITY = {None: 1, "thickness": 0.015, "length": 0.02, "sensor": 0.05}
_UNSTATED_THICKNESS, _UNSTATED_WIDTH = (6.8e-3, 0.42), (12e-3, 0.4)
_UNSTATED_LENGTH_DEVIATION = 0.4
_PLANE_STRESS_WIDTH, _PLANE_STRESS_PROBABILITY = 1e-5, 0.3  # metres; a lossless simulation
_LOSSLESS, _NO_RESONANCE = {"log_loss": (-12.0, 1.0)}, {"resonance_q": (0.0, 0.02)}
# Clay returns less of A0 than the first, and a free end more than the second.
CLAY_REFLECTION, FREE_END_REFLECTION = 0.11, 0.6
_HALF_DAMPED_END_PROBABILITY = 1e-4
_SHORT_BEAM_PROBABILITY = 0.02  # that a beam of unstated length ends within the inspected range
_DEFECT_ODDS = 0.3  # of each further defect


@dataclass(frozen=True)
class BeamPrior:
    """One component of the mixture prior of the beam. A `released` stated value may be wrong."""

    stated: Stated
    metal: MetalPrior
    is_plane_stress: bool = False
    is_ideal: bool = False  # a simulation: without a transducer's resonance
    released: Dimension | None = None

    @property
    def log_probability(self) -> float:
        probability = _PLANE_STRESS_PROBABILITY if self.is_plane_stress else 1
        return math.log(probability * _RELEASE_PROBABILITY[self.released])

    @property
    def normals(self) -> dict[str, tuple[float, float]]:
        """The mean and deviation of each parameter that the stated values determine."""
        stated = self.stated

        def choose_prior(
            millimetres: float | None, otherwise: tuple[float, float]
        ) -> tuple[float, float]:
            return otherwise if millimetres is None else (millimetres / 1e3, _STATED_DEVIATION)

        width_mm = 1e3 * _PLANE_STRESS_WIDTH if self.is_plane_stress else stated.width_mm
        priors = {
            "speed": (self.metal.speed, self.metal.deviation),
            "thickness": choose_prior(stated.thickness_mm, _UNSTATED_THICKNESS),
            "width": choose_prior(width_mm, _UNSTATED_WIDTH),
            "sensor": (stated.sensor_mm / 1e3, 1e3 * _SENSOR_ERROR / stated.sensor_mm),
            "length": choose_prior(
                stated.length_mm, (max(1, 2e-3 * stated.sensor_mm), _UNSTATED_LENGTH_DEVIATION)
            ),
        }
        if self.released:
            priors[self.released] = priors[self.released][0], _RELEASED_DEVIATION[self.released]
        normals = {
            f"log_{name}": (math.log(median), spread) for name, (median, spread) in priors.items()
        }
        return (
            normals
            | (_LOSSLESS if self.is_plane_stress else {})
            | (_NO_RESONANCE if self.is_ideal else {})
        )


def list_beam_priors(stated: Stated, released: Dimension | None = None) -> list[BeamPrior]:
    """The components in which all stated values hold, but for a `released` one."""
    variants = [(False, False)]
    if stated.width_mm is None and stated.thickness_mm is not None:
        variants += [(True, False), (True, True)]
    return [
        BeamPrior(stated, metal, *variant, released)
        for variant in variants
        for metal in stated.metal_priors
    ]


@dataclass(frozen=True, eq=False)
class Hypothesis:
    """`kinds` has one entry for each defect, nearest first, and `scales` one for each group."""

    prior: BeamPrior
    kinds: tuple[DamageKind, ...]
    values: np.ndarray
    scales: np.ndarray

    @classmethod
    def from_prior(cls, prior: BeamPrior) -> Hypothesis:
        """An intact beam with silent ends, at the prior's mean.

        It launches no S0, whose echo from the far end could otherwise take a defect's place.
        """
        scales = [group.typical if group in S0_GROUPS else group.initial for group in GROUPS]
        hypothesis = cls(prior, (), build_layout(0).means, np.array(scales, float))
        means = {name: mean for name, (mean, _) in prior.normals.items()}
        return hypothesis.set_values(None, **means, pulse_gain=1)

    @property
    def log_prior_probability(self) -> float:
        odds = sum(math.log(_DEFECT_ODDS * kind.probability) for kind in self.kinds)
        if self.prior.is_plane_stress and any(kind.name == "through" for kind in self.kinds):
            return -1e3  # A beam without a width has no room for a hole.
        stated = self.prior.stated
        if stated.length_mm is None and self.ends_early:
            odds += math.log(_SHORT_BEAM_PROBABILITY)
        is_end_assumed = stated.length_mm is not None and self.prior.released != "length"
        if not is_end_assumed and CLAY_REFLECTION < self.end_reflection < FREE_END_REFLECTION:
            odds += math.log(_HALF_DAMPED_END_PROBABILITY)
        return self.prior.log_probability + odds

    @property
    def ends_early(self) -> bool:
        """Whether the beam ends within the inspected range, which no stated value implies."""
        return self.get_dimension("length") < self.prior.stated.inspected_range[1]

    @property
    def end_reflection(self) -> float:
        """The far end's A0 reflection coefficient: roughly, its RMS over the band."""
        coefficients = self.values[SLICES["far_a0"].start : SLICES["far_a0_clay"].stop]
        carrier = sum(
            self.values[SLICES[name]].view(complex).sum() for name in ("far_a0", "far_a0_clay")
        )
        return max(abs(carrier), float(np.linalg.norm(coefficients)))

    @property
    def locations(self) -> np.ndarray:
        """Of the defects, in metres."""
        return np.exp(self.values[get_defect_index(0, "log_location") :: DEFECT_SIZE])

    def get_dimension(self, name: str) -> float:
        """The value in SI of the parameter "log_`name`"."""
        return math.exp(self.values[INDEX[f"log_{name}"]])

    @property
    def beam(self) -> tuple[float, float, float]:
        """For `build_section`: the transit time, the width in thicknesses and Poisson's ratio."""
        speed, thickness, width = map(self.get_dimension, ("speed", "thickness", "width"))
        return thickness / speed, width / thickness, self.prior.metal.poisson

    def get_defect_value(self, defect: int, name: str) -> float:
        return self.values[get_defect_index(defect, name)]

    def set_values(self, defect: int | None = None, **changes: float) -> Hypothesis:
        """A copy with other values of rig parameters, or of one `defect`'s parameters."""
        values = self.values.copy()
        for name, value in changes.items():
            values[INDEX[name] if defect is None else get_defect_index(defect, name)] = value
        return replace(self, values=values)

    def seed_s0_paths(self) -> Hypothesis:
        """Start S0's launch and far reflection away from zero, where their product has a saddle."""
        limit = 0.1 if self.kinds else 0.5  # A defect's converted echo has fixed the launch.
        seeds = {
            name: RIG[name].deviations[0]
            for name in ("launched_s0", "far_s0")
            if abs(self.values[SLICES[name]]).max() < limit * RIG[name].deviations[0]
        }
        return self.set_values(None, **seeds)

    def add_defect(self, kind: DamageKind, location: float, **values: float) -> Hypothesis:
        defect = int(np.searchsorted(self.locations, location))
        block = build_layout(1).means[RIG_SIZE:]
        return replace(
            self,
            kinds=(*self.kinds[:defect], kind, *self.kinds[defect:]),
            values=np.insert(self.values, RIG_SIZE + DEFECT_SIZE * defect, block),
        ).set_values(defect, log_location=math.log(location), **values)

    def remove_defect(self, defect: int) -> Hypothesis:
        start = RIG_SIZE + DEFECT_SIZE * defect
        return replace(
            self,
            kinds=(*self.kinds[:defect], *self.kinds[defect + 1 :]),
            values=np.delete(self.values, slice(start, start + DEFECT_SIZE)),
        )

    def build_prior_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each entry's prior mean, its deviation before its group's scale, and if it is uniform."""
        layout, stated = build_layout(len(self.kinds)), self.prior.stated
        means, deviations = layout.means.copy(), layout.deviations.copy()
        for name, normal in self.prior.normals.items():
            means[INDEX[name]], deviations[INDEX[name]] = normal
        # A defect is equally likely anywhere in the range.
        span = stated.inspected_range[1] - stated.sensor_mm / 1e3
        entries = slice(get_defect_index(0, "log_location"), None, DEFECT_SIZE)
        deviations[entries] = span / self.locations / math.sqrt(2 * math.pi)
        entries = slice(get_defect_index(0, "echo_gain"), None, DEFECT_SIZE)
        deviations[entries] = [kind.echo_error for kind in self.kinds]
        uniform = layout.uniform.copy()
        # An end out of the record is unconstrained, so only a short beam is less probable.
        is_long = self.values[INDEX["log_length"]] > means[INDEX["log_length"]]
        uniform[INDEX["log_length"]] = stated.length_mm is None and is_long
        return means, deviations, uniform


def get_initial_scales() -> np.ndarray:
    return np.array([group.initial for group in GROUPS], float)
