"""Grading a diagnosis against the true defects."""

from collections.abc import Iterable, Sequence
from itertools import product
from typing import Literal, NamedTuple

from crackecho.diagnosis.result import Defect, Diagnosis, Interval

type Grade = Literal["right", "partial", "inconclusive", "wrong"]

_LOCATION_TOLERANCE = 0.015  # of the beam's length, around the estimate
_SIZE_TOLERANCE = 2  # percentage points, around the interval


class TrueDefect(NamedTuple):
    """The size is the area loss of a hole or side cut (`is_through`), and otherwise the depth."""

    location_mm: float
    size_percent: float
    is_through: bool


def grade_diagnosis(
    result: Diagnosis, truths: Iterable[tuple[float, float, bool]], length_mm: float
) -> Grade:
    """`truths` are `TrueDefect` tuples; an intact beam has none.

    "right" needs the right verdict, every true defect and no other, each location inside its
    interval or within 1.5 % of `length_mm`, and each size within 2 points of its interval.
    "partial" omits a defect, but is otherwise right. An "error" verdict is "wrong".
    """
    if result.verdict == "inconclusive":
        return "inconclusive"
    true_defects = [TrueDefect(*truth) for truth in truths]
    if result.verdict != ("cracked" if true_defects else "intact"):
        return "wrong"
    matches = match_defects(result.defects, true_defects)
    if len(matches) < len(result.defects) or not all(
        _is_within_tolerance(defect, true_defects[index], length_mm)
        for index, defect in matches.items()
    ):
        return "wrong"
    return "right" if len(matches) == len(true_defects) else "partial"


def match_defects(defects: Sequence[Defect], truths: Sequence[TrueDefect]) -> dict[int, Defect]:
    """The reported defect for each index of `truths`: one to one, the closest pairs first."""
    pairs = sorted(
        product(range(len(truths)), defects),
        key=lambda pair: abs(truths[pair[0]].location_mm - pair[1].location_mm),
    )
    matches: dict[int, Defect] = {}
    for index, defect in pairs:
        if index not in matches and not any(defect is other for other in matches.values()):
            matches[index] = defect
    return matches


def get_size_interval(defect: Defect, is_through: bool) -> Interval | None:
    """The interval to compare with a true size; None for an "unknown" defect.

    Full-width damage removes its depth's share of the section, so where no depth is reported the
    area loss is compared.
    """
    if is_through or defect.depth_interval_percent is None:
        return defect.area_loss_interval_percent
    return defect.depth_interval_percent


def is_located(defect: Defect, true_location_mm: float, length_mm: float) -> bool:
    near, far = defect.location_interval_mm
    error = abs(defect.location_mm - true_location_mm)
    return near <= true_location_mm <= far or error <= _LOCATION_TOLERANCE * length_mm


def _is_within_tolerance(defect: Defect, truth: TrueDefect, length_mm: float) -> bool:
    size_interval = get_size_interval(defect, truth.is_through)
    if size_interval is None:
        return False
    low, high = size_interval
    is_sized = low - _SIZE_TOLERANCE <= truth.size_percent <= high + _SIZE_TOLERANCE
    return is_sized and is_located(defect, truth.location_mm, length_mm)
