"""Runs that are tracked while real, small trainings run."""

import signal
import subprocess
import sys
from contextlib import contextmanager

import mlflow
import pandas as pd
import pytest

from crackecho.pipeline.tracking import runs, stores
from crackecho.runtime.errors import InputError

CURVES = [
    "train_loss",
    "validation_loss",
    "validation_location_rmse_mm",
    "validation_depth_rmse_points",
]
HOLD_RUN_OPEN = """
import sys
from crackecho.pipeline.tracking import connection, runs
header = runs.RunHeader("study", "run", {}, {})
with runs.open_run(connection.connect_client(), header, sys.argv[1], {}):
    print("open", flush=True)
    sys.stdin.read()
"""


def search_runs():
    """Return the runs of all experiments, oldest first."""
    return mlflow.search_runs(search_all_experiments=True, output_format="list")[::-1]


def list_statuses():
    return [run.info.status for run in search_runs()]


def read_curve(client, run, key):
    history = client.get_metric_history(run.info.run_id, key)
    return sorted((metric.step, metric.value) for metric in history)


@contextmanager
def start_run_process(token, directory=None):
    """Yield a process that opens a run, prints a line, and waits."""
    command = [sys.executable, "-c", HOLD_RUN_OPEN, token]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=directory, **pipes) as process:
        yield process


def test_run_streams_metrics_and_logs_only_applicable_settings(
    client, train_tracked, noisy, monkeypatch
):
    monkeypatch.setenv("DVC_EXP_NAME", "wide")
    observed = []

    def observe_run(epoch):
        (run,) = search_runs()
        observed.append((run.info.status, [len(read_curve(client, run, key)) for key in CURVES]))

    train_tracked(observe_run, ["mc-se-bih", "ridge"])
    assert observed == [("RUNNING", [count] * 4) for count in (1, 2, 3, 4)]
    network, ridge = search_runs()
    assert list_statuses() == ["FINISHED", "FINISHED"]
    assert network.info.run_name == "mc-se-bih-seed-0 (wide)"
    assert network.data.tags["dvc_experiment"] == "wide"
    assert network.data.params["training.learning_rate"] == "0.01"
    assert network.data.params["network.filters.2"] == "4"
    assert not {"training.learning_rate", "network.filters.2"} & set(ridge.data.params)
    (dataset_input,) = network.inputs.dataset_inputs
    assert dataset_input.dataset.digest == noisy.digest[:16]
    assert mlflow.data.get_source(dataset_input).uri.endswith("noisy")


def raise_error():
    raise InputError("the loss diverged")


@pytest.mark.parametrize(
    ("interrupt", "exception", "status"),
    [
        (raise_error, InputError, "FAILED"),
        (lambda: signal.raise_signal(signal.SIGTERM), SystemExit, "KILLED"),
    ],
)
def test_interrupted_training_shows_status_and_resumes_same_run(
    client, train_tracked, interrupt, exception, status
):
    models = ["ridge", "mc-se-bih"]
    with pytest.raises(exception):
        train_tracked(lambda epoch: epoch == 2 and interrupt(), models)
    finished, interrupted = search_runs()
    assert list_statuses() == ["FINISHED", status]
    assert ("diverged" in interrupted.data.tags.get("last_error", "")) == (status == "FAILED")

    train_tracked(models=models)
    unchanged, resumed = search_runs()
    assert unchanged.info == finished.info
    assert len(read_curve(client, unchanged, "validation_location_rmse_mm")) == 1
    assert (resumed.info.run_id, resumed.info.status) == (interrupted.info.run_id, "FINISHED")
    history = pd.read_csv("models/mc-se-bih/history.csv")
    for key in CURVES:
        steps, values = zip(*read_curve(client, resumed, key), strict=True)
        assert steps == (1, 2, 3, 4)
        assert values == pytest.approx(list(history[key]), rel=1e-5)


def test_repeated_training_gets_new_run(client, train_tracked):
    train_tracked(models=["ridge"])
    train_tracked(models=["ridge"])
    assert list_statuses() == ["FINISHED", "FINISHED"]


def test_concurrent_stages_create_one_store_and_only_dead_run_is_killed(enter_project, tmp_path):
    with start_run_process("a", tmp_path) as first, start_run_process("b", tmp_path) as second:
        assert first.stdout.readline() == second.stdout.readline() == b"open\n"
        client = enter_project(tmp_path)
        first.kill()
        first.wait()
        runs.mark_killed_runs(client)
        statuses = {run.data.tags["token"]: run.info.status for run in search_runs()}
    assert statuses == {"a": "KILLED", "b": "RUNNING"}
    assert sorted(list_statuses()) == ["FINISHED", "KILLED"]


def test_colleagues_live_run_on_shared_store_is_untouched(
    shared_uri, enter_project, tmp_path, monkeypatch
):
    monkeypatch.setenv(stores.PROJECT_VARIABLE, "lab")
    header = runs.RunHeader("study", "run", {}, {})
    with runs.open_run(enter_project(tmp_path / "colleague", shared_uri), header, "token", {}):
        client = enter_project(tmp_path / "ours", shared_uri)
        runs.mark_killed_runs(client)
        with runs.open_run(client, header, "token", {}):
            assert list_statuses() == ["RUNNING", "RUNNING"]
        assert list_statuses() == ["RUNNING", "FINISHED"]
