"""`crackecho train` in a project that DVC has never run."""

import json
from pathlib import Path

import mlflow
import pytest
from typer.testing import CliRunner

from crackecho import api
from crackecho.cli.app import app
from crackecho.config import DEFAULT_PROJECT
from tests.pipeline.projects import NETWORK, QUICK, edit_params

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture
def run_train(client):
    """Return a function that runs the command with these arguments, and returns its result."""
    (DEFAULT_PROJECT / "params.yaml").copy("params.yaml")
    changes = {f"{QUICK}.network.{key}": value for key, value in NETWORK.items()}
    changes |= {f"{QUICK}.data.cases_per_beam": 10, f"{QUICK}.training.augmented_to": 0}
    edit_params(Path(), changes | {"split.validation": 0.2})

    def run_command(arguments):
        return CliRunner().invoke(app, ["train", *arguments.split()], catch_exceptions=False)

    return run_command


def search_runs():
    return mlflow.search_runs(search_all_experiments=True, output_format="list")


def test_training_is_tracked_with_its_overrides_and_can_be_continued(run_train):
    params_text = Path("params.yaml").read_text(encoding="utf-8")
    result = run_train("uncertain --model cnn --set training.epochs=2 network.blocks=[8,4] seed=3")
    directory = Path(result.stdout.splitlines()[-1].removeprefix("Model: "))
    (run,) = search_runs()
    assert (run.info.run_name, run.info.status) == ("cnn-seed-3", "FINISHED")
    assert (run.data.params["training.epochs"], run.data.params["network.blocks.1"]) == ("2", "4")
    assert {"train_loss", "location_rmse_mm", "location_coverage_percent"} <= set(run.data.metrics)
    assert api.load_predictor(directory).has_intervals
    assert Path("params.yaml").read_text(encoding="utf-8") == params_text

    tuned = api.train("uncertain", "cnn", {"training.epochs": 1}, init_from=directory)
    record = json.loads((tuned.directory / "job.json").read_bytes())
    card = json.loads((directory / "model.json").read_bytes())
    assert record["initial_weights_sha256"] == card["weights_sha256"]
    with pytest.raises(api.InputError, match=r"network\.head cannot be set"):
        api.train("uncertain", "cnn", {"network.head": 4}, init_from=directory)
    with pytest.raises(api.InputError, match="another `cases_per_beam`"):
        api.train("uncertain", overrides={f"{QUICK}.data.cases_per_beam": 11})


def test_debug_run_saves_and_tracks_nothing(run_train):
    assert "one batch" in run_train("noisy --debug").stderr
    assert not (search_runs() or Path("models").exists())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("nowhere", "unknown study 'nowhere'; choose from materials"),
        ("noisy --model nothing", "unknown model 'nothing'"),
        ("noisy --set epochs", "not KEY=VALUE"),
        ("noisy --set training.epoch=3", "training.epoch: unknown key"),
        ("noisy --set training.epochs=0", "training.epochs: .* greater than 0"),
        ("noisy --set network.blocks=[1", "not valid YAML"),
        ("noisy --set trainer.epochs=3", "params.yaml has no trainer"),
        ("noisy --set training.loss=nothing", "nothing"),
        ("noisy --init-from nowhere", "nowhere/model.json"),
    ],
)
def test_bad_input_is_refused_before_any_simulation(run_train, arguments, message):
    with pytest.raises(api.InputError, match=message):
        run_train(arguments)
    assert not Path("data").exists()
