"""A wheel in its own environment, outside the checkout, and a pipeline that is killed."""

import json
import os
import random
import re
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from tests.pipeline.projects import (
    BIN,
    build_environment,
    create_tiny_project,
    list_executed_stages,
    list_stale_stages,
    query_database,
    read_results,
    require_exited,
    run_command,
)

ROOT = Path(__file__).parents[2]
KILL_COUNT = int(os.environ.get("CRACKECHO_KILLS", 2))
# `make kills` covers every stage; the default covers those that resume.
TARGETS = [] if "CRACKECHO_KILLS" in os.environ else ["train@uncertain"]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The bin directory of an environment with this one's libraries, but without the checkout."""
    directory = tmp_path_factory.mktemp("installed")
    build_options = ["--target", "wheel", "--directory", directory]
    run_command(ROOT, sys.executable, "-m", "hatchling", "build", *build_options)
    run_command(directory, sys.executable, "-m", "venv", "--without-pip", "venv")
    python, (wheel,) = directory / "venv/bin/python", directory.glob("*.whl")
    run_command(directory, BIN / "uv", "pip", "install", "--python", python, "--no-deps", wheel)
    (site_packages,) = directory.glob("venv/lib/*/site-packages")
    library_directories = (path for path in sys.path if path.endswith("site-packages"))
    (site_packages / "libraries.pth").write_text("\n".join(library_directories))
    location = run_command(directory, python, "-c", "import crackecho; print(crackecho.__file__)")
    assert location.stdout.startswith(str(directory))
    return python.parent


def test_diagnose_works_without_a_project(installed, tmp_path):
    beam, program = ["--material", "steel", "--thickness-mm", "8"], installed / "crackecho"
    run_command(tmp_path, program, "simulate", *beam, "--crack", "400:25", "--out", "a.csv")
    output = run_command(tmp_path, program, "diagnose", "a.csv", *beam, "--json").stdout
    (diagnosis,) = json.loads(output)
    assert diagnosis["location_mm"] == pytest.approx(400, rel=0.02)
    assert diagnosis["network_location_mm"] is not None


def kill_run(project, bin_directory, stage_count, delay_s, include_descendants):
    """Kill a run `delay_s` after it starts `stage_count` stages. Returns False if it ends first."""
    with psutil.Popen(
        ["crackecho", "run", *TARGETS],
        cwd=project,
        env=build_environment(bin_directory, LOKY_MAX_CPU_COUNT="2"),
        stdout=subprocess.PIPE,
        text=True,
    ) as run:
        for line in run.stdout:
            stage_count -= line.startswith("Running stage")
            if stage_count == 0:
                time.sleep(delay_s)
                break
        else:
            assert run.wait() == 0
            return False
        descendants = run.children(recursive=True)
        for process in [run, *descendants] if include_descendants else [run]:
            with suppress(psutil.NoSuchProcess):
                process.kill()
    require_exited(descendants or [run])
    return True


def assert_same_results(project, finished):
    results, expected = read_results(project), read_results(finished)
    assert "models/quick/studies/uncertain/mc-se-bih/seed-0/weights.safetensors" in results
    names = results if TARGETS else results | expected
    assert [name for name in names if results.get(name) != expected.get(name)] == []
    assert not list(project.rglob(".partial-*"))
    queries = [
        ("optuna.db", "SELECT state FROM trials WHERE state != 'FAIL'"),
        ("mlflow.db", "SELECT name, status FROM runs WHERE status != 'KILLED'"),
        ("mlflow.db", "SELECT name, version FROM model_versions"),
    ]
    for name, statement in [] if TARGETS else queries:
        rows, expected_rows = (
            query_database(root / "tracking" / name, statement) for root in (project, finished)
        )
        assert sorted(rows) == sorted(expected_rows)


@pytest.fixture(scope="module")
def killed_project(installed, finished, tmp_path_factory):
    """A project of the installed package, whose run was killed KILL_COUNT times and completed."""
    directory, rng = tmp_path_factory.mktemp("kills"), random.Random(KILL_COUNT)
    project = create_tiny_project(directory / "project", installed)
    # A limit on the file size simulates a full disk.
    script = "ulimit -f 300; python -m crackecho.pipeline simulate uncertain"
    result = run_command(project, "sh", "-c", script, check=False, bin_directory=installed)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)
    kill_count = 0
    while kill_count < KILL_COUNT:
        stage_count, delay_s = rng.randint(1, 2 if TARGETS else 3), rng.uniform(0.1, 2)
        if kill_run(project, installed, stage_count, delay_s, kill_count % 2 == 1):
            kill_count += 1
        else:
            assert_same_results(project, finished)
            project = create_tiny_project(directory / f"project-{kill_count}", installed)
    run_command(project, "crackecho", "run", *TARGETS, bin_directory=installed)
    return project


def test_killed_run_ends_with_same_results(killed_project, finished):
    assert_same_results(killed_project, finished)


def test_only_code_edits_make_stages_stale(killed_project, installed):
    (package,) = installed.parent.glob("lib/*/site-packages/crackecho")

    def edit_file(path, pattern, replacement):
        text, count = re.subn(pattern, replacement, path.read_text(encoding="utf-8"))
        assert count
        path.unlink()  # The installer may have linked it to its cache.
        path.write_text(text, encoding="utf-8")

    edit_file(package / "waves/burst.py", r'(?m)^( *)"""(\w)', r'\1# Comment.\n\1"""Edited. \2')
    for path in ("reporting/studies.py", "diagnosis/batch.py", "pipeline/params/strip.py"):
        edit_file(package / path, r"\Z", "\nEDITED = True\n")
    edit_file(killed_project / "networks.py", "GELU", "ReLU")
    result = run_command(killed_project, "dvc", "repro", "train@uncertain", bin_directory=installed)
    assert list_executed_stages(result) == set()

    edit_file(package / "waves/burst.py", r"\Z", "\nEDITED = True\n")
    assert {"simulate@uncertain", "train@uncertain"} <= list_stale_stages(killed_project, installed)


def test_init_leaves_a_project_that_dvc_can_experiment_in(installed, tmp_path):
    no_identity = {f"GIT_CONFIG_{scope}": os.devnull for scope in ("GLOBAL", "SYSTEM")}
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = [installed / "crackecho", "init", tmp_path]
    subprocess.run(command, env=environment | no_identity, check=True)
    assert run_command(tmp_path, "git", "status", "--porcelain").stdout == ""
    assert not any(path.is_symlink() for path in tmp_path.rglob("*"))
    options = ["--temp", "--name", "first", "--set-param", "seed=1"]
    run_command(tmp_path, "dvc", "exp", "run", *options, "check", bin_directory=installed)
    assert "first" in run_command(tmp_path, "dvc", "exp", "list").stdout


def test_init_overwrites_nothing(tmp_path):
    (tmp_path / "params.yaml").write_text("mine")
    result = run_command(tmp_path, "crackecho", "init", ".", check=False)
    assert result.returncode == 2
    assert "params.yaml exists" in result.stderr
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
