"""The scheduler's order and core budget, with stages that only write their outputs."""

import shutil
from multiprocessing import Pipe
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from crackecho.config import DEFAULT_PARAMS
from crackecho.pipeline.graph.stages import list_stages
from crackecho.pipeline.project import load_project_params
from crackecho.pipeline.runner.journal import Journal
from crackecho.pipeline.runner.processes import StageError
from crackecho.pipeline.runner.scheduler import Scheduler
from tests.pipeline.projects import edit_params


class InstantLauncher:
    """A stage finishes when it is next polled, after calling its hook, if it has one."""

    def __init__(self, hooks):
        self.hooks, self.started_names, self.core_counts, self.peak_core_count = hooks, [], {}, 0

    def start_stage(self, stage, core_count):
        self.started_names.append(stage.name)
        self.core_counts[stage] = core_count
        self.peak_core_count = max(self.peak_core_count, sum(self.core_counts.values()))

        def finish_stage():
            del self.core_counts[stage]
            for path in stage.outputs:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(stage.name)
            self.hooks.get(stage.name, lambda: None)()

        process = SimpleNamespace(sentinel=Pipe()[0], is_alive=lambda: False)
        return Mock(
            process=process, core_count=core_count, elapsed_s=1, require_success=finish_stage
        )


@pytest.fixture
def stages(tmp_path, monkeypatch):
    shutil.copy(DEFAULT_PARAMS, tmp_path)
    monkeypatch.chdir(tmp_path)
    return list_stages(load_project_params())[1:]


def create_scheduler(stages, core_count=2, hooks=None):
    """A scheduler for which DVC has recorded nothing, with its launcher and its DVC mock."""
    launcher, pipeline = InstantLauncher(hooks or {}), Mock()
    pipeline.list_stale_stages.return_value = set(stages)
    journal = Journal(Path("journal.json"))
    return Scheduler(stages, pipeline, journal, launcher, Mock(), core_count), launcher, pipeline


def list_committed_names(pipeline):
    return {stage.name for call in pipeline.commit_stages.call_args_list for stage in call.args[1]}


@pytest.mark.parametrize("core_count", [1, 2, 16])
def test_stages_fill_cores_in_dependency_order(stages, core_count):
    scheduler, launcher, pipeline = create_scheduler(stages, core_count)
    scheduler.run_stages()
    order = launcher.started_names
    assert sorted(order) == sorted(stage.name for stage in stages)
    assert launcher.peak_core_count == core_count
    assert order[0] == "search"  # Every training waits for it.
    for stage in stages:
        earlier = order[: order.index(stage.name)]
        assert all(other.name in earlier for other in stages if stage.depends_on(other))
    assert list_committed_names(pipeline) == set(order)


def test_failed_stage_is_not_recorded_and_completed_ones_are_not_repeated(stages):
    hooks = {"train@noisy": Mock(side_effect=StageError("failed", 1))}
    scheduler, first_launcher, pipeline = create_scheduler(stages, 1, hooks)
    with pytest.raises(StageError):
        scheduler.run_stages()
    completed = set(first_launcher.started_names) - {"train@noisy"}
    assert list_committed_names(pipeline) == completed

    scheduler, second_launcher, _ = create_scheduler(stages)
    scheduler.run_stages()
    assert set(second_launcher.started_names) == {stage.name for stage in stages} - completed


def test_parameter_edited_during_run_is_not_recorded_with_old_outputs(stages):
    hooks = {"report": lambda: edit_params(Path(), {"noise.shift_mm": 1})}
    scheduler, _, pipeline = create_scheduler(stages, hooks=hooks)
    scheduler.run_stages()
    committed = list_committed_names(pipeline)
    assert {"simulate@uncertain", "train@uncertain"} <= committed
    assert not {"add-noise", "train@noisy", "report"} & committed


def test_unchanged_output_reruns_no_later_stage(stages):
    create_scheduler(stages)[0].run_stages()
    edit_params(Path(), {"noise.shift_mm": 1})
    scheduler, launcher, _ = create_scheduler(stages)
    scheduler.run_stages()
    assert launcher.started_names == ["add-noise", "register"]
