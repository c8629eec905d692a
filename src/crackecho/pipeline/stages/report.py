"""The stage that gathers every result into beam_studies.csv, index.html and its pages."""

import json

import pandas as pd

from crackecho.pipeline.params import Params
from crackecho.reporting.overview import ReportInputs, build_study_table, write_report_pages
from crackecho.runtime.files import write_csv


def write_report(params: Params) -> None:
    scores = {
        study: pd.read_csv(params.reports / "studies" / study / "scores.csv")
        for study in params.studies
    }
    table = build_study_table(scores, params.published)
    write_csv(params.reports / "beam_studies.csv", table, "%.5g")
    inputs = ReportInputs(
        params.profile,
        params.active.data.cases_per_beam,
        table,
        {name: (study.dataset, study) for name, study in params.studies.items()},
        json.loads(params.search_path.read_bytes()),
        ["calibration", "experiment"] if params.active.calibration_signals else ["experiment"],
        list(params.series),
    )
    write_report_pages(params.reports, inputs)
