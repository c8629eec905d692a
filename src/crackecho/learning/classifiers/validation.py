"""Grouped cross-validation folds, and a confidence interval for the score that they give."""

import numpy as np
import pandas as pd

from crackecho.runtime.errors import InputError

type Fold = tuple[np.ndarray, np.ndarray]  # training indices, test indices

MAX_FOLDS = 5
CONFIDENCE_LEVEL = 0.95
_BOOTSTRAP_DRAWS = 2000


def build_grouped_folds(labels: np.ndarray, groups: np.ndarray) -> list[Fold]:
    """Split whole groups into 2 to `MAX_FOLDS` folds whose training sets hold every class.

    Each class's groups are assigned round-robin, rarest class first. StratifiedGroupKFold balances
    record counts instead, and can leave a class out of a training set when groups mix classes.
    """
    class_indices, group_indices = (
        np.unique(column, return_inverse=True)[1] for column in (labels, groups)
    )
    has_class = np.zeros((class_indices.max() + 1, group_indices.max() + 1), bool)
    has_class[class_indices, group_indices] = True
    group_counts = has_class.sum(axis=1)
    fold_count = int(np.clip(group_counts.min(), 2, MAX_FOLDS))
    fold_of_group = np.full(has_class.shape[1], -1)
    for in_class in has_class[np.argsort(group_counts, kind="stable")]:
        for group in np.flatnonzero(in_class & (fold_of_group < 0)):
            assigned = fold_of_group[in_class & (fold_of_group >= 0)]
            fold_of_group[group] = np.bincount(assigned, minlength=fold_count).argmin()
    test_masks = [fold_of_group[group_indices] == fold for fold in range(fold_count)]
    for is_test in test_masks:
        if missing := set(labels.tolist()) - set(labels[~is_test].tolist()):
            raise InputError(
                f"the class {min(missing)!r} is in too few groups to appear in the training set "
                "of every fold; record it in more groups"
            )
    return [(np.flatnonzero(~is_test), np.flatnonzero(is_test)) for is_test in test_masks]


def select_balanced_subset(labels: np.ndarray, groups: np.ndarray, size: int) -> np.ndarray:
    """Return about `size` ascending indices, spread evenly over classes, then over their groups.

    All indices are returned if there are at most `size`. Each class keeps enough for the folds.
    """
    table = pd.DataFrame({"label": labels, "group": groups})
    by_rank_in_group = table.groupby(["label", "group"]).cumcount().sort_values(kind="stable")
    ranks = table.loc[by_rank_in_group.index].groupby("label").cumcount().sort_index().to_numpy()
    if len(ranks) <= size:
        return np.arange(len(ranks))
    return np.flatnonzero(ranks < max(np.sort(ranks)[size], MAX_FOLDS))


def estimate_accuracy_interval(
    labels: np.ndarray, predicted: np.ndarray, groups: np.ndarray
) -> tuple[float, float]:
    """Return a `CONFIDENCE_LEVEL` interval for the balanced accuracy, by a bootstrap of groups.

    It is the Bayesian bootstrap, with a prior of one all-correct and one all-wrong group shared
    among the classes. Without the prior, a few groups without errors would give a width of zero.
    """
    correct = pd.crosstab(groups, labels, labels == predicted, aggfunc="sum").fillna(0).to_numpy()
    sizes = pd.crosstab(groups, labels).to_numpy()
    group_count, class_count = sizes.shape
    rng = np.random.default_rng(0)
    weights = rng.exponential(size=(_BOOTSTRAP_DRAWS, group_count))
    mean_sizes = sizes.sum(axis=0) / np.count_nonzero(sizes, axis=0)
    prior = mean_sizes * rng.gamma(1 / class_count, size=(2, _BOOTSTRAP_DRAWS, class_count))
    recalls = (weights @ correct + prior[0]) / (weights @ sizes + prior.sum(axis=0))
    tail = (1 - CONFIDENCE_LEVEL) / 2
    lower, upper = np.quantile(recalls.mean(axis=1), [tail, 1 - tail])
    estimate = np.mean(correct.sum(axis=0) / sizes.sum(axis=0))
    return float(min(lower, estimate)), float(max(upper, estimate))
