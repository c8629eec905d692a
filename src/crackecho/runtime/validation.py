"""The base class of parameter models, and YAML reading and validation with one-line errors."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, ValidationError

from crackecho.runtime.errors import InputError


class StrictModel(BaseModel):
    """Refuses unknown keys, so that a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def _require_ordered_pair(pair: tuple[float, float]) -> tuple[float, float]:
    if pair[0] > pair[1]:
        raise ValueError("write the lower bound first")
    return pair


def _expand_scalar_to_pair(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else (value, value)


# [low, high], or one number for low = high.
type Range[Number] = Annotated[
    tuple[Number, Number],
    BeforeValidator(_expand_scalar_to_pair),
    AfterValidator(_require_ordered_pair),
]


def validate_model[Model: BaseModel](model: type[Model], content: Any, source: Path) -> Model:
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{source}: {format_validation_error(error)}") from None


def format_validation_error(error: ValidationError) -> str:
    """Format one error as "key.path: cause". An unknown key has priority over a missing one."""
    detail = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
    cause, value = detail["msg"], detail["input"]
    if detail["type"] == "extra_forbidden":
        cause = "unknown key"
    elif detail["type"] == "value_error":
        cause = cause.removeprefix("Value error, ")
    elif not isinstance(value, dict | list):
        cause += ", but it is empty" if value is None else f", but it is {value!r}"
    key_path = ".".join(map(str, detail["loc"]))
    return f"{key_path}: {cause}" if key_path else cause


def read_yaml(path: Path) -> Any:
    """Read as DVC does: UTF-8 YAML 1.2, where 1e-4 is a number and a repeated key is an error."""
    from ruamel.yaml import YAML, YAMLError

    try:
        content = YAML(typ="safe").load(path)
    except YAMLError as error:
        raise InputError(
            f"{path}: not valid YAML: {' '.join(str(error).split())}; "
            "it must be UTF-8, with ordinary spaces instead of tabs or non-breaking spaces"
        ) from None
    if content is None:
        raise InputError(f"{path} is empty")
    return content
