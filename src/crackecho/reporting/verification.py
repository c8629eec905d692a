"""The report that compares the solvers: a page, its plots and its tables."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from crackecho.reporting.figures import save_figure
from crackecho.reporting.pages import write_page
from crackecho.reporting.waves import DISPLACEMENT
from crackecho.runtime.files import write_csv
from crackecho.waves.hobm.verification import (
    CONVERGED,
    PAPER,
    STEPPER,
    WITH_WIDTH,
    Verification,
    filter_to_band,
    get_comparison_band,
)

_COMPARISONS = {
    (STEPPER, PAPER): "Two methods on one mesh, so these should agree.",
    (PAPER, CONVERGED): "The error of the paper's mesh, and of its absorbers where it has them.",
    (WITH_WIDTH, CONVERGED): "The effect of the width, which plane stress omits: a faster wave.",
}
_STYLES = {CONVERGED: "C0-", STEPPER: "C1-", PAPER: "k:", WITH_WIDTH: "C2-"}


def write_verification(result: Verification, output_directory: Path) -> None:
    signals = {
        boundary: {
            solver: filter_to_band(signal, result.setup) for solver, signal in solvers.items()
        }
        for boundary, solvers in result.signals.items()
    }
    differences = [
        {
            "ends": boundary,
            "signal": solver,
            "against": reference,
            "percent": 100
            * np.linalg.norm(solver_signals[solver] - solver_signals[reference])
            / np.linalg.norm(solver_signals[reference]),
            "meaning": meaning,
        }
        for boundary, solver_signals in signals.items()
        for (solver, reference), meaning in _COMPARISONS.items()
        if solver in solver_signals
    ]
    convergence, reflection = pd.DataFrame(result.convergence), pd.DataFrame(result.reflection)
    write_csv(
        output_directory / "differences.csv",
        pd.DataFrame(differences).drop(columns="meaning"),
        "%.3g",
    )
    write_csv(output_directory / "convergence.csv", convergence, "%.3g")
    write_csv(output_directory / "reflection.csv", reflection, "%.4g")
    save_figure(_plot_signals(result.setup.times, signals), output_directory / "signals.png")
    save_figure(_plot_convergence(convergence), output_directory / "convergence.png")
    save_figure(_plot_reflection(reflection), output_directory / "reflection.png")
    write_page(
        "verification.html",
        output_directory / "index.html",
        result=result,
        band=get_comparison_band(result.setup)[1],
        differences=differences,
        convergence=convergence.groupby("series", sort=False)["error_percent"].agg(list).to_dict(),
        energy_error=reflection["energy_error"].max(),
    )


def _plot_signals(times: np.ndarray, signals: dict[str, dict[str, np.ndarray]]) -> Figure:
    figure = Figure(figsize=(10, 9), layout="constrained")
    meshes, widths = (CONVERGED, STEPPER, PAPER), (CONVERGED, WITH_WIDTH)
    panels = [
        *(
            (f"With {boundary}", solver_signals, meshes)
            for boundary, solver_signals in signals.items()
        ),
        ("With free ends: plane stress and 3-D", signals["free ends"], widths),
    ]
    rows = figure.subplots(len(panels), sharex=True)
    for axes, (title, solver_signals, solvers) in zip(rows, panels, strict=True):
        for solver in (name for name in solvers if name in solver_signals):
            axes.plot(
                times * 1e3,
                solver_signals[solver] * 1e12,
                _STYLES[solver],
                label=solver,
                linewidth=0.9,
            )
        axes.set(title=title, ylabel=DISPLACEMENT)
        axes.legend(loc="upper center", ncols=3, fontsize=9)
        axes.margins(x=0, y=0.15)
    rows[-1].set_xlabel("Time (ms)")
    return figure


def _plot_convergence(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    for name, rows in table.groupby("series", sort=False):
        axes.semilogy(rows["level"], rows["error_percent"], "o-", label=name)
    axes.set(xlabel="Refinement level", ylabel="Error of the A0 reflection (%)")
    axes.set_xticks(table["level"].unique())
    axes.grid(alpha=0.3, which="both")
    axes.legend()
    return figure


def _plot_reflection(table: pd.DataFrame) -> Figure:
    figure = Figure(figsize=(7, 4), layout="constrained")
    axes = figure.subplots()
    labels = {
        "converged": "A0, converged mesh",
        "paper_mesh": "A0, paper's mesh",
        "converted_to_s0": "S0, converged mesh (square root of its power fraction)",
    }
    for column, label in labels.items():
        axes.plot(table["depth_percent"], table[column], ".-", label=label)
    axes.set(xlabel="Depth (%)", ylabel="Reflection of an arriving A0 wave", ylim=(0, None))
    axes.grid(alpha=0.3)
    axes.legend()
    return figure
