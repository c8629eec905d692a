"""RBF support vector machines: grid scoring by cross-validation, and probability calibration."""

from collections.abc import Iterable, Sequence

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax
from sklearn import config_context
from sklearn.base import clone
from sklearn.metrics import euclidean_distances
from sklearn.model_selection import cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from crackecho.learning.classifiers.validation import Fold


def build_svm_pipeline(preprocessor: Pipeline, c: float, gamma: float) -> Pipeline:
    """Return an unfitted SVM on the output of `preprocessor`, with balanced class weights."""
    svm = SVC(C=c, gamma=gamma, class_weight="balanced", break_ties=True)
    return Pipeline([*clone(preprocessor).steps, ("svm", svm)])


def to_class_scores(decisions: np.ndarray) -> np.ndarray:
    """Return a decision function's output as (records, classes), also for two classes."""
    return np.column_stack([-decisions, decisions]) if decisions.ndim == 1 else decisions


def score_grid(
    preprocessor: Pipeline,
    records: np.ndarray,
    labels: np.ndarray,
    folds: Iterable[Fold],
    c_values: Sequence[float],
    gamma_values: Sequence[float],
) -> np.ndarray:
    """Return the cross-validated balanced accuracy of `build_svm_pipeline`, as (C, γ).

    `c_values` must be ascending. GridSearchCV would refit `preprocessor` and recompute the kernel
    at every grid point; here they are computed once per fold, and once per fold and γ.
    """
    _, classes, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    correct = np.zeros((len(c_values), len(gamma_values), len(labels)))
    for train, test in folds:
        with config_context(assume_finite=True, skip_parameter_validation=True):
            fitted = clone(preprocessor)
            train_features = fitted.fit_transform(records[train], classes[train])
            train_distances, test_distances = (
                euclidean_distances(features, train_features, squared=True)
                for features in (train_features, fitted.transform(records[test]))
            )
            weights = compute_sample_weight("balanced", classes[train])
            for gamma_index, gamma in enumerate(gamma_values):
                train_kernel = np.exp(-gamma * train_distances)
                test_kernel = np.exp(-gamma * test_distances)
                for c_index, c in enumerate(c_values):
                    svm = SVC(C=c, kernel="precomputed", break_ties=True)
                    predicted = svm.fit(train_kernel, classes[train], weights).predict(test_kernel)
                    correct[c_index:, gamma_index, test] = predicted == classes[test]
                    # If no dual coefficient is at its bound, every larger C has this solution.
                    if (np.abs(svm.dual_coef_) < c * weights[svm.support_]).all():
                        break
    # Rounding makes equal scores tie exactly, so that the first grid point wins.
    return (correct @ (1 / class_sizes[classes]) / len(class_sizes)).round(12)


def fit_temperature(
    model: Pipeline, records: np.ndarray, labels: np.ndarray, folds: Iterable[Fold]
) -> float:
    """Return the divisor of `model`'s class scores whose softmax best fits the test folds.

    Unlike CalibratedClassifierCV's temperature scaling, this uses Platt's smoothed targets, so that
    a few records without errors do not give a probability of 1. Classes weigh the same.
    """
    _, classes, class_sizes = np.unique(labels, return_inverse=True, return_counts=True)
    scores = to_class_scores(
        cross_val_predict(model, records, classes, cv=folds, method="decision_function")
    )
    one_hot, sizes = np.eye(len(class_sizes)), class_sizes[classes][:, None]
    runner_up = np.where(one_hot[classes], -np.inf, scores).argmax(axis=1)
    targets = (one_hot[classes] * (sizes + 1) + one_hot[runner_up]) / (sizes + 2)

    def compute_loss(log_temperature: float) -> float:
        return -np.sum(targets * log_softmax(scores / np.exp(log_temperature), axis=1) / sizes)

    return float(np.exp(minimize_scalar(compute_loss, bounds=(-12, 8), method="bounded").x))
