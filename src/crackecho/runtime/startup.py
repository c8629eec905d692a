"""Process-wide settings, which every command and pipeline stage applies first."""

import atexit
import gc
import os
import signal
import sys


def tune_process() -> None:
    """Set the signal handler, thread count, garbage collector and allocator of this process."""
    exit_on_sigterm()
    # For the libraries that load later; `runtime.threads` gives the reason.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    # At the default threshold the collector rescans the large libraries many times as they load.
    gc.set_threshold(50_000)
    # For child processes: glibc would return each large array to the operating system, and the
    # page faults of the next allocation take up to a third of a training step.
    os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(30 << 20))
    os.environ.setdefault("MALLOC_TRIM_THRESHOLD_", str(200 << 20))


def exit_on_sigterm() -> None:
    """Make SIGTERM raise SystemExit(143), so that temporary files and workers are cleaned up.

    Lightning calls this handler from its own, which alone would exit with status 0.
    """
    signal.signal(signal.SIGTERM, lambda signal_number, _frame: sys.exit(128 + signal_number))


def skip_final_collection() -> None:
    """Skip the garbage collection at exit, which takes 0.15 s or more once pandas is loaded.

    Not for a process that trains or exports a network: PyTorch then imports Triton, which prints
    its uncollected objects as leaks.
    """
    atexit.register(gc.freeze)
