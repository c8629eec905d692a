"""The statistics are tested on constructed results, whose true rates are known."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from crackecho.diagnosis.decision.intervals import IntervalScale, get_stated_level, scale_interval
from crackecho.diagnosis.result import Defect, Diagnosis
from crackecho.evaluation import calibration
from crackecho.evaluation.calibration import STATED_FIELDS, compute_calibration_metrics
from crackecho.evaluation.calibration_study import SignalCounts, run_calibration_study
from crackecho.evaluation.conformal import fit_floored_interval_scale, fit_interval_scale
from crackecho.evaluation.detection import compute_detection_depths, fit_detection_curve
from crackecho.evaluation.grading import grade_diagnosis
from crackecho.evaluation.predictions import list_true_defects, tabulate_predictions
from crackecho.reporting.calibration import write_calibration

INTACT, INCONCLUSIVE = Diagnosis("intact", ""), Diagnosis("inconclusive", "")
NOTCH, HOLE = (400, 30, False), (400, 30, True)
# The errors of `simulate_result`, in standard deviations that its unit intervals imply.
TRUE_SCALE = IntervalScale(location=2, size=1.5, other_size=3)


def build_defect(location, size, kind="notch", location_radius=2, size_radius=1):
    location_interval = (location - location_radius, location + location_radius)
    estimate = (size, (size - size_radius, size + size_radius))
    depth = (None, None) if kind == "through" else estimate
    return Defect(kind, location, location_interval, 0.1, *depth, *estimate)


def build_result(*defects):
    return Diagnosis("cracked", "", defects=defects) if defects else INTACT


def compute_radii(scale, field, location):
    """The half widths, in mm and points, to which `scale` widens half widths of 1."""
    floors = scale.location_floor * location / 100, getattr(scale, f"{field}_floor")
    return np.hypot([scale.location, getattr(scale, field)], floors)


def simulate_result(specimen, scale, rng):
    """Normal errors of `TRUE_SCALE`, and a probability of detection of 50 % at a size of 6 %."""
    defects = []
    for location, size, is_through in list_true_defects(specimen):
        field = "other_size" if is_through else "size"
        errors = rng.normal(size=2) / 1.96 * [TRUE_SCALE.location, getattr(TRUE_SCALE, field)]
        kind, radii = "through" if is_through else "notch", compute_radii(scale, field, location)
        if rng.random() < expit(6 * np.log(size / 6)):
            defects.append(build_defect(*(errors + np.array([location, size])), kind, *radii))
    return build_result(*defects)


def build_specimens(rows):
    columns = ["family", "location_mm", "depth_percent", "location_2_mm", "depth_2_percent"]
    return pd.DataFrame([dict(zip(columns, row, strict=False)) for row in rows]).assign(
        length_mm=1000
    )


@pytest.fixture
def diagnosed_counts(monkeypatch):
    """Replace simulation and diagnosis with `simulate_result`, and record each call's size."""
    counts = []

    def diagnose_specimens(signals, specimens, stated_fields, setup, model, scales):
        (level,) = (name for name, names in STATED_FIELDS.items() if names == stated_fields)
        counts.append(len(specimens))
        return [
            simulate_result(row, scales[level], signals) for row in specimens.to_dict("records")
        ]

    # The chunk's generator stands in for its signals.
    monkeypatch.setattr(calibration, "simulate_bench_signals", lambda *arguments: arguments[-1])
    monkeypatch.setattr(calibration, "diagnose_specimens", diagnose_specimens)
    return counts


