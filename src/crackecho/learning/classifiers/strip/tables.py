"""The strip studies' results as tables, averaged over noise seeds."""

import pandas as pd
from sklearn.metrics import roc_auc_score

from crackecho.datasets.strip.storage import StripDataset
from crackecho.learning.classifiers.strip.studies import CEILING, KEY_COLUMNS, StripResults


def build_accuracy_table(results: StripResults, dataset: StripDataset) -> pd.DataFrame:
    """Accuracy by task, method and noise level: its mean and deviation over seeds, and ceiling."""
    counts = results.counts.assign(correct=lambda t: t["count"] * (t["truth"] == t["predicted"]))
    by_seed = counts.groupby([*KEY_COLUMNS, "seed"], sort=False)[["correct", "count"]].sum()
    by_seed["percent"] = 100 * by_seed["correct"] / by_seed["count"]
    table = by_seed.groupby(KEY_COLUMNS, sort=False).agg(
        accuracy_percent=("percent", "mean"),
        accuracy_sd_points=("percent", "std"),
        n_seeds=("percent", "size"),
        n_test_per_seed=("count", "first"),
    )
    ceilings = table["accuracy_percent"].xs(CEILING, level="method").rename("ceiling_percent")
    table = (
        table.drop(CEILING, level="method").reset_index().join(ceilings, on=["task", "noise_db"])
    )
    table.insert(4, "ceiling_percent", table.pop("ceiling_percent"))
    return table.assign(true_snr_db=table["noise_db"].map(dataset.compute_true_snr_db))


def build_auc_table(results: StripResults) -> pd.DataFrame:
    """The area under the ROC curve of intact against each small notch, as a mean over seeds."""
    keys = ["against", "method", "noise_db"]
    by_seed = results.detections.groupby([*keys, "seed"], sort=False)
    areas = by_seed.apply(lambda rows: roc_auc_score(rows["damaged"].astype(bool), rows["score"]))
    return areas.groupby(keys, sort=False).mean().rename("auc").reset_index()


def build_ranking_table(results: StripResults) -> pd.DataFrame:
    """Relief-F's mean weight and its rank, for each task, noise level and feature."""
    groups = results.weights.groupby(["task", "noise_db", "feature"], sort=False)
    table = groups["weight"].mean().reset_index()
    ranks = table.groupby(["task", "noise_db"])["weight"].rank(method="first", ascending=False)
    return table.assign(rank=ranks.astype(int))
