"""The registry and the synchronisation of results, on models that predict a stored constant."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import mlflow
import numpy as np
import pandas as pd
import pytest

from crackecho.pipeline.tracking import runs, stores
from crackecho.pipeline.tracking.registry import ModelSource
from crackecho.pipeline.tracking.results import RunResult, sync_result
from crackecho.runtime.errors import InputError
from crackecho.signals.readers import Reading

LOADER = """
from pathlib import Path
import pandas as pd

class ConstantModel:
    def __init__(self, value):
        self.value = value
    def predict(self, model_input, params=None):
        return pd.DataFrame({"value": [self.value] * len(model_input)})

def _load_pyfunc(directory):
    path = Path(directory, "value")
    return ConstantModel(float(path.read_text().replace("path-length", str(len(str(path))))))
"""
EXAMPLE = np.zeros((1, 3), np.float32)


@pytest.fixture(autouse=True)
def install_loader(tmp_path, monkeypatch):
    (tmp_path / "constant_loader.py").write_text(LOADER)
    monkeypatch.syspath_prepend(tmp_path)


def predict_constant(model):
    return model.predict(EXAMPLE)["value"].item()


def load_constant(uri):
    return predict_constant(mlflow.pyfunc.load_model(uri))


def register_constant(client, value, split="a", compute_error=predict_constant):
    """Register a model whose error is `value`, and return the champion's error."""
    directory = Path("model")
    directory.mkdir(exist_ok=True)
    (directory / "value").write_text(str(value))
    Path("plot.txt").write_text(f"plot of {value}")
    source = ModelSource(
        "constant", directory, "constant_loader", "A constant.", EXAMPLE.copy, compute_error, split
    )
    header = runs.RunHeader("study", "run", {"a": {"b": [1, 2.5], "c": None}}, {})
    curves = {"loss": {1: 9.0, 2: 8.0}}
    sync_result(
        client,
        RunResult(header, str(value), {"rmse": 2.0}, curves, [Path("plot.txt")], model=source),
        {},
    )
    return load_constant(f"models:/{stores.qualify_name('constant')}@champion")


def search_runs():
    return mlflow.search_runs(search_all_experiments=True, output_format="list")


def test_promotion_requires_lower_error_on_same_split(client):
    def reject_three(model):
        if predict_constant(model) == 3:
            raise InputError("the model no longer fits the code")
        return predict_constant(model)

    assert [register_constant(client, value) for value in (5, 7, 7, 3, 3)] == [5, 5, 5, 3, 3]
    assert register_constant(client, 4, compute_error=reject_three) == 4
    assert register_constant(client, 9, split="b") == 9
    assert register_constant(client, 5) == 5
    client.delete_experiment(client.get_experiment_by_name("study").experiment_id)
    assert register_constant(client, 2) == 2
    assert len(client.search_model_versions()) == 6


def test_model_has_signature_example_description_and_scores(client):
    register_constant(client, 1)
    register_constant(client, 1)
    (run,), (version,) = search_runs(), client.search_model_versions()
    model = mlflow.pyfunc.load_model("models:/constant/1")
    assert model.metadata.signature.inputs.inputs[0].shape == (-1, 3)
    assert model.metadata.signature.outputs.input_names() == ["value"]
    np.testing.assert_array_equal(model.input_example, EXAMPLE)
    assert version.description == client.get_registered_model("constant").description
    assert (version.description, version.run_id) == ("A constant.", run.info.run_id)
    logged_model = client.get_logged_model(model.model_id)
    assert [(metric.key, metric.value) for metric in logged_model.metrics] == [("rmse", 2.0)]
    assert logged_model.params == run.data.params == {"a.b.0": "1", "a.b.1": "2.5"}
    history = client.get_metric_history(run.info.run_id, "loss")
    assert sorted((metric.step, metric.value) for metric in history) == [(1, 9), (2, 8)]


def test_model_that_changes_on_reload_is_not_registered(client):
    with pytest.raises(RuntimeError, match="predicts other values after reloading"):
        register_constant(client, "path-length")
    assert not client.search_model_versions()


@pytest.mark.parametrize("lost_pattern", ["*", "**/value", "**/MLmodel"])
def test_lost_artifacts_are_restored_in_same_version(client, lost_pattern):
    register_constant(client, 5)
    lost_paths = list(stores.ARTIFACTS.glob(lost_pattern))
    for path in lost_paths:
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert lost_paths
    assert register_constant(client, 5) == 5
    (run,) = search_runs()
    assert len(client.search_model_versions()) == 1
    assert mlflow.artifacts.load_text(f"runs:/{run.info.run_id}/plot.txt") == "plot of 5"


