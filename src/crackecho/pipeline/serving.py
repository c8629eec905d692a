"""The MLflow loader module of registered networks. Model versions store this module's path."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from crackecho.learning.prediction.calibration import INTERVAL_NAMES, TARGET_NAMES
from crackecho.learning.prediction.loading import load_predictor
from crackecho.learning.prediction.predictor import Predictor
from crackecho.pipeline.pyfunc import build_result_table, remove_unused_code_path

_COLUMNS = [*TARGET_NAMES, *INTERVAL_NAMES.values(), "reason"]


@dataclass(frozen=True)
class PyfuncNetwork:
    predictor: Predictor

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Map raw signals (rows, samples) to the estimates, their intervals and a `reason`.

        A signal unlike the training set has a reason, and nulls in the other columns.
        """
        predictions = self.predictor.predict_rows(model_input)
        return build_result_table(
            {name: [getattr(row, name) for row in predictions] for name in _COLUMNS}
        )

    def get_raw_model(self) -> Predictor:
        return self.predictor


def _load_pyfunc(model_directory: str) -> PyfuncNetwork:
    remove_unused_code_path(model_directory)
    return PyfuncNetwork(load_predictor(model_directory))
