"""The report's pages, from made-up scores."""

import json

import numpy as np
import pandas as pd
import pytest

from crackecho.datasets.splits import Selection
from crackecho.reporting import overview
from crackecho.reporting.search import plot_search
from crackecho.reporting.studies import plot_study, select_worst_cases

CHECK = {
    "retrained": [{"number": n, "search_value": n + 1, "full_value": n + 0.5} for n in range(3)],
    "rank_correlation": 1.0,
    "seed_values": [0.5, 0.7],
    "seed_noise": 0.14,
    "trial_spread": 1.0,
}


def build_search(check):
    trials = [
        {"number": 0, "state": "complete", "values": [3.0, 1.0]},
        {"number": 1, "state": "pruned", "values": [4.0]},
    ]
    return {
        "objective": "validation_loss",
        "best": {"network.head": 64},
        "trials": trials,
        "importances": {"network.head": 1.0},
        "check": check,
    }


@pytest.fixture
def predictions():
    """Steel is predicted 8 mm and 0.5 points too high, and brass 2 mm and 0.25 points."""
    cases = pd.DataFrame({"case": range(4), "material": ["steel", "steel", "brass", "brass"]})
    return cases.assign(
        thickness_mm=8,
        location_mm=[100, 300, 500, 700],
        depth_percent=[10, 20, 30, 40],
        snr_db=[35, 45, 45, np.inf],
        predicted_location_mm=[108, 308, 502, 702],
        predicted_depth_percent=[10.5, 20.5, 30.25, 40.25],
    )


@pytest.fixture
def write_pages(tmp_path, predictions, monkeypatch):
    """Return a function that writes a report, less the strip's page, and returns its pages."""
    write_page = overview.write_page
    monkeypatch.setattr(overview, "build_strip_context", lambda directory: None)
    monkeypatch.setattr(
        overview,
        "write_page",
        lambda template, path, **values: "strip" in values or write_page(template, path, **values),
    )
    held_out = [{"material": "steel"}, {"thickness_mm": 8}]
    tested_on = [{"material": "steel", "thickness_mm": 8}]
    studies = {
        "plain": ("nominal", Selection()),
        "unseen": ("uncertain", Selection(held_out=held_out, tested_on=tested_on)),
        "unpublished": ("noisy", Selection()),
    }
    scores = pd.DataFrame({"model": ["mc-se-bih", "mc-se-bih", "ridge"], "seed": [0, 1, 0]}).assign(
        method="network",
        location_rmse_mm=[2, 4, 9],
        depth_rmse_points=[0.5, 0.5, 0.4],
        train_signals=80,
        moved_copies=0,
        test_signals=10,
    )
    published = {"plain": {"mc-se-bih": (6, 0.4)}, "unseen": {"mc-se-bih": (6, 0.6)}}
    table = overview.build_study_table(dict.fromkeys(studies, scores), published)
    for name in studies:
        (tmp_path / "studies" / name).mkdir(parents=True)
        select_worst_cases(predictions).to_csv(tmp_path / "studies" / name / "worst.csv")

    def write_report(check=None, checks=()):
        search = {"beams": [["brass", 4]], "models": {"mc-se-bih": build_search(check)}}
        inputs = overview.ReportInputs("quick", 1000, table, studies, search, list(checks))
        overview.write_report_pages(tmp_path, inputs)
        paths = tmp_path.rglob("*.html")
        return {path.stem: " ".join(path.read_text(encoding="utf-8").split()) for path in paths}

    return write_report


def test_index_compares_with_paper_and_names_held_out_beams(write_pages):
    pages = write_pages()
    assert "in 2 of 2 studies for location, and in 1 of 2 for depth" in pages["index"]
    assert "3.00 ± 1.41" in pages["index"]
    assert "steel; 8 mm" in pages["index"]
    assert "tested on 8 mm steel" in pages["index"]
    assert "In depth, ridge beats MC-SE-BiH" in pages["study-plain"]
    assert "In location" not in pages["study-plain"]
    assert "calibration" not in pages


@pytest.mark.parametrize(
    ("check", "statement", "shows_importances"),
    [
        (None, "was not checked", False),
        (CHECK | {"exceeds_seed_noise": False}, "are within seed noise", False),
        (CHECK | {"exceeds_seed_noise": True}, "rank correlation", True),
    ],
)
def test_importances_are_shown_only_above_seed_noise(
    write_pages, check, statement, shows_importances
):
    page = write_pages(check)["search"]
    assert statement in page
    assert ("no importances" not in page) == shows_importances
    labels = [axes.get_xlabel() for axes in plot_search(build_search(check)).axes]
    assert ("Importance" in labels) == shows_importances


def test_check_page_shows_any_metrics_as_text(write_pages, tmp_path):
    metrics = {"simulated": True, "signal_count": 7, "a": {"x": {"y": 1.25}}, "<b>": {"z": None}}
    (tmp_path / "calibration").mkdir()
    (tmp_path / "calibration/metrics.json").write_text(json.dumps(metrics))
    page = write_pages(checks=["calibration"])["calibration"]
    assert "Diagnosis: simulated beams" in page
    assert "<td>signal count</td><td>7</td>" in page
    assert "<td>x / y</td><td>1.25</td><td></td>" in page
    assert "&lt;b&gt;" in page


def test_study_figure_has_one_unit_per_axis(predictions):
    history = pd.DataFrame({"epoch": [1, 2], "train_loss": [2, 1], "validation_loss": [2, 1]})
    figure = plot_study(predictions, {"mc-se-bih": history})
    bar_heights = [
        (axes.get_ylabel(), [bar.get_height() for bar in axes.patches])
        for axes in figure.axes[3::3]
    ]
    assert bar_heights == [("Location RMSE (mm)", [8, 2]), ("Depth RMSE (points)", [0.5, 0.25])]
    labels = [label.get_text() for label in figure.axes[-1].get_xticklabels()]
    assert labels == ["30–40", "40–50", "no noise"]
