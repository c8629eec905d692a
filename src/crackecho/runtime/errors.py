"""Errors that the user can correct, and how a command reports them."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """An error that the user can correct. The message is one line: the cause, then the remedy."""


def require_within(name: str, value: float, low: float, high: float, unit: str = "") -> None:
    """Raise InputError unless `low <= value <= high`. `unit` is the one in which it was entered."""
    if not low <= value <= high:
        unit = f" {unit}" if unit else ""
        raise InputError(f"{name} is {value:g}{unit}; it must be from {low:g} to {high:g}{unit}")


@contextmanager
def exit_on_bad_input() -> Iterator[None]:
    """Report an InputError or OSError as one line on standard error, and exit with status 2."""
    try:
        with translate_database_errors():
            yield
    except (InputError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


@contextmanager
def translate_database_errors() -> Iterator[None]:
    """Raise InputError for an exception whose root cause is that SQLite cannot write to disk.

    Optuna, MLflow and SQLAlchemy each wrap SQLite's exception. Pickling drops the chain of causes,
    so a worker process must translate it before it returns.
    """
    try:
        yield
    except Exception as error:
        import sqlite3

        cause: BaseException | None = error
        while cause is not None:
            primary_code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
            if primary_code in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR):
                raise InputError(
                    f"a database in tracking/ cannot be written ({cause}); "
                    "free some disk space, then run this again"
                ) from error
            cause = cause.__cause__
        raise
