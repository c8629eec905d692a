"""The strip studies: every method on every task, noise level and noise seed."""

from collections import Counter
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from crackecho.datasets.strip.config import WELDED
from crackecho.datasets.strip.storage import Split, StripDataset, compute_noise_deviation
from crackecho.learning.classifiers.novelty import NoveltyDetector
from crackecho.learning.classifiers.stored import StoredClassifier
from crackecho.learning.classifiers.strip.detection import compute_detection_scores
from crackecho.learning.classifiers.strip.methods import (
    METHODS,
    SVM_METHODS,
    MethodConfig,
    build_model,
    tune_svm,
)
from crackecho.learning.classifiers.strip.templates import Ceiling
from crackecho.learning.classifiers.svm import fit_temperature
from crackecho.learning.classifiers.window import Window
from crackecho.runtime.parallel import parallel_map_local
from crackecho.runtime.progress import track_progress

CEILING = "ceiling"
STORED_METHOD = "svm-selected"
KEY_COLUMNS = ["task", "method", "noise_db"]
ROC_METHODS = (STORED_METHOD, "templates", CEILING)
ROC_NOTCH_COUNT = 2


@dataclass(frozen=True, eq=False)
class StripResults:
    """Tables with the columns `KEY_COLUMNS` and `seed`, and each task's stored classifier.

    `counts` adds `truth`, `predicted` and `count`. `detections` has a row for each test record of
    an intact strip or a small notch: `against` (the notch), `damaged` and `score`. `weights` has
    Relief-F's `weight` of each `feature`. `grid_scores` has the cross-validated `score` on the
    training records at each `c` and `gamma`.
    """

    counts: pd.DataFrame
    detections: pd.DataFrame
    weights: pd.DataFrame
    grid_scores: pd.DataFrame
    classifiers: dict[str, StoredClassifier]


def run_studies(
    dataset: StripDataset, config: MethodConfig, stored_noise_db: float
) -> StripResults:
    """Run all studies. The classifiers are `STORED_METHOD` at `stored_noise_db` and seed 0."""
    jobs = [
        (dataset, config, task, noise_db, seed, (noise_db, seed) == (stored_noise_db, 0))
        for task, noise_db, seed in product(dataset.tasks, dataset.noise_db, dataset.seeds)
    ]
    results = parallel_map_local(_run_study, jobs)
    parts = list(track_progress(results, "Classifying the strip", len(jobs)))
    return StripResults(
        pd.concat([part.counts for part in parts], ignore_index=True),
        pd.concat([part.detections for part in parts], ignore_index=True),
        pd.concat([part.weights for part in parts], ignore_index=True),
        pd.concat([part.grid_scores for part in parts], ignore_index=True),
        {task: classifier for part in parts for task, classifier in part.classifiers.items()},
    )


def _run_study(
    dataset: StripDataset, config: MethodConfig, task: str, noise_db: float, seed: int, store: bool
) -> StripResults:
    keys = {"task": task, "noise_db": noise_db, "seed": seed}
    train = dataset.split_task(task, noise_db, seed)[0]
    models, grid_scores = {}, []
    for method in METHODS:
        if method in SVM_METHODS:
            model, scores = tune_svm(method, train, dataset.get_baseline(noise_db), config)
            grid_scores.append(scores.assign(method=method, **keys))
        else:
            model = build_model(method, dataset, task, config)
        models[method] = model.fit(train.records, train.labels)
    clean = dataset.get_templates(task)
    models[CEILING] = Ceiling(compute_noise_deviation(noise_db)).fit(clean.records, clean.labels)

    tests = _get_test_splits(dataset, task, noise_db, seed)
    counts = [
        keys | {"task": test_name, "method": method} | row
        for (method, model), (test_name, test) in product(models.items(), tests.items())
        for row in _count_predictions(model, test)
    ]
    small_notches = dataset.tasks[task][1 : 1 + ROC_NOTCH_COUNT] if task == "size" else []
    detections = [
        keys | {"method": method} | row
        for method in ROC_METHODS
        for row in compute_detection_scores(models[method], tests[task], small_notches)
    ]
    svm = models[STORED_METHOD]
    weights = {"feature": svm[0].get_feature_names_out(), "weight": svm["relieff"].weights_}
    return StripResults(
        pd.DataFrame(counts),
        pd.DataFrame(detections),
        pd.DataFrame(keys | {"method": STORED_METHOD} | weights),
        pd.concat(grid_scores),
        {task: _build_stored_classifier(dataset, svm, train, config)} if store else {},
    )


def _get_test_splits(
    dataset: StripDataset, task: str, noise_db: float, seed: int
) -> dict[str, Split]:
    """Size models are also tested on the reference notch with and without the weld (Table 4)."""
    tests = {task: dataset.split_task(task, noise_db, seed)[1]}
    if task == "size":
        for name, state in (("weld", WELDED), ("no-weld", dataset.reference)):
            records = dataset.split_states([state], noise_db, seed)[1].records
            tests[name] = Split(records, np.repeat(dataset.reference, len(records)))
    return tests


def _count_predictions(model: BaseEstimator, test: Split) -> list[dict]:
    pairs = Counter(zip(test.labels.tolist(), model.predict(test.records).tolist(), strict=True))
    return [
        {"truth": truth, "predicted": predicted, "count": count}
        for (truth, predicted), count in pairs.items()
    ]


def _build_stored_classifier(
    dataset: StripDataset, model: Pipeline, train: Split, config: MethodConfig
) -> StoredClassifier:
    start, stop = dataset.window
    return StoredClassifier(
        model,
        fit_temperature(model, train.records, train.labels, config.build_folds(train)),
        Window(dataset.dt, start * dataset.dt, stop - start, gain=dataset.scale),
        NoveltyDetector.fit(train.records, train.labels, np.arange(len(train.labels))),
    )
