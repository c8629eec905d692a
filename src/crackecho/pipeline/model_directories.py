"""The directory behind a command's MODEL argument. MLflow is imported only for a URI."""

from pathlib import Path

_URI_PREFIXES = ("models:/", "runs:/")


def resolve_model_directory(model: Path | str) -> Path:
    """Return the local directory of `model`: a model directory, or an MLflow model or its URI."""
    name = model if isinstance(model, str) else model.as_posix()
    if name.startswith(_URI_PREFIXES) or Path(model, "MLmodel").is_file():
        from crackecho.pipeline.tracking.downloads import download_model

        return download_model(name)
    return Path(model)
