"""A study's dataset, split, networks and settings, which are the same in every stage."""

import importlib
import json
import sys
from pathlib import Path

import numpy as np

from crackecho.datasets.splits import Rows, split_cases
from crackecho.datasets.storage import Dataset, open_dataset
from crackecho.learning.components import list_component_classes
from crackecho.learning.design import MAIN_MODEL, Settings
from crackecho.learning.networks import Network, get_network_class
from crackecho.learning.tuning.space import list_candidate_settings
from crackecho.pipeline.params import PARAMS, Params
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import PACKAGE_DIRECTORY


def load_study_data(params: Params, study: str) -> tuple[Dataset, Rows]:
    selection = params.studies[study]
    dataset = open_dataset(params.get_dataset_directory(selection.dataset))
    try:
        if not dataset.ideal:  # The other datasets' beams were checked with params.yaml.
            selection.validate_beams(dataset.cases)
        rows = split_cases(dataset.cases, selection, params.split, params.seed)
    except (InputError, ValueError) as error:
        raise InputError(f"{PARAMS}: studies.{study}: {error}") from None
    if len(rows["train"]) < 2:
        raise InputError(
            f"{PARAMS}: studies.{study}: {dataset.cases['case'].nunique()} specimens leave "
            f"{len(rows['train'])} signals for training, but at least 2 are needed"
        )
    if len(np.intersect1d(rows["test"], np.concatenate([rows["train"], rows["validation"]]))):
        raise InputError(f"{PARAMS}: studies.{study}: a `group` has held-out beams and others")
    return dataset, rows


def get_study_networks(params: Params, study: str) -> dict[str, type[Network]]:
    import_project_networks()
    return {name: get_network_class(name) for name in params.list_study_models(study)}


def require_known_models(params: Params) -> None:
    """Raise InputError if params.yaml names a model or a component that no class defines."""
    import_project_networks()
    references = [("searches", model) for model in params.searches]
    for name, study in params.studies.items():
        skipped = params.active.list_skipped_models(name)
        references += [(f"studies.{name}.rivals", model) for model in study.rivals]
        references += [(f"profiles.{params.profile}.skipped", model) for model in skipped]
    for key, model in references:
        try:
            get_network_class(model)
        except InputError as error:
            raise InputError(f"{PARAMS}: {key}: {error}") from None
    studies = (item for study in params.studies for item in list_possible_settings(params, study))
    for settings in (params.active.field, *list_possible_settings(params), *studies):
        try:
            list_component_classes(settings.training)
        except InputError as error:
            raise InputError(f"{PARAMS}: training: {error}") from None


def list_possible_settings(params: Params, study: str | None = None) -> list[Settings]:
    """Return settings that cover every candidate of the search, with the overrides of `study`."""
    overrides = params.studies[study].list_overrides(params.profile) if study else {}
    return [
        settings.with_choices(overrides)
        for model in dict.fromkeys([MAIN_MODEL, *params.searches])
        for settings in list_candidate_settings(
            params.active.settings, params.get_search_space(model)
        )
    ]


def get_initial_model(params: Params, study: str) -> Path | None:
    """Return the directory of the model that the study's MC-SE-BiH starts from."""
    source = params.studies[study].init_from
    if source is None:
        return None
    return params.get_initial_model_directory(study) or PACKAGE_DIRECTORY / "data" / source


def import_project_networks() -> None:
    """Import networks.py from the working directory, which registers its classes by name."""
    if Path("networks.py").is_file() and "networks" not in sys.modules:
        sys.path.insert(0, str(Path.cwd()))
        previous_modules = set(sys.modules)
        importlib.import_module("networks")
        for name in set(sys.modules) - previous_modules - {"networks"}:
            if Path(*name.split(".")).with_suffix(".py").is_file():
                raise InputError(
                    f"networks.py imports {name}, whose edits DVC would not detect; move that code "
                    "into networks.py"
                )


def resolve_settings(params: Params, study: str, model: str) -> Settings:
    """Return the settings that train `model` in `study`.

    In rising precedence: the profile, MC-SE-BiH's best trial, the model's own, and the study.
    Until the search has run, and in a study that does not use it, a searched key has its
    first trial's value.
    """
    path = params.search_path
    is_searched = params.studies[study].uses_search and path.is_file()
    searches = json.loads(path.read_bytes())["models"] if is_searched else {}
    best = {
        key: value
        for name in (MAIN_MODEL, model)
        for key, value in searches.get(name, {}).get("best", {}).items()
        if key in params.active.searched_keys
    }
    overrides = params.studies[study].list_overrides(params.profile)
    return params.active.settings.with_choices(best).with_choices(overrides)