@pytest.mark.parametrize(
    ("result", "truths", "expected"),
    [
        (INTACT, [], "right"),
        (INTACT, [HOLE], "wrong"),
        (INCONCLUSIVE, [NOTCH], "inconclusive"),
        (Diagnosis("error", ""), [], "wrong"),
        (build_result(build_defect(400, 30)), [], "wrong"),
        (build_result(build_defect(415, 33)), [NOTCH], "right"),
        (build_result(build_defect(416, 30)), [NOTCH], "wrong"),
        (build_result(build_defect(450, 30, location_radius=50)), [NOTCH], "right"),
        (build_result(build_defect(400, 26.9)), [NOTCH], "wrong"),
        (build_result(build_defect(400, 30, "through")), [NOTCH], "right"),
        (build_result(build_defect(400, 30), build_defect(405, 30)), [NOTCH], "wrong"),
        (build_result(build_defect(400, 30)), [(200, 10, False), NOTCH], "partial"),
        (build_result(build_defect(400, 40)), [(200, 10, False), NOTCH], "wrong"),
        (build_result(Defect("unknown", 400, (398, 402), 0.1)), [NOTCH], "wrong"),
    ],
)
def test_grade(result, truths, expected):
    assert grade_diagnosis(result, truths, 1000) == expected


def test_size_is_depth_for_a_notch_and_area_loss_for_a_hole():
    result = build_result(Defect("notch", 400, (398, 402), 0.1, 15, (14, 16), 15, (14, 35)))
    assert [grade_diagnosis(result, [truth], 1000) for truth in (NOTCH, HOLE)] == ["wrong", "right"]


def test_metrics_count_grades_by_signal_and_coverage_by_defect():
    two_notches = ("multiple", 400, 30, 700, 20)
    cases = [
        (("notch", np.nan, 0), INTACT),
        (("notch", np.nan, 0), build_result(build_defect(400, 30))),
        (("notch", 400, 30), INCONCLUSIVE),
        (("hole", 400, 10), INTACT),
        (("hole", 400, 30), build_result(build_defect(401, 32, "through"))),
        (two_notches, build_result(build_defect(700, 20))),
        (two_notches, build_result(build_defect(400, 30), build_defect(705, 22))),
        (("notch", 400, 30), INTACT),
    ]
    rows, results = zip(*cases, strict=True)
    metrics = compute_calibration_metrics(tabulate_predictions(build_specimens(rows), results))
    expected = {"right": 3 / 8, "partial": 1 / 8, "inconclusive": 1 / 8, "wrong": 3 / 8}
    expected |= {"false_alarm": 1 / 2, "missed": 2 / 6, "wrong_without_through": 2 / 6}
    expected |= {"location_coverage": 3 / 4, "size_coverage": 2 / 4}
    assert {name: metrics[f"{name}_percent"] / 100 for name in expected} == pytest.approx(expected)


@pytest.mark.parametrize(("count", "expected"), [(0, 1), (18, 1), (19, 19), (39, 38), (100, 96)])
def test_scale_is_the_conformal_quantile(count, expected):
    """The scores are 1 to `count`, against the interval's edge on the truth's side."""
    specimens = build_specimens([("notch", 400, 30)] * (count + 1))
    defects = [Defect("unknown", 400 + n, (399 + n, 450 + n), 0.1) for n in range(1, count + 1)]
    results = [*map(build_result, defects), INTACT]
    assert fit_interval_scale(tabulate_predictions(specimens, results)) == IntervalScale(expected)


def test_floor_mends_narrow_intervals_and_leaves_wide_ones():
    """Half the estimates err by 1 % with no width to speak of; the rest are covered by ±10 %."""
    narrow = Defect("unknown", 400, (399.9, 400.1), 0.1)
    wide = Defect("unknown", 400, (360, 440), 0.1)
    specimens = build_specimens([("notch", 404, 30)] * 40)
    results = [build_result(defect) for defect in [narrow, wide] * 20]
    scale = fit_floored_interval_scale(tabulate_predictions(specimens, results))
    assert (scale.location, scale.location_floor) == (1, 1)
    assert scale_interval(400, (360, 440), 1, 1, 1000, floor=30) == (350, 450)


def test_detection_bound_holds_in_95_percent_of_samples():
    true_a90 = 6 * np.exp(logit(0.9) / 4)
    rng, estimates = np.random.default_rng(0), []
    for _ in range(200):
        depths = rng.uniform(2, 30, 500)
        curve = fit_detection_curve(depths, rng.random(500) < expit(4 * np.log(depths / 6)))
        estimates.append(compute_detection_depths(curve))
    table = pd.DataFrame(estimates)
    assert table["a90_percent"].median() == pytest.approx(true_a90, rel=0.02)
    assert 0.91 <= (table["a90_95_percent"] >= true_a90).mean() <= 0.98


