"""A profile's dvc.yaml, rendered from the template and expanded into stages."""

import operator
import re
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from ruamel.yaml import YAML

from crackecho.pipeline.params import PARAMS, Params
from crackecho.pipeline.project import get_state_directory, read_params_content
from crackecho.runtime.errors import InputError

_TEMPLATE = Path(__file__).with_name("dvc.yaml.jinja")
_COMMAND_PREFIX = "python -m crackecho.pipeline "
_CLOSED_FORM_MODELS = ("ridge", "time-of-flight")  # These train in negligible time.


@dataclass(frozen=True, eq=False)
class Stage:
    """One stage of dvc.yaml, after DVC's `foreach` and `${}` are resolved."""

    name: str  # such as "train@noisy"
    command_line: str
    dependencies: tuple[Path, ...]
    parameter_keys: tuple[str, ...]
    outputs: tuple[Path, ...]
    cached_outputs: tuple[Path, ...]  # those that DVC stores, and git does not
    is_always_changed: bool
    is_parallel: bool
    nominal_seconds: float

    @property
    def command(self) -> str:
        return self.name.partition("@")[0]

    @property
    def arguments(self) -> list[str]:
        return self.command_line.removeprefix(_COMMAND_PREFIX).split()

    @property
    def item(self) -> str:
        return self.name.partition("@")[2]

    def depends_on(self, other: Stage) -> bool:
        return any(
            dependency.is_relative_to(output) or output.is_relative_to(dependency)
            for dependency in self.dependencies
            for output in other.outputs
        )


def get_fingerprint_directory(profile: str) -> Path:
    return get_state_directory(profile) / "fingerprints"


def render_pipeline(params: Params, profile: str, has_field_model: bool) -> str:
    """The text of `profile`'s dvc.yaml, for the project's root directory."""
    params = params.model_copy(update={"profile": profile})
    environment = Environment(
        undefined=StrictUndefined, trim_blocks=True, keep_trailing_newline=True
    )
    environment.policies["json.dumps_kwargs"] = {"sort_keys": False}  # The order is the stages'.
    return environment.from_string(_TEMPLATE.read_text(encoding="utf-8")).render(
        profile=profile,
        has_field_model=has_field_model,
        studies=_list_study_inputs(params),
        has_profile_studies=params.studies != params.shared_studies,
        datasets={study.dataset for study in params.studies.values()},
        series={
            name: {"entry": _get_study_entry(params, next(iter(members)))}
            for name, members in params.series.items()
        },
        imported=params.get_dataset_directory("experimental").as_posix(),
        fingerprints=get_fingerprint_directory(profile).as_posix(),
    )


def _list_study_inputs(params: Params) -> dict[str, dict[str, str]]:
    """Each study's entry in params.yaml, its dataset, and the search or model that it starts from.

    It is empty if DVC can derive these from params.yaml. Adding a study then keeps dvc.yaml valid.
    """
    is_plain = all(study.uses_search and not study.series for study in params.studies.values())
    if is_plain and params.studies == params.shared_studies:
        return {}
    inputs = {}
    for name, study in params.studies.items():
        start = params.get_initial_model_directory(name) or params.search_path
        inputs[name] = {
            "entry": _get_study_entry(params, name),
            "data": params.get_dataset_directory(study.dataset).as_posix(),
            "start": start.as_posix(),
        }
    return inputs


def _get_study_entry(params: Params, name: str) -> str:
    """The dotted key in params.yaml of the study `name`, or of its series."""
    series = params.studies[name].series
    return f"{params.get_studies_key(name)}.{series.name if series else name}"


def list_stages(params: Params) -> list[Stage]:
    """The stages of `params.profile`. Each comes after the stages that it depends on."""
    text = render_pipeline(params, params.profile, params.active.calibration_signals > 0)
    content, stages = read_params_content(), []
    for name, definition in YAML(typ="safe").load(text)["stages"].items():
        if "foreach" not in definition:
            stages.append(_build_stage(name, definition, content))
            continue
        items = resolve_foreach(definition, content)
        for key in items:
            context = content | {"key": key, "item": items[key] if isinstance(items, dict) else key}
            stage = _build_stage(f"{name}@{key}", definition["do"], context)
            if name == "train":
                models = [model for model, _ in params.get_model_directories(key)]
                network_count = sum(model not in _CLOSED_FORM_MODELS for model in models)
                stage = replace(stage, nominal_seconds=stage.nominal_seconds * network_count)
            stages.append(stage)
    return stages


def resolve_foreach(definition: dict[str, Any], content: dict[str, Any]) -> Any:
    """The list or mapping that a stage iterates over. `content` is that of params.yaml."""
    items = definition["foreach"]
    return get_dotted_value(content, items.strip("${}")) if isinstance(items, str) else items


def get_dotted_value(content: dict[str, Any], dotted_key: str) -> Any:
    try:
        return reduce(operator.getitem, dotted_key.split("."), content)
    except KeyError:
        raise InputError(f"{PARAMS}: {dotted_key} is missing, and a stage depends on it") from None


def _build_stage(name: str, definition: dict[str, Any], context: dict[str, Any]) -> Stage:
    def substitute_variables(text: str) -> str:
        return re.sub(r"\$\{(.+?)\}", lambda match: str(get_dotted_value(context, match[1])), text)

    # An output is a path, or a mapping from its path to its options.
    entries = [entry for key in ("outs", "metrics", "plots") for entry in definition.get(key, [])]
    outputs = {
        Path(substitute_variables(path)): options
        for entry in entries
        for path, options in (entry if isinstance(entry, dict) else {entry: {}}).items()
    }
    meta = definition.get("meta", {})
    return Stage(
        name=name,
        command_line=substitute_variables(definition["cmd"]),
        dependencies=tuple(Path(substitute_variables(path)) for path in definition.get("deps", [])),
        parameter_keys=tuple(map(substitute_variables, definition.get("params", []))),
        outputs=tuple(outputs),
        cached_outputs=tuple(path for path in outputs if outputs[path].get("cache", True)),
        is_always_changed=definition.get("always_changed", False),
        is_parallel=meta.get("parallel", False),
        nominal_seconds=meta.get("seconds", 1),
    )
