"""Numerical libraries run on one thread; `runtime.parallel` uses the other cores.

The matrices are small, so threads gain little. They would make rounding depend on the core count,
and they busy-wait for each other: 20 to 60 times slower when another process occupies a core.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Protocol

from threadpoolctl import ThreadpoolController


class ThreadLimit(Protocol):
    """A context manager that is also a decorator."""

    def __enter__(self) -> None: ...
    def __exit__(self, kind: Any, error: Any, traceback: Any, /) -> bool | None: ...
    def __call__[Function: Callable[..., Any]](self, function: Function, /) -> Function: ...


def limit_to_one_thread() -> ThreadLimit:
    """Limit the loaded BLAS and OpenMP libraries to one thread, in a `with` block or a function.

    Finding the libraries takes about 2 ms, so a decorated function does it once, at its first call.
    A library that is loaded later is not limited: the code that imports it needs its own limit.
    """
    return _apply_thread_limit(cache(ThreadpoolController))


@contextmanager
def _apply_thread_limit(get_controller: Callable[[], ThreadpoolController]) -> Iterator[None]:
    with get_controller().limit(limits=1):
        yield