def test_champion_with_lost_artifacts_is_replaced(client):
    assert [register_constant(client, value) for value in (3, 5)] == [3, 3]
    shutil.rmtree(stores.ARTIFACTS)
    assert register_constant(client, 5) == 5


def test_moved_project_loads_models_and_does_not_recreate_old_directory(
    client, enter_project, tmp_path
):
    register_constant(client, 5)
    moved = (tmp_path / "project").rename(tmp_path / "a projéct")
    # No crackecho command runs after the move, and the working directory is elsewhere.
    script = (
        f"import mlflow, numpy; mlflow.set_tracking_uri('sqlite:///{moved.name}/tracking/mlflow.db')\n"
        "model = mlflow.pyfunc.load_model('models:/constant@champion')\n"
        "print(model.predict(numpy.zeros((1, 3), 'float32'))['value'].item())"
    )
    assert subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path) == b"5.0\n"
    assert register_constant(enter_project(moved), 3) == 3
    assert not (tmp_path / "project").exists()
    assert len(list(stores.ARTIFACTS.glob("*/artifacts/plot.txt"))) == 2


def test_plugin_leaves_other_stores_unchanged(shared_uri, tmp_path):
    other_client, location = mlflow.MlflowClient(shared_uri), tmp_path / "x/tracking/artifacts"
    run = other_client.create_run(other_client.create_experiment("other", location.as_uri()))
    other_client.log_text(run.info.run_id, "text", "note.txt")
    assert (location / run.info.run_id / "artifacts/note.txt").read_text() == "text"


def test_projects_on_shared_store_keep_separate_names(shared_uri, enter_project, tmp_path):
    for parent, value in (("first", 5), ("second", 3), ("first", 5)):
        (tmp_path / parent).mkdir(exist_ok=True)
        client = enter_project(tmp_path / parent / "project", shared_uri)
        assert register_constant(client, value) == value
    names = [model.name for model in client.search_registered_models()]
    assert sorted(load_constant(f"models:/{name}@champion") for name in names) == [3, 5]
    assert len({run.info.experiment_id for run in search_runs()}) == 2


def test_copies_with_same_project_name_share_champion(
    shared_uri, enter_project, tmp_path, monkeypatch
):
    monkeypatch.setenv("CRACKECHO_PROJECT", "lab")
    for name, value in (("first", 3), ("second", 5)):
        client = enter_project(tmp_path / name, shared_uri)
        assert register_constant(client, value) == 3
    assert [model.name for model in client.search_registered_models()] == ["lab.constant"]
    monkeypatch.setenv("CRACKECHO_PROJECT", "lab' or '1")
    with pytest.raises(InputError, match="CRACKECHO_PROJECT"):
        register_constant(client, 1)


def test_models_registered_by_release_0_1_0_load_after_move(
    client, enter_project, shared, tmp_path
):
    """Logs the released files with the calls and loader modules that 0.1.0 used."""
    from crackecho.learning.classifiers.stored import load_classifier
    from crackecho.learning.model import Model

    released = shared / "released/0.1.0"
    experiment_id = client.create_experiment("noisy", stores.ARTIFACTS.resolve().as_uri())
    for name, loader in (("network", "serving"), ("classifier", "strip_serving")):
        with mlflow.start_run(experiment_id=experiment_id):
            logged = mlflow.pyfunc.log_model(
                name=name,
                loader_module=f"crackecho.pipeline.{loader}",
                data_path=str(released / name),
                pip_requirements=["crackecho==0.1.0"],
            )
            mlflow.register_model(logged.model_uri, name)
    enter_project((tmp_path / "project").rename(tmp_path / "moved"))

    signals = np.load(min((released / "dataset").glob("*.npy")))[:2]
    pd.testing.assert_frame_equal(
        mlflow.pyfunc.load_model("models:/network/1").predict(signals).iloc[:, :2],
        pd.DataFrame(Model.load(released / "network").predict(signals)),
    )
    expected = json.loads((released / "expected.json").read_bytes())["classified"][0]
    window = load_classifier(released / "classifier").window
    record = window.read_record(released / expected["file"], Reading())
    (served,) = mlflow.pyfunc.load_model("models:/classifier/1").predict(record).itertuples()
    assert served.label == expected["label"]
    assert served.probability == pytest.approx(expected["probability"], rel=1e-6)
