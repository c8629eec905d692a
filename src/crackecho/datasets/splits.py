"""Selection of a study's cases, and their split. All copies of a case are in the same subset."""

from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt, model_validator

from crackecho.datasets.beam.cases import get_sections
from crackecho.datasets.beam.config import SectionName
from crackecho.runtime.errors import InputError
from crackecho.runtime.validation import StrictModel

type Rows = dict[str, np.ndarray]  # increasing row indices for "train", "validation" and "test"


class SplitConfig(StrictModel):
    """The fractions of the cases that are used for validation and for testing."""

    validation: Annotated[float, Field(ge=0.01, lt=1)]
    test: Annotated[float, Field(ge=0.01, lt=1)]

    @model_validator(mode="after")
    def _require_training_data(self) -> Self:
        if self.validation + self.test > 0.8:
            raise ValueError("validation and test must leave at least 0.2 for training")
        return self


class BeamFilter(StrictModel):
    """Matches the beams with this material, thickness and section. None matches any value."""

    material: str | None = None
    thickness_mm: float | None = None
    section: SectionName | None = None

    def match_cases(self, cases: pd.DataFrame) -> np.ndarray:
        """Return a Boolean mask of the matching rows."""
        criteria = self.model_dump(exclude_none=True)
        columns = cases.assign(section=get_sections(cases))[list(criteria)]
        return columns.eq(pd.Series(criteria, dtype=object)).all(axis=1).to_numpy()


_ALL_BEAMS = (BeamFilter(),)


class Selection(StrictModel):
    """A study uses the beams in `only` (default: all), and never trains on those in `held_out`.

    It is tested on the held-out beams that are in `tested_on` (default: all). If `held_out` is
    empty, it is tested on a fraction of the cases.

    `train_cases` limits the training cases. With `added_cases`, only half of the held-out cases are
    tested on, and that many of the other half are added to training. A larger count of either
    kind includes the cases of a smaller one.
    """

    only: tuple[BeamFilter, ...] = ()
    held_out: tuple[BeamFilter, ...] = ()
    tested_on: tuple[BeamFilter, ...] = ()
    train_cases: Annotated[int, Field(ge=2)] | None = None
    added_cases: NonNegativeInt | None = None

    @model_validator(mode="after")
    def _require_held_out_beams(self) -> Self:
        if self.added_cases is not None and not self.held_out:
            raise ValueError("added_cases are taken from the `held_out` beams, but there are none")
        return self

    def mask_seen_cases(self, cases: pd.DataFrame) -> np.ndarray:
        """Return a Boolean mask of the rows whose beams are used and not held out."""
        return _match_any(self.only or _ALL_BEAMS, cases) & ~_match_any(self.held_out, cases)

    def mask_unseen_cases(self, cases: pd.DataFrame) -> np.ndarray:
        """Return a Boolean mask of the rows whose beams are held out and tested on."""
        groups = (self.only or _ALL_BEAMS, self.held_out, self.tested_on or _ALL_BEAMS)
        return np.all([_match_any(filters, cases) for filters in groups], axis=0)

    def validate_beams(self, beams: pd.DataFrame) -> None:
        """Raise ValueError if a filter or subset is empty. `beams` has one row for each beam."""
        for beam_filter in (*self.only, *self.held_out, *self.tested_on):
            if not beam_filter.match_cases(beams).any():
                criteria = beam_filter.model_dump(exclude_none=True)
                raise ValueError(f"no beam in the dataset has {criteria}")
        if not self.mask_seen_cases(beams).any():
            raise ValueError("`only` and `held_out` leave no beam to train on")
        if (self.held_out or self.tested_on) and not self.mask_unseen_cases(beams).any():
            raise ValueError("`only` and `tested_on` leave no held-out beam to test on")


def split_cases(cases: pd.DataFrame, selection: Selection, config: SplitConfig, seed: int) -> Rows:
    """Split the rows of `cases` at random, grouped by the `case` column."""
    case_ids = cases["case"].to_numpy()
    seen_ids = pd.unique(case_ids[selection.mask_seen_cases(cases)])
    rng = np.random.default_rng([seed, 3])
    validation_count, test_count = (
        max(1, round(fraction * len(seen_ids))) for fraction in (config.validation, config.test)
    )
    boundaries = np.cumsum([validation_count, 0 if selection.held_out else test_count])
    validation_ids, test_ids, train_ids = np.split(rng.permutation(seen_ids), boundaries)
    train_ids = _take_cases(train_ids, selection.train_cases, "train_cases")
    if selection.held_out:
        test_ids = pd.unique(case_ids[selection.mask_unseen_cases(cases)])
    if selection.added_cases is not None:
        spare_ids, test_ids = np.split(rng.permutation(test_ids), [len(test_ids) // 2])
        added_ids = _take_cases(spare_ids, selection.added_cases, "added_cases")
        train_ids = np.concatenate([train_ids, added_ids])
    subsets = {"validation": validation_ids, "test": test_ids, "train": train_ids}
    return {name: np.flatnonzero(np.isin(case_ids, ids)) for name, ids in subsets.items()}


def _take_cases(case_ids: np.ndarray, count: int | None, key: str) -> np.ndarray:
    if count is not None and count > len(case_ids):
        raise InputError(f"{key} is {count}, but only {len(case_ids)} cases are available for it")
    return case_ids[:count]


def _match_any(filters: tuple[BeamFilter, ...], cases: pd.DataFrame) -> np.ndarray:
    masks = [beam_filter.match_cases(cases) for beam_filter in filters]
    return np.any([np.zeros(len(cases), bool), *masks], axis=0)
