"""The life cycle of an MLflow run: RUNNING, then FINISHED, FAILED or KILLED.

A process holds a file lock for as long as its run is RUNNING. A RUNNING run whose lock is free
therefore lost its process, as after SIGKILL or a power failure.
"""

import getpass
import hashlib
import os
import platform
import subprocess
import time
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import Timeout
from mlflow import MlflowClient
from mlflow.data.dataset_source_registry import resolve_dataset_source
from mlflow.data.meta_dataset import MetaDataset
from mlflow.entities import Dataset, DatasetInput, Experiment, InputTag, Metric, Param, Run, RunTag
from mlflow.exceptions import MlflowException

from crackecho.pipeline.tracking import stores
from crackecho.pipeline.tracking.connection import open_experiment
from crackecho.runtime.files import get_project_root

CONTENT_TAG = "content"
_TOKEN_TAG, _COPY_TAG = "token", "copy"


@dataclass(frozen=True)
class DatasetReference:
    """A dataset's path relative to the project, and the digest of its content."""

    path: Path
    digest: str


@dataclass(frozen=True)
class RunHeader:
    """What is known of a run when it starts. Nested `params` are logged under dotted names."""

    experiment: str
    name: str
    params: Mapping[str, Any]
    tags: Mapping[str, str]
    dataset: DatasetReference | None = None

    def compute_content_digest(self, output_digest: str) -> str:
        """Identify the run that has this header and produced the outputs with `output_digest`."""
        return compute_text_digest(repr((self.name, sorted(self.tags.items()), output_digest)))


@contextmanager
def open_run(
    client: MlflowClient, header: RunHeader, token: str, extra_tags: Mapping[str, str]
) -> Iterator[Run]:
    """Yield the RUNNING run that `token` identifies, creating it on first use.

    An exception marks it FAILED, and SystemExit or KeyboardInterrupt marks it KILLED. A run that is
    already FINISHED is yielded unchanged.
    """
    experiment_id = open_experiment(client, header.experiment)
    with _hold_run_lock(token):
        matches = client.search_runs([experiment_id], f"tags.{_TOKEN_TAG} = '{token}'")
        run = next((r for r in matches if r.info.status != "RUNNING" or _is_local_run(r)), None)
        if run and run.info.status == "FINISHED":
            yield run
            return
        tags = {**header.tags, **extra_tags, _TOKEN_TAG: token, _COPY_TAG: _compute_copy_id()}
        dvc_experiment = tags.get("dvc_experiment")
        name = f"{header.name} ({dvc_experiment})" if dvc_experiment else header.name
        if run:
            tags["resume_count"] = str(int(run.data.tags.get("resume_count", 0)) + 1)
            client.update_run(run.info.run_id, "RUNNING", name)
            client.log_batch(run.info.run_id, tags=[RunTag(*item) for item in tags.items()])
        else:
            run = client.create_run(experiment_id, tags=tags, run_name=name)
        with _set_final_status(client, run.info.run_id):
            _log_header(client, run.info.run_id, header)
            yield run


def mark_killed_runs(client: MlflowClient) -> None:
    """Mark as KILLED the RUNNING runs of this copy of the project whose process has ended."""
    experiment_ids = [experiment.experiment_id for experiment in search_project_experiments(client)]
    if not experiment_ids:
        return
    for run in client.search_runs(experiment_ids, "attributes.status = 'RUNNING'"):
        if not _is_local_run(run):
            continue
        run_id = run.info.run_id
        with suppress(Timeout), _hold_run_lock(run.data.tags.get(_TOKEN_TAG, run_id), timeout_s=0):
            run = client.get_run(run_id)  # It may have finished since the search.
            if run.info.status == "RUNNING":
                timestamps = (metric.timestamp for metric in list_metrics(client, run))
                end_time = max(timestamps, default=run.info.start_time)
                client.set_terminated(run_id, "KILLED", end_time)


def list_metrics(client: MlflowClient, run: Run) -> list[Metric]:
    """Return every point of every metric of the run."""
    histories = (client.get_metric_history(run.info.run_id, key) for key in run.data.metrics)
    return list(chain.from_iterable(histories))


