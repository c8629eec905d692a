"""Synchronising MLflow with the pipeline's outputs.

DVC cannot see into MLflow, so this is idempotent: it finds each result's run by a digest of its
content, creates the run if the store lacks it, and logs only what is missing.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from mlflow import MlflowClient
from mlflow.entities import Metric, Run

from crackecho.pipeline.tracking import registry, runs
from crackecho.pipeline.tracking.connection import open_experiment

_METRICS_TAG = "metrics_digest"


@dataclass(frozen=True)
class RunResult:
    """A run as the pipeline's outputs record it. Each of the `curves` maps a step to a value.

    `is_tracked_live` is true if a run with this content is normally created during training.
    """

    header: runs.RunHeader
    output_digest: str
    scores: Mapping[str, float] = field(default_factory=dict)
    curves: Mapping[str, Mapping[int, float]] = field(default_factory=dict)
    artifacts: Sequence[Path] = ()
    children: Sequence[RunResult] = ()
    model: registry.ModelSource | None = None
    is_tracked_live: bool = False


def sync_result(
    client: MlflowClient,
    result: RunResult,
    origin_tags: Mapping[str, str],
    parent: Run | None = None,
) -> None:
    """Bring the store up to date with `result`. `origin_tags` go to the runs that are created."""
    matches = _find_or_create_runs(client, result, origin_tags, parent)
    model_id = registry.register_model(client, result.model, matches[0]) if result.model else None
    for run in matches:
        _sync_metrics(client, run, result, model_id)
        _sync_artifacts(client, run, result.artifacts)
    for child in result.children:
        sync_result(client, child, origin_tags, matches[0])


def _find_or_create_runs(
    client: MlflowClient, result: RunResult, origin_tags: Mapping[str, str], parent: Run | None
) -> list[Run]:
    """Return the runs that produced the result, newest first. A repeated training has several."""
    content = result.header.compute_content_digest(result.output_digest)
    condition = f"tags.{runs.CONTENT_TAG} = '{content}' and attributes.status = 'FINISHED'"
    experiment_id = open_experiment(client, result.header.experiment)
    if matches := client.search_runs([experiment_id], condition):
        return list(matches)
    # The commit and DVC experiment of a training are unknown once its live run is lost.
    tags = {"rebuilt": "true"} if result.is_tracked_live else dict(origin_tags)
    if parent:
        tags["mlflow.parentRunId"] = parent.info.run_id
    with runs.open_run(client, result.header, content, tags | {runs.CONTENT_TAG: content}) as run:
        run_id = run.info.run_id
    return [client.get_run(run_id)]


def _sync_metrics(client: MlflowClient, run: Run, result: RunResult, model_id: str | None) -> None:
    """Log the points of the curves that the run lacks, and the scores."""
    run_id, timestamp = run.info.run_id, runs.get_timestamp_ms()
    digest = runs.compute_text_digest(repr((result.scores, result.curves, model_id)))
    if run.data.tags.get(_METRICS_TAG) == digest:
        return
    metrics = [
        Metric(key, float(value), timestamp, 0, model_id=model_id)
        for key, value in result.scores.items()
        if run.data.metrics.get(key) != value
    ]
    logged_points = {(metric.key, metric.step) for metric in runs.list_metrics(client, run)}
    metrics += [
        Metric(key, float(value), timestamp, int(step))
        for key, curve in result.curves.items()
        for step, value in curve.items()
        if (key, step) not in logged_points
    ]
    client.log_batch(run_id, metrics)
    client.set_tag(run_id, _METRICS_TAG, digest)


def _sync_artifacts(client: MlflowClient, run: Run, paths: Sequence[Path]) -> None:
    """Log the files that changed since they were logged, or that the artifact store has lost."""
    if not paths:
        return
    run_id = run.info.run_id
    digest = runs.compute_text_digest(repr([runs.compute_path_digest(path) for path in paths]))
    stored = {(file.path, file.file_size) for file in client.list_artifacts(run_id)}
    expected = {(path.name, path.stat().st_size) for path in paths}
    if run.data.tags.get("artifacts_digest") != digest or not expected <= stored:
        for path in paths:
            client.log_artifact(run_id, str(path))
        client.set_tag(run_id, "artifacts_digest", digest)
