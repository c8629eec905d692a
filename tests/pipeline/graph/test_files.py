"""The generated dvc.yaml files, and profiles that share one DVC repository."""

import shutil
from pathlib import Path

import pytest

from crackecho.pipeline.graph.files import update_pipeline_files
from crackecho.pipeline.graph.stages import list_stages
from crackecho.pipeline.project import load_project_params
from crackecho.runtime.errors import InputError
from crackecho.runtime.validation import read_yaml
from tests.pipeline.projects import (
    QUICK,
    edit_params,
    list_executed_stages,
    read_results,
    run_command,
)

ROOT = Path(__file__).parents[3]


@pytest.fixture
def default_files(tmp_path, monkeypatch):
    """The working directory, with the repository's params.yaml and dvc.yaml."""
    for name in ("params.yaml", "dvc.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_repository_pipeline_matches_template(default_files):
    assert update_pipeline_files(load_project_params()) == []


def test_edited_pipeline_is_refused_and_kept(default_files):
    text = Path("dvc.yaml").read_text() + "  mine: {cmd: echo}\n"
    Path("dvc.yaml").write_text(text)
    with pytest.raises(InputError, match=r"dvc\.yaml is generated, and has been edited"):
        update_pipeline_files(load_project_params())
    assert Path("dvc.yaml").read_text() == text


@pytest.mark.parametrize("signal_count", [0, 10])
def test_field_stages_exist_only_with_calibration(default_files, signal_count):
    edit_params(default_files, {f"{QUICK}.calibration_signals": signal_count})
    stages = list_stages(load_project_params())
    field_stages = {stage.name for stage in stages} & {"train-field", "calibrate"}
    assert len(field_stages) == (2 if signal_count else 0)
    for index, stage in enumerate(stages):
        assert not any(map(stage.depends_on, stages[index:]))
        for path in set(stage.dependencies) - {Path("data/experimental")}:
            outputs = (output for earlier in stages[:index] for output in earlier.outputs)
            assert any(path in output.parents or path.is_relative_to(output) for output in outputs)


def test_dvc_keeps_outputs_of_two_profiles(project, tmp_path):
    profile = read_yaml(project / "params.yaml")["profiles"]["quick"]
    profile["data"]["cases_per_beam"] = 10
    edit_params(project, {"profiles.mine": profile})
    params_text = (project / "params.yaml").read_bytes()
    result = run_command(project, "crackecho", "run", "--profile", "mine", "add-noise")
    assert list_executed_stages(result) == {"simulate@uncertain", "add-noise"}
    assert (project / "params.yaml").read_bytes() == params_text
    expected = read_results(project)
    cases = [expected[f"data/simulated/{name}/uncertain/cases.csv"] for name in ("mine", "quick")]
    assert [table.count(b"\n") - 1 for table in cases] == [30, 60]

    # Plain `dvc repro` follows the default profile, and a change of the default loses nothing.
    assert "--profile mine" not in run_command(project, "dvc", "repro", "--dry").stdout
    edit_params(project, {"profile": "mine"})
    result = run_command(project, "dvc", "repro", check=False)
    assert (result.returncode != 0, list_executed_stages(result)) == (True, set())
    assert "repeat the command" in result.stderr
    assert "--profile quick" not in (project / "dvc.yaml").read_text()
    assert list_executed_stages(run_command(project, "dvc", "repro", "add-noise")) == set()
    (project / "params.yaml").write_bytes(params_text)
    run_command(project, "python", "-m", "crackecho.pipeline", "check", check=False)

    run_command(project, "dvc", "remote", "add", "--default", "store", tmp_path / "store")
    run_command(project, "git", "add", ".")
    run_command(project, "git", "commit", "--message", "Add a profile and a remote")
    run_command(project, "dvc", "gc", "--workspace", "--force")
    for name in ("data/simulated", "models"):
        shutil.rmtree(project / name)
    run_command(project, "dvc", "checkout")
    assert read_results(project) == expected
    run_command(project, "dvc", "push")
    run_command(tmp_path, "git", "clone", project, "clone")
    shutil.rmtree(project)
    run_command(tmp_path / "clone", "dvc", "pull")
    assert read_results(tmp_path / "clone") == expected
