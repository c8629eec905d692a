"""A terminated command exits with a non-zero status, and leaves no workers or temporary files."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest

TIMEOUT_S = 120
COMMAND = [sys.executable, "-c", "from crackecho.cli.app import main; main()"]
# Each job creates a file named after its process id, then sleeps. With the argument "consumer",
# the first job returns, so that the signal arrives while the parent is outside joblib's generator.
PARALLEL_SCRIPT = """
import os, sys, time
from pathlib import Path
from crackecho.runtime.files import atomic_write
from crackecho.runtime.parallel import parallel_map_local
from crackecho.runtime.startup import tune_process

def sleep_in_job(index):
    if index:
        Path(f"{os.getpid()}.pid").touch()
        time.sleep(600)

def consume_results():
    results = parallel_map_local(sleep_in_job, [(0,), (1,), (2,)])
    with atomic_write(Path("output")):
        for _ in results:
            time.sleep(600 if sys.argv[1] == "consumer" else 0)

tune_process()
consume_results()
"""


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_S
    while not condition():
        assert time.monotonic() < deadline, f"timeout after {TIMEOUT_S} s"
        time.sleep(0.05)


def is_running(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def start_process(command, directory):
    """Start `command` in a new process group, and kill what remains of that group afterwards."""
    environment = os.environ | {"LOKY_MAX_CPU_COUNT": "2"}
    with subprocess.Popen(command, cwd=directory, env=environment, process_group=0) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.mark.parametrize(
    ("recipient", "signal_number", "status"),
    [
        ("parent", signal.SIGTERM, 143),
        ("consumer", signal.SIGTERM, 143),
        ("worker", signal.SIGTERM, 143),
        ("parent", signal.SIGKILL, -9),
    ],
)
def test_no_worker_outlives_its_parent(tmp_path, recipient, signal_number, status):
    with start_process([sys.executable, "-c", PARALLEL_SCRIPT, recipient], tmp_path) as process:
        wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
        descendants = psutil.Process(process.pid).children(recursive=True)
        worker_pid = int(next(tmp_path.glob("*.pid")).stem)
        os.kill(worker_pid if recipient == "worker" else process.pid, signal_number)
        assert process.wait(TIMEOUT_S) == status
        wait_until(lambda: not any(map(is_running, descendants)))
    if signal_number == signal.SIGTERM:
        assert {path.suffix for path in tmp_path.iterdir()} == {".pid"}


def test_terminated_command_removes_its_temporary_files(tmp_path):
    arguments = "simulate --material steel --thickness-mm 8 --solver hobm --duration-ms 50 --out s"
    with start_process([*COMMAND, *arguments.split()], tmp_path) as process:
        wait_until(lambda: any(tmp_path.iterdir()))
        time.sleep(0.5)
        process.terminate()
        assert process.wait(TIMEOUT_S) == 143
    assert not any(tmp_path.iterdir())
