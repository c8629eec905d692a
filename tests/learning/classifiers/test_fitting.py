import numpy as np
import pytest
from sklearn.svm import SVC

from crackecho.learning.classifiers import fitting
from crackecho.learning.classifiers.fitting import fit_labelled


def test_near_copies_with_random_labels_score_as_chance_once_grouped(build_labelled):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(100), 3)
    records = rng.normal(rng.normal(size=(100, 128))[groups], 0.01)
    fit = fit_labelled(build_labelled(records, groups % 2, groups))
    assert fit.balanced_accuracy == pytest.approx(0.5, abs=0.15)  # 3 standard errors
    assert fit.balanced_accuracy_interval[0] < 0.5


def test_probabilities_match_the_accuracy(build_labelled, echo):
    rng, labels = np.random.default_rng(0), np.arange(240) % 3
    records = rng.normal(labels[:, None] * echo, 1.5)
    fit = fit_labelled(build_labelled(records, labels, np.arange(240) // 80))
    assert 0.5 < fit.balanced_accuracy < 0.9
    assert fit.probabilities.mean() == pytest.approx(fit.balanced_accuracy, abs=0.08)


def test_a_rare_class_with_a_varying_delay_is_detected(build_labelled, echo):
    rng, labels = np.random.default_rng(0), np.repeat(["common", "rare"], [60, 6])
    echoes = [np.roll(echo, rng.integers(10)) * (1.6 if x == "rare" else 1) for x in labels]
    fit = fit_labelled(build_labelled(rng.normal(echoes, 0.1), labels, np.arange(66) % 3))
    assert fit.balanced_accuracy > 0.9


def test_result_is_independent_of_row_order_names_and_unit(build_labelled, echo, monkeypatch):
    monkeypatch.setattr(fitting, "MAX_TUNING_RECORDS", 30)
    rng, groups = np.random.default_rng(0), np.arange(72) % 8
    labels = groups < 4
    records = rng.normal(labels[:, None] * echo, 1.2)
    expected = fit_labelled(build_labelled(records, labels, groups))
    order, renamed = rng.permutation(72), rng.permutation(8)[groups]
    actual = fit_labelled(build_labelled(1e3 * records[order], labels[order], renamed[order]))
    assert 0.5 < expected.balanced_accuracy < 1
    assert actual.predicted.tolist() == expected.predicted[order].tolist()
    assert actual.probabilities == pytest.approx(expected.probabilities[order], abs=1e-4)
    assert actual.balanced_accuracy_interval == expected.balanced_accuracy_interval


def test_tuning_cost_is_bounded_and_the_final_svm_uses_every_record(
    build_labelled, echo, monkeypatch
):
    tuning_sizes, fit_svc = [], SVC.fit

    def record_fit(svm, inputs, *arguments):
        if svm.kernel == "precomputed":
            tuning_sizes.append(len(inputs))
        return fit_svc(svm, inputs, *arguments)

    monkeypatch.setattr(SVC, "fit", record_fit)
    labels = np.arange(2360) % 20 == 0
    records = np.random.default_rng(0).normal(labels[:, None] * echo, 0.3)
    fit = fit_labelled(build_labelled(records, labels, np.arange(2360) % 3))
    assert max(tuning_sizes) <= fitting.MAX_TUNING_RECORDS
    assert fit.classifier.model["svm"].shape_fit_[0] == 2360
    assert fit.balanced_accuracy > 0.98
