"""Measured rods, and rods and tubes from an independent solver."""

import json
from collections import Counter
from functools import partial

import pandas as pd
import pytest
from typer.testing import CliRunner

from crackecho.cli.app import app
from crackecho.diagnosis.batch import diagnose_many
from crackecho.diagnosis.requests import Options
from crackecho.evaluation.grading import grade_diagnosis
from crackecho.signals.manifest import read_manifest

pytestmark = pytest.mark.usefixtures("one_core")


def test_measured_specimens_are_located_and_plain_joints_list_no_defect(shared):
    manifest = shared / "measured/rod/cases.csv"
    output = CliRunner().invoke(app, ["diagnose", "--manifest", str(manifest), "--json"]).stdout
    truths = pd.read_csv(manifest).true_location_mm
    for entry, truth in zip(json.loads(output), truths, strict=True):
        expected = [] if pd.isna(truth) else [("unknown", pytest.approx(truth, rel=0.015))]
        assert [(item["kind"], item["location_mm"]) for item in entry["defects"]] == expected


def test_simulated_rods_and_tubes_are_mostly_right_and_never_wrong(shared):
    manifest = shared / "reference/lab/cases.csv"
    table, rows = pd.read_csv(manifest, dtype=str).fillna(""), read_manifest(manifest)
    table = table[table.family.isin(["rod", "tube"])]
    results = diagnose_many([partial(Options({}).build_row_request, rows[i]) for i in table.index])
    grades = Counter()
    for result, case in zip(results, table.itertuples(), strict=True):
        pairs = zip(case.true_location_mm.split(), case.true_area_loss_percent.split(), strict=True)
        truths = [(float(location), float(size), True) for location, size in pairs]
        grades[grade_diagnosis(result, truths, float(case.length_mm))] += 1
    assert (grades.total(), grades["wrong"]) == (10, 0)
    assert grades["right"] >= 8
