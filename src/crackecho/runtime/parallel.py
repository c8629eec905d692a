"""Running independent jobs on this machine's cores or on a Dask cluster."""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

import psutil
from joblib import Parallel, cpu_count, delayed

from crackecho.runtime import services
from crackecho.runtime.errors import InputError, translate_database_errors
from crackecho.runtime.startup import exit_on_sigterm
from crackecho.runtime.threads import limit_to_one_thread

type Jobs = Sequence[tuple[Any, ...]]  # the positional arguments of each call

_PARENT_POLL_INTERVAL_S = 0.5
_CLUSTER_STARTUP_TIMEOUT_S = 600
_PENDING_JOBS_PER_THREAD = 3  # bounds the memory of the results that wait on a cluster


def parallel_map[Result](function: Callable[..., Result], jobs: Jobs) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order, using the Dask cluster if one is set."""
    if scheduler_address := services.get_service_address(services.SCHEDULER):
        return _map_on_cluster(scheduler_address, function, jobs)
    return parallel_map_local(function, jobs)


def parallel_map_local[Result](function: Callable[..., Result], jobs: Jobs) -> Iterator[Result]:
    """Yield `function(*job)` for each job, in order, using this machine's cores."""
    pool = create_worker_pool(max(1, min(cpu_count(), len(jobs))))
    return pool(delayed(_run_job)(function, job) for job in jobs)


def create_worker_pool(worker_count: int) -> Parallel:
    """Return a `joblib.Parallel` that yields its results, and whose workers exit with this process.

    With a `worker_count` of 1, the jobs run in this process.
    """
    return Parallel(
        worker_count,
        return_as="generator",
        batch_size=1,
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
    )


def _initialize_worker(parent_pid: int) -> None:
    exit_on_sigterm()
    threading.Thread(target=_exit_with_parent, args=(parent_pid,), daemon=True).start()


def _exit_with_parent(parent_pid: int) -> None:
    """Poll the parent process, because after SIGKILL it cannot stop its workers itself."""
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_PARENT_POLL_INTERVAL_S)
    os._exit(1)


def _run_job[Result](function: Callable[..., Result], job: tuple[Any, ...]) -> Result:
    # Not a decorator: unpickling `function` may have loaded new libraries.
    with limit_to_one_thread(), translate_database_errors():
        return function(*job)


def _map_on_cluster[Result](
    scheduler_address: str, function: Callable[..., Result], jobs: Jobs
) -> Iterator[Result]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError(
            f"{services.SCHEDULER} is set, but Dask is not installed; install the `cluster` extra"
        ) from None
    with Client(scheduler_address, set_as_default=False) as client:
        client.wait_for_workers(1, timeout=_CLUSTER_STARTUP_TIMEOUT_S)
        futures = (client.submit(_run_job, function, job, pure=False) for job in jobs)
        thread_count = sum(client.nthreads().values())
        pending = deque(islice(futures, _PENDING_JOBS_PER_THREAD * thread_count))
        while pending:
            yield pending.popleft().result()
            pending.extend(islice(futures, 1))
