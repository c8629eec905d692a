"""Scores that separate a small notch from the intact strip, for ROC curves."""

from copy import copy
from itertools import combinations

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from crackecho.datasets.strip.config import INTACT
from crackecho.datasets.strip.storage import Split


def compute_detection_scores(model: BaseEstimator, test: Split, notches: list[str]) -> list[dict]:
    """Return a row for each notch and each test record of that notch or of the intact strip."""
    rows = []
    for notch in notches:
        in_pair = np.isin(test.labels, [INTACT, notch])
        scores = _compute_margin(model, test.records[in_pair], notch)
        rows += [
            {"against": notch, "damaged": label == notch, "score": score}
            for label, score in zip(test.labels[in_pair], scores, strict=True)
        ]
    return rows


def _compute_margin(model: BaseEstimator, records: np.ndarray, notch: str) -> np.ndarray:
    """Each record's score for the class `notch` minus its score for the intact class."""
    classes = list(model.classes_)
    intact, damaged = classes.index(INTACT), classes.index(notch)
    if not isinstance(model, Pipeline):
        scores = model.decision_function(records)
        return scores[:, damaged] - scores[:, intact]
    # An SVM's class scores are mostly vote counts; the one-versus-one output is a true margin.
    pairwise = copy(model["svm"]).set_params(decision_function_shape="ovo")
    margins = pairwise.decision_function(model[:-1].transform(records))
    if margins.ndim == 1:
        return margins * np.sign(damaged - intact)
    pair_index = list(combinations(range(len(classes)), 2)).index(
        (min(intact, damaged), max(intact, damaged))
    )
    return margins[:, pair_index] * np.sign(intact - damaged)
