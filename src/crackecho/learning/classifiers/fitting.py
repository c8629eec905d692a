"""Training a classifier on labelled records, and scoring it by nested grouped cross-validation."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.metrics import balanced_accuracy_score
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from crackecho.learning.classifiers.confounding import describe_confounding
from crackecho.learning.classifiers.labelled import LabelledRecords
from crackecho.learning.classifiers.novelty import NoveltyDetector
from crackecho.learning.classifiers.stored import StoredClassifier
from crackecho.learning.classifiers.svm import build_svm_pipeline, fit_temperature, score_grid
from crackecho.learning.classifiers.validation import (
    build_grouped_folds,
    estimate_accuracy_interval,
    select_balanced_subset,
)
from crackecho.runtime.progress import track_progress
from crackecho.signals.features import MeyerTransform, PhaseFreeComponents

WAVELET_COUNTS = (8, 32, 128)
COMPONENT_COUNT = 4
C_VALUES = (1.0, 10.0, 100.0)
RELATIVE_GAMMAS = (0.01, 0.1, 1.0)  # γ times the number of standardised features
# An SVM's cost grows with the square of the record count, and tuning fits about 1,000 of them.
MAX_TUNING_RECORDS = 400


@dataclass(frozen=True, eq=False)
class Fit:
    """A classifier trained on all records, and the cross-validation of the training procedure.

    `predicted`, `probabilities` and `novelty_reasons` have one entry per record, from a model that
    was not trained on the record's group. `confounding` is a warning about the labels, or None.
    """

    classifier: StoredClassifier
    features: str
    fold_count: int
    predicted: np.ndarray
    probabilities: np.ndarray
    novelty_reasons: np.ndarray
    balanced_accuracy: float
    balanced_accuracy_interval: tuple[float, float]
    confounding: str | None


@dataclass(frozen=True, eq=False)
class _FeatureSet:
    """`inputs` is every record after `stateless_steps`, computed once for all folds.

    `preprocessor` is fitted on each training set, and turns `inputs` into `feature_count` features.
    """

    name: str
    stateless_steps: list[tuple[str, BaseEstimator]]
    inputs: np.ndarray
    preprocessor: Pipeline
    feature_count: int


def fit_labelled(data: LabelledRecords) -> Fit:
    """Train on `data`. The features, C and γ are tuned inside each fold, so the score is unbiased.

    The result depends on the records' content, labels and grouping, and not on their order.
    """
    order, groups = _sort_by_content(data)
    folds = build_grouped_folds(data.labels[order], groups[order])
    splits = [(order[train], order[test]) for train, test in folds]
    predicted = np.empty_like(data.labels)
    probabilities, reasons = np.empty(len(order)), np.empty(len(order), object)
    feature_sets = _build_feature_sets(data.records)
    for train, test in track_progress([*splits, (order, None)], "Training"):
        features, classifier = _train_classifier(data, groups, feature_sets, train)
        if test is not None:
            predicted[test], probabilities[test] = classifier.classify(data.records[test])
            reasons[test] = classifier.explain_novelty(data.records[test])
    return Fit(
        classifier,
        features,
        len(folds),
        predicted,
        probabilities,
        reasons,
        float(balanced_accuracy_score(data.labels, predicted)),
        estimate_accuracy_interval(data.labels, predicted, groups),
        describe_confounding(data),
    )


def _sort_by_content(data: LabelledRecords) -> tuple[np.ndarray, np.ndarray]:
    """Return a canonical order of the records, and each record's group renumbered in that order.

    The sort key is a fixed random projection. Unlike a hash, rounding and units do not change it.
    A fixed shuffle follows, so that the first records are a random sample of the whole.
    """
    rng = np.random.default_rng(0)
    direction = rng.normal(size=data.records.shape[1])
    order = rng.permutation(np.argsort(np.vecdot(data.records, direction), kind="stable"))
    groups = np.empty(len(order), int)
    groups[order] = pd.factorize(data.groups[order])[0]
    return order, groups


def _build_feature_sets(records: np.ndarray) -> list[_FeatureSet]:
    transform = MeyerTransform()
    coefficients = transform.fit_transform(records)
    wavelet_sets = [
        _FeatureSet(
            f"{count} Meyer wavelet coefficients",
            [("meyertransform", transform)],
            coefficients,
            make_pipeline(SelectKBest(f_classif, k=count), StandardScaler()),
            count,
        )
        for count in WAVELET_COUNTS
        if count <= records.shape[1]
    ]
    components = make_pipeline(PhaseFreeComponents(COMPONENT_COUNT), StandardScaler())
    return [
        *wavelet_sets,
        _FeatureSet("phase-free components", [], records, components, 2 * COMPONENT_COUNT - 1),
    ]


def _train_classifier(
    data: LabelledRecords, groups: np.ndarray, feature_sets: list[_FeatureSet], rows: np.ndarray
) -> tuple[str, StoredClassifier]:
    """Tune and train on the records at indices `rows`. Also return the feature set's name."""
    labels = data.labels[rows]
    tuning_rows = rows[select_balanced_subset(labels, groups[rows], MAX_TUNING_RECORDS)]
    # f_classif warns about a coefficient with no variance inside a class, which is harmless.
    with warnings.catch_warnings(action="ignore"):
        feature_set, model = _tune_svm(feature_sets, data.labels, groups, tuning_rows)
        inputs = feature_set.inputs[rows]
        folds = build_grouped_folds(labels, groups[rows])
        temperature = fit_temperature(model, inputs, labels, folds)
        model = Pipeline([*feature_set.stateless_steps, *model.fit(inputs, labels).steps])
    detector = NoveltyDetector.fit(data.records[rows], labels, groups[rows])
    return feature_set.name, StoredClassifier(model, temperature, data.window, detector)


def _tune_svm(
    feature_sets: list[_FeatureSet], labels: np.ndarray, groups: np.ndarray, rows: np.ndarray
) -> tuple[_FeatureSet, Pipeline]:
    """Return the best feature set, and an unfitted SVM on its `inputs` with the best C and γ."""
    folds = build_grouped_folds(labels[rows], groups[rows])
    gammas = [[gamma / s.feature_count for gamma in RELATIVE_GAMMAS] for s in feature_sets]
    scores = np.array(
        [
            score_grid(s.preprocessor, s.inputs[rows], labels[rows], folds, C_VALUES, set_gammas)
            for s, set_gammas in zip(feature_sets, gammas, strict=True)
        ]
    )
    set_index, c_index, gamma_index = np.unravel_index(scores.argmax(), scores.shape)
    best = feature_sets[set_index]
    return best, build_svm_pipeline(
        best.preprocessor, C_VALUES[c_index], gammas[set_index][gamma_index]
    )
