"""Projects with tiny parameters, and helpers that run commands in them."""

import json
import os
import re
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil
from ruamel.yaml import YAML

BIN = Path(sys.executable).parent
QUICK = "profiles.quick"
NETWORK = {"filters": [4, 4, 4], "fused": 8, "blocks": [8, 8], "recurrent": [8], "head": 8}
TINY = {
    "beams.thicknesses_mm": [6],
    "verification.setup.samples": 400,
    "verification.width_mm": None,
    "verification.depths_percent": [30],
    "strip.data.shapes": ["notch", "circle"],
    "strip.data.sizes_mm": [6],
    "strip.data.angles_deg": [0, 90],
    "strip.data.noise_db": [90],
    f"{QUICK}.strip": {
        "data": {
            "noise_seeds": 1,
            "train_per_class": 6,
            "test_per_class": 4,
            "varied_cases_per_class": 10,
        },
        "grid": {"folds": 2, "c": [1], "gamma": [0.1]},
    },
    f"{QUICK}.data.cases_per_beam": 20,
    # Enough steps and validation cases to distinguish a trained network from an untrained one.
    "split.validation": 0.3,
    f"{QUICK}.training.batch_size": 10,
    f"{QUICK}.training.learning_rate": 0.02,
    f"{QUICK}.training.epochs": 1,
    f"{QUICK}.training.signals_shown": 600,
    f"{QUICK}.training.augmented_to": 100,
    f"{QUICK}.skipped": [],
    f"{QUICK}.refined_signals": 4,
    f"{QUICK}.search": {
        "trials": 4,
        "baseline_trials": 0,
        "at_once": 1,
        "signals": 32,
        "epochs": 2,
    },
    f"{QUICK}.field.signals_per_epoch": 128,
    f"{QUICK}.field.training.epochs": 2,
    f"{QUICK}.calibration_signals": 4,
    **{f"{QUICK}.network.{key}": value for key, value in NETWORK.items()},
    **{f"{QUICK}.field.network.{key}": value for key, value in NETWORK.items()},
    "studies": {
        "noisy": {
            "dataset": "noisy",
            "held_out": [{"material": "steel"}],
            "rivals": ["dense", "ridge"],
        },
        "uncertain": {"dataset": "uncertain"},
    },
    "experiment.beams": [["steel", 8, 200, 47, 213, 49], ["brass", 6.35, 650, 26, 636, 28]],
}


def edit_params(project, changes):
    """Set values in the project's params.yaml, by dotted key."""
    yaml = YAML()
    params = yaml.load(project / "params.yaml")
    for dotted_key, value in changes.items():
        *parent_keys, key = dotted_key.split(".")
        section = params
        for parent_key in parent_keys:
            section = section[parent_key]
        section[key] = value
    yaml.dump(params, project / "params.yaml")


def build_environment(bin_directory=BIN, **variables):
    """Test processes run concurrently, so each project uses one core and starts no workers."""
    search_path = os.pathsep.join([str(bin_directory), str(BIN), os.environ["PATH"]])
    identity = {
        f"GIT_{role}_{field}": "test"
        for role in ("AUTHOR", "COMMITTER")
        for field in ("NAME", "EMAIL")
    }
    limits = {"LOKY_MAX_CPU_COUNT": "1", "OMP_NUM_THREADS": "1"}
    settings = {"PATH": search_path, "MLFLOW_DISABLE_TELEMETRY": "true"}
    return os.environ | identity | limits | settings | variables


def run_command(project, *command, check=True, bin_directory=BIN, **variables):
    """Run a program in the project's directory, with `bin_directory` first on the path."""
    result = subprocess.run(
        list(map(str, command)),
        cwd=project,
        env=build_environment(bin_directory, **variables),
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0 or not check, result.stdout + result.stderr
    return result


def create_tiny_project(project, bin_directory=BIN):
    run_command(project.parent, "crackecho", "init", project, bin_directory=bin_directory)
    edit_params(project, TINY)
    run_command(project, "git", "commit", "--all", "--message", "Use tiny parameters")
    return project


def list_executed_stages(result):
    """The stages that `dvc repro` or `crackecho run` ran, except those that always run."""
    names = re.findall(r"^Running stage '(?:[^':]*:)?([^']+)'", result.stdout, re.MULTILINE)
    return set(names) - {"check", "register"}


def list_stale_stages(project, bin_directory=BIN):
    """The stages that DVC finds stale once `check` has renewed the fingerprints."""
    run_command(project, "python", "-m", "crackecho.pipeline", "check", bin_directory=bin_directory)
    changes = json.loads(run_command(project, "dvc", "status", "--json").stdout)
    return set(changes) - {"check", "register"}


def wait_until(predicate, timeout_s=600):
    deadline = time.monotonic() + timeout_s
    while not predicate():
        assert time.monotonic() < deadline, f"still false after {timeout_s} s"
        time.sleep(0.05)


def require_exited(processes):
    """Wait until no process runs. An orphan stays a zombie in a container without init."""

    def is_running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        return False

    assert processes
    wait_until(lambda: not any(map(is_running, processes)), timeout_s=60)


def read_results(project):
    """The content of every dataset, network, search and table of figures, by relative path."""
    patterns = ["data/**/*.*", "models/**/*.json", "models/**/*.safetensors", "reports/**/*.csv"]
    files = [file for pattern in patterns for file in project.glob(pattern) if file.is_file()]
    # The strip's HDF5 and skops files contain timestamps.
    return {
        str(file.relative_to(project)): file.read_bytes()
        for file in files
        if not {"strip", "strip.h5"} & set(file.relative_to(project).parts[2:3])
        or file.suffix == ".csv"
    }


def query_database(database, statement):
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(statement).fetchall()
