"""`crackecho upgrade` on the project files of release 0.1.0."""

import json
import re
import shutil
from pathlib import Path

import pytest

from crackecho.pipeline.graph.files import list_locked_stages
from crackecho.pipeline.upgrade import upgrade_project
from crackecho.runtime.errors import InputError
from crackecho.runtime.validation import read_yaml
from tests.pipeline.projects import edit_params, list_stale_stages, run_command

USER_STAGE = """
  count:  # my stage
    cmd: echo ${seed} > count.txt
    outs: [count.txt]
"""
MODEL = "models/quick/studies/noisy/mc-se-bih/seed-0"


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    files = {path.relative_to(directory).as_posix(): path for path in paths}
    return {name: path.read_bytes() for name, path in files.items() if not name.startswith(".")}


@pytest.fixture
def old_project(shared, tmp_path):
    """The released project, with a user's edits and the results of two profiles."""
    released = shared / "released/0.1.0"
    project = tmp_path / "project"
    for source, target in [
        ("project", "."),
        ("dataset", "data/simulated/quick/nominal"),
        ("dataset", "data/simulated/full/uncertain"),
        ("network", MODEL),
    ]:
        shutil.copytree(released / source, project / target, copy_function=shutil.copyfile)
    for directory in (project, *filter(Path.is_dir, project.rglob("*"))):
        directory.chmod(0o755)
    text = (project / "params.yaml").read_text()
    (project / "params.yaml").write_text(text.replace("seed: 0", "seed: 7  # my seed"))
    with (project / "dvc.yaml").open("a") as pipeline:
        pipeline.write(USER_STAGE)
    outputs = {
        "simulate@nominal": "data/simulated/quick/nominal",
        "simulate@uncertain": "data/simulated/full/uncertain",
        "count": "count.txt",
    }
    entries = {
        name: {
            "cmd": "echo 7 > count.txt"
            if name == "count"
            else f"python -m crackecho.pipeline {name}",
            "outs": [{"path": path, "hash": "md5", "md5": "0" * 32}],
        }
        for name, path in outputs.items()
    }
    (project / "dvc.lock").write_text(json.dumps({"schema": "2.0", "stages": entries}))
    (project / "src").mkdir()
    (project / "src/crackecho").symlink_to(tmp_path / "an uninstalled package")
    return project


def test_upgrade_keeps_values_comments_and_results(old_project, monkeypatch):
    before = read_files(old_project)
    result = run_command(old_project, "crackecho", "run", check=False)
    assert (result.returncode, "crackecho upgrade" in result.stderr) == (2, True)

    run_command(old_project, "crackecho", "upgrade")
    after = read_files(old_project)
    changed = {name for name in before if after[name] != before[name]}
    assert changed == {"params.yaml", "dvc.yaml", "dvc.lock"}
    backup = read_files(old_project / "backups/0.1.0")
    assert backup == {name: before[name] for name in before if name != "networks.py"}
    assert not (old_project / "src").exists()

    old_lines, new_lines = (files["params.yaml"].decode().splitlines() for files in (before, after))
    assert "seed: 7  # my seed" in new_lines
    assert all(
        re.search("search|kernels|filters", line) for line in set(old_lines) ^ set(new_lines)
    )
    assert "# my stage" in after["custom/dvc.yaml"].decode()
    locked = [list_locked_stages(old_project / name / "dvc.yaml") for name in ("", "custom")]
    locked.append(list_locked_stages(old_project / "pipelines/full/dvc.yaml"))
    assert locked == [{"simulate@nominal", "train@noisy"}, {"count"}, {"simulate@uncertain"}]

    monkeypatch.chdir(old_project)
    assert upgrade_project() == ["The project is up to date."]
    assert read_files(old_project) == after

    run_command(old_project, "dvc", "repro", "custom/dvc.yaml")
    assert (old_project / "count.txt").read_text().strip() == "7"
    edit_params(old_project, {"studies.noisy.rivals": ["dense"]})  # from 0.1.0's networks.py
    assert {"simulate@nominal", "train@noisy"} <= list_stale_stages(old_project)


def test_invalid_params_stop_upgrade_before_any_change(old_project, monkeypatch):
    edit_params(old_project, {"sede": 1})
    before = read_files(old_project)
    monkeypatch.chdir(old_project)
    with pytest.raises(InputError, match="sede: unknown key"):
        upgrade_project()
    assert read_files(old_project) == before


def test_interrupted_upgrade_can_be_repeated(old_project, monkeypatch):
    before = read_files(old_project)
    monkeypatch.chdir(old_project)
    upgrade_project()
    expected = read_yaml(Path("params.yaml")), Path("dvc.lock").read_text()
    Path("dvc.yaml").write_bytes(before["dvc.yaml"])  # the last file that an upgrade replaces
    upgrade_project()
    assert (read_yaml(Path("params.yaml")), Path("dvc.lock").read_text()) == expected
    assert list_locked_stages(Path("custom/dvc.yaml")) == {"count"}
    assert Path("backups/0.1.0/params.yaml").read_bytes() == before["params.yaml"]
