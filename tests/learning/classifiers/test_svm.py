from itertools import product

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from crackecho.learning.classifiers.relief import ReliefF
from crackecho.learning.classifiers.svm import build_svm_pipeline, score_grid

PREPROCESSOR = make_pipeline(StandardScaler(), ReliefF(keep=5))


@pytest.mark.parametrize("class_sizes", [(40, 10), (30, 10, 20)])
def test_grid_scores_equal_those_of_the_pipeline(class_sizes):
    labels = np.repeat(np.arange(len(class_sizes)), class_sizes)
    records = np.random.default_rng(0).normal(0.5 * labels[:, None], 1, (len(labels), 8))
    folds, axes = list(StratifiedKFold(4).split(records, labels)), ([1, 10, 1000], [0.1, 1])
    models = [build_svm_pipeline(PREPROCESSOR, c, gamma) for c, gamma in product(*axes)]
    predictions = [cross_val_predict(model, records, labels, cv=folds) for model in models]
    expected = [balanced_accuracy_score(labels, predicted) for predicted in predictions]
    scores = score_grid(PREPROCESSOR, records, labels, folds, *axes)
    assert scores.ravel() == pytest.approx(expected)


def test_feature_selection_does_not_see_the_test_fold():
    labels, records = np.repeat([0, 1], 30), np.random.default_rng(0).normal(size=(60, 2000))
    folds = list(StratifiedKFold(5).split(records, labels))
    preselected = clone(PREPROCESSOR).fit_transform(records, labels)
    score, leaked_score = (
        score_grid(PREPROCESSOR, inputs, labels, folds, [1], [0.1]).item()
        for inputs in (records, preselected)
    )
    assert score < 0.65 < leaked_score
