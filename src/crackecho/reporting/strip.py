"""The strip studies' tables and plots, and the context of their report page."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from crackecho.datasets.strip.storage import StripDataset
from crackecho.learning.classifiers.strip.studies import KEY_COLUMNS, StripResults
from crackecho.learning.classifiers.strip.tables import (
    build_accuracy_table,
    build_auc_table,
    build_ranking_table,
)
from crackecho.reporting import strip_figures
from crackecho.reporting.figures import save_figure
from crackecho.reporting.pages import convert_to_records
from crackecho.runtime.files import write_csv

STRIP_TABLE_FILENAME = "strip_studies.csv"
STRIP_DIRECTORY = "strip"


def write_strip_results(
    results: StripResults,
    dataset: StripDataset,
    published: Mapping[str, Mapping[str, Mapping[float, float]]],
    shown_db: float,
    reports: Path,
) -> None:
    """Write the tables and plots under `reports`. Scatter plots and confusions use `shown_db`."""
    table, areas = build_accuracy_table(results, dataset), build_auc_table(results)
    directory = reports / STRIP_DIRECTORY
    table["published_percent"] = [
        published.get(task, {}).get(method, {}).get(noise_db, float("nan"))
        for task, method, noise_db in table[KEY_COLUMNS].itertuples(index=False)
    ]
    write_csv(reports / STRIP_TABLE_FILENAME, table, "%.5g")
    write_csv(directory / "auc.csv", areas, "%.4g")
    write_csv(directory / "feature_ranking.csv", build_ranking_table(results), "%.4g")
    save_figure(strip_figures.plot_echoes(dataset), directory / "echoes.png")
    save_figure(strip_figures.plot_accuracy(table), directory / "accuracy.png")
    save_figure(strip_figures.plot_roc_curves(results.detections, areas), directory / "roc.png")
    save_figure(strip_figures.plot_features(dataset, shown_db), directory / "features.png")
    for method in ("svm-selected", "templates"):
        counts = results.counts[results.counts["method"] == method]
        figure = strip_figures.plot_confusions(counts, dataset, shown_db)
        save_figure(figure, directory / f"confusion_{method}.png")


def build_strip_context(reports: Path) -> dict[str, Any]:
    """Return the context of templates/strip.html, from the files of `write_strip_results`."""
    table = pd.read_csv(reports / STRIP_TABLE_FILENAME)
    ranking = pd.read_csv(reports / STRIP_DIRECTORY / "feature_ranking.csv").query("task == 'size'")
    return {
        "levels": table.drop_duplicates("noise_db").to_dict("records"),
        "seeds": table["n_seeds"].iloc[0],
        "tasks": {
            task: {
                method: convert_to_records(method_rows)
                for method, method_rows in rows.groupby("method", sort=False)
            }
            for task, rows in table.groupby("task", sort=False)
        },
        "ranking": {
            noise_db: rows.sort_values("rank").to_dict("records")
            for noise_db, rows in ranking.groupby("noise_db", sort=False)
        },
    }
