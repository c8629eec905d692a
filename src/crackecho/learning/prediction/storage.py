"""The two files that a model directory needs for prediction: the calibration and the graph."""

import hashlib
from pathlib import Path

from crackecho.learning import card
from crackecho.learning.prediction.calibration import Calibration
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import atomic_write, read_checksummed_json, write_checksummed_json
from crackecho.runtime.validation import validate_model

FORMAT_VERSION = 1
CALIBRATION_FILENAME = "calibration.json"
GRAPH_FILENAME = "network.onnx"


def compute_model_digest(directory: Path) -> str:
    """Identify a model by its card's checksum. The card holds that of the weights."""
    return read_checksummed_json(directory / card.CARD_FILENAME, card.FORMAT_VERSION)[1]


def write_prediction_files(
    directory: Path, model_digest: str, calibration: Calibration, graph: bytes | None
) -> None:
    if graph is None:
        (directory / GRAPH_FILENAME).unlink(missing_ok=True)
    else:
        with atomic_write(directory / GRAPH_FILENAME) as temp_path:
            temp_path.write_bytes(graph)
    content = {
        "model_sha256": model_digest,
        "graph_sha256": graph and hashlib.sha256(graph).hexdigest(),
        **calibration.model_dump(mode="json"),
    }
    write_checksummed_json(directory / CALIBRATION_FILENAME, FORMAT_VERSION, content)


def read_prediction_files(
    directory: Path, model_digest: str
) -> tuple[Calibration, bytes | None] | None:
    """Return the calibration and any graph, or None if `directory` has none for this model."""
    path, graph_path = directory / CALIBRATION_FILENAME, directory / GRAPH_FILENAME
    if not path.exists():
        return None
    content, _ = read_checksummed_json(path, FORMAT_VERSION)
    if content.pop("model_sha256") != model_digest:
        return None
    graph = None
    if graph_sha256 := content.pop("graph_sha256"):
        graph = graph_path.read_bytes() if graph_path.is_file() else b""
        if hashlib.sha256(graph).hexdigest() != graph_sha256:
            raise InputError(f"{graph_path} is missing, damaged, or belongs to another model")
    return validate_model(Calibration, content, path), graph
