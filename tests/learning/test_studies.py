from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from crackecho.datasets.splits import split_cases
from crackecho.datasets.storage import assemble_dataset, write_shard
from crackecho.learning.metrics import compute_regression_metrics, predict_rows
from crackecho.learning.model import Model
from crackecho.learning.networks import McSeBiH, Network
from crackecho.learning.record import JobRecord
from crackecho.learning.studies import Job, build_examples, train_study
from tests.learning.test_front_end import DELAY

pytestmark = pytest.mark.usefixtures("one_core")

BUILT_IN = [
    name for name, cls in Network.registry.items() if cls.__module__.startswith("crackecho")
]


def write_dataset(directory, template, signals, cases):
    write_shard(directory.with_suffix(".npy"), signals)
    return assemble_dataset(directory, template.config, cases, [directory.with_suffix(".npy")])


@pytest.fixture(scope="module")
def trained(noisy, noisy_rows, small_settings, tmp_path_factory):
    """The directory of every built-in model, and what the logger factory saw of each."""
    directory, observed = tmp_path_factory.mktemp("models"), {}

    @contextmanager
    def open_loggers(record, output_directory, checkpoint_path):
        assert checkpoint_path.parent.is_dir()
        assert not output_directory.exists()
        yield []
        observed[record.model] = (record, Model.load(output_directory))

    jobs = [Job(Network.registry[name], small_settings, 0, directory / name) for name in BUILT_IN]
    train_study(noisy, noisy_rows, jobs, directory, open_loggers=open_loggers)
    return directory, observed


def test_every_model_trains_saves_and_loads(trained, noisy, noisy_rows):
    scores = {
        name: compute_regression_metrics(predict_rows(model, noisy, noisy_rows["test"]))
        for name, (_, model) in trained[1].items()
    }
    assert len({score["location_rmse_mm"] for score in scores.values()}) == len(BUILT_IN) == 10
    assert scores["time-of-flight"]["location_r2"] > 0.5


def test_stored_record_is_the_one_given_to_the_loggers(trained, noisy):
    directory, observed = trained
    for name, (record, _) in observed.items():
        assert JobRecord.load(directory / name) == record
    record, _ = observed["mc-se-bih"]
    assert record.epochs == len(pd.read_csv(directory / "mc-se-bih/history.csv"))
    assert record.dataset_digest == noisy.digest
    assert record.split_sizes == {"train": 192, "validation": 24, "test": 24}
    assert record.moved_copies == 220 - 192


@pytest.mark.parametrize(
    ("model", "present", "absent"),
    [
        ("cnn", "network.kernels.0", "network.se_hidden"),
        ("lstm", "training.learning_rate", "network.kernels.0"),
        ("ridge", "network.front_end", "training.learning_rate"),
    ],
)
def test_record_lists_only_parameters_that_apply(trained, model, present, absent):
    parameters = trained[1][model][0].list_parameters()
    assert present in parameters
    assert absent not in parameters


def test_held_out_beams_affect_neither_scaling_nor_training(
    params, noisy, small_settings, tmp_path
):
    study = params.studies["unseen-both"]
    held_out = ~study.mask_seen_cases(noisy.cases)
    signals, cases = noisy.signals(), noisy.cases.copy()
    # Both have one shard, because the size of a block changes the rounding.
    original = write_dataset(tmp_path / "original", noisy, signals, cases)
    signals[held_out], cases.loc[held_out, ["location_mm", "depth_percent"]] = np.nan, 1e9
    corrupted = write_dataset(tmp_path / "corrupted", noisy, signals, cases)
    cards = []
    for dataset in (original, corrupted):
        rows = split_cases(dataset.cases, study, params.split, 0)
        train_study(dataset, rows, [Job(McSeBiH, small_settings, 0, tmp_path / "model")], tmp_path)
        cards.append((tmp_path / "model/model.json").read_text())
    assert cards[0] == cards[1]


def test_augmentation_reads_only_training_rows_and_labels_its_copies(
    noisy, noisy_rows, small_card, tmp_path
):
    signals = noisy.signals()
    signals[np.concatenate([noisy_rows["validation"], noisy_rows["test"]])] = np.nan
    corrupted = write_dataset(tmp_path / "corrupted", noisy, signals, noisy.cases)
    examples = build_examples(corrupted, noisy_rows["train"], small_card, augmented_to=500)
    assert len(examples) == len(examples.inputs) == 500
    assert np.isfinite(examples.inputs).all()
    copies = slice(len(noisy_rows["train"]), None)
    echo_delays = examples.inputs[copies, DELAY, 0]
    assert np.corrcoef(echo_delays, examples.targets[copies, 0])[0, 1] > 0.9


def test_changed_settings_give_another_model(noisy, noisy_rows, small_settings, tmp_path):
    weights = []
    for rate in (0.001, 0.002):
        settings = small_settings.with_choices({"training.learning_rate": rate})
        train_study(noisy, noisy_rows, [Job(McSeBiH, settings, 0, tmp_path / "model")], tmp_path)
        weights.append((tmp_path / "model/weights.safetensors").read_bytes())
    assert weights[0] != weights[1]
