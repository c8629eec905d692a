"""Timing for all benchmarks. CPU time is less sensitive to other processes than wall time."""

import resource
import subprocess
import threading
import time
from contextlib import suppress

import numpy as np
import psutil


def read_clocks():
    """Return the wall time, and the CPU time of this process and its running or exited workers."""
    exited_usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    running_cpu = sum(
        sum(process.cpu_times()[:4]) for process in psutil.Process().children(recursive=True)
    )
    cpu = time.process_time() + exited_usage.ru_utime + exited_usage.ru_stime + running_cpu
    return np.array([time.perf_counter(), cpu])


def time_call(name, function, *arguments, count=1):
    """Return the result of `function`, and its (wall, CPU) seconds divided by `count`."""
    start = read_clocks()
    result = function(*arguments)
    seconds = (read_clocks() - start) / count
    print(f"{name:24} {seconds[0]:9.3g} s wall {seconds[1]:9.3g} s CPU", flush=True)
    return result, seconds


def print_ratio(crackecho_seconds, peer_seconds, name="crackecho"):
    wall, cpu = (f"{ratio:,.{int(ratio < 100)}f}x" for ratio in peer_seconds / crackecho_seconds)
    print(f"{name} is {cpu} as fast in CPU time, and {wall} in wall time")


def profile_command(name, command, on_line=None, **options):
    """Run `command` and print its wall time, CPU time and peak memory, including its workers.

    Return the memory samples in MiB, keyed by `time.perf_counter()`.
    """
    start, memory = read_clocks(), {}
    with psutil.Popen(
        list(map(str, command)), stdout=subprocess.PIPE, text=True, **options
    ) as child:
        reader = threading.Thread(target=lambda: list(map(on_line or len, child.stdout)))
        reader.start()
        while reader.is_alive():
            with suppress(psutil.Error):
                processes = [child, *child.children(recursive=True)]
                memory[time.perf_counter()] = (
                    sum(process.memory_info().rss for process in processes) / 2**20
                )
            reader.join(0.05)
        wall = read_clocks()[0] - start[0]
    if child.returncode:
        raise SystemExit(f"{name} failed")
    cpu, peak = read_clocks()[1] - start[1], max(memory.values())
    print(f"{name:44} {wall:7.2f} s wall {cpu:7.2f} s CPU {peak:6.0f} MiB", flush=True)
    return memory
