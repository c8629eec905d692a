"""Recordings from independent solvers."""

from collections import Counter
from functools import partial

import numpy as np
import pandas as pd
import pytest

from crackecho.diagnosis.batch import diagnose_many
from crackecho.diagnosis.requests import Options
from crackecho.evaluation.grading import grade_diagnosis
from crackecho.learning.metrics import compute_apd
from crackecho.signals.manifest import read_manifest
from tests.diagnosis.recordings import is_covered

pytestmark = pytest.mark.usefixtures("one_core")

UNMODELLED_FAMILIES = ("flat-bar", "wafer-pulse-echo", "wafer-pitch-catch", "rod", "tube")


def diagnose_cracked_rows(manifest, only_length=False):
    """The true (location, depth) and the result of each cracked row. All verdicts must be right."""
    requests = [
        partial(Options({"length_mm": 1000}).build_file_request, [row.file])
        if only_length
        else partial(Options({}).build_row_request, row)
        for row in read_manifest(manifest)
    ]
    truths = pd.read_csv(manifest)[["location_mm", "depth_percent"]].to_numpy()
    results, is_cracked = diagnose_many(requests), truths[:, 1] > 0
    assert [result.verdict for result in results] == list(np.where(is_cracked, "cracked", "intact"))
    assert [len(result.defects) for result in results] == list(is_cracked)
    return truths[is_cracked], [result for result in results if result.defects]


def list_estimates(results):
    return np.array([(result.location_mm, result.depth_percent) for result in results])


def count_grades(manifest):
    table = pd.read_csv(manifest, dtype=str).fillna("")
    rows = read_manifest(manifest)
    table = table[~table.family.isin(UNMODELLED_FAMILIES)]
    results = diagnose_many([partial(Options({}).build_row_request, rows[i]) for i in table.index])
    grades = Counter()
    for result, case in zip(results, table.to_dict("records"), strict=True):
        sizes = case.get("true_area_loss_percent", case["true_depth_percent"])
        truths = [
            (float(location), float(size), case["family"] in ("hole", "side-notch"))
            for location, size in zip(case["true_location_mm"].split(), sizes.split(), strict=True)
        ]
        grades[grade_diagnosis(result, truths, min(float(case["length_mm"]), 1000))] += 1
    return grades


def test_ideal_signals(shared):
    truths, results = diagnose_cracked_rows(shared / "reference/ideal/manifest.csv")
    assert abs(list_estimates(results) - truths).max() <= 2
    assert all(is_covered(result, *truth) for result, truth in zip(results, truths, strict=True))


def test_bench_recordings_with_the_beam_stated(shared):
    truths, results = diagnose_cracked_rows(shared / "reference/bench/manifest.csv")
    errors = compute_apd(truths, list_estimates(results))
    assert (errors.mean(axis=0) <= (0.4, 2.8)).all()
    assert (errors.max(axis=0) <= (1, 8)).all()
    assert (
        sum(is_covered(result, *truth) for result, truth in zip(results, truths, strict=True)) >= 11
    )


def test_bench_recordings_with_the_length_alone(shared):
    truths, results = diagnose_cracked_rows(
        shared / "reference/bench/manifest.csv", only_length=True
    )
    assert (compute_apd(truths, list_estimates(results)).mean(axis=0) <= (0.6, 4)).all()


@pytest.mark.parametrize(
    ("directory", "count", "right_share"), [("lab", 30, 0.85), ("disturbed", 15, 0.6)]
)
def test_other_rigs_are_mostly_right_and_never_wrong(shared, directory, count, right_share):
    grades = count_grades(shared / "reference" / directory / "cases.csv")
    assert grades.total() == count
    assert grades["wrong"] == 0
    assert grades["right"] >= right_share * count
