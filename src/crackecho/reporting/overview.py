"""A profile's report: a one-screen index.html, and the pages that it links to."""

import json
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from crackecho.datasets.splits import BeamFilter, Selection
from crackecho.learning.design import MAIN_MODEL
from crackecho.reporting.figures import save_figure
from crackecho.reporting.pages import convert_to_records, write_page
from crackecho.reporting.search import exceeds_seed_noise, plot_search
from crackecho.reporting.strip import build_strip_context
from crackecho.reporting.studies import RMSE_COLUMNS

PAGES_DIRECTORY = "pages"
# The titles of the stages whose directory holds metrics.json, and any figures and tables.
_CHECK_TITLES = {"calibration": "Diagnosis", "experiment": "Experiment"}


@dataclass(frozen=True)
class ReportInputs:
    """`table` is from `build_study_table`; `search` is search.json's content.

    `studies` has each study's dataset name and selection. `checks` lists the directories, among
    `calibration` and `experiment`, that this profile writes. `series` lists those in `series`.
    """

    profile: str
    cases_per_beam: int
    table: pd.DataFrame
    studies: Mapping[str, tuple[str, Selection]]
    search: Mapping[str, Any]
    checks: list[str]
    series: Sequence[str] = ()


def build_study_table(
    scores: Mapping[str, pd.DataFrame], published: Mapping[str, Mapping[str, tuple[float, float]]]
) -> pd.DataFrame:
    """Return the mean over seeds for each study, model and method, with the paper's figures."""
    all_scores = pd.concat(scores, names=["study"]).reset_index("study")
    groups = all_scores.drop(columns="seed").groupby(["study", "model", "method"], sort=False)
    deviations = groups[RMSE_COLUMNS].std().add_suffix("_std")
    table = groups.mean().join(deviations).assign(seeds=groups.size()).reset_index()
    table[[f"paper_{column}" for column in RMSE_COLUMNS]] = [
        published.get(study, {}).get(model, (np.nan, np.nan))
        for study, model in zip(table["study"], table["model"], strict=True)
    ]
    return table


def write_report_pages(report_directory: Path, inputs: ReportInputs) -> None:
    """Write index.html and replace `PAGES_DIRECTORY`, from the stages' outputs beside them."""
    pages_directory = report_directory / PAGES_DIRECTORY
    shutil.rmtree(pages_directory, ignore_errors=True)
    checks = {name: _load_check(report_directory, name) for name in inputs.checks}
    checks |= {
        f"series-{name}": _load_check(report_directory, f"series/{name}") for name in inputs.series
    }
    navigation = {"profile": inputs.profile, "checks": checks}

    def write_subpage(template: str, name: str, **values: Any) -> None:
        page_path = pages_directory / f"{name}.html"
        write_page(template, page_path, **navigation, **values)

    studies = [_summarize_study(report_directory, name, inputs) for name in inputs.studies]
    for study in studies:
        write_subpage("report/study.html", f"study-{study['name']}", study=study)
    for name, check in checks.items():
        write_subpage("report/check.html", name, check=check)
    searches = {
        model: {**search, "exceeds_seed_noise": exceeds_seed_noise(search)}
        for model, search in inputs.search["models"].items()
        if search["trials"]
    }
    for model, search in searches.items():
        save_figure(plot_search(search), pages_directory / f"search-{model}.png")
    write_subpage("report/search.html", "search", searches=searches, beams=inputs.search["beams"])
    write_subpage("report/strip.html", "strip", strip=build_strip_context(report_directory))
    write_page(
        "report/index.html",
        report_directory / "index.html",
        **navigation,
        studies=studies,
        cases_per_beam=inputs.cases_per_beam,
        comparisons=_compare_with_paper(pd.DataFrame(study["main"] for study in studies)),
    )


def _summarize_study(report_directory: Path, name: str, inputs: ReportInputs) -> dict[str, Any]:
    dataset, selection = inputs.studies[name]
    rows = inputs.table[inputs.table["study"] == name]
    network_rows = rows[rows["method"] == "network"]
    rmse = network_rows.set_index("model")[RMSE_COLUMNS]
    is_better = rmse < rmse.loc[MAIN_MODEL]
    return {
        "name": name,
        "dataset": dataset,
        "beams": _describe_beams(selection.only),
        "held_out": _describe_beams(selection.held_out),
        "tested_on": _describe_beams(selection.tested_on),
        "main": convert_to_records(network_rows[network_rows["model"] == MAIN_MODEL])[0],
        "rows": convert_to_records(rows),
        "better_models": {
            column.partition("_")[0]: list(rmse.index[is_better[column]]) for column in RMSE_COLUMNS
        },
        "worst_cases": convert_to_records(
            pd.read_csv(report_directory / "studies" / name / "worst.csv")
        ),
    }


def _describe_beams(selectors: tuple[BeamFilter, ...]) -> str:
    """Return text such as "8 mm steel" or "steel; 8 mm"."""
    words = [
        (
            f"{beams.thickness_mm:g} mm" if beams.thickness_mm else "",
            beams.material or "",
            beams.section or "",
        )
        for beams in selectors
    ]
    return "; ".join(" ".join(filter(None, parts)) or "all" for parts in words)


def _compare_with_paper(main_rows: pd.DataFrame) -> dict[str, dict[str, float]]:
    """For each RMSE, count the studies with a published figure, and those with a lower one here."""
    comparisons = {}
    for column in RMSE_COLUMNS:
        rmse = main_rows[[column, f"paper_{column}"]].astype(float)
        comparisons[column] = {
            "published_count": rmse[f"paper_{column}"].count(),
            "lower_count": (rmse[column] < rmse[f"paper_{column}"]).sum(),
            "maximum": rmse.max().max(),
        }
    return comparisons


def _load_check(report_directory: Path, name: str) -> dict[str, Any]:
    """Split metrics.json into its top-level values, and a table with a column for each object."""
    directory = report_directory / name
    metrics = json.loads((directory / "metrics.json").read_bytes())
    is_simulated = metrics.pop("simulated", None)
    columns = {
        key: pd.json_normalize(value, sep=" / ").to_dict("records")[0]
        for key, value in metrics.items()
        if value and isinstance(value, dict)
    }
    return {
        "name": name.replace("/", "-"),
        "directory": name,
        "title": _CHECK_TITLES.get(name, directory.name),
        "is_simulated": is_simulated,
        "scalars": {key: value for key, value in metrics.items() if not isinstance(value, dict)},
        "columns": columns,
        "row_keys": list(dict.fromkeys(key for column in columns.values() for key in column)),
        "figures": sorted(path.name for path in directory.glob("*.png")),
        "tables": sorted(path.name for path in directory.glob("*.csv")),
    }