def search_project_experiments(client: MlflowClient) -> list[Experiment]:
    """Return the active experiments, on a shared store only those under this project's name."""
    prefix = stores.qualify_name("")
    experiments = client.search_experiments(filter_string=f"name LIKE '{prefix}%'")
    return [experiment for experiment in experiments if experiment.name.startswith(prefix)]


def get_origin_tags() -> dict[str, str]:
    """Return the user, git commit and DVC experiment that the current process runs under."""
    # The temporary copy that `dvc exp run --temp` makes has no commit of its own yet.
    command = ["git", "-C", str(get_project_root()), "rev-parse", "--verify", "--quiet", "HEAD"]
    tags = {"dvc_experiment": os.environ.get("DVC_EXP_NAME", "")}
    with suppress(OSError):  # git is not installed
        commit = subprocess.run(command, capture_output=True, text=True, check=False).stdout
        tags["mlflow.source.git.commit"] = commit.strip()
    with suppress(OSError):  # the user ID has no name, as in many containers
        tags["mlflow.user"] = getpass.getuser()
    return {key: value for key, value in tags.items() if value}


def _flatten_params(value: Any, name: str = "") -> dict[str, str]:
    """Return one entry for each scalar that is not None, such as `network.kernels.0`.

    MLflow stores parameters as text, and plots one as a number only if it holds a single number.
    """
    if isinstance(value, list | tuple):
        value = dict(enumerate(value))
    if not isinstance(value, Mapping):
        return {} if value is None else {name: str(value)}
    flat: dict[str, str] = {}
    for key, child in value.items():
        flat |= _flatten_params(child, f"{name}.{key}" if name else str(key))
    return flat


def compute_path_digest(path: Path) -> str:
    """Hash a file, or the files in a directory. Registered model versions store this digest."""
    digest = hashlib.sha256()
    for file_path in sorted(filter(Path.is_file, [path, *path.rglob("*")])):
        with file_path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:16]


def compute_text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def get_timestamp_ms() -> int:
    return time.time_ns() // 1_000_000


@contextmanager
def _hold_run_lock(token: str, timeout_s: float = -1) -> Iterator[None]:
    with stores.build_lock(f"run-{token}").acquire(timeout=timeout_s):
        yield


@contextmanager
def _set_final_status(client: MlflowClient, run_id: str) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        # If the store is the cause, `error` says so, and `mark_killed_runs` ends the run later.
        with suppress(MlflowException):
            if isinstance(error, Exception):
                client.set_tag(run_id, "last_error", f"{type(error).__name__}: {error}"[:1000])
            client.set_terminated(run_id, "FAILED" if isinstance(error, Exception) else "KILLED")
        raise
    client.set_terminated(run_id, "FINISHED")


def _log_header(client: MlflowClient, run_id: str, header: RunHeader) -> None:
    params = [Param(*item) for item in _flatten_params(header.params).items()]
    client.log_batch(run_id, params=params)
    if header.dataset:
        path, digest = header.dataset.path, header.dataset.digest[:16]
        # MLflow has two equivalent classes for a local path, and warns that it chose one.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            source = resolve_dataset_source(path.as_posix())
        metadata = MetaDataset(source, path.stem, digest)  # type: ignore[abstract]
        context = InputTag("mlflow.data.context", "training")
        client.log_inputs(run_id, [DatasetInput(Dataset(**metadata.to_dict()), [context])])


def _is_local_run(run: Run) -> bool:
    """Return whether this copy of the project holds the run's lock while the run is alive.

    That is true of every run that crackecho logged to the local store, even before a move.
    """
    copy_id = run.data.tags.get(_COPY_TAG)
    return copy_id == _compute_copy_id() if stores.is_shared_store() else copy_id is not None


def _compute_copy_id() -> str:
    """Identify this copy of the project among those that log to one server."""
    root = get_project_root()
    # Containers can agree in host name and path, so the directory's inode is included.
    return compute_text_digest(repr((platform.node(), root, root.stat().st_ino)))
