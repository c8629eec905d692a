"""Stage processes: forks of a preloaded server, or new interpreters where there is no fork."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.process import BaseProcess
from pathlib import Path

import psutil

from crackecho.pipeline.dispatch import get_stage_module, run_stage_command
from crackecho.pipeline.graph.stages import Stage
from crackecho.pipeline.project import build_dvc_environment
from crackecho.runtime.startup import tune_process

_TERMINATION_TIMEOUT_S = 10
_SHOWN_LOG_LINES = 60


class StageError(Exception):
    """A stage failed. The message ends with its log."""

    def __init__(self, message: str, exit_status: int) -> None:
        super().__init__(message)
        self.exit_status = exit_status


@dataclass(frozen=True)
class StageProcess:
    stage: Stage
    process: BaseProcess
    core_count: int
    log_path: Path
    start_time: float

    @property
    def elapsed_s(self) -> float:
        return time.monotonic() - self.start_time

    def read_log_lines(self) -> list[str]:
        return self.log_path.read_text(encoding="utf-8", errors="replace").strip().splitlines()

    def require_success(self) -> None:
        """Wait for the process, and raise StageError unless it exits with status 0."""
        self.process.join()
        if exit_code := self.process.exitcode:
            status = exit_code if exit_code > 0 else 128 - exit_code
            lines = self.read_log_lines()[-_SHOWN_LOG_LINES:]
            if self.stage.command != "check" or not lines:
                summary = f"stage {self.stage.name} failed with exit status {status}"
                lines.append(f"error: {summary}; its log is {self.log_path}")
            raise StageError("\n".join(lines), status)


class StageLauncher:
    def __init__(self, stages: Sequence[Stage], log_directory: Path) -> None:
        self._log_directory = log_directory
        log_directory.mkdir(parents=True, exist_ok=True)
        # The default: "spawn" on Windows, which has no fork, and on macOS, where it is unsafe.
        self._context = multiprocessing.get_context()
        if self._context.get_start_method() == "forkserver":
            modules = sorted({get_stage_module(stage.command) for stage in stages})
            self._context.set_forkserver_preload([__name__, *modules, f"{__package__}.preload"])

    def close(self) -> None:
        """End the fork server. Waiting for it adds the stages' CPU time to this process's."""
        for child in psutil.Process().children():
            with suppress(psutil.NoSuchProcess):
                if "multiprocessing.forkserver" in " ".join(child.cmdline()):
                    child.kill()
                    child.wait()

    def start_stage(self, stage: Stage, core_count: int) -> StageProcess:
        return self._start_process(stage, core_count, run_stage_command, stage.arguments)

    def start_command(self, stage: Stage, core_count: int, command: Sequence[str]) -> StageProcess:
        """Start an external command that produces the outputs of `stage`."""
        return self._start_process(stage, core_count, _run_external_command, command)

    def run_to_completion(self, stage: Stage) -> None:
        running = self.start_stage(stage, 1)
        try:
            running.require_success()
        finally:
            terminate_processes([running])

    def _start_process(
        self,
        stage: Stage,
        core_count: int,
        function: Callable[[Sequence[str]], None],
        arguments: Sequence[str],
    ) -> StageProcess:
        log_path = self._log_directory / f"{stage.name}.log"
        log_path.write_bytes(b"")
        process = self._context.Process(
            target=_run_child, args=(function, arguments, core_count, log_path), name=stage.name
        )
        process.start()
        return StageProcess(stage, process, core_count, log_path, time.monotonic())


def terminate_processes(running: Iterable[StageProcess]) -> None:
    """Send SIGTERM, so that each stage can close its MLflow run, then kill whatever remains."""
    processes = [item.process for item in running if item.process.is_alive()]
    descendants = [child for process in processes for child in _list_descendants(process.pid)]
    deadline = time.monotonic() + _TERMINATION_TIMEOUT_S
    try:
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(max(0, deadline - time.monotonic()))
    finally:
        for process in processes:
            process.kill()
        _kill_processes(descendants)


def _run_child(
    function: Callable[[Sequence[str]], None],
    arguments: Sequence[str],
    core_count: int,
    log_path: Path,
) -> None:
    tune_process()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # On Ctrl-C, the parent sends SIGTERM.
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ["LOKY_MAX_CPU_COUNT"] = str(core_count)
    sys.stdout = sys.stderr = log_path.open("a", buffering=1, encoding="utf-8", errors="replace")
    for descriptor in (1, 2):  # For workers and compiled code.
        os.dup2(sys.stdout.fileno(), descriptor)
    function(arguments)


def _run_external_command(command: Sequence[str]) -> None:
    sys.exit(subprocess.run(command, env=build_dvc_environment(), check=False).returncode)


def _exit_with_parent() -> None:
    """If `crackecho run` is killed, kill this stage and its workers."""
    if parent := multiprocessing.parent_process():
        parent.join()
        _kill_processes([*_list_descendants(os.getpid()), psutil.Process()])


def _list_descendants(pid: int | None) -> list[psutil.Process]:
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).children(recursive=True)
    return []


def _kill_processes(processes: Iterable[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()
