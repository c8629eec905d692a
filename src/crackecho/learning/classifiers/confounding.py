"""Detection of labels that the order of the groups predicts, so that drift would score as skill.

A manifest has no time column, and its row order must not matter. The group names and the file
names, sorted naturally (shot2 before shot10), stand in for the order of recording.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score
from sklearn.tree import DecisionTreeClassifier

from crackecho.learning.classifiers.labelled import LabelledRecords

# Labels count as confounded if the order alone predicts them with this balanced accuracy.
MIN_ORDER_ACCURACY = 0.9


def describe_confounding(data: LabelledRecords) -> str | None:
    """Return a warning if the labels are confounded with the order of the groups, else None."""
    for column, names in (("group", data.group_names), ("file", data.files)):
        if not all(names):
            continue
        accuracy = _score_order(_rank_naturally(names), data.labels, data.groups)
        if accuracy >= MIN_ORDER_ACCURACY:
            return (
                f"the labels are confounded with the order of the groups: sorted by {column} name, "
                f"position alone gives a balanced accuracy of {accuracy:.2f}. If that is the order "
                "of recording, drift over time would score as well as a real difference; record "
                "the classes alternately, or several classes in each group"
            )
    return None


def _rank_naturally(names: Sequence[str]) -> np.ndarray:
    padded = [re.sub(r"\d+", lambda match: match[0].zfill(20), name.casefold()) for name in names]
    return np.unique(padded, return_inverse=True)[1]


def _score_order(ranks: np.ndarray, labels: np.ndarray, groups: np.ndarray) -> float:
    """Balanced accuracy of cutting the sequence of groups into one contiguous run per class."""
    positions = pd.Series(ranks).groupby(groups).transform("median").to_numpy()[:, None]
    tree = DecisionTreeClassifier(max_leaf_nodes=len(set(labels)), class_weight="balanced")
    return float(balanced_accuracy_score(labels, tree.fit(positions, labels).predict(positions)))
