"""A defect's kind, location and size with 95 % intervals, over every fit that contains it."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from statistics import NormalDist
from typing import NamedTuple, Protocol

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import DamageKind
from crackecho.diagnosis.result import Defect, DefectKind, Interval
from crackecho.diagnosis.stated import Stated
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.runtime.files import PACKAGE_DIRECTORY

SHIPPED_SCALES = PACKAGE_DIRECTORY / "data" / "interval_scales.json"

_NORMAL_QUANTILES = np.array([NormalDist().inv_cdf((step + 0.5) / 200) for step in range(200)])


class DefectEstimate(Protocol):
    """One defect of one fit, such as a `posterior.Reflector`. Values are in SI, or fractions."""

    @property
    def kind(self) -> DamageKind: ...
    @property
    def size(self) -> float: ...
    @property
    def extent(self) -> float: ...
    @property
    def reflection(self) -> float: ...
    @property
    def misfit(self) -> float: ...
    @property
    def nearest_location(self) -> float:
        """Where it may be if it is beyond the tables, and so rings and delays its echo."""

    def decode_normals(self, name: str, scores: np.ndarray) -> np.ndarray:
        """The "location" or the "size" at these standard `scores` of its posterior."""


type Readings = Sequence[tuple[float, DefectEstimate]]  # each with its posterior weight


class IntervalScale(NamedTuple):
    """Widens a posterior interval's distances from the estimate: by a factor, then by a floor.

    The floor is added in quadrature. That of the location is in percent of the location, and those
    of sizes are in percentage points.
    """

    location: float = 1.0
    size: float = 1.0  # of a notch or thinning
    other_size: float = 1.0  # of a hole or side cut
    location_floor: float = 0.0
    size_floor: float = 0.0
    other_size_floor: float = 0.0


@cache
def load_interval_scales() -> dict[str, IntervalScale]:
    """For each level of `get_stated_level`, as the `calibrate` stage fitted them."""
    levels = json.loads(SHIPPED_SCALES.read_bytes())
    return {level: IntervalScale(**factors) for level, factors in levels.items()}


def get_stated_level(stated: Stated) -> str:
    """Which of the two dimensions that set the distance scale are stated."""
    if stated.thickness_mm is None:
        return "nothing" if stated.length_mm is None else "length"
    return "thickness" if stated.length_mm is None else "beam"


def summarize_defect(readings: Readings, scale: IntervalScale) -> Defect:
    """A defect is "unknown" only if no kind of damage fits it closely."""
    known = [reading for reading in readings if reading[1].kind.name != "unknown"]
    if any(reflector.misfit < THRESHOLDS.close_misfit for _, reflector in known):
        readings = known
    kinds: defaultdict[DefectKind, float] = defaultdict(float)
    for weight, reflector in readings:
        kinds[reflector.kind.name] += weight
    kind = max(kinds, key=kinds.__getitem__)
    same_kind = [reading for reading in readings if reading[1].kind.name == kind]
    best = max(same_kind, key=lambda reading: reading[0])[1]
    near, location, far = _compute_quantiles(readings, "location")
    is_saturated = (
        best.decode_normals("size", _NORMAL_QUANTILES).max()
        > best.kind.size_range[1] - THRESHOLDS.table_margin
    )
    if is_saturated:
        near = best.nearest_location
    interval = scale_interval(
        location, (near, far), scale.location, 1e3, math.inf, scale.location_floor * location / 100
    )
    defect = Defect(kind, round(1e3 * location, 1), interval, round(best.reflection, 4))
    if kind == "unknown":
        return defect

    size = _compute_quantiles(same_kind, "size")[1]

    def compute_size_interval(*excluded: DefectKind) -> Interval:
        low, _, high = _compute_quantiles(
            [item for item in readings if item[1].kind.name not in excluded], "size"
        )
        if is_saturated:
            high = 1  # The defect may be larger than the tables go.
        factor, floor = (
            (scale.size, scale.size_floor)
            if kind != "through"
            else (scale.other_size, scale.other_size_floor)
        )
        return scale_interval(size, (low, high), factor, 100, 100, floor / 100)

    defect = replace(
        defect,
        area_loss_percent=round(100 * size, 1),
        area_loss_interval_percent=compute_size_interval("unknown"),
        extent_mm=round(1e3 * best.extent, 1),
    )
    if kind == "through":
        return defect
    return replace(
        defect,
        depth_percent=defect.area_loss_percent,
        depth_interval_percent=compute_size_interval("unknown", "through"),
    )


def _compute_quantiles(readings: Readings, name: str) -> list[float]:
    """The 2.5, 50 and 97.5 % quantiles of the size or the location, over a mixture of fits."""
    draws = [reflector.decode_normals(name, _NORMAL_QUANTILES) for _, reflector in readings]
    weights = np.repeat([weight for weight, _ in readings], len(_NORMAL_QUANTILES))
    levels = [0.025, 0.5, 0.975]
    return np.quantile(np.ravel(draws), levels, weights=weights, method="inverted_cdf").tolist()


def scale_interval(
    estimate: float,
    interval: Interval,
    factor: float,
    unit_factor: float,
    maximum: float,
    floor: float = 0.0,
) -> Interval:
    """In the reported unit, rounded outwards to a tenth."""
    below, above = (math.hypot(factor * (edge - estimate), floor) for edge in interval)
    low, high = 10 * unit_factor * (estimate - below), 10 * unit_factor * (estimate + above)
    if interval[1] * unit_factor >= maximum:
        high = 10 * maximum
    return max(math.floor(low) / 10, 0), min(math.ceil(high) / 10, maximum)
