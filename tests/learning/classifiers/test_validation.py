import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import beta

from crackecho.learning.classifiers.validation import (
    build_grouped_folds,
    estimate_accuracy_interval,
    select_balanced_subset,
)


@given(st.lists(st.integers(2, 9), min_size=2, max_size=4), st.integers(0, 99))
def test_folds_keep_groups_whole_and_train_on_every_class(group_counts, seed):
    rng = np.random.default_rng(seed)
    group_labels = rng.permutation(np.repeat(np.arange(len(group_counts)), group_counts))
    groups = np.repeat(np.arange(len(group_labels)), rng.integers(1, 30, len(group_labels)))
    folds = build_grouped_folds(group_labels[groups], groups)
    assert sorted(np.concatenate([test for _, test in folds])) == list(range(len(groups)))
    for train, test in folds:
        assert not set(groups[train]) & set(groups[test])
        assert set(group_labels[groups[train]]) == set(group_labels)


def test_subset_keeps_a_rare_class_and_every_group():
    groups = np.repeat(np.arange(6), [900, 50, 50, 4, 4, 4])
    labels = groups >= 3
    subset = select_balanced_subset(labels, groups, 102)
    assert np.bincount(groups[subset]).tolist() == [30, 30, 30, 4, 4, 4]
    assert len(select_balanced_subset(labels, groups, len(groups))) == len(groups)


def test_interval_depends_on_the_number_of_groups_not_of_repeated_shots():
    groups = np.arange(12)
    labels = groups % 2
    single = estimate_accuracy_interval(labels, labels, groups)
    repeated = estimate_accuracy_interval(*np.repeat([labels, labels, groups], 50, axis=1))
    recalls = beta(6.5, 0.5).rvs((2, 100_000), random_state=0)  # Jeffreys posterior of 6 out of 6
    assert single == pytest.approx((np.quantile(recalls.mean(axis=0), 0.025), 1), abs=0.02)
    assert repeated == pytest.approx(single)


@pytest.mark.parametrize("accuracy", [0.5, 0.9])
def test_interval_covers_the_true_accuracy_when_errors_cluster_in_groups(accuracy):
    rng, groups = np.random.default_rng(0), np.repeat(np.arange(16), 20)
    labels, intervals = groups < 6, []
    for _ in range(100):
        is_correct = rng.random(len(groups)) < rng.beta(accuracy, 1 - accuracy, 16)[groups]
        intervals.append(estimate_accuracy_interval(labels, labels == is_correct, groups))
    lower, upper = np.transpose(intervals)
    assert np.mean((lower <= accuracy) & (accuracy <= upper)) >= 0.9
    assert np.mean(upper - lower) < 0.4
