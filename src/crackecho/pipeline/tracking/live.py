"""Live tracking: an MLflow run that starts with its training and receives Lightning's metrics."""

import secrets
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import override

from pytorch_lightning.loggers import Logger, MLFlowLogger

from crackecho.learning.record import JobRecord, LoggerFactory
from crackecho.pipeline.params import Params
from crackecho.pipeline.tracking import runs, stores
from crackecho.pipeline.tracking.connection import (
    connect_client,
    open_experiment,
    translate_store_errors,
)
from crackecho.pipeline.tracking.headers import build_training_header
from crackecho.runtime.files import write_text


def build_logger_factory(params: Params, study: str) -> LoggerFactory:
    """Return the hook that tracks each training of `study`, or of the field model if "field"."""
    client = connect_client()
    with translate_store_errors():
        runs.mark_killed_runs(client)
        # The link that `crackecho ui` prints covers only the experiments that exist by then.
        for name in params.studies:
            open_experiment(client, name)
    return partial(_track_training, params.profile, study)


@contextmanager
def _track_training(
    profile: str, study: str, record: JobRecord, output_directory: Path, checkpoint_path: Path
) -> Iterator[Sequence[Logger]]:
    # The token shares the checkpoint's lifetime, so a run is resumed exactly when its training is.
    token_path = checkpoint_path.with_suffix(".run")
    if not token_path.is_file():
        write_text(token_path, secrets.token_hex(8))
    token = token_path.read_text(encoding="utf-8")
    client, header = connect_client(), build_training_header(profile, study, record)
    with (
        translate_store_errors(),
        runs.open_run(client, header, token, runs.get_origin_tags()) as run,
    ):
        run_id = run.info.run_id
        logged_points = {(metric.key, metric.step) for metric in runs.list_metrics(client, run)}
        yield [_RunLogger(run_id, logged_points)]
        content = header.compute_content_digest(runs.compute_path_digest(output_directory))
        client.set_tag(run_id, runs.CONTENT_TAG, content)


class _RunLogger(MLFlowLogger):
    """Logs to an open run, skipping the (key, step) points that an interrupted training logged."""

    def __init__(self, run_id: str, logged_points: set[tuple[str, int]]) -> None:
        super().__init__(tracking_uri=stores.get_mlflow_uri(), run_id=run_id)
        self._logged_points = logged_points

    @override
    def log_metrics(self, metrics: Mapping[str, float], step: int | None = None) -> None:
        new_metrics = {
            key: value
            for key, value in metrics.items()
            # Lightning adds a zero-based `epoch`, which only repeats the step.
            if key != "epoch" and (key, step) not in self._logged_points
        }
        if new_metrics:
            super().log_metrics(new_metrics, step)

    @override
    def finalize(self, status: str = "success") -> None:
        """Leave the status to `open_run`: the run must not finish before its model is saved."""
