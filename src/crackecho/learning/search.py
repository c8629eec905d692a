"""Opening Optuna's storage, and studies that are named after their inputs."""

from pathlib import Path
from typing import Literal

import joblib
import optuna
from optuna.storages import RDBStorage
from sqlalchemy.exc import SQLAlchemyError

from crackecho.runtime.files import atomic_write, build_sqlite_url
from crackecho.runtime.services import build_unreachable_error


def open_storage(database: Path | str) -> RDBStorage:
    """Open a database URL or an SQLite file. Call it before any worker does, to create it."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    if isinstance(database, str):
        try:
            # A trial can outlast an idle connection.
            return RDBStorage(database, engine_kwargs={"pool_pre_ping": True})
        except (ImportError, SQLAlchemyError) as error:
            raise build_unreachable_error(f"Optuna's database at {database}", error) from None
    if not database.exists():
        with atomic_write(database) as temporary_path:
            RDBStorage(build_sqlite_url(temporary_path)).engine.dispose()
    return RDBStorage(build_sqlite_url(database), engine_kwargs={"connect_args": {"timeout": 120}})


def open_study(
    storage: RDBStorage | None,
    name: str,
    inputs: object,
    direction: Literal["minimize", "maximize"] = "maximize",
) -> optuna.Study:
    """Start or resume a study; with no `storage` it is kept in memory.

    `inputs` is all that the scores depend on, such as the space and the data. Its hash is appended
    to `name`, so changed inputs start a new study.
    """
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    return optuna.create_study(
        storage=storage,
        study_name=f"{name}-{joblib.hash(inputs)[:8]}",
        direction=direction,
        load_if_exists=True,
    )
