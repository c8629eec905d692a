"""The figure of one model's search, from its entry in search.json."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure


def exceeds_seed_noise(search: Mapping[str, Any]) -> bool:
    """Return whether retraining showed that the trials differ by more than seeds do."""
    return bool(search["check"] and search["check"]["exceeds_seed_noise"])


def plot_search(search: Mapping[str, Any]) -> Figure:
    """Plot the trials, any retraining check, and the importances if they exceed seed noise."""
    panels = [_plot_trials]
    if search["check"]:
        panels.append(_plot_retraining_check)
    if exceeds_seed_noise(search) and search["importances"]:
        panels.append(_plot_importances)
    figure = Figure(figsize=(3 + 3 * len(panels), 3.8), layout="constrained")
    for plot_panel, axes in zip(
        panels, figure.subplots(1, len(panels), squeeze=False)[0], strict=True
    ):
        plot_panel(axes, search)
    return figure


def _plot_trials(axes: Axes, search: Mapping[str, Any]) -> None:
    styles: dict[str, Any] = {"complete": {"color": "C0", "zorder": 3}, "pruned": {"color": "0.7"}}
    for trial in search["trials"]:
        epochs, state = range(1, len(trial["values"]) + 1), trial["state"]
        axes.semilogy(epochs, trial["values"], ".-", linewidth=0.8, label=state, **styles[state])
    handles, labels = axes.get_legend_handles_labels()
    handle_by_label = dict(zip(labels, handles, strict=True))
    axes.legend(handle_by_label.values(), handle_by_label.keys(), title="Trials")
    axes.locator_params(axis="x", integer=True)
    axes.set(xlabel="Epoch", ylabel=search["objective"])


def _plot_retraining_check(axes: Axes, search: Mapping[str, Any]) -> None:
    retrained, seed_values = search["check"]["retrained"], search["check"]["seed_values"]
    for trial in retrained:
        point = (trial["search_value"], trial["full_value"])
        axes.plot(*point, "C0o")
        axes.annotate(trial["number"], point, (4, 4), textcoords="offset points", fontsize=8)
    axes.axhspan(min(seed_values), max(seed_values), color="0.85", label="one trial, several seeds")
    axes.legend(fontsize=8)
    axes.margins(0.12)
    axes.set(xlabel="Objective in the search", ylabel="Objective after a full training")


def _plot_importances(axes: Axes, search: Mapping[str, Any]) -> None:
    importances = pd.Series(search["importances"]).sort_values()
    axes.barh(importances.index, importances)
    axes.set_xlabel("Importance")
