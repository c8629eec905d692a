"""Hyperparameters of a network, of its training, and of their search."""

from collections.abc import Mapping
from functools import reduce
from operator import getitem
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from crackecho.runtime.validation import StrictModel

MAIN_MODEL = "mc-se-bih"
_SAMPLES_PER_CYCLE = 8  # in a recording's row

Sizes = Annotated[list[PositiveInt], Field(min_length=1)]

# Values by dotted key, such as {"network.kernels.0": 5}.
type Choices = Mapping[str, Any]


class NetworkDesign(StrictModel):
    """Layer sizes, and the `front_end` that computes the input (see `learning.front_end`).

    Every front end except "raw" gives `envelope_samples` steps. With `shortcut`, the head is a
    `blocks.ShortcutRegressor`.
    """

    front_end: Literal["raw", "baseband", "multiband", "centred"]
    envelope_samples: Annotated[int, Field(ge=16, le=4096)] = 128
    kernels: Sizes
    filters: Sizes
    fused: PositiveInt
    blocks: Annotated[Sizes, Field(max_length=5)]
    se_hidden: PositiveInt
    recurrent: Sizes
    dropout: Annotated[float, Field(ge=0, lt=1)]
    head: PositiveInt
    shortcut: bool = False

    @model_validator(mode="after")
    def _validate_branches(self) -> Self:
        if len(self.kernels) != len(self.filters):
            raise ValueError(
                f"kernels {self.kernels} and filters {self.filters} must have the same length"
            )
        if self.front_end != "raw" and self.envelope_samples < 2 ** len(self.blocks):
            raise ValueError(
                f"{len(self.blocks)} blocks need at least {2 ** len(self.blocks)} envelope_samples"
            )
        if any(kernel % 2 == 0 for kernel in self.kernels):
            raise ValueError(f"kernels {self.kernels} must all be odd")
        return self


class TrainingConfig(StrictModel):
    """Training runs for `epochs`, or for as many more as are needed to reach `signals_shown`.

    A training set smaller than `augmented_to` is extended with copies whose crack is moved.
    A signal is drawn in proportion to its location to the power of -`near_emphasis`.
    `optimizer`, `loss` and `callbacks` name classes of `learning.components`.
    The "steps" `schedule` divides the learning rate by ten after each quarter of the training.
    Batch normalisation uses fixed statistics in the last `settling_share` of the epochs, because
    their variation between batches limits the precision.
    """

    epochs: PositiveInt
    signals_shown: NonNegativeInt = 0
    augmented_to: Annotated[int, Field(ge=0, le=2_000_000)] = 0
    batch_size: Annotated[int, Field(ge=2)]
    learning_rate: Annotated[float, Field(gt=0, le=1)]
    optimizer: str
    loss: str = "huber"
    callbacks: list[str] = Field(default_factory=list)
    schedule: Literal["one-cycle", "steps"]
    weight_decay: NonNegativeFloat
    huber_delta: PositiveFloat
    near_emphasis: Annotated[float, Field(ge=0, le=4)] = 0.0
    gradient_clip: PositiveFloat | None = None
    settling_share: Annotated[float, Field(ge=0, le=1)] = 0.0
    devices: Annotated[int, Field(ge=1, le=64)] = 1

    def count_epochs(self, signal_count: int) -> int:
        """Return the number of epochs for a training set of `signal_count` signals."""
        return max(self.epochs, round(self.signals_shown / signal_count))


class Settings(StrictModel):
    network: NetworkDesign
    training: TrainingConfig

    def with_choices(self, choices: Choices) -> Settings:
        """Return a validated copy in which each dotted key has the given value."""
        content = self.model_dump()
        for key, value in choices.items():
            set_dotted_value(content, key, value)
        return Settings.model_validate(content)


def set_dotted_value(content: Any, key: str, value: object) -> None:
    """Assign `value` in nested mappings and lists, at a `key` such as "network.kernels.0"."""
    *parents, last = (int(part) if part.isdecimal() else part for part in key.split("."))
    try:
        reduce(getitem, parents, content)[last] = value
    except LookupError, TypeError:
        raise ValueError(f"{key} is not a parameter of network or training") from None


class SearchConfig(StrictModel):
    """The size of a search. Trials run in rounds of `at_once`, and minimise `objective`.

    The first trial trains for `epochs` on `signals` cases, and every other for the same number of
    arithmetic operations. Afterwards, `retrained_trials` of them are retrained at full length.
    """

    trials: Annotated[int, Field(ge=0, le=10_000)]
    baseline_trials: Annotated[int, Field(ge=0, le=10_000)]
    at_once: Annotated[int, Field(ge=1, le=1000)]
    signals: Annotated[int, Field(ge=8, le=50_000)]
    epochs: PositiveInt
    objective: Literal[
        "validation_loss", "validation_location_rmse_mm", "validation_depth_rmse_points"
    ] = "validation_loss"
    retrained_trials: Annotated[int, Field(ge=0, le=100)] = 0

    @model_validator(mode="after")
    def _validate_retrained_trials(self) -> Self:
        if self.retrained_trials in (1, 2):
            raise ValueError("retrained_trials must be 0, or at least 3 for a rank correlation")
        return self


class FieldModelConfig(Settings):
    signals_per_epoch: Annotated[int, Field(ge=64, le=200_000)]
    record_ms: Annotated[float, Field(gt=0, le=20)]

    def compute_sampling(self, frequency_khz: float) -> dict[str, float]:
        """Return the `step_us` and `samples` of a recording's row, for this burst frequency."""
        step_us = 1e3 / (_SAMPLES_PER_CYCLE * frequency_khz)
        return {"step_us": step_us, "samples": round(self.record_ms * 1e3 / step_us)}
