"""The table and the figure of a series: studies that differ in one key."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crackecho.reporting.studies import RMSE_COLUMNS, RMSE_LABELS

_AXIS_LABELS = {
    "train_cases": "Training cases",
    "added_cases": "Held-out cases added to training",
    "leave_one_out": "Held out",
}


def build_series_table(scores: Mapping[str, pd.DataFrame], key: str) -> pd.DataFrame:
    """Return each model's mean RMSEs over seeds, for each label of `scores` in the column `key`.

    "leave_one_out" also gets the label "pooled": the RMSE over all members' test signals.
    """
    rows = pd.concat(scores, names=[key]).reset_index(key).query("method == 'network'")
    table = rows.groupby(["model", key], sort=False)[[*RMSE_COLUMNS, "test_signals"]].mean()
    if key != "leave_one_out":
        return table.reset_index()
    counts = table["test_signals"].groupby("model", sort=False).sum()
    squared_errors = table[RMSE_COLUMNS].pow(2).mul(table["test_signals"], axis=0)
    pooled = squared_errors.groupby("model", sort=False).sum().div(counts, axis=0).pow(0.5)
    pooled = pooled.assign(test_signals=counts, **{key: "pooled"})
    return pd.concat([table.reset_index(), pooled.reset_index()], ignore_index=True)


def plot_series(table: pd.DataFrame, key: str) -> Figure:
    """Plot each RMSE: as bars for "leave_one_out", and otherwise against the number of cases."""
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    for axes, column, label in zip(figure.subplots(1, 2), RMSE_COLUMNS, RMSE_LABELS, strict=True):
        models = table.groupby("model", sort=False)
        for index, (model, rows) in enumerate(models):
            if key == "leave_one_out":
                positions, width = np.arange(len(rows)), 0.8 / models.ngroups
                axes.bar(positions - 0.4 + (index + 0.5) * width, rows[column], width, label=model)
                axes.set_xticks(positions, rows[key])
            else:
                errors = rows[column].set_axis(rows[key].astype(int)).sort_index()
                axes.plot(errors, "o-", label=model)
                axes.set_xscale("symlog", linthresh=errors.index[errors.index > 0][0])
                axes.set_xticks(errors.index, [f"{count:,}" for count in errors.index])
        axes.set(xlabel=_AXIS_LABELS[key], ylabel=label, ylim=(0, None))
    figure.axes[0].legend()
    return figure
