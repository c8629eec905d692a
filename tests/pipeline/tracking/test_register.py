"""The register stage, on a copy of a project that has run."""

import shutil
import subprocess

import mlflow
import numpy as np
import pandas as pd
import pytest

from crackecho.datasets.storage import open_dataset
from crackecho.datasets.strip.storage import load_dataset
from crackecho.pipeline import strip_serving
from crackecho.pipeline.params import load_params
from crackecho.pipeline.stages.register import register_outputs
from crackecho.pipeline.tracking import stores

CHAMPION_URI = "models:/crackecho-quick-noisy@champion"


def search_runs_by_name():
    """Return every run, by "EXPERIMENT/NAME"."""
    names = {
        experiment.experiment_id: experiment.name for experiment in mlflow.search_experiments()
    }
    found = mlflow.search_runs(list(names), output_format="list")
    runs_by_name = {f"{names[run.info.experiment_id]}/{run.info.run_name}": run for run in found}
    assert len(runs_by_name) == len(found)
    return runs_by_name


def assert_champion_gives_evaluated_predictions():
    evaluated = pd.read_csv("reports/quick/studies/noisy/predictions.csv")
    signals = open_dataset("data/simulated/quick/noisy").signals(evaluated["row"].to_numpy())
    model = mlflow.pyfunc.load_model(CHAMPION_URI)
    for batches in (np.split(signals, len(signals)), [signals]):
        predictions = pd.concat(map(model.predict, batches), ignore_index=True)
        has_estimate = predictions["reason"].isna()
        assert has_estimate.any()
        np.testing.assert_allclose(
            predictions.loc[has_estimate, ["location_mm", "depth_percent"]].astype(float),
            evaluated[has_estimate].filter(like="predicted_"),
            atol=1e-3,
        )


def test_test_scores_join_live_runs_and_repeating_stage_adds_nothing(project, enter_project):
    client = enter_project(project)
    runs_before, version_count = search_runs_by_name(), len(client.search_model_versions())
    register_outputs(load_params())
    runs_by_name = search_runs_by_name()
    assert runs_by_name.keys() == runs_before.keys()
    assert len(client.search_model_versions()) == version_count
    assert_champion_gives_evaluated_predictions()

    scores = pd.read_csv("reports/quick/studies/noisy/scores.csv").query("method == 'network'")
    commits = subprocess.check_output(["git", "rev-list", "HEAD"], text=True).split()
    for row in scores.itertuples():
        run = runs_by_name[f"noisy/{row.model}-seed-0"]
        assert "rebuilt" not in run.data.tags
        assert run.data.tags["mlflow.source.git.commit"] in commits
        assert run.data.metrics["location_rmse_mm"] == pytest.approx(row.location_rmse_mm)
        assert "validation_location_rmse_mm" in run.data.metrics
    main_run_id = runs_by_name["noisy/mc-se-bih-seed-0"].info.run_id
    assert "results.png" in [file.path for file in client.list_artifacts(main_run_id)]
    search_run_id = runs_by_name["search/mc-se-bih-search"].info.run_id
    trial = runs_by_name["search/mc-se-bih-trial-0"]
    assert trial.data.tags["mlflow.parentRunId"] == search_run_id


def test_lost_store_is_rebuilt_from_outputs(project, enter_project, empty_database):
    def summarize_store(client):
        params_and_epochs = {
            name: (run.data.params, len(client.get_metric_history(run.info.run_id, "train_loss")))
            for name, run in search_runs_by_name().items()
        }
        aliases = {model.name: model.aliases for model in client.search_registered_models()}
        return params_and_epochs, aliases

    expected = summarize_store(enter_project(project))
    # Another directory, because this process keeps the first database open.
    project = project.rename(project.with_name("restored"))
    shutil.rmtree(project / stores.ARTIFACTS)
    empty_database.copy(project / stores.MLFLOW_FILE)
    client = enter_project(project)
    register_outputs(load_params())
    assert summarize_store(client) == expected
    assert search_runs_by_name()["noisy/mc-se-bih-seed-0"].data.tags["rebuilt"] == "true"
    assert_champion_gives_evaluated_predictions()


def test_served_classifier_gives_reason_instead_of_label_for_novel_record(finished):
    dataset = load_dataset(finished / "data/simulated/quick/strip.h5")
    training, _ = dataset.split_task("size", 90, 0)
    model = strip_serving._load_pyfunc(finished / "models/quick/strip/size")
    predictions = model.predict([training.records[-1], 1000 * training.records[-1]])
    assert predictions["label"][0] == training.labels[-1]
    assert predictions.isna().to_numpy().tolist() == [[False, False, True], [True, True, False]]
