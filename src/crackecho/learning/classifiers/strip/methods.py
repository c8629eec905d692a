"""The methods that the strip studies compare: the six of the paper's Table 3, and two of ours."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neighbors import NearestCentroid
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from crackecho.datasets.strip.storage import Split, StripDataset
from crackecho.learning.classifiers.relief import ReliefF
from crackecho.learning.classifiers.strip.templates import SmoothTemplates
from crackecho.learning.classifiers.svm import build_svm_pipeline, score_grid
from crackecho.learning.classifiers.validation import Fold
from crackecho.signals import features

SINGLE_FEATURES = {
    "amplitude": features.Amplitude,
    "frequency": features.SpectralAmplitude,
    "rms": features.RootMeanSquare,
}
SVM_METHODS = ("svm-physics", "svm-all", "svm-selected")
METHODS = (*SINGLE_FEATURES, *SVM_METHODS, "templates", "phase-free")


@dataclass(frozen=True)
class MethodConfig:
    """The keys of a profile's `strip.grid`, and of `strip.features`, in params.yaml.

    Relief-F keeps `selected` features, out of the four physics features and `wavelets` others.
    """

    c: tuple[float, ...]
    gamma: tuple[float, ...]
    folds: int = 5
    wavelets: int = 6
    selected: int = 6
    neighbours: int = 10

    def build_folds(self, train: Split) -> list[Fold]:
        return list(StratifiedKFold(self.folds).split(train.records, train.labels))


def tune_svm(
    method: str, train: Split, baseline: np.ndarray, config: MethodConfig
) -> tuple[Pipeline, pd.DataFrame]:
    """Return the best unfitted SVM for one of `SVM_METHODS`, and the `score` at each `c`, `gamma`.

    `baseline` is the intact record with which the feature Cor correlates.
    """
    wavelet_count = 0 if method == "svm-physics" else config.wavelets
    steps = [features.build_paper_features(baseline, wavelet_count), StandardScaler()]
    if method == "svm-selected":
        steps.append(ReliefF(config.selected, config.neighbours))
    preprocessor = make_pipeline(*steps)
    axes = sorted(set(config.c)), sorted(set(config.gamma))
    scores = score_grid(preprocessor, train.records, train.labels, config.build_folds(train), *axes)
    points = pd.MultiIndex.from_product(axes, names=["c", "gamma"])
    table = pd.DataFrame({"score": scores.ravel()}, points).reset_index()
    return build_svm_pipeline(preprocessor, *points[scores.argmax()]), table


def build_model(
    method: str, dataset: StripDataset, task: str, config: MethodConfig
) -> BaseEstimator:
    """Return an unfitted model for a method outside `SVM_METHODS`. It is given no clean record."""
    if method in SINGLE_FEATURES:
        return make_pipeline(SINGLE_FEATURES[method](), NearestCentroid())
    low, high = np.multiply(dataset.band, dataset.dt)
    if method == "templates":
        has_extents = set(dataset.tasks[task]) <= set(dataset.extents)
        return SmoothTemplates((low, high), dataset.extents if has_extents else None)
    model = make_pipeline(
        features.PhaseFreeComponents(band=(low, high)), LinearDiscriminantAnalysis()
    )
    grid = {"phasefreecomponents__count": [1, 2, 4]}
    return GridSearchCV(model, grid, cv=config.folds, error_score="raise")
