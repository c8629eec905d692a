"""A real Dask cluster, PostgreSQL, and an MLflow server, all on this machine."""

import json
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import numpy as np
import optuna
import psutil
import pytest
from distributed import Client, LocalCluster

from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.cases import build_specimens, draw_cases
from crackecho.datasets.beam.simulation import SOLVERS, generate
from crackecho.pipeline.params import load_params
from tests.pipeline.projects import (
    BIN,
    QUICK,
    build_environment,
    edit_params,
    query_database,
    run_command,
    wait_until,
)

PASSWORD = "not-for-the-logs"


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture(scope="module")
def cluster():
    options = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "worker_dashboard_address": "127.0.0.1:0",
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as local_cluster,
        Client(local_cluster) as client,
    ):
        yield client


def count_executed_tasks(cluster):
    return cluster.run(lambda dask_worker: dask_worker.state.executed_count)


@pytest.fixture
def postgres():
    bin_directory = next(Path("/usr/lib/postgresql").glob("*/bin"), None)
    if bin_directory is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("PostgreSQL is not installed")
    # PostgreSQL refuses to run as root.
    user, port = "postgres" if os.geteuid() == 0 else None, find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        Path(directory).chmod(0o777)
        Path(directory, "password").write_text(PASSWORD)

        def run_program(program, *arguments):
            command = [bin_directory / program, "--pgdata", "data", *arguments]
            subprocess.run(command, cwd=directory, user=user, check=True, stdout=subprocess.DEVNULL)

        run_program(
            "initdb", "--username=lab", "--auth=scram-sha-256", "--pwfile=password", "--no-sync"
        )
        run_program(
            "pg_ctl", "start", "--wait", "--options", f"-h 127.0.0.1 -p {port} -k {directory} -F"
        )
        yield f"postgresql+psycopg2://lab@127.0.0.1:{port}/postgres"
        run_program("pg_ctl", "stop", "--mode", "immediate")


@pytest.fixture
def mlflow_server(tmp_path):
    port, variables = find_free_port(), {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    command = [
        BIN / "mlflow",
        "server",
        "--host",
        "127.0.0.1",
        "--port",
        str(port),
        "--workers",
        "1",
    ]
    command += ["--backend-store-uri", "sqlite:///server.db"]
    server = psutil.Popen(
        command, cwd=tmp_path, env=build_environment(**variables), stderr=subprocess.DEVNULL
    )
    yield f"http://127.0.0.1:{port}"
    for process in [*server.children(recursive=True), server]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    server.wait()


@pytest.mark.parametrize("mesh", SOLVERS)
def test_signals_are_identical_under_a_profiler(params, mesh):
    """A Dask worker samples stack frames, which keeps their arrays referenced after a return."""
    config, frames = params.beams, []
    cases = draw_cases(config, 768, 0, True).query("material == 'aluminium' and thickness_mm == 10")
    arguments = (*build_specimens(cases), config.setup.build_setup(), config.cracks.depths)
    expected = SOLVERS[mesh](*arguments)
    sys.setprofile(lambda frame, _event, _value: frames.append(frame))
    try:
        signals = SOLVERS[mesh](*arguments)
    finally:
        sys.setprofile(None)
    np.testing.assert_array_equal(signals, expected)


def test_dataset_is_identical_on_cluster_that_loses_worker(cluster, tmp_path, monkeypatch):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    expected = generate(load_params(DEFAULT_PARAMS).beams, 6000, 3, tmp_path / "local")

    (tmp_path / ".env").write_text(f"DASK_SCHEDULER_ADDRESS={cluster.scheduler.address}\n")
    address, pid = next(iter(cluster.run(os.getpid).items()))
    command = ["crackecho", "generate", "--cases", "6000", "--seed", "3", "--out", "distributed"]

    def is_worker_mid_dataset():
        return count_executed_tasks(cluster)[address] and cluster.processing()[address]

    with subprocess.Popen(command, cwd=tmp_path, env=build_environment()) as run:
        wait_until(lambda: run.poll() is not None or is_worker_mid_dataset())
        assert run.poll() is None
        psutil.Process(pid).kill()
    assert run.returncode == 0
    index = (tmp_path / "distributed/dataset.json").read_bytes()
    assert index == (expected.directory / "dataset.json").read_bytes()
    cluster.wait_for_workers(2)


def test_files_are_diagnosed_on_cluster(cluster, shared, tmp_path):
    initial_count = sum(count_executed_tasks(cluster).values())
    manifest_path = shared / "reference/bench/manifest.csv"
    command = ["crackecho", "diagnose", "--manifest", manifest_path, "--json"]
    result = run_command(tmp_path, *command, DASK_SCHEDULER_ADDRESS=cluster.scheduler.address)
    assert sum(count_executed_tasks(cluster).values()) == initial_count + 2
    verdicts = [diagnosis["verdict"] for diagnosis in json.loads(result.stdout)]
    assert verdicts == ["cracked"] * 12 + ["intact"] * 3


def test_search_and_runs_use_shared_servers(mlflow_server, postgres, cluster, project, tmp_path):
    services = {
        "DASK_SCHEDULER_ADDRESS": cluster.scheduler.address,
        "CRACKECHO_OPTUNA_STORAGE": postgres,
        "MLFLOW_TRACKING_URI": mlflow_server,
        "PGPASSWORD": PASSWORD,
    }
    (project / ".env").write_text("".join(f"{key}={value}\n" for key, value in services.items()))
    edit_params(project, {f"{QUICK}.search.at_once": 2, f"{QUICK}.search.trials": 6})
    initial_counts = count_executed_tasks(cluster)
    results = [
        run_command(project, "python", "-m", "crackecho.pipeline", stage)
        for stage in ("search", "register")
    ]
    final_counts = count_executed_tasks(cluster)
    task_counts = [final_counts[worker] - initial_counts[worker] for worker in final_counts]
    assert sum(task_counts) >= 6  # A task is a shard of the cases or an epoch of a trial.
    assert min(task_counts) > 0

    storage = postgres.replace("lab@", f"lab:{PASSWORD}@")
    (name,) = (name for name in optuna.get_all_study_names(storage) if "mc-se-bih" in name)
    trials = optuna.load_study(study_name=name, storage=storage).trials
    assert [trial.number for trial in trials if trial.state.is_finished()] == list(range(6))
    statement = "SELECT name, status FROM runs WHERE name LIKE '%trial-%'"
    trial_runs = query_database(tmp_path / "server.db", statement)
    assert [status for _, status in trial_runs] == ["FINISHED"] * 6
    assert not any(PASSWORD in result.stdout + result.stderr for result in results)
    run_command(project, "git", "add", ".")
    assert run_command(project, "git", "grep", "--cached", PASSWORD, check=False).returncode == 1


def test_password_in_address_is_refused_and_not_printed(project):
    address = f"postgresql://lab:{PASSWORD}@127.0.0.1/optuna"
    result = run_command(project, "crackecho", "ui", check=False, CRACKECHO_OPTUNA_STORAGE=address)
    assert result.returncode == 2
    assert "PGPASSWORD" in result.stderr
    assert PASSWORD not in result.stderr
