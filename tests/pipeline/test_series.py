"""Series of studies, datasets of recordings, and studies that start from another model."""

import json
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.cases import draw_cases
from crackecho.datasets.splits import split_cases
from crackecho.learning.design import set_dotted_value
from crackecho.learning.model import Model
from crackecho.learning.record import open_no_loggers
from crackecho.pipeline.graph.files import update_pipeline_files
from crackecho.pipeline.graph.stages import list_stages
from crackecho.pipeline.project import load_project_params
from crackecho.pipeline.stages import train
from crackecho.pipeline.stages.evaluate import evaluate_models
from crackecho.pipeline.stages.import_recordings import import_recordings
from crackecho.pipeline.stages.simulate_bench import simulate_bench
from crackecho.pipeline.stages.summarize import summarize_series
from crackecho.pipeline.study_data import load_study_data
from crackecho.runtime.errors import InputError
from crackecho.runtime.validation import read_yaml
from tests.pipeline.projects import NETWORK, QUICK

pytestmark = pytest.mark.usefixtures("one_core")

DEFAULT_CONTENT = read_yaml(DEFAULT_PARAMS) | {"published": {}}
STEEL, BRASS = {"material": "steel"}, {"material": "brass"}


@pytest.fixture
def add_studies(tmp_path, monkeypatch):
    """A function that adds studies to a small project in the working directory."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(train, "build_logger_factory", lambda *_: open_no_loggers)
    small = {f"{QUICK}.network.{key}": value for key, value in NETWORK.items()}
    small |= {f"{QUICK}.training.epochs": 1, f"{QUICK}.training.signals_shown": 0}
    small |= {f"{QUICK}.data.cases_per_beam": 10, "beams.thicknesses_mm": [8]}
    small |= {"bench.metals": ["steel", "brass"], "bench.families": {"notch": 1}}
    small |= {"studies": {"noisy": {"dataset": "noisy"}}}

    content = deepcopy(DEFAULT_CONTENT)
    for key, value in small.items():
        set_dotted_value(content, key, value)

    def add_to_params(**studies):
        content["studies"] |= studies
        Path("params.yaml").write_text(json.dumps(content))
        return load_project_params()

    return add_to_params


def split_members(params, name):
    cases = draw_cases(params.beams, 300, 0, uncertain=True)
    studies = [params.studies[member] for member in params.series[name]]
    return cases, [split_cases(cases, study, params.split, 0) for study in studies]


def test_learning_curve_has_nested_training_sets_and_one_test_set(add_studies):
    params = add_studies(curve={"dataset": "uncertain", "train_cases": [10, 100]})
    _, (small, large) = split_members(params, "curve")
    assert (len(small["train"]), len(large["train"])) == (10, 100)
    assert set(small["train"]) < set(large["train"])
    assert list(small["test"]) == list(large["test"])


def test_added_cases_are_held_out_cases_that_are_never_tested_on(add_studies):
    params = add_studies(few={"dataset": "uncertain", "held_out": [STEEL], "added_cases": [0, 7]})
    cases, splits = split_members(params, "few")
    assert [(cases.material[rows["train"]] == "steel").sum() for rows in splits] == [0, 7]
    assert list(splits[0]["test"]) == list(splits[1]["test"])
    assert set(cases.material[splits[1]["test"]]) == {"steel"}
    assert not set(splits[1]["test"]) & set(splits[1]["train"])


def test_stages_follow_their_inputs(add_studies):
    params = add_studies(
        folds={"dataset": "bench", "leave_one_out": [STEEL, BRASS]},
        tuned={"dataset": "experimental", "init_from": "folds-steel"},
    )
    stages = {stage.name: stage for stage in list_stages(params)}
    assert stages["train@folds-brass"].depends_on(stages["simulate-bench"])
    assert "studies.folds" in stages["train@folds-brass"].parameter_keys
    for source in ("import-recordings", "train@folds-steel"):
        assert stages["train@tuned"].depends_on(stages[source])
    assert stages["report"].depends_on(stages["summarize@folds"])
    ordered = list(stages.values())
    assert not any(any(map(item.depends_on, ordered[i:])) for i, item in enumerate(ordered))
    assert update_pipeline_files(params) == [Path("dvc.yaml")]


def test_leave_one_out_does_not_use_the_search(add_studies):
    params = add_studies(folds={"dataset": "uncertain", "leave_one_out": [STEEL, BRASS]})
    assert ("steel", 8) in params.search_beams
    assert not any(params.studies[name].uses_search for name in params.series["folds"])


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"train_cases": [10, 10]}, "needs two or more items, all different"),
        ({"train_cases": [5, 10], "added_cases": [0, 1]}, "only one of train_cases and added_"),
        ({"added_cases": 5}, "taken from the `held_out` beams"),
        ({"leave_one_out": [STEEL, {"material": "tin"}]}, "mine-tin: no beam"),
        ({"init_from": "mine"}, "must be listed before"),
        ({"init_from": "field", "network": {"head": 4}}, "the design is that of field"),
        ({"init_from": "noisy", "held_out": [STEEL]}, "may train on this study's test cases"),
    ],
)
def test_invalid_study_is_refused(add_studies, study, message):
    with pytest.raises(InputError, match=message):
        add_studies(mine={"dataset": "uncertain"} | study)


def test_leave_one_out_on_the_bench_pools_all_test_signals(add_studies):
    params = add_studies(folds={"dataset": "bench", "leave_one_out": [STEEL, BRASS]})
    simulate_bench(params)
    for member in params.series["folds"]:
        train.train_models(params, member)
        evaluate_models(params, member)
    summarize_series(params, "folds")
    predictions = pd.concat(map(pd.read_csv, params.reports.glob("studies/*/predictions.csv")))
    assert sorted(predictions.case) == list(range(30))
    errors = predictions.predicted_location_mm - predictions.location_mm
    metrics = json.loads((params.reports / "series/folds/metrics.json").read_text())
    pooled = metrics["mc-se-bih"]["pooled"]["location_rmse_mm"]
    assert pooled == pytest.approx(np.sqrt(np.mean(errors**2)), rel=1e-4)


def test_recordings_are_split_by_specimen_and_fine_tune_the_shipped_model(add_studies):
    training = {"learning_rate": 1e-5, "settling_share": 1}
    params = add_studies(
        simulated={"dataset": "bench"},
        rig={"dataset": "experimental", "init_from": "field", "training": training},
    )
    simulate_bench(params)
    source, _ = load_study_data(params, "simulated")
    directory, times = Path("data/experimental"), source.config.setup.build_setup().times
    directory.mkdir()
    manifest = source.cases[["material", "thickness_mm", "location_mm", "depth_percent"]]
    manifest = manifest.assign(file=[f"{index}.csv" for index in manifest.index])
    for name, signal in zip(manifest.file, source.signals(), strict=True):
        pd.DataFrame({"time_s": times, "signal": signal}).to_csv(directory / name, index=False)
    pd.concat([manifest, manifest]).to_csv(directory / "manifest.csv", index=False)

    import_recordings(params)
    dataset, rows = load_study_data(params, "rig")
    files = [set(dataset.cases.file[split_rows]) for split_rows in rows.values()]
    assert (len(dataset.cases), sum(map(len, files))) == (60, 30)
    assert not json.loads((dataset.directory / "dataset.json").read_text())["simulated"]
    train.train_models(params, "rig")
    model = Model.load(params.get_model_directories("rig")["mc-se-bih", 0])
    errors = model.predict(dataset.signals())["location_mm"] / dataset.cases.location_mm - 1
    assert np.median(abs(errors)) < 0.1  # One step from random weights gives about 0.4.
