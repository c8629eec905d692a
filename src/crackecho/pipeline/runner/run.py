"""One run of a profile's pipeline: check, find the stale stages, run them and record them."""

from collections.abc import Sequence
from contextlib import closing

from joblib import cpu_count

from crackecho.pipeline.graph.files import require_current_layout, update_pipeline_files
from crackecho.pipeline.graph.stages import Stage, list_stages
from crackecho.pipeline.params import Params
from crackecho.pipeline.project import (
    get_state_directory,
    load_project_params,
    lock_profile,
    require_project,
)
from crackecho.pipeline.runner.display import ProgressDisplay
from crackecho.pipeline.runner.dvc_commands import DvcPipeline
from crackecho.pipeline.runner.journal import Journal
from crackecho.pipeline.runner.processes import StageLauncher
from crackecho.pipeline.runner.scheduler import Scheduler
from crackecho.runtime.errors import InputError


def run_pipeline(profile: str | None, targets: Sequence[str] = ()) -> Params:
    """Bring `targets` (default: every stage) and their dependencies up to date.

    Raises StageError if a stage fails. Returns the parameters that were used.
    """
    display = ProgressDisplay()
    require_current_layout()
    require_project()
    params = load_project_params(profile)
    all_stages = list_stages(params)
    check, *stages = select_stages(all_stages, targets)
    state_directory = get_state_directory(params.profile)
    launcher = StageLauncher([check, *stages], state_directory / "logs")
    with lock_profile(params.profile), closing(launcher):
        update_pipeline_files(params)
        display.print_line(f"Checking params.yaml and the code for profile {params.profile}")
        launcher.run_to_completion(check)
        pipeline = DvcPipeline(params, all_stages)
        journal = Journal(state_directory / "journal.json")
        with display:
            Scheduler(stages, pipeline, journal, launcher, display, cpu_count()).run_stages()
    return params


def select_stages(stages: list[Stage], targets: Sequence[str]) -> list[Stage]:
    """The stages that `targets` name, singly or as a `foreach` group, and all that they need."""
    for target in targets:
        if not any(target in (stage.name, stage.command) for stage in stages):
            names = ", ".join(stage.name for stage in stages)
            raise InputError(f"this profile has no stage {target!r}; choose from {names}")
    selected: list[Stage] = []
    for stage in reversed(stages):
        is_target = not targets or stage.name in targets or stage.command in targets
        if is_target or any(later.depends_on(stage) for later in selected):
            selected.append(stage)
    return selected[::-1]
