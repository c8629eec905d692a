"""The calibration's output files: scales, metrics, tables and plots."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter

from crackecho.evaluation.calibration_study import CalibrationStudy
from crackecho.evaluation.detection import compute_detection_depths
from crackecho.evaluation.predictions import select_estimates, select_signals
from crackecho.evaluation.rig_calibration import RigCalibration
from crackecho.reporting.figures import save_figure
from crackecho.runtime.files import write_csv, write_json

_LEVEL_TITLES = {
    "beam": "Beam stated",
    "length": "Length alone",
    "thickness": "Metal and thickness",
    "nothing": "Nothing stated",
}
_ERROR_LABELS = {"location": "Location error (mm)", "size": "Size error (points)"}
_GRADE_COLORS = {"right": "C2", "partial": "C0", "inconclusive": "0.75", "wrong": "C3"}
_DEPTH_BIN_COUNT = 10


def write_calibration(
    study: CalibrationStudy, directory: Path, rigs: RigCalibration | None = None
) -> None:
    """The files of the other `rigs` start with "rig_", and their levels join the metrics."""
    metrics: dict[str, object] = {"simulated": True}
    for prefix, results in (("", study), ("rig_", rigs)):
        if results:
            scales = {level: scale._asdict() for level, scale in results.scales.items()}
            write_json(directory / f"{prefix}interval_scales.json", scales)
            write_csv(directory / f"{prefix}predictions.csv", results.predictions)
            metrics |= results.compute_metrics()
    write_json(directory / "metrics.json", metrics)
    write_csv(directory / "detection.csv", study.detections)
    save_figure(plot_errors(study.predictions), directory / "results.png")
    detection_figure = plot_detection(study.detections, study.detection_curve)
    save_figure(detection_figure, directory / "detection.png")


def plot_errors(predictions: pd.DataFrame) -> Figure:
    """A row for each level: the errors and the grades, by family."""
    families = pd.Index(sorted(predictions["family"].unique()))
    levels = predictions.groupby("level", sort=False)
    figure = Figure(figsize=(11, 0.7 + 2.9 * len(levels)), layout="constrained")
    grid = figure.subplots(len(levels), 3, sharex="col", sharey=True, squeeze=False)
    rng = np.random.default_rng(0)
    for (*error_axes, grade_axes), (level, rows) in zip(grid, levels, strict=True):
        for axes, (quantity, label) in zip(error_axes, _ERROR_LABELS.items(), strict=True):
            estimates = select_estimates(rows, quantity)
            errors, covered = estimates["estimate"] - estimates["truth"], estimates["is_covered"]
            heights = families.get_indexer(estimates["family"]) + rng.uniform(
                -0.3, 0.3, len(errors)
            )
            axes.scatter(errors[covered], heights[covered], 3, "0.35", label="within the interval")
            axes.scatter(errors[~covered], heights[~covered], 9, "C1", label="outside it")
            axes.set_xscale("symlog", linthresh=1)
            axes.update_datalim([(-10, 0), (10, 0)])  # so that the ticks show a logarithmic axis
            axes.xaxis.set_major_formatter("{x:g}")
            axes.set(xlabel=label)
        signals = select_signals(rows)
        shares = 100 * pd.crosstab(signals["family"], signals["grade"], normalize="index")
        shares = shares.reindex(families, columns=list(_GRADE_COLORS), fill_value=0)
        offsets = shares.cumsum(axis=1) - shares
        for grade, color in _GRADE_COLORS.items():
            grade_axes.barh(families, shares[grade], left=offsets[grade], color=color, label=grade)
        grade_axes.set(xlabel="Signals (%)", xlim=(0, 100))
        error_axes[0].set_ylabel(f"{_LEVEL_TITLES[level]} (simulated)")
    for axes in grid.flat:
        axes.label_outer()
    handles = [*grid[0, 0].collections, *grid[0, 2].containers]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    return figure


def plot_detection(detections: pd.DataFrame, curve: pd.DataFrame) -> Figure:
    """`curve` is from `fit_detection_curve`. The binned shares show how well it fits."""
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    depths, hits = detections["size_truth"], detections["is_detected"].astype(float)
    axes.plot(depths, hits, "|", color="0.5", label="hits and misses")
    bins = pd.cut(np.log(depths), _DEPTH_BIN_COUNT)
    axes.plot(depths.groupby(bins).mean(), hits.groupby(bins).mean(), "ko", label="binned share")
    axes.plot("depth_percent", "probability", "C0", data=curve, label="logistic fit")
    axes.plot("depth_percent", "lower_bound", "C0--", data=curve, label="lower 95 % bound")
    if depth := compute_detection_depths(curve)["a90_95_percent"]:
        axes.axvline(depth, color="C3", linewidth=1, label=f"a90/95 = {depth:.1f} %")
    axes.axhline(0.9, color="0.8", linewidth=1, zorder=0)
    axes.set(xscale="log", xlabel="Notch depth (%)", ylabel="Probability of detection")
    axes.set_xticks([2, 3, 5, 10, 20, 30], ["2", "3", "5", "10", "20", "30"])
    axes.xaxis.set_minor_formatter(NullFormatter())
    axes.set_title(f"Single notches, beam stated (simulated, n = {len(depths)})")
    axes.legend(loc="center right")
    return figure
