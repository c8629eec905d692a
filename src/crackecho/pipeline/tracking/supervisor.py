"""`python -m crackecho.pipeline.tracking.supervisor COMMAND...` runs a server until stdin closes.

The parent holds the other end of stdin. The operating system closes it however the parent ends,
even by SIGKILL or a closed terminal, so the server cannot outlive it on any platform.
"""

import os
import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from threading import Thread

import psutil

_SHUTDOWN_TIMEOUT_S = 5


def supervise_command(command: Sequence[str]) -> None:
    """Run `command` until it exits or stdin closes."""
    server = psutil.Popen(command, stdin=subprocess.DEVNULL)
    stdin_reader = Thread(target=os.read, args=(sys.stdin.fileno(), 1), daemon=True)
    stdin_reader.start()
    while stdin_reader.is_alive() and server.poll() is None:
        stdin_reader.join(0.2)
    _stop_process_tree(server)


def _stop_process_tree(root: psutil.Process) -> None:
    """Stop the workers too, which would otherwise keep the port."""
    processes = []
    with suppress(psutil.NoSuchProcess):
        processes = [*root.children(recursive=True), root]
    for send_signal in (psutil.Process.terminate, psutil.Process.kill):
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                send_signal(process)
        _, processes = psutil.wait_procs(processes, timeout=_SHUTDOWN_TIMEOUT_S)


if __name__ == "__main__":
    supervise_command(sys.argv[1:])
