import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from crackecho.learning.classifiers.relief import ReliefF, compute_relief_weights


def draw_unequal_classes():
    rng = np.random.default_rng(0)
    labels = np.repeat(np.arange(13), np.arange(13) + 6)
    means = rng.permutation(13)[labels]
    return rng.normal(np.column_stack([means, means % 2, 0 * means]), 0.2), labels


def compute_reference_weights(features, labels, neighbours):
    scaled, weights = features / np.ptp(features, axis=0), np.zeros(features.shape[1])
    for row, row_label in enumerate(labels):
        for label in set(labels):
            others = [n for n in np.flatnonzero(labels == label) if n != row]
            differences = sorted(np.abs(scaled[others] - scaled[row]), key=sum)[:neighbours]
            prior = np.mean(labels == label) / np.mean(labels != row_label)
            weights += (-1 if label == row_label else prior) * np.mean(differences, axis=0)
    return weights / len(labels)


def test_thirteen_classes_match_the_definition():
    features, labels = draw_unequal_classes()
    assert compute_relief_weights(features, labels, 7) == pytest.approx(
        compute_reference_weights(features, labels, 7)
    )


def test_noise_feature_is_dropped_and_class_names_do_not_matter():
    features, labels = draw_unequal_classes()
    selector = ReliefF(keep=2).fit(features, labels)
    assert selector.get_support().tolist() == [True, True, False]
    renamed = np.array(list("qwertyuiopasd"))[labels]
    assert compute_relief_weights(features, renamed) == pytest.approx(selector.weights_)


def test_constant_feature_has_weight_0_and_perfect_feature_1():
    labels = np.repeat([0, 1], 4)
    assert compute_relief_weights(np.column_stack([labels, np.ones(8)]), labels) == pytest.approx(
        [1, 0]
    )


@given(st.integers(0, 10**6), st.integers(1, 5))
def test_row_order_does_not_matter_with_ties_and_single_row_classes(seed, neighbours):
    rng = np.random.default_rng(seed)
    features, labels = rng.integers(0, 4, (50, 4)) / 10, rng.integers(0, 13, 50)
    order = rng.permutation(50)
    shuffled = compute_relief_weights(features[order], labels[order], neighbours)
    assert shuffled == pytest.approx(
        compute_relief_weights(features, labels, neighbours), abs=1e-12
    )
