"""The figure and the worst cases of one beam study."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from crackecho.datasets.beam.cases import TARGETS, get_sections

_MAX_BEAM_GROUPS = 24
_VALUE_LABELS = ("location (mm)", "depth (%)")
RMSE_COLUMNS = ["location_rmse_mm", "depth_rmse_points"]
RMSE_LABELS = ("Location RMSE (mm)", "Depth RMSE (points)")


def select_worst_cases(predictions: pd.DataFrame, count: int = 3) -> pd.DataFrame:
    """Return the `count` rows with the largest location errors, then those for depth."""
    errors = _compute_errors(predictions).abs()
    indices = [errors[target].nlargest(count).index for target in TARGETS]
    worst_cases = predictions.loc[pd.unique(np.concatenate(indices))]
    return worst_cases.filter(regex="case|material|thickness|section|location|depth|snr")


def plot_study(predictions: pd.DataFrame, histories: Mapping[str, pd.DataFrame]) -> Figure:
    """Plot predicted against true values, the loss curves, and a row of RMSEs for each target."""
    figure = Figure(figsize=(11, 8.4), layout="constrained")
    (*scatter_axes, loss_axes), *rmse_rows = figure.subplots(3, 3, height_ratios=[3, 2, 2])
    for axes, target, label in zip(scatter_axes, TARGETS, _VALUE_LABELS, strict=True):
        for material, rows in predictions.groupby("material"):
            axes.scatter(rows[target], rows[f"predicted_{target}"], 5, label=material)
        minimum = predictions[target].min()
        axes.axline((minimum, minimum), slope=1, color="black", linewidth=0.6)
        axes.set(xlabel=f"True {label}", ylabel=f"Predicted {label}")
    scatter_axes[0].legend(markerscale=2)
    _plot_losses(loss_axes, histories)

    squared_errors = _compute_errors(predictions) ** 2
    for column, (group_label, groups) in enumerate(_build_groupings(predictions).items()):
        rmse = squared_errors.groupby(groups, observed=True).mean() ** 0.5
        for row, target, label in zip(rmse_rows, TARGETS, RMSE_LABELS, strict=True):
            row[column].bar(rmse.index.astype(str), rmse[target], color="#4a6785")
            row[column].set_ylabel(label)
        rmse_rows[0][column].tick_params(labelbottom=False)
        rmse_rows[1][column].tick_params(axis="x", labelrotation=90)
        rmse_rows[1][column].set_xlabel(group_label)
    return figure


def _plot_losses(axes: Axes, histories: Mapping[str, pd.DataFrame]) -> None:
    """Plot every model's validation loss, and the first model's training loss."""
    for index, (model, history) in enumerate(histories.items()):
        axes.semilogy(history["epoch"], history["validation_loss"], f"C{index}", label=model)
        if index == 0:
            axes.semilogy(history["epoch"], history["train_loss"], "C0:", label="its training loss")
    axes.set(xlabel="Epoch", ylabel="Validation loss")
    axes.locator_params(axis="x", integer=True)
    axes.legend(fontsize=7, ncols=2)


def _build_groupings(predictions: pd.DataFrame) -> dict[str, pd.Categorical]:
    beams = predictions["material"] + predictions["thickness_mm"].map(" {:g}".format).replace(
        " nan", ""
    )
    if beams.nunique() > _MAX_BEAM_GROUPS:  # On the bench, every beam has its own thickness.
        beams = predictions["material"]
    beams += np.where(get_sections(predictions) == "rod", " rod", "")
    groupings = {
        "Material and thickness (mm)": pd.Categorical(beams, beams.unique()),
        "Depth (%)": _bin_values(predictions["depth_percent"], 5),
    }
    if "snr_db" in predictions:
        return groupings | {"Signal-to-noise ratio (dB)": _bin_values(predictions["snr_db"], 10)}
    return groupings | {"Location (mm)": _bin_values(predictions["location_mm"], 100)}


def _bin_values(values: pd.Series, width: float) -> pd.Categorical:
    """Label each value with its bin. Only a noise-free signal's ratio is infinite."""
    return pd.Categorical(width * np.floor(values / width)).rename_categories(
        lambda edge: f"{edge:g}–{edge + width:g}" if np.isfinite(edge) else "no noise"
    )


def _compute_errors(predictions: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {target: predictions[f"predicted_{target}"] - predictions[target] for target in TARGETS}
    )
