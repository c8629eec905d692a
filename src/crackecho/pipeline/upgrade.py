"""`crackecho upgrade`: converting the current directory's project from release 0.1.0."""

import itertools
import os
import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from crackecho.pipeline.creation import create_missing_files
from crackecho.pipeline.graph.files import (
    LOCK_FILENAME,
    ROOT_PIPELINE,
    create_yaml_editor,
    format_yaml,
    get_pipeline_path,
    needs_upgrade,
    update_pipeline_files,
)
from crackecho.pipeline.graph.stages import list_stages
from crackecho.pipeline.params import PARAMS, Params
from crackecho.pipeline.params.migration import migrate_params
from crackecho.pipeline.project import (
    DVC_COMMAND,
    load_project_params,
    require_project,
    run_program,
)
from crackecho.runtime.files import write_text
from crackecho.runtime.validation import read_yaml, validate_model

_BACKUPS = Path("backups")
_USER_PIPELINE = Path("custom", ROOT_PIPELINE)
_DATASETS = Path("data/simulated")
_COPIED_PATTERNS = (PARAMS.name, "dvc.yaml", "dvc.lock", "models", "reports", "tracking/*.db*")
_CODE_LINK = Path("src/crackecho")
_TEMP_PIPELINE = Path(".crackecho-upgrade", ROOT_PIPELINE)


def upgrade_project() -> list[str]:
    """Upgrade the project, and return a line for each change. It can be repeated at any point."""
    if not needs_upgrade():
        require_project()
        update_pipeline_files(load_project_params())
        return ["The project is up to date."]
    # Every file is parsed and validated before any is changed.
    list_stages(load_project_params())
    read_yaml(ROOT_PIPELINE)
    lock = read_yaml(Path(LOCK_FILENAME)) if Path(LOCK_FILENAME).is_file() else {}
    document = create_yaml_editor().load(PARAMS)
    params_changes = migrate_params(document)
    params = validate_model(Params, YAML(typ="safe").load(format_yaml(document)), PARAMS)

    backup_directory = _create_backup()
    lines = [f"Backed up the project's files and results in {backup_directory}."]
    create_missing_files()
    if params_changes:
        write_text(PARAMS, format_yaml(document))
        lines += [f"{PARAMS}: {change}" for change in params_changes]
    lock_entries = (lock or {}).get("stages", {})
    lines += _move_user_stages(lock_entries)
    _write_profile_locks(lock_entries, params)
    _remove_obsolete_files()
    update_pipeline_files(params)
    return [
        *lines,
        f"{ROOT_PIPELINE} is now generated. Any edits to its stages are only in the backup.",
        "The next `crackecho run` recomputes the results with this release's code. Until then they "
        "stay in place, and MLflow's runs and Optuna's studies always do.",
    ]


def _create_backup() -> Path:
    """Copy what the upgrade or a later run replaces. Git, and so DVC, ignores the copy."""
    names = itertools.chain(["0.1.0"], (f"0.1.0-{number}" for number in itertools.count(2)))
    directory = next(_BACKUPS / name for name in names if not (_BACKUPS / name).exists())
    temp_directory = _BACKUPS / ".partial-backup"
    shutil.rmtree(temp_directory, ignore_errors=True)
    write_text(temp_directory / ".gitignore", "*\n")
    for path in (path for pattern in _COPIED_PATTERNS for path in Path().glob(pattern)):
        (temp_directory / path).parent.mkdir(exist_ok=True)
        (shutil.copytree if path.is_dir() else shutil.copy2)(path, temp_directory / path)
    if _DATASETS.is_dir():
        shutil.copytree(_DATASETS, temp_directory / _DATASETS, copy_function=_link_or_copy)
    return temp_directory.rename(directory)


