"""Plots of the strip studies."""

import math

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from crackecho.datasets.strip.config import INTACT, WELDED
from crackecho.datasets.strip.storage import StripDataset
from crackecho.reporting.confusion import draw_confusion
from crackecho.signals.features import build_paper_features

FEATURE_PAIRS = [("Amp", "RMS"), ("Frq", "Cor"), ("W_1", "W_2")]


def _create_panels(
    count: int, columns: int, size: tuple[float, float]
) -> tuple[Figure, list[Axes]]:
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(columns * size[0], rows * size[1]), layout="constrained")
    return figure, [figure.add_subplot(rows, columns, index + 1) for index in range(count)]


def plot_echoes(dataset: StripDataset) -> Figure:
    figure, panels = _create_panels(4, 1, (11, 2.1))
    times = np.arange(dataset.clean.shape[1]) * dataset.dt * 1e6
    for state in (WELDED, dataset.reference, INTACT):
        panels[0].plot(times, dataset.clean[dataset.states.index(state), :, 0] * 1e6, label=state)
    window = times[slice(*dataset.window)]
    panels[0].axvspan(window[0], window[-1], color="0.92", label="window")
    for axes, task in zip(panels[1:], ("size", "type", "orientation"), strict=True):
        for state in dataset.tasks[task]:
            axes.plot(window, dataset.get_echo(state) * 1e6, label=state)
    for axes in panels:
        axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, frameon=False)
        axes.margins(x=0)
        for line in axes.lines:
            line.set_linewidth(0.9)
    figure.supxlabel("Time (µs)")
    figure.supylabel("Sensor A, on the paper's scale (× 10⁻⁶)")
    return figure


def plot_accuracy(table: pd.DataFrame) -> Figure:
    figure, panels = _create_panels(table["task"].nunique(), 4, (3.1, 3.2))
    for axes, (task, rows) in zip(panels, table.groupby("task", sort=False), strict=True):
        for index, (method, method_rows) in enumerate(rows.groupby("method", sort=False)):
            axes.plot(
                method_rows["noise_db"],
                method_rows["accuracy_percent"],
                ".-",
                c=f"C{index}",
                label=method,
            )
        axes.plot(method_rows["noise_db"], method_rows["ceiling_percent"], "k--", label="ceiling")
        paper = rows[rows["method"] == "svm-selected"]
        axes.plot(paper["noise_db"], paper["published_percent"], "k*", label="paper's svm-selected")
        axes.set(title=task, xlabel="Noise level (dB)", ylim=(0, 103))
        axes.grid(alpha=0.3)
    figure.supylabel("Accuracy (%)")
    figure.legend(
        *panels[0].get_legend_handles_labels(), loc="lower right", bbox_to_anchor=(0.97, 0.08)
    )
    return figure


def plot_confusions(counts: pd.DataFrame, dataset: StripDataset, noise_db: float) -> Figure:
    """Plot each task's confusion matrix at `noise_db`. `counts` holds the rows of one method."""
    figure, panels = _create_panels(len(dataset.tasks), 3, (4.6, 4.6))
    for axes, (task, states) in zip(panels, dataset.tasks.items(), strict=True):
        rows = counts[(counts["task"] == task) & (counts["noise_db"] == noise_db)]
        matrix = rows.pivot_table("count", "truth", "predicted", "sum")
        square = matrix.reindex(index=states, columns=states).fillna(0).to_numpy()
        names = [state.removeprefix("notch ") if task != "type" else state for state in states]
        draw_confusion(axes, square, names, f"{task} at {noise_db:g} dB")
    return figure


def plot_roc_curves(detections: pd.DataFrame, areas: pd.DataFrame) -> Figure:
    groups = detections.sort_values("against", kind="stable").groupby(
        ["against", "method"], sort=False
    )
    figure, panels = _create_panels(len(groups), detections["method"].nunique(), (3.7, 3.5))
    auc = areas.set_index(["against", "method", "noise_db"])["auc"]
    false_rates = np.linspace(0, 1, 201)
    for axes, ((against, method), rows) in zip(panels, groups, strict=True):
        for noise_db, level in rows.groupby("noise_db", sort=False):
            curves = (
                roc_curve(run["damaged"].astype(bool), run["score"])
                for _, run in level.groupby("seed")
            )
            true_rates = np.mean([np.interp(false_rates, *curve[:2]) for curve in curves], axis=0)
            label = f"{noise_db:g} dB: AUC {auc[against, method, noise_db]:.3f}"
            axes.plot([0, *false_rates], [0, *true_rates], label=label)
        axes.plot([0, 1], [0, 1], ":", color="0.6")
        axes.set_title(f"Intact against {against}: {method}", fontsize=10)
        axes.legend(fontsize=8, loc="lower right")
    figure.supxlabel("False positive rate")
    figure.supylabel("True positive rate")
    return figure


def plot_features(dataset: StripDataset, noise_db: float) -> Figure:
    """Plot features of seed 0's test records; the wavelets are selected on its training records."""
    tasks = ("size", "type", "orientation")
    figure, panels = _create_panels(len(tasks) * len(FEATURE_PAIRS), len(FEATURE_PAIRS), (4, 3.2))
    for task, row in zip(tasks, np.reshape(np.array(panels), (len(tasks), -1)), strict=True):
        train, test = dataset.split_task(task, noise_db, 0)
        union = build_paper_features(dataset.get_baseline(noise_db), 2).fit(
            train.records, train.labels
        )
        values = pd.DataFrame(union.transform(test.records), columns=union.get_feature_names_out())
        for axes, (x, y) in zip(row, FEATURE_PAIRS, strict=True):
            for state in dataset.tasks[task]:
                axes.scatter(x, y, 8, data=values[test.labels == state], label=state)
            axes.set(xlabel=x, ylabel=y, title=f"{task} at {noise_db:g} dB")
            axes.ticklabel_format(scilimits=(-2, 3))
        row[-1].legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, frameon=False)
    return figure
