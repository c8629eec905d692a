"""SQLite's "disk is full" error, as the libraries that wrap it raise it."""

import sqlite3

import optuna
import pytest
import sqlalchemy

from crackecho.runtime.errors import exit_on_bad_input
from crackecho.runtime.parallel import parallel_map_local


@pytest.fixture
def overfill_database():
    """A function that exceeds the size limit of an Optuna database. Workers can unpickle it."""

    def write_too_much(path):
        storage = optuna.storages.RDBStorage(f"sqlite:///{path}")
        study = optuna.create_study(storage=storage)
        sqlalchemy.event.listen(
            storage.engine, "checkout", lambda dbapi, *_: dbapi.execute("PRAGMA max_page_count = 1")
        )
        study.set_user_attr("long", "x" * 100_000)

    return write_too_much


@pytest.mark.parametrize("in_worker", [False, True])
def test_full_database_is_reported_in_one_line(
    overfill_database, tmp_path, capsys, monkeypatch, in_worker
):
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    with pytest.raises(SystemExit, match="2"), exit_on_bad_input():
        if in_worker:
            list(parallel_map_local(overfill_database, [(tmp_path / name,) for name in "ab"]))
        else:
            overfill_database(tmp_path / "a")
    assert capsys.readouterr().err.splitlines()[-1] == (
        "error: a database in tracking/ cannot be written (database or disk is full); "
        "free some disk space, then run this again"
    )


def test_other_database_errors_propagate():
    connection = sqlite3.connect(":memory:")
    with pytest.raises(sqlite3.OperationalError, match="no such table"), exit_on_bad_input():
        connection.execute("SELECT * FROM missing")
    connection.close()


def test_programming_errors_propagate():
    with pytest.raises(KeyError), exit_on_bad_input():
        raise KeyError("a bug")
