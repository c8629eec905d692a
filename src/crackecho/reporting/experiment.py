"""The plot of the scored recordings, after the beam paper's Table 10."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crackecho.datasets.beam.cases import TARGETS

UNITS = dict(target.split("_") for target in TARGETS)  # "location": "mm", "depth": "percent"
METHODS = {
    "published": "the paper, on its measured beams",
    "protocol": "the paper's protocol",
    "ours": "crackecho diagnose",
}


def plot_experiment(table: pd.DataFrame, is_simulated: bool) -> Figure:
    """Each beam's APD. The scale is logarithmic above 1 %, as the methods differ widely."""
    figure = Figure(figsize=(11, 6), layout="constrained")
    methods = [method for method in METHODS if f"{method}_location_apd" in table]
    numbers, kind = np.arange(1, len(table) + 1), "simulated" if is_simulated else "measured"
    for axes, target in zip(figure.subplots(2, sharex=True), UNITS, strict=True):
        for index, method in enumerate(methods):
            positions = numbers + (index - (len(methods) - 1) / 2) * 0.28
            label = METHODS[method] + ("" if method == "published" else f" ({kind})")
            axes.bar(positions, table[f"{method}_{target}_apd"], 0.28, label=label)
        axes.set_yscale("symlog", linthresh=1, linscale=0.5)
        axes.set_yticks([0, 1, 3, 10, 30, 100], ["0", "1", "3", "10", "30", "100"])
        axes.set(ylabel=f"APD in {target} (%)", ylim=(0, 200))
    axes.set(xlabel="Beam", xticks=numbers[:: 1 + len(numbers) // 40])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
