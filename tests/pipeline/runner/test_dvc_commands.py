from pathlib import Path

import pytest

from crackecho.pipeline.graph.stages import list_stages
from crackecho.pipeline.project import load_project_params
from crackecho.pipeline.runner import dvc_commands


def test_lock_file_survives_kill_during_commit(project, monkeypatch):
    def truncate_lock_file(*_command):
        Path("dvc.lock").write_text("schema: '2.0'\nstages:\n  check:\n    cm")
        raise SystemExit(143)

    monkeypatch.chdir(project)
    params, lock_text = load_project_params(), Path("dvc.lock").read_text()
    stages = list_stages(params)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(dvc_commands, "run_program", truncate_lock_file)
        dvc_commands.DvcPipeline(params, stages).commit_stages(set(stages), set(stages))
    stale_stages = dvc_commands.DvcPipeline(params, stages).list_stale_stages()
    assert {stage.name for stage in stale_stages} == {"check", "register"}
    assert Path("dvc.lock").read_text() == lock_text
