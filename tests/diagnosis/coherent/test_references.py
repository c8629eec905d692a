"""Wafer rigs and flat bars from an independent 3-D solver, without baselines."""

from collections import Counter
from functools import partial

import pandas as pd
import pytest

from crackecho.diagnosis.batch import diagnose_many
from crackecho.diagnosis.requests import Options
from crackecho.evaluation.grading import grade_diagnosis
from crackecho.signals.manifest import read_manifest

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.mark.parametrize(
    ("family", "count", "right_share"),
    [("wafer-pulse-echo", 7, 0.5), ("wafer-pitch-catch", 7, 0), ("flat-bar", 4, 0.5)],
)
def test_lab_recordings_are_never_wrong(shared, family, count, right_share):
    manifest = shared / "reference/lab/cases.csv"
    rows, table = read_manifest(manifest), pd.read_csv(manifest)
    table = table[table.family == family]
    results = diagnose_many([partial(Options({}).build_row_request, rows[i]) for i in table.index])
    grades = Counter()
    for result, case in zip(results, table.itertuples(), strict=True):
        truth = float(case.true_location_mm), float(case.true_depth_percent), False
        truths = [truth] if pd.notna(case.true_location_mm) else []
        grades[grade_diagnosis(result, truths, case.length_mm)] += 1
    assert grades.total() == count
    assert grades["wrong"] == 0
    assert grades["right"] >= right_share * count
