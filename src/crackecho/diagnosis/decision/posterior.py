"""The posterior over fits, and which of a fit's reflectors count as damage."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import DamageKind, scatter_hole
from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.hypothesis import CLAY_REFLECTION, FREE_END_REFLECTION
from crackecho.diagnosis.inference.parameters import get_defect_index
from crackecho.diagnosis.inference.search.matched_filter import compute_reflection_floor
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.specimens import END_CLEARANCE


@dataclass(frozen=True, eq=False)
class Reflector:
    """The defect of one `fit` with this `index`. Values are in SI, or fractions."""

    fit: Fit
    index: int

    @property
    def kind(self) -> DamageKind:
        return self.fit.hypothesis.kinds[self.index]

    @property
    def location(self) -> float:
        return self.fit.hypothesis.locations[self.index]

    @property
    def size(self) -> float:
        return float(self.kind.decode_size(self.get_normal("size")[0]))

    @property
    def extent(self) -> float:
        thickness, width = map(self.fit.hypothesis.get_dimension, ("thickness", "width"))
        if self.kind.model is scatter_hole:
            return self.size * width
        return thickness * math.exp(
            self.kind.decode_extent(self.get_normal("extent")[0], thickness)[0]
        )

    @cached_property
    def delay(self) -> float:
        """Of its A0 echo, in bursts."""
        return float(self.fit.compute_delay(self.location)) / self.fit.observation.burst_duration

    @property
    def reflection(self) -> float:
        return float(self.fit.reflections[self.index])

    @property
    def misfit(self) -> float:
        return self.fit.misfit

    @property
    def nearest_location(self) -> float:
        delay = (self.delay - THRESHOLDS.resolution) * self.fit.observation.burst_duration
        return float(self.fit.compute_location(delay))

    def decode_normals(self, name: str, scores: np.ndarray) -> np.ndarray:
        mean, deviation = self.get_normal("size" if name == "size" else "log_location")
        if name == "size":
            return self.kind.decode_size(mean + deviation * scores)
        if self.fit.observation.stated.length_mm is None:
            deviation = math.hypot(deviation, THRESHOLDS.dispersion_scale_error)
        return np.exp(mean + deviation * scores)

    def get_normal(self, name: str) -> tuple[float, float]:
        return self.fit.get_normal(get_defect_index(self.index, name))

    def is_near(self, other: Reflector) -> bool:
        return abs(self.delay - other.delay) < THRESHOLDS.resolution


def list_damage(fit: Fit, permanent: Sequence[Reflector] | None) -> list[Reflector]:
    """The reflectors of `fit` that are damage, nearest first, less unchanged `permanent` ones.

    With None, `fit` is a baseline's, and a reflector that may be the far end is listed too.
    """
    reflectors = [Reflector(fit, index) for index in range(len(fit.hypothesis.kinds))]
    floor = compute_reflection_floor(fit)
    return [
        reflector
        for reflector in reflectors
        if reflector.reflection > floor
        and reflector.size > THRESHOLDS.min_area_loss
        and not _is_part_of_end(reflector)
        and (permanent is None or not may_be_end(reflector))
        and not any(_is_unchanged(reflector, earlier) for earlier in permanent or ())
    ]


def may_be_end(reflector: Reflector) -> bool:
    """Whether, with no length stated, it is the last and echoes as a free or a damped end does."""
    fit = reflector.fit
    is_last = reflector.index == len(fit.hypothesis.kinds) - 1
    if not is_last or fit.observation.stated.length_mm is not None:
        return False
    if CLAY_REFLECTION < reflector.reflection < FREE_END_REFLECTION:
        return False
    # An end that is seen beyond such a reflector may be its own second echo.
    is_total = (
        reflector.reflection >= FREE_END_REFLECTION and reflector.size > THRESHOLDS.min_end_size
    )
    return is_total or (reflector.kind.name == "unknown" and fit.end_delay is None)


def compute_weights(fits: list[Fit]) -> np.ndarray:
    """Posterior probabilities, tempered because the Laplace evidence is approximate."""
    overlaps_pulse = any(
        reflector.delay < THRESHOLDS.overlap_delay for reflector in list_damage(fits[0], None)
    )
    temperature = (
        THRESHOLDS.overlap_temperature if overlaps_pulse else THRESHOLDS.evidence_temperature
    )
    evidence = np.array([fit.evidence for fit in fits]) / temperature
    return np.exp(evidence - np.logaddexp.reduce(evidence))


def _is_part_of_end(reflector: Reflector) -> bool:
    """Whether it lies past the range, and may be the far end's clay or an error of its model."""
    fit, location = reflector.fit, reflector.location
    clearance = fit.hypothesis.get_dimension("length") - location
    margin = fit.compute_location(THRESHOLDS.resolution * fit.observation.burst_duration / 2)
    nearest = location * np.exp(-2 * reflector.get_normal("log_location")[1])
    is_in_range = (
        nearest - (margin - fit.compute_location(0.0)) < fit.observation.stated.inspected_range[1]
    )
    if fit.observation.stated.length_mm is None and fit.end_delay is None:
        clearance = math.inf
    if clearance < THRESHOLDS.end_zone:
        return True
    is_weak = reflector.reflection < THRESHOLDS.max_clay_reflection
    return is_weak and (not is_in_range or clearance < 0.8 * END_CLEARANCE)


def _is_unchanged(reflector: Reflector, earlier: Reflector) -> bool:
    """A deeper notch may echo no more, so the size of a notch in both fits is compared too."""
    changes = [reflector.reflection / earlier.reflection]
    if reflector.kind.name == earlier.kind.name == "notch":
        changes.append(reflector.size / earlier.size)
    return reflector.is_near(earlier) and all(
        abs(change - 1) < THRESHOLDS.max_permanent_change for change in changes
    )
