"""Signals a second of `predict`, through the library, the command and MLflow's server.

    make benchmark-predict [OPTIONS='--project DIR --model URI --signals 2000']

The project must have run, so that its registry has the model. The signals are newly simulated.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, contextmanager
from pathlib import Path
from urllib.error import URLError
from urllib.request import Request, urlopen

import numpy as np
import psutil
from timing import read_clocks

from crackecho import api
from crackecho.learning.prediction.onnx_runtime import load_graph
from crackecho.pipeline.params import load_params
from crackecho.pipeline.tracking.stores import get_mlflow_uri

BIN = Path(sys.executable).parent
STARTUP_TIMEOUT_S = 300
ROWS_PER_REQUEST = 100


def measure_rate(name, signal_count, function, *arguments):
    start = read_clocks()
    function(*arguments)
    wall, cpu = signal_count / (read_clocks() - start)
    print(f"{name:40} {wall:7,.0f} /s wall {cpu:7,.0f} /s CPU", flush=True)


def run_predict(files, model):
    command = [BIN / "crackecho", "predict", *files, "--model", model, "--json"]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def measure_cold_start(name, file, model, repeat_count):
    seconds = []
    for _ in range(repeat_count):
        start = read_clocks()
        run_predict([file], model)
        seconds.append(read_clocks() - start)
    wall, cpu = np.median(seconds, axis=0)
    print(f"{name:40} {wall:7.2f}  s wall {cpu:7.2f}  s CPU", flush=True)


@contextmanager
def serve_model(uri):
    """Yield the address of `mlflow models serve`, once it answers."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    variables = {
        "MLFLOW_TRACKING_URI": get_mlflow_uri(),
        "PATH": os.pathsep.join([str(BIN), os.environ["PATH"]]),
    }
    command = ["mlflow", "models", "serve", "-m", uri, "--env-manager", "local", "-p", str(port)]
    silence = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with psutil.Popen(command, env=os.environ | variables, **silence) as server:
        try:
            address, deadline = f"http://127.0.0.1:{port}", time.monotonic() + STARTUP_TIMEOUT_S
            while not is_ready(address):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{' '.join(command)} did not start")
                time.sleep(0.5)
            yield address
        finally:
            for process in [*server.children(recursive=True), server]:
                process.kill()


def is_ready(address):
    try:
        urlopen(f"{address}/ping").close()
    except URLError:
        return False
    return True


def post_requests(address, bodies):
    for body in bodies:
        request = Request(f"{address}/invocations", body, {"Content-Type": "application/json"})
        with urlopen(request) as response:
            json.load(response)


def run_benchmarks(uri, signal_count, directory):
    model = api.resolve_model_directory(uri)
    predictor = api.load_predictor(model)
    signals = api.generate(load_params().beams, signal_count, 2024, directory / "data").signals()
    times = predictor.card.setup.build_setup().times
    files = [directory / f"{index}.csv" for index in range(signal_count)]
    for file, row in zip(files, signals, strict=True):
        # Every other sample, so that each file is resampled.
        table = np.column_stack([times, row])[::2]
        np.savetxt(file, table, "%.7g", ",", header="time_s,CH1", comments="")
    api.export(model, directory / "model.onnx")
    run_graph = load_graph((directory / "model.onnx").read_bytes())

    api.predict(files[0], predictor)  # The first call loads libraries and builds the filters.
    measure_rate("library, an array", signal_count, api.predict, signals, predictor)
    measure_rate("library, CSV files", signal_count, api.predict, files, predictor)
    measure_rate("command, CSV files", signal_count, run_predict, files, model)
    batches = np.array_split(signals, max(1, signal_count // ROWS_PER_REQUEST))
    measure_rate("exported graph", signal_count, lambda: list(map(run_graph, batches)))
    with serve_model(uri) as address:
        for parts in (signals[:ROWS_PER_REQUEST, None], batches):
            bodies = [json.dumps({"inputs": part.tolist()}).encode() for part in parts]
            name = f"server, {len(parts[0])} a request"
            measure_rate(name, sum(map(len, parts)), post_requests, address, bodies)
    measure_cold_start("command from cold, a directory", files[0], model, 5)
    measure_cold_start("command from cold, a URI", files[0], uri, 1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", type=Path, default=Path())
    parser.add_argument("--model", default="models:/crackecho-quick-noisy@champion")
    parser.add_argument("--signals", type=int, default=2000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, chdir(options.project):
        run_benchmarks(options.model, options.signals, Path(directory))


if __name__ == "__main__":
    main()
