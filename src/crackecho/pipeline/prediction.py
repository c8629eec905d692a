"""`predict` and `export`, for a model directory or an MLflow URI."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np

from crackecho.learning.prediction import loading
from crackecho.learning.prediction.predictor import Prediction, Predictor
from crackecho.learning.prediction.storage import GRAPH_FILENAME
from crackecho.pipeline.model_directories import resolve_model_directory
from crackecho.runtime.outputs import check_outputs
from crackecho.signals.readers import read_signal
from crackecho.signals.signal import Signal

type Record = Signal | Path | str


def load_predictor(model: Path | str) -> Predictor:
    """Load `model`, a directory or an MLflow URI, for several calls of `predict`."""
    return loading.load_predictor(_open_model_directory(model))


def predict(
    records: Record | Iterable[Record] | np.ndarray, model: Predictor | Path | str
) -> list[Prediction]:
    """Return one prediction for each record. One that is unlike the training set has a `reason`.

    Signals and files are resampled. An array (rows, samples) must be sampled as in training.
    """
    predictor = model if isinstance(model, Predictor) else load_predictor(model)
    if isinstance(records, np.ndarray):
        return predictor.predict_rows(records)
    from crackecho.diagnosis.preprocessing.screening import validate_signal

    signals = (
        read_signal(Path(record)) if isinstance(record, Path | str) else validate_signal(record)
        for record in ([records] if isinstance(records, Signal | Path | str) else records)
    )
    return list(predictor.predict_records(signals))


def export(model: Path | str, out: Path | str, force: bool = False) -> None:
    """Write to `out` one ONNX graph from raw float32 signals to location and depth."""
    from crackecho.learning.export.graph import EXPORTED_GRAPH, export_graph

    check_outputs((Path(out), EXPORTED_GRAPH), force=force, inputs=[Path(model, GRAPH_FILENAME)])
    export_graph(_open_model_directory(model), Path(out))


def _open_model_directory(model: Path | str) -> Path:
    """A model without a graph needs its class, which a project may define in networks.py."""
    directory = resolve_model_directory(model)
    if Path("params.yaml").is_file() and loading.lacks_network_class(directory):
        from crackecho.pipeline.study_data import import_project_networks

        import_project_networks()
    return directory
