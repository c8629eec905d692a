"""The MLflow loader module of registered strip classifiers. Model versions store its path."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crackecho.learning.classifiers.stored import StoredClassifier, load_classifier
from crackecho.pipeline.pyfunc import build_result_table, remove_unused_code_path
from crackecho.runtime.errors import InputError


@dataclass(frozen=True)
class PyfuncClassifier:
    classifier: StoredClassifier

    def predict(self, model_input: Any, params: Any = None) -> pd.DataFrame:
        """Map windows (rows, samples) of the strip dataset to `label`, `probability`, `reason`.

        A record unlike the training set has a `reason`, and a null label and probability.
        """
        records, sample_count = np.atleast_2d(model_input), self.classifier.window.samples
        if records.shape[1] != sample_count:
            raise InputError(f"each row must hold {sample_count} samples, not {records.shape[1]}")
        labels, probabilities = self.classifier.classify(records)
        reasons = self.classifier.explain_novelty(records)
        is_novel = [reason is not None for reason in reasons]
        columns = {
            name: np.where(is_novel, None, np.asarray(values, object))  # type: ignore[call-overload]
            for name, values in (("label", labels), ("probability", probabilities))
        }
        return build_result_table(columns | {"reason": reasons})


def _load_pyfunc(model_directory: str) -> PyfuncClassifier:
    remove_unused_code_path(model_directory)
    return PyfuncClassifier(load_classifier(Path(model_directory)))