def test_perfectly_separated_hits_give_a_depth_just_past_the_threshold():
    depths = np.linspace(2, 30, 150)
    estimates = compute_detection_depths(fit_detection_curve(depths, depths > 6))
    assert 6 < estimates["a90_percent"] < 8
    assert estimates["a90_95_percent"] > estimates["a90_percent"]


@pytest.mark.parametrize("hits", ["0000", "1111", "0011", "1010", "0101"])
def test_no_detection_depth_is_claimed_from_insufficient_data(hits):
    curve = fit_detection_curve(np.array([2.0, 5, 10, 20]), np.array(list(hits)) == "1")
    assert compute_detection_depths(curve)["a90_95_percent"] is None


def test_study_recovers_the_scales_and_95_percent_coverage(params, diagnosed_counts, tmp_path):
    counts = SignalCounts({"length": 1900}, {"length": 1900, "nothing": 300}, 500)
    # Over 700 scores for each scale, whose standard error is then below 4 %.
    bench = params.bench.model_copy(update={"families": {"notch": 1, "multiple": 1, "hole": 2}})
    write_calibration(run_calibration_study(bench, params.beams.setup, counts, 0), tmp_path)
    scales = json.loads((tmp_path / "interval_scales.json").read_bytes())
    metrics = json.loads((tmp_path / "metrics.json").read_bytes())
    for field in ("size", "other_size"):
        expected = compute_radii(TRUE_SCALE, field, 400)
        radii = compute_radii(IntervalScale(**scales["length"]), field, 400)
        assert radii == pytest.approx(expected, rel=0.15)
    assert metrics["length"]["location_coverage_percent"] == pytest.approx(95, abs=2)
    assert metrics["length"]["size_coverage_percent"] == pytest.approx(95, abs=2)
    assert metrics["nothing"]["location_coverage_percent"] < 75  # Its scales were not fitted.
    assert set(metrics["length"]["families"]) == set(bench.families)
    true_a90 = 6 * np.exp(logit(0.9) / 6)
    assert metrics["detection"]["a90_percent"] == pytest.approx(true_a90, rel=0.12)


def test_study_resumes_from_checkpoints(params, diagnosed_counts, tmp_path):
    def run_study(checking_count, seed=0):
        diagnosed_counts.clear()
        counts = SignalCounts({"beam": 96}, {"beam": checking_count}, 5)
        return run_calibration_study(params.bench, params.beams.setup, counts, seed, None, tmp_path)

    first, extended = run_study(96), run_study(100)
    assert diagnosed_counts == [4]
    pd.testing.assert_frame_equal(extended.predictions.query("signal < 96"), first.predictions)
    lengths = [set(pd.read_csv(path)["length_mm"]) for path in tmp_path.iterdir()]
    assert len(set.union(*lengths)) == 96 + 100 + 5  # No two sets share a specimen.
    run_study(96, seed=1)
    assert diagnosed_counts == [96, 96, 5]


def test_smallest_study_writes_every_level(params, diagnosed_counts, tmp_path):
    counts = SignalCounts.from_checking_count(1)
    study = run_calibration_study(params.bench, params.beams.setup, counts, 0, None, tmp_path)
    write_calibration(study, tmp_path)
    scales = json.loads((tmp_path / "interval_scales.json").read_bytes())
    assert scales == dict.fromkeys(STATED_FIELDS, IntervalScale()._asdict())


def test_stated_fields_select_the_scale_of_their_level(params, monkeypatch):
    def list_levels(requests, model, scales):
        return [get_stated_level(build_request().stated) for build_request in requests]

    monkeypatch.setattr(calibration, "diagnose_many", list_levels)
    specimens = params.experiment.build_specimens()[:1]
    for level, names in STATED_FIELDS.items():
        assert calibration.diagnose_specimens([None], specimens, names, params.beams.setup) == [
            level
        ]
