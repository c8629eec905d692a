from dataclasses import replace

import numpy as np
import optuna
import pytest

from crackecho.datasets.strip.config import StripDatasetConfig, Variation
from crackecho.datasets.strip.simulation import build_dataset
from crackecho.learning.classifiers.stored import load_classifier, save_classifier
from crackecho.learning.classifiers.strip.grid import record_grid_studies
from crackecho.learning.classifiers.strip.methods import METHODS, SVM_METHODS, MethodConfig
from crackecho.learning.classifiers.strip.studies import run_studies
from crackecho.learning.classifiers.strip.tables import (
    build_accuracy_table,
    build_auc_table,
    build_ranking_table,
)
from crackecho.learning.search import open_storage
from crackecho.signals.signal import Signal
from crackecho.waves.strip.solver import StripSolver

DATASET_CONFIG = StripDatasetConfig(
    shapes=("notch",),
    sizes=(2e-3, 6e-3, 12e-3),
    angles=(np.pi / 2,),
    variation=Variation(cases_per_class=16),
    duration=280e-6,
    noise_db=(120, 90),
    train_per_class=8,
    test_per_class=8,
    noise_seeds=2,
)
METHOD_CONFIG = MethodConfig(c=(1, 1000), gamma=(0.1,), folds=2, neighbours=3)


def run_in_process(dataset):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOKY_MAX_CPU_COUNT", "1")
        return run_studies(dataset, METHOD_CONFIG, stored_noise_db=120)


@pytest.fixture(scope="module")
def dataset():
    all_tasks = build_dataset(DATASET_CONFIG)
    return replace(all_tasks, tasks={"size": all_tasks.tasks["size"]})


@pytest.fixture(scope="module")
def results(dataset):
    return run_in_process(dataset)


def test_every_method_is_accurate_at_low_noise(results, dataset):
    table = build_accuracy_table(results, dataset).query("noise_db == 120")
    assert table["task"].unique().tolist() == ["size", "weld", "no-weld"]
    assert table["method"].unique().tolist() == list(METHODS)
    assert (table[["accuracy_percent", "ceiling_percent"]] > 95).all(axis=None)
    assert build_auc_table(results).query("noise_db == 120")["auc"].tolist() == [1] * 6
    ranking = build_ranking_table(results).query("noise_db == 120")
    assert ranking.set_index("feature")["rank"]["Cor"] == 10


def test_one_optuna_study_per_task_and_method_also_after_a_rerun(results, tmp_path):
    storage = open_storage(tmp_path / "optuna.db")
    for _ in range(2):
        record_grid_studies(results.grid_scores, storage, "strip")
    names = optuna.get_all_study_names(storage)
    for method, name in zip(SVM_METHODS, names, strict=True):
        study = optuna.load_study(study_name=name, storage=storage)
        rows = results.grid_scores[results.grid_scores["method"] == method]
        assert name.startswith(f"strip-size-{method}-")
        assert study.metric_names == ["cv_balanced_accuracy"]
        assert [trial.params["c"] for trial in study.trials] == [1, 1000]
        expected = rows.groupby("c")["score"].mean().tolist()
        assert [trial.value for trial in study.trials] == pytest.approx(expected)


def test_no_method_is_trained_on_clean_or_test_records(dataset):
    noisy = dataset.noisy[:1].copy()
    noisy[:, :, :, :8] = np.random.default_rng(0).normal(0, 1e-6, noisy[:, :, :, :8].shape)
    uninformative = replace(dataset, noisy=noisy, noise_db=[120])
    table = build_accuracy_table(run_in_process(uninformative), uninformative)
    assert (table.query("task == 'size'")["accuracy_percent"] <= 60).all()
    assert (table["ceiling_percent"] == 100).all()


def test_stored_classifier_reads_the_solvers_signal(results, dataset, tmp_path):
    save_classifier(results.classifiers["size"], tmp_path)
    classifier, config = load_classifier(tmp_path), DATASET_CONFIG
    solver = StripSolver(config.strip, config.duration)
    strain = solver.strain(config.states["notch 12 mm"], config.times)
    records = classifier.window.extract_record(Signal(strain[:, 0], config.dt), "f")[None]
    assert classifier.classify(records)[0].tolist() == ["notch 12 mm"]
    assert not any(classifier.explain_novelty(dataset.split_task("size", 120, 1)[1].records))
    assert "polarity" in classifier.explain_novelty(-records)[0]
