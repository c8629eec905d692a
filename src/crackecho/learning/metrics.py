"""Prediction errors."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from crackecho.datasets.storage import Dataset
    from crackecho.learning.model import Model


def predict_rows(model: Model, dataset: Dataset, rows: np.ndarray) -> pd.DataFrame:
    """Return these `rows` of the dataset's cases, with a `predicted_` column for each output."""
    predicted = pd.concat(pd.DataFrame(model.predict(block)) for block in dataset.blocks(rows))
    columns = predicted.add_prefix("predicted_").reset_index(drop=True)
    return dataset.cases.iloc[rows].reset_index(names="row").join(columns)


def compute_regression_metrics(predictions: pd.DataFrame) -> dict[str, float]:
    """Return the RMSE, R² and MAPE of location and depth. R² is omitted for constant labels."""
    metrics = {}
    for column, name, unit in (
        ("location_mm", "location", "mm"),
        ("depth_percent", "depth", "points"),
    ):
        labels = predictions[column].to_numpy()
        errors = predictions[f"predicted_{column}"].to_numpy() - labels
        metrics[f"{name}_rmse_{unit}"] = float(np.sqrt(np.mean(errors**2)))
        if np.ptp(labels):
            metrics[f"{name}_r2"] = float(1 - np.mean(errors**2) / labels.var())
        metrics[f"{name}_mape_percent"] = float(100 * np.mean(abs(errors / labels)))
    return metrics


def is_stalled(history: pd.DataFrame, validation_locations_mm: pd.Series) -> bool:
    """Whether no epoch of a training explained half of the validation locations' variance."""
    lowest_rmse = history["validation_location_rmse_mm"].min()
    return bool(lowest_rmse**2 > validation_locations_mm.var(ddof=0) / 2 > 0)


def compute_apd(truth: pd.Series, estimate: pd.Series) -> pd.Series:
    """Return the beam paper's absolute percentage difference: the error over the pair's mean."""
    return 200 * abs(truth - estimate) / abs(truth + estimate)
