"""Search spaces, as params.yaml states them. This module imports neither torch nor Optuna."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, Tag, model_validator

from crackecho.learning.design import Settings
from crackecho.runtime.validation import StrictModel

type Candidate = int | float | str | list[int]


class Interval(StrictModel):
    """The numbers from `low` to `high`, integers if both bounds are. `log` samples on a log scale.

    The first trial uses `initial`, which defaults to the midpoint on that scale.
    """

    low: int | float
    high: int | float
    log: bool = False
    initial: int | float | None = None

    @model_validator(mode="after")
    def _validate_bounds(self) -> Self:
        if self.low >= self.high:
            raise ValueError(f"low ({self.low}) must be less than high ({self.high})")
        if self.log and self.low <= 0:
            raise ValueError(f"low ({self.low}) must be positive when log is true")
        if self.initial is not None and not self.low <= self.initial <= self.high:
            raise ValueError(f"initial ({self.initial}) must be between low and high")
        return self

    @property
    def is_integer(self) -> bool:
        return isinstance(self.low, int) and isinstance(self.high, int)


# The values of one searched key. The first trial uses the first candidate of a list.
type Domain = Annotated[
    Annotated[list[Candidate], Field(min_length=1), Tag("candidates")]
    | Annotated[Interval, Tag("interval")],
    Discriminator(lambda value: "interval" if isinstance(value, dict | Interval) else "candidates"),
]
type Space = Mapping[str, Domain]  # by dotted key of `Settings`


def get_initial_value(domain: Domain) -> Any:
    if isinstance(domain, list):
        return domain[0]
    if domain.initial is not None:
        return domain.initial
    midpoint = math.sqrt(domain.low * domain.high) if domain.log else (domain.low + domain.high) / 2
    return round(midpoint) if domain.is_integer else midpoint


def list_boundary_values(domain: Domain) -> list[Any]:
    """Return the values to validate: every candidate, or an interval's bounds and initial value."""
    if isinstance(domain, list):
        return domain
    return [domain.low, domain.high, get_initial_value(domain)]


def count_points(space: Space) -> float:
    """Return the number of distinct choices, which is infinite with a continuous interval."""
    return math.prod(_count_values(domain) for domain in space.values())


def _count_values(domain: Domain) -> float:
    if isinstance(domain, list):
        return len(set(map(repr, domain)))
    return domain.high - domain.low + 1 if domain.is_integer else math.inf


def list_candidate_settings(settings: Settings, space: Space) -> list[Settings]:
    """Return `settings`, then a copy for each boundary value of each key of `space`."""
    choices = ({key: value} for key in space for value in list_boundary_values(space[key]))
    return [settings, *map(settings.with_choices, choices)]
