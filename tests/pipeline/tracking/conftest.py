import os
import pickle
from contextlib import chdir, contextmanager
from pathlib import Path
from unittest import mock

import mlflow
import pytest

from crackecho.pipeline.tracking import stores
from crackecho.pipeline.tracking.connection import connect_client
from tests.pipeline.projects import NETWORK


@pytest.fixture(autouse=True)
def isolate_environment():
    """MLflow exports its tracking URI, which other tests' projects would inherit."""
    with mock.patch.dict(os.environ):
        yield
        mlflow.set_tracking_uri(None)


@pytest.fixture(scope="session")
def empty_database(tmp_path_factory):
    """An MLflow database to copy, as creating its schema takes seconds."""
    directory = tmp_path_factory.mktemp("empty-store")
    with chdir(directory), mock.patch.dict(os.environ):
        connect_client()
        mlflow.set_tracking_uri(None)
    return directory / stores.MLFLOW_FILE


@pytest.fixture
def enter_project(monkeypatch):
    """Return a function that acts as a new process in a directory, and returns its client."""

    def enter_directory(directory, tracking_uri=None):
        directory.mkdir(exist_ok=True)
        monkeypatch.chdir(directory)
        mlflow.set_tracking_uri(tracking_uri)
        return connect_client()

    return enter_directory


@pytest.fixture
def client(empty_database, enter_project, tmp_path):
    """A client of the empty local store in `tmp_path / "project"`, the working directory."""
    (tmp_path / "project" / stores.TRACKING).mkdir(parents=True)
    empty_database.copy(tmp_path / "project" / stores.MLFLOW_FILE)
    return enter_project(tmp_path / "project")


@pytest.fixture
def shared_uri(empty_database, tmp_path):
    """The URI of an empty store outside every project."""
    return f"sqlite:///{empty_database.copy(tmp_path / 'team.db')}"


@pytest.fixture
def train_tracked(params, noisy):
    """Return a function that trains a small network for four epochs, tracked as study `noisy`.

    It calls `on_epoch(epoch)` once MLflow has received that epoch's metrics.
    """
    from pytorch_lightning.loggers.logger import DummyLogger

    from crackecho.datasets.splits import Selection, split_cases
    from crackecho.learning.networks import get_network_class
    from crackecho.learning.studies import Job, train_study
    from crackecho.pipeline.tracking.live import build_logger_factory

    choices = {f"network.{key}": value for key, value in NETWORK.items()}
    choices |= {"training.epochs": 4, "training.signals_shown": 0, "training.augmented_to": 0}
    settings = params.active.settings.with_choices(choices | {"training.learning_rate": 1e-2})
    rows = split_cases(noisy.cases, Selection(), params.split, 0)

    def train_models(on_epoch=lambda epoch: None, models=("mc-se-bih",)):
        class EpochObserver(DummyLogger):
            def log_metrics(self, metrics, step=None):
                if "train_loss" in metrics:
                    on_epoch(step)

        open_mlflow_loggers = build_logger_factory(params, "noisy")

        @contextmanager
        def open_loggers(*arguments):
            with open_mlflow_loggers(*arguments) as loggers:
                # Training on several devices pickles the loggers.
                yield [*pickle.loads(pickle.dumps(loggers)), EpochObserver()]

        jobs = [Job(get_network_class(name), settings, 0, Path("models", name)) for name in models]
        train_study(noisy, rows, jobs, Path("models"), "noisy", open_loggers)

    return train_models
