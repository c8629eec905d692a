import numpy as np
import pytest

from crackecho.learning.classifiers import novelty
from crackecho.learning.classifiers.fitting import fit_labelled
from crackecho.learning.classifiers.labelled import read_labelled
from crackecho.learning.classifiers.stored import load_classifier
from crackecho.signals.readers import Reading

EARLY_GROUPS = [*(f"block{n}" for n in range(1, 6)), "step1", "step2", "step3"]


def draw_noise(records):
    return np.random.default_rng(0).normal(0, records.std(axis=1, keepdims=True), records.shape)


FAULTS = {
    "reversed polarity": (np.negative, "polarity reversed"),
    "gain 0.1": (lambda records: 0.1 * records, "gain"),
    "gain 0.5": (lambda records: 0.5 * records, "gain"),
    "gain 2": (lambda records: 2 * records, "gain"),
    "gain 10": (lambda records: 10 * records, "gain"),
    "noise alone": (draw_noise, "noise"),
    "added noise": (lambda records: records + draw_noise(records) / 2, "noise"),
    "flat line": (lambda records: 1e-4 * draw_noise(records), "probe"),
    "other echo times": (lambda records: np.roll(records, 150, axis=1), "structure"),
}


@pytest.fixture(scope="module")
def pipe(shared):
    return read_labelled(shared / "measured/pipe/manifest.csv", Reading())


@pytest.fixture(scope="module")
def is_early(pipe):
    return np.isin(pipe.group_names, EARLY_GROUPS)


@pytest.fixture(scope="module")
def early_classifier(pipe, is_early, build_labelled):
    columns = (pipe.records, pipe.labels, pipe.groups)
    return fit_labelled(build_labelled(*(column[is_early] for column in columns))).classifier


@pytest.fixture(scope="module")
def version_1_classifier(shared):
    return load_classifier(shared / "released/0.1.0/classifier")


def count_refusals(classifier, records, keyword=""):
    return sum(bool(reason) and keyword in reason for reason in classifier.explain_novelty(records))


def test_records_from_later_days_are_rarely_refused(pipe, is_early, early_classifier):
    later, labels = pipe.records[~is_early], pipe.labels[~is_early]
    assert count_refusals(early_classifier, later[labels == "healthy"]) == 0
    assert count_refusals(early_classifier, later) < 0.05 * len(later)


@pytest.mark.parametrize("fault", FAULTS)
def test_faulty_records_are_refused_with_the_reason(pipe, early_classifier, fault):
    apply_fault, keyword = FAULTS[fault]
    records = apply_fault(pipe.records)
    assert count_refusals(early_classifier, records) == len(records)
    assert count_refusals(early_classifier, records, keyword) > 0.95 * len(records)


def test_version_1_accepts_its_training_records(pipe, version_1_classifier):
    assert count_refusals(version_1_classifier, pipe.records) == 0


@pytest.mark.parametrize(
    "fault", ["reversed polarity", "gain 0.1", "gain 10", "noise alone", "flat line"]
)
def test_version_1_refuses_faults_that_show_in_its_features(pipe, version_1_classifier, fault):
    apply_fault, keyword = FAULTS[fault]
    records = apply_fault(pipe.records[pipe.labels == "healthy"])
    assert count_refusals(version_1_classifier, records, keyword) == len(records)


def test_noise_is_accepted_where_a_class_is_noise(build_labelled, echo):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    train, test = rng.normal(labels[:, None] * echo, 0.1, (2, 60, 128))
    classifier = fit_labelled(build_labelled(train, labels, np.arange(60) // 20)).classifier
    assert count_refusals(classifier, test) <= 1
    assert count_refusals(classifier, -test[labels == 1], "polarity") == 30


def test_reference_subset_represents_the_whole_training_set(build_labelled, echo, monkeypatch):
    monkeypatch.setattr(novelty, "MAX_REFERENCES", 50)
    rng, labels = np.random.default_rng(0), np.arange(150) % 2
    records = rng.normal([np.roll(echo, rng.integers(10)) for _ in labels], 0.02)
    fit = fit_labelled(build_labelled(records, labels, np.arange(150) % 3))
    assert np.count_nonzero(fit.novelty_reasons) <= 0.03 * len(labels)
