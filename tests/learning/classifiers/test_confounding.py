import numpy as np
import pytest

from crackecho.learning.classifiers.confounding import describe_confounding


@pytest.mark.parametrize(
    ("group_labels", "expected"),
    [
        ("aaaaaaaaabbb", True),  # As text, day10 and day11 would sort before day2.
        ("aaaabbbbcccc", True),
        ("aaaaaaaaaaabbbbbbbbbbba", True),
        ("abababababab", False),
        ("aaabbbaaabbb", False),
    ],
)
def test_labels_that_follow_the_group_order_are_reported(build_labelled, group_labels, expected):
    groups = np.random.default_rng(0).permutation(np.repeat(np.arange(len(group_labels)), 3))
    data = build_labelled(None, np.array(list(group_labels))[groups], groups)
    assert (describe_confounding(data) is not None) == expected


@pytest.mark.parametrize("group_names", [["mon", "tue", "wed", "thu", "fri", "sat"], [""] * 6])
def test_file_names_give_the_order_when_group_names_do_not(build_labelled, group_names):
    data = build_labelled(None, list("aaabbb"), range(6), group_names=group_names)
    assert "sorted by file name" in describe_confounding(data)


def test_groups_that_hold_both_classes_are_not_confounded(build_labelled):
    labels, groups = ["healthy", "damaged"] * 6, np.repeat(np.arange(6), 2)
    files = [f"{label}{group}.csv" for label, group in zip(labels, groups, strict=True)]
    assert describe_confounding(build_labelled(None, labels, groups, files)) is None
