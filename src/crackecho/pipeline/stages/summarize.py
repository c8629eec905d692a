"""The stage that gathers the scores of a series of studies, and plots them."""

import pandas as pd

from crackecho.pipeline.params import Params
from crackecho.reporting.figures import save_figure
from crackecho.reporting.series import build_series_table, plot_series
from crackecho.runtime.files import write_csv, write_json


def summarize_series(params: Params, name: str) -> None:
    members = params.series[name]
    key = next(iter(members.values())).key
    scores = {
        member.label: pd.read_csv(params.reports / "studies" / study / "scores.csv")
        for study, member in members.items()
    }
    table = build_series_table(scores, key)
    metrics = {
        model: rows.set_index(key).filter(like="rmse").to_dict("index")
        for model, rows in table.groupby("model", sort=False)
    }
    output_directory = params.reports / "series" / name
    write_json(output_directory / "metrics.json", metrics)
    write_csv(output_directory / "scores.csv", table, "%.5g")
    save_figure(plot_series(table, key), output_directory / "results.png")
