"""MLflow's UI and optuna-dashboard, served on the loopback address."""

import json
import os
import signal
import socket
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import quote, urlencode

from mlflow import MlflowClient
from mlflow.exceptions import MlflowException

from crackecho.learning.search import open_storage
from crackecho.pipeline.tracking import connection, runs, stores, supervisor
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import build_sqlite_url

HOST = "127.0.0.1"
_UI_QUERY = {"workflowType": "machine_learning"}
_STARTUP_TIMEOUT_S = 180
_POLL_INTERVAL_S = 3


@dataclass(frozen=True)
class _Server:
    name: str
    port: int
    process: subprocess.Popen[bytes]
    log: IO[bytes]

    def require_running(self) -> None:
        if self.process.poll() is not None:
            self.log.seek(0)
            output = " ".join(self.log.read().decode(errors="replace").split())[-300:]
            raise InputError(f"{self.name} on port {self.port} exited; its last output: {output}")

    def wait_until_listening(self) -> None:
        deadline = time.monotonic() + _STARTUP_TIMEOUT_S
        while time.monotonic() < deadline:
            self.require_running()
            with suppress(OSError), socket.create_connection((HOST, self.port), timeout=1):
                return
            time.sleep(0.2)
        raise InputError(f"{self.name} did not open port {self.port} in {_STARTUP_TIMEOUT_S} s")


def run_dashboards(mlflow_port: int, optuna_port: int) -> None:
    """Print the links, and serve until Ctrl-C or SIGTERM. A busy port is replaced by a free one."""
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        client, mlflow_url = connection.connect_client(), stores.get_mlflow_uri()
        mlflow_port, optuna_port = _select_ports([mlflow_port, optuna_port])
        commands = {"optuna-dashboard": (_build_optuna_command(), optuna_port)}
        if not mlflow_url.startswith("http"):
            commands["MLflow"] = (_build_mlflow_command(), mlflow_port)
            mlflow_url = f"http://{HOST}:{mlflow_port}"
        servers = [stack.enter_context(_start_server(name, *commands[name])) for name in commands]
        for server in servers:
            server.wait_until_listening()
        with connection.translate_store_errors():
            print(f"Runs:    {mlflow_url}/#/{_build_runs_route(client)}")
        print(f"Models:  {mlflow_url}/#/models?{urlencode(_UI_QUERY)}")
        print(f"Studies: http://{HOST}:{optuna_port}/dashboard")
        print("Press Ctrl-C to stop the servers.", flush=True)
        while True:
            with suppress(MlflowException):  # If the store is unavailable, the next poll retries.
                runs.mark_killed_runs(client)
            time.sleep(_POLL_INTERVAL_S)
            for server in servers:
                server.require_running()


def _build_optuna_command() -> list[str]:
    database = stores.get_optuna_database()
    open_storage(database)  # optuna-dashboard crashes if the database does not exist.
    url = build_sqlite_url(database) if isinstance(database, Path) else database
    return [str(Path(sysconfig.get_path("scripts"), "optuna-dashboard")), url, "--quiet"]


def _build_mlflow_command() -> list[str]:
    options = ["--backend-store-uri", stores.get_mlflow_uri(), "--no-serve-artifacts"]
    return [sys.executable, "-m", "mlflow", "server", *options, "--workers", "1"]


def _build_runs_route(client: MlflowClient) -> str:
    """Return the route of the page that lists the trainings of all of the project's experiments."""
    experiment_ids = [
        experiment.experiment_id
        for experiment in runs.search_project_experiments(client)
        if connection.SCORES_VIEW_TAG in experiment.tags
    ]
    if not experiment_ids:
        return f"experiments?{urlencode(_UI_QUERY)}"
    query = {"experiments": json.dumps(experiment_ids), "viewStateShareKey": connection.SCORES_VIEW}
    return f"compare-experiments/s?{urlencode(_UI_QUERY | query, quote_via=quote)}"


def _select_ports(preferred_ports: Sequence[int]) -> list[int]:
    """Return distinct free ports, the preferred ones where possible."""
    with ExitStack() as stack:
        ports = []
        for port in preferred_ports:
            try:
                listener = socket.create_server((HOST, port))
            except OSError:
                listener = socket.create_server((HOST, 0))
            ports.append(stack.enter_context(listener).getsockname()[1])
        return ports


@contextmanager
def _start_server(name: str, command: Sequence[str], port: int) -> Iterator[_Server]:
    """On exit, close the supervisor's stdin and wait until it has stopped the server."""
    address = ["--host", HOST, "--port", str(port)]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            [sys.executable, "-m", supervisor.__name__, *command, *address],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            env=os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"},
            # Ctrl-C in the terminal must not end the supervisor before it has stopped the server.
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        ) as process,
    ):
        try:
            yield _Server(name, port, process, log)
        finally:
            process.communicate()
