"""The first stage: it validates the project before DVC deletes an output, and fingerprints code."""

import ast
import os
from contextlib import nullcontext
from pathlib import Path

from crackecho.learning.card import read_card
from crackecho.learning.design import MAIN_MODEL
from crackecho.pipeline.dispatch import get_stage_module
from crackecho.pipeline.graph.files import ROOT_PIPELINE, get_pipeline_path, update_pipeline_files
from crackecho.pipeline.graph.fingerprints import list_stage_digests, select_project_code
from crackecho.pipeline.graph.stages import Stage, get_fingerprint_directory, list_stages
from crackecho.pipeline.params import PARAMS, Params
from crackecho.pipeline.params.profiles import SHIPPED_MODEL_NAME
from crackecho.pipeline.project import (
    TRACKING_DIRECTORY,
    get_state_directory,
    lock_profile,
    prepare_project_directory,
)
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import PACKAGE_DIRECTORY, atomic_write, write_text
from crackecho.runtime.fingerprint import hash_text
from crackecho.runtime.resumable import remove_stale_temp_files

_NETWORKS_FILE = Path("networks.py")


def check_project(params: Params) -> None:
    # `crackecho run` holds the lock itself. DVC sets DVC_STAGE for the commands that it runs.
    with lock_profile(params.profile) if "DVC_STAGE" in os.environ else nullcontext():
        changed = update_pipeline_files(params)
    if {ROOT_PIPELINE, get_pipeline_path(params.profile)} & set(changed):
        # DVC has already loaded the previous stages.
        raise InputError(
            f"{', '.join(map(str, changed))} had to be updated for {PARAMS}; repeat the command"
        )
    prepare_project_directory()
    state_directory = get_state_directory(params.profile)
    for directory in (params.data, params.models, params.reports, TRACKING_DIRECTORY):
        remove_stale_temp_files(directory)
    # Validating the model names imports PyTorch, so it is skipped if no input has changed.
    stamp_path = state_directory / "checked"
    if stamp_path.is_file() and stamp_path.read_text() == _compute_stamp(params):
        return
    _write_fingerprints(params)
    write_text(stamp_path, _compute_stamp(params))


def _compute_stamp(params: Params) -> str:
    """A digest of this stage's inputs and outputs, from the files' sizes and timestamps."""
    package_files = (
        path for path in PACKAGE_DIRECTORY.rglob("*") if "__pycache__" not in path.parts
    )
    paths = [_NETWORKS_FILE, *get_fingerprint_directory(params.profile).glob("*"), *package_files]
    files = [(str(path), path.stat()) for path in sorted(paths) if path.is_file()]
    return hash_text(repr([params, *((name, s.st_size, s.st_mtime_ns) for name, s in files)]))


def _write_fingerprints(params: Params) -> None:
    from crackecho.pipeline.study_data import require_known_models

    require_known_models(params)
    directory, texts = get_fingerprint_directory(params.profile), {}
    for stage in list_stages(params):
        if not stage.is_always_changed:
            module, project_code = get_stage_module(stage.command), _select_networks(params, stage)
            lines = list_stage_digests(module, project_code) | _derive_inputs(params, stage)
            texts[stage.name] = "".join(f"{name} {lines[name]}\n" for name in sorted(lines))
    for path in directory.glob("*"):
        if path.is_file() and path.name not in texts:
            path.unlink()
    for name, text in texts.items():
        with atomic_write(directory / name) as path:
            path.write_bytes(text.encode())  # The same line endings on every platform.


def _derive_inputs(params: Params, stage: Stage) -> dict[str, str]:
    """What `search` takes from `studies`. Depending on that key would rerun it in every sweep.

    `train` takes the shipped model's weights, which are outside the project.
    """
    if stage.command == "train" and params.studies[stage.item].init_from == SHIPPED_MODEL_NAME:
        return {"initial_weights": read_card(PACKAGE_DIRECTORY / "data" / SHIPPED_MODEL_NAME)[1]}
    if stage.command != "search":
        return {}
    return {"beams": repr(params.search_beams), "models": repr(params.search_models)}


def _select_networks(params: Params, stage: Stage) -> ast.Module | None:
    """The code in networks.py that `stage` runs, if it uses a class defined there."""
    from crackecho.learning.components import Callback, Loss, Optimizer, list_component_classes
    from crackecho.learning.networks import Network
    from crackecho.pipeline.study_data import list_possible_settings

    match stage.command:
        case "search":
            models, settings = params.search_models, list_possible_settings(params)
        case "train":
            models = params.list_study_models(stage.item)
            settings = list_possible_settings(params, stage.item)
        case "train-field":
            models, settings = [MAIN_MODEL], [params.active.field]
        case "evaluate":
            models, settings = params.list_study_models(stage.item), []
        case "experiment":
            models, settings = [MAIN_MODEL], []
        case _:
            return None
    project_classes = {
        cls: cls.__name__
        for base in (Network, Loss, Callback, Optimizer)
        for cls in base.registry.values()
        if cls.__module__ == _NETWORKS_FILE.stem
    }
    components = (cls for item in settings for cls in list_component_classes(item.training))
    classes = (*map(Network.get_class, models), *components)
    used = [project_classes[cls] for cls in classes if cls in project_classes]
    return select_project_code(_NETWORKS_FILE, used, project_classes.values()) if used else None
