"""The DVC commands that `crackecho run` uses on one profile's dvc.yaml."""

import json
from pathlib import Path

from crackecho.pipeline.graph.files import (
    LOCK_FILENAME,
    get_pipeline_path,
    list_locked_stages,
    update_pipeline_files,
)
from crackecho.pipeline.graph.stages import Stage
from crackecho.pipeline.params import Params
from crackecho.pipeline.project import (
    DVC_COMMAND,
    get_state_directory,
    read_params_content,
    run_program,
)
from crackecho.runtime.files import write_text


class DvcPipeline:
    def __init__(self, params: Params, stages: list[Stage]) -> None:
        """`stages` are all the stages of `params.profile`."""
        self._params, self._stages = params, stages
        self._initial_content = read_params_content()
        # DVC rewrites dvc.lock in place, so a kill can truncate it. This copy exists meanwhile.
        self._lock_backup = get_state_directory(params.profile) / "dvc.lock.backup"

    @property
    def _path(self) -> Path:
        return get_pipeline_path(self._params.profile)

    def list_stale_stages(self) -> set[Stage]:
        """The stages whose command, parameters, dependencies or outputs differ from dvc.lock."""
        if self._lock_backup.is_file():
            self._restore_lock_file()
        if current_names := list_locked_stages(self._path):
            changes = json.loads(run_program(*DVC_COMMAND, "status", "--json", str(self._path)))
            current_names -= {address.rpartition(":")[2] for address in changes}
        return {stage for stage in self._stages if stage.name not in current_names}

    def is_recorded(self, stage: Stage) -> bool:
        return stage.name in list_locked_stages(self._path)

    def build_repro_command(self, stage: Stage) -> tuple[str, ...]:
        """The command that restores a stage from DVC's run cache, or else runs it."""
        return (*DVC_COMMAND, "repro", "--single-item", f"{self._path}:{stage.name}")

    def commit_stages(self, stages: set[Stage], current: set[Stage]) -> None:
        """Record `stages` in dvc.lock and DVC's cache.

        `current` holds every stage whose outputs match its inputs, together with its dependencies.
        DVC reloads the project for each target, so the fewest targets within `current` are given.
        """
        update_pipeline_files(self._params, {stage.name for stage in current})
        # An edit to params.yaml during the run may have added a stage to any group.
        is_unedited = read_params_content() == self._initial_content
        partial_groups = {
            stage.command for stage in self._stages if not (is_unedited and stage in current)
        }
        if partial_groups - {"check"}:
            names = {
                stage.name if stage.command in partial_groups else stage.command
                for stage in stages
                if not any(other.depends_on(stage) for other in stages)
            }
            targets = [f"{self._path}:{name}" for name in sorted(names)]
        else:
            targets = [str(self._path)]
        lock_path = self._path.with_name(LOCK_FILENAME)
        write_text(self._lock_backup, lock_path.read_text("utf-8") if lock_path.is_file() else "")
        run_program(*DVC_COMMAND, "commit", "--force", "--with-deps", *targets)
        self._lock_backup.unlink()

    def _restore_lock_file(self) -> None:
        lock_path = self._path.with_name(LOCK_FILENAME)
        if text := self._lock_backup.read_text("utf-8"):
            write_text(lock_path, text)
        else:
            lock_path.unlink(missing_ok=True)
        self._lock_backup.unlink()
        update_pipeline_files(self._params)