def _link_or_copy(source: str, target: str) -> None:
    """A hard link takes no space, and is safe: a dataset's files are never changed in place."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _move_user_stages(lock_entries: dict[str, Any]) -> list[str]:
    """Move the stages that the user added to dvc.yaml, with their lock entries."""
    document = create_yaml_editor().load(ROOT_PIPELINE)
    stages = {
        name: stage
        for name, stage in document["stages"].items()
        if "crackecho.pipeline" not in str(stage.get("do", stage)["cmd"])
    }
    lines = [
        f"{ROOT_PIPELINE}: its `{key}` section is only in the backup."
        for key in document
        if key not in ("stages", "vars")
    ]
    if not stages:
        return lines
    for stage in stages.values():
        definition = stage.get("do", stage)
        definition["wdir"] = Path("..", definition.get("wdir", ".")).as_posix()
    sources = [PARAMS.name, *(item for item in document.get("vars", []) if item != PARAMS.name)]
    variables = [f"../{item}" if isinstance(item, str) else item for item in sources]
    entries = {name: entry for name, entry in lock_entries.items() if name.split("@")[0] in stages}
    text = format_yaml({"vars": variables, "stages": stages})
    if _USER_PIPELINE.exists() and _USER_PIPELINE.read_text(encoding="utf-8") != text:
        return [*lines, f"{_USER_PIPELINE} exists, so {', '.join(stages)} stay in the backup."]
    write_text(_USER_PIPELINE, text)
    _write_lock_file(_USER_PIPELINE, entries)
    return [*lines, f"Moved your stages ({', '.join(stages)}) to {_USER_PIPELINE}."]


def _write_profile_locks(lock_entries: dict[str, Any], params: Params) -> None:
    """Record every profile's existing outputs, so that DVC pushes them and does not delete them.

    The entries have no dependencies, which makes the stages stale.
    """
    locked_outputs = {
        Path(output["path"]): output
        for entry in lock_entries.values()
        for output in entry.get("outs", [])
    }
    stages = {
        profile: list_stages(params.model_copy(update={"profile": profile}))
        for profile in params.profiles
    }
    paths = [path for stage in itertools.chain(*stages.values()) for path in stage.cached_outputs]
    locked_outputs |= _commit_outputs([p for p in paths if p.exists() and p not in locked_outputs])
    # The default profile is last, because it replaces the lock file that is being split.
    for profile in sorted(stages, key=lambda profile: profile == params.profile):
        entries = {
            stage.name: {"cmd": stage.command_line, "outs": outputs}
            for stage in stages[profile]
            if (outputs := [locked_outputs[p] for p in stage.outputs if p in locked_outputs])
        }
        if profile == params.profile and not entries:
            Path(LOCK_FILENAME).unlink(missing_ok=True)
        _write_lock_file(get_pipeline_path(profile), entries)


def _commit_outputs(paths: list[Path]) -> dict[Path, Any]:
    """Add outputs that 0.1.0's one lock file omits to DVC's cache, and return their entries."""
    if not paths:
        return {}
    stage = {"cmd": "exit", "wdir": "..", "outs": [path.as_posix() for path in paths]}
    try:
        write_text(_TEMP_PIPELINE, format_yaml({"stages": {"existing": stage}}))
        run_program(*DVC_COMMAND, "commit", "--force", "--no-relink", str(_TEMP_PIPELINE))
        lock = read_yaml(_TEMP_PIPELINE.with_name(LOCK_FILENAME))
    finally:
        shutil.rmtree(_TEMP_PIPELINE.parent)
    return {Path(output["path"]): output for output in lock["stages"]["existing"]["outs"]}


def _write_lock_file(pipeline_path: Path, entries: dict[str, Any]) -> None:
    if entries:
        text = format_yaml({"schema": "2.0", "stages": entries})
        write_text(pipeline_path.with_name(LOCK_FILENAME), text)


def _remove_obsolete_files() -> None:
    """Remove 0.1.0's link to the package, its markers, and last its dvc.yaml."""
    if _CODE_LINK.is_symlink():
        _CODE_LINK.unlink()
        with suppress(OSError):  # if the user keeps files there
            _CODE_LINK.parent.rmdir()
    shutil.rmtree("tracking/networks", ignore_errors=True)
    Path("tracking/params-checked").unlink(missing_ok=True)
    ROOT_PIPELINE.unlink()
