"""Plotting a confusion matrix."""

import numpy as np
from matplotlib.axes import Axes


def draw_confusion(axes: Axes, counts: np.ndarray, labels: list[str], title: str) -> None:
    """Draw `counts` (truth, predicted), with each cell as a percentage of its row.

    scikit-learn's ConfusionMatrixDisplay would import pyplot, and print every zero.
    """
    percentages = 100 * counts / counts.sum(axis=1, keepdims=True)
    axes.imshow(percentages, "Blues", vmin=0, vmax=100)
    for row, column in zip(*np.nonzero(percentages > 0.5), strict=True):
        value = percentages[row, column]
        colour = "white" if value > 55 else "black"
        axes.text(column, row, f"{value:.0f}", color=colour, ha="center", va="center", fontsize=8)
    ticks, names = range(len(labels)), [label[:30] for label in labels]
    axes.set_xticks(ticks, names, rotation=45, ha="right", fontsize=8, parse_math=False)
    axes.set_yticks(ticks, names, fontsize=8, parse_math=False)
    axes.set(xlabel="Predicted (% of the row)", ylabel="Truth")
    axes.set_title(title, fontsize=10)
