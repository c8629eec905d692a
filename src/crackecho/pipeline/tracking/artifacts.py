"""An MLflow artifact plugin that keeps a project's store valid after the project is moved.

MLflow stores absolute artifact URIs and has no API that changes them. pyproject.toml registers this
class under `mlflow.artifact_repository`, so `import mlflow` loads this module: keep it light.
"""

from pathlib import Path

import mlflow
from mlflow.store.artifact import local_artifact_repo

from crackecho.pipeline.tracking.stores import ARTIFACTS, MLFLOW_FILE


class LocalArtifactRepository(local_artifact_repo.LocalArtifactRepository):
    """Resolves `.../tracking/artifacts/...` beside the `tracking/mlflow.db` that is open.

    With any other artifact URI or tracking store, it behaves as MLflow's own class.
    """

    def __init__(
        self, artifact_uri: str, tracking_uri: str | None = None, registry_uri: str | None = None
    ) -> None:
        resolved_uri = _resolve_uri(artifact_uri, tracking_uri or mlflow.get_tracking_uri())
        super().__init__(resolved_uri, tracking_uri, registry_uri)


def _resolve_uri(artifact_uri: str, tracking_uri: str) -> str:
    _, marker, relative_uri = artifact_uri.rpartition(f"/{ARTIFACTS.as_posix()}/")
    if not (marker and tracking_uri.startswith("sqlite:")):
        return artifact_uri
    from sqlalchemy import make_url

    database = Path(make_url(tracking_uri).database or "").resolve()
    if not database.match(MLFLOW_FILE.as_posix()):
        return artifact_uri
    return f"{database.with_name(ARTIFACTS.name).as_uri()}/{relative_uri}"
