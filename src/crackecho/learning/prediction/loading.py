"""Loading any model directory for prediction, whichever release wrote it."""

import sys
from contextlib import suppress
from pathlib import Path

from crackecho.learning.card import read_card
from crackecho.learning.prediction import storage
from crackecho.learning.prediction.calibration import Calibration
from crackecho.learning.prediction.predictor import Predictor
from crackecho.runtime.errors import InputError


def load_predictor(directory: Path | str) -> Predictor:
    """Load a model directory. One that has no calibration is migrated in the cache, once."""
    directory = Path(directory)
    return Predictor.from_directory(
        directory, *(_find_files(directory) or _migrate_model(directory))
    )


def lacks_network_class(directory: Path) -> bool:
    """Return whether the model has no graph, and the class of its layers is not yet imported."""
    if (files := _find_files(directory)) and files[1]:
        return False
    from crackecho.learning.networks import Network  # Late: it imports torch.

    return read_card(directory)[0].architecture not in Network.registry


def _get_migration_directory(digest: str) -> Path:
    from crackecho.waves.tables.cache import get_cache_directory

    return get_cache_directory() / "migrated" / digest[:24]


def _find_files(directory: Path) -> tuple[Calibration, bytes | None] | None:
    digest = storage.compute_model_digest(directory)
    if files := storage.read_prediction_files(directory, digest):
        return files
    with suppress(InputError):  # A damaged cache is rebuilt.
        return storage.read_prediction_files(_get_migration_directory(digest), digest)
    return None


def _migrate_model(directory: Path) -> tuple[Calibration, bytes | None]:
    print(f"Preparing {directory}, which has no calibration; this is done once", file=sys.stderr)
    from crackecho.learning.export.network import convert_network  # Late: these import torch.
    from crackecho.learning.model import Model
    from crackecho.learning.prediction.migration import fit_default_calibration

    model, digest = Model.load(directory), storage.compute_model_digest(directory)
    files = fit_default_calibration(model.card), convert_network(model)
    with suppress(OSError):
        storage.write_prediction_files(_get_migration_directory(digest), digest, *files)
    return files
