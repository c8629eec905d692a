"""A registered network, through its URI and through MLflow's server."""

import json
import socket
import sys
import time
from pathlib import Path
from subprocess import Popen
from urllib.error import URLError
from urllib.request import Request, urlopen

import mlflow
import numpy as np
import psutil
import pytest

from crackecho import api
from crackecho.pipeline.tracking import beam_results, runs, stores
from crackecho.pipeline.tracking.results import RunResult, sync_result
from tests.pipeline.projects import build_environment, run_command

URI = "models:/network@champion"
_STARTUP_TIMEOUT_S = 120


@pytest.fixture
def signals(client, calibrated_model, noisy):
    """Register the model, and return a crack's signal, a flat line, noise and another burst."""
    crack = noisy.signals([100])
    source = beam_results._build_model_source(
        "network", calibrated_model, "", lambda count: (crack, noisy.cases[100:101]), "split"
    )
    sync_result(client, RunResult(runs.RunHeader("study", "run", {}, {}), "0", model=source), {})
    noise = np.random.default_rng(0).normal(size=4000)
    other_burst = api.Burst(100e3).compute_waveform(api.Setup().times - 2e-5)
    return np.float32([crack[0], 0 * noise, noise, other_burst])


def test_uri_gives_the_registered_model(signals, calibrated_model):
    assert api.predict(signals, URI) == api.predict(signals, calibrated_model)
    with pytest.raises(api.InputError, match="Registered names: network"):
        api.predict(signals, "models:/other@champion")
    search_path = list(sys.path)
    mlflow.pyfunc.load_model(URI)
    assert sys.path == search_path


def test_model_runs_the_bundled_copy_of_the_package(signals, calibrated_model):
    directory = Path(mlflow.artifacts.download_artifacts(URI, dst_path="download")).resolve()
    assert "crackecho" not in (directory / "requirements.txt").read_text(encoding="utf-8")
    # Our MLflow plugin imports the installed package, which an environment without it would lack.
    script = (
        "import mlflow, sys\n"
        "[sys.modules.pop(name) for name in list(sys.modules) if name.startswith('crackecho')]\n"
        f"model = mlflow.pyfunc.load_model({str(directory)!r})\n"
        "print(model.predict(model.input_example).location_mm.item())\n"
        "print(sys.modules['crackecho'].__file__, 'torch' in sys.modules)"
    )
    location, origin = run_command(".", sys.executable, "-c", script).stdout.splitlines()
    assert origin == f"{directory / 'code/crackecho/__init__.py'} False"
    assert float(location) == pytest.approx(api.predict(signals, directory)[0].location_mm, 1e-5)


def post_until_ready(server, url, content):
    request = Request(url, json.dumps(content).encode(), {"Content-Type": "application/json"})
    deadline = time.monotonic() + _STARTUP_TIMEOUT_S
    while True:
        try:
            with urlopen(request) as response:
                return response.read()
        except URLError as error:
            is_starting = isinstance(error.reason, ConnectionRefusedError) and server.poll() is None
            if not is_starting or time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def test_server_answers_with_estimates_or_nulls_and_reasons(signals, calibrated_model):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = f"mlflow models serve -m {URI} --env-manager local --port {port}".split()
    environment = build_environment(MLFLOW_TRACKING_URI=f"sqlite:///{stores.MLFLOW_FILE}")
    with Popen(command, env=environment) as server:
        try:
            url = f"http://127.0.0.1:{port}/invocations"
            body = post_until_ready(server, url, {"inputs": signals.tolist()})
        finally:
            for process in [*psutil.Process(server.pid).children(recursive=True), server]:
                process.kill()
    crack, *novel = json.loads(body, parse_constant=pytest.fail)["predictions"]
    expected = api.predict(signals, calibrated_model)
    for key, value in vars(expected[0]).items():
        assert crack[key] == pytest.approx(value)
    assert novel == [vars(prediction) for prediction in expected[1:]]
    assert all(row["reason"] and row["location_mm"] is None for row in novel)
