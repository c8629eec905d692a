"""The `profiles`, `studies` and `searches` sections of params.yaml."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any, Literal

from pydantic import Field, PositiveInt, ValidationError

from crackecho.datasets.beam.config import DatasetSizeConfig, Name
from crackecho.datasets.splits import Selection
from crackecho.learning.design import (
    Choices,
    FieldModelConfig,
    SearchConfig,
    Settings,
    set_dotted_value,
)
from crackecho.learning.tuning.space import Space, get_initial_value
from crackecho.pipeline.params.series import SeriesMembership
from crackecho.pipeline.params.strip import StripProfile
from crackecho.runtime.validation import StrictModel, format_validation_error

SEARCH_MARKER = "search"
SHIPPED_MODEL_NAME = "field"
RECORDED_DATASETS = ("bench", "experimental")
# A search's trials share their inputs, have the same cost, and use one device each.
UNSEARCHABLE_KEYS = (
    "network.front_end",
    "network.envelope_samples",
    "training.augmented_to",
    "training.epochs",
    "training.signals_shown",
    "training.devices",
)


class SettingsOverrides(StrictModel):
    """Single keys of a profile's `network` and `training`."""

    network: dict[str, Any] = Field(default_factory=dict)
    training: dict[str, Any] = Field(default_factory=dict)

    def list_choices(self) -> Choices:
        sections = {"network": self.network, "training": self.training}
        return {f"{name}.{key}": sections[name][key] for name in sections for key in sections[name]}


class Study(Selection, SettingsOverrides):
    """`profiles` has overrides for one profile each. The study's own take precedence over them.

    `init_from` is an earlier study, `SHIPPED_MODEL_NAME` or a model directory.
    """

    dataset: Literal["nominal", "uncertain", "noisy", "sections", "bench", "experimental"]
    init_from: Annotated[str, Field(min_length=1)] | None = None
    series: SeriesMembership | None = None
    rivals: tuple[Name, ...] = ()
    headline: bool = False
    profiles: dict[Name, SettingsOverrides] = Field(default_factory=dict)

    @property
    def uses_search(self) -> bool:
        """The search sees ideal signals of beams that leave-one-out holds out, from new weights."""
        is_fold = self.series is not None and self.series.key == "leave_one_out"
        return not (is_fold or self.init_from or self.dataset in RECORDED_DATASETS)

    def list_overrides(self, profile: str) -> Choices:
        profile_overrides = self.profiles.get(profile, SettingsOverrides())
        return {**profile_overrides.list_choices(), **self.list_choices()}


class Profile(Settings):
    """`searched_keys` were marked `search` in params.yaml, and hold the first trial's values.

    Its `studies` run in this profile only, after the shared ones.
    """

    searched_keys: tuple[str, ...] = ()
    studies: dict[Name, Study] = Field(default_factory=dict)
    data: DatasetSizeConfig
    seeds: Annotated[int, Field(ge=1, le=100)]
    skipped: list[Name] | dict[Name, list[Name]]
    refined_signals: PositiveInt
    search: SearchConfig
    field: FieldModelConfig
    strip: StripProfile
    calibration_signals: Annotated[int, Field(ge=0, le=100_000)]

    @property
    def settings(self) -> Settings:
        return Settings(network=self.network, training=self.training)

    def list_skipped_models(self, study: str) -> list[str]:
        return self.skipped if isinstance(self.skipped, list) else self.skipped.get(study, [])


def resolve_search_markers(profile: dict[str, Any], space: Space) -> None:
    """Replace each marker in an unvalidated profile by its initial value, and record its key."""
    keys = [
        key for name in ("network", "training") for key in _find_markers(profile.get(name), name)
    ]
    for key in keys:
        if key in UNSEARCHABLE_KEYS:
            raise ValueError(f"{key} cannot be searched; give it a value")
        if key not in space:
            raise ValueError(f"{key} is `search`, but searches.mc-se-bih has no entry for it")
        set_dotted_value(profile, key, get_initial_value(space[key]))
    if keys:
        profile["searched_keys"] = keys


def _find_markers(value: Any, key: str) -> Iterator[str]:
    if value == SEARCH_MARKER:
        yield key
    elif isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _find_markers(item, f"{key}.{name}")


@contextmanager
def prefix_errors(key: str) -> Iterator[None]:
    """Prefix the message of a ValueError with the params.yaml `key` that caused it."""
    try:
        yield
    except ValidationError as error:
        raise ValueError(f"{key}: {format_validation_error(error)}") from None
    except ValueError as error:
        raise ValueError(f"{key}: {error}") from None
