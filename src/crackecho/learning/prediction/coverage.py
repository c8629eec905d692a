"""How often a model's intervals contain the truth, and how often it abstains."""

from pathlib import Path

import numpy as np

from crackecho.datasets.storage import Dataset
from crackecho.learning.prediction.calibration import INTERVAL_NAMES
from crackecho.learning.prediction.predictor import Predictor
from crackecho.learning.prediction.storage import compute_model_digest, read_prediction_files


def compute_coverage_metrics(
    directory: Path, dataset: Dataset, rows: np.ndarray
) -> dict[str, float]:
    """Score the model in `directory` on the increasing `rows`; empty if it has no calibration.

    Coverage and the median width are over the labelled signals that get an interval.
    """
    if not (files := read_prediction_files(directory, compute_model_digest(directory))):
        return {}
    predictor = Predictor.from_directory(directory, *files)
    predictions = [item for block in dataset.blocks(rows) for item in predictor.predict_rows(block)]
    metrics = {"abstained_percent": 100 * np.mean([bool(item.reason) for item in predictions])}
    for name, interval_name in INTERVAL_NAMES.items():
        intervals = [getattr(item, interval_name) or (np.nan, np.nan) for item in predictions]
        table = np.column_stack([intervals, dataset.cases[name].iloc[rows]])
        lows, highs, labels = table[np.isfinite(table).all(axis=1)].T
        if len(labels):
            prefix, unit = ("location", "mm") if name == "location_mm" else ("depth", "points")
            is_covered = (lows <= labels) & (labels <= highs)
            metrics[f"{prefix}_coverage_percent"] = 100 * np.mean(is_covered)
            metrics[f"{prefix}_interval_width_{unit}"] = np.median(highs - lows)
    return {name: float(value) for name, value in metrics.items()}
