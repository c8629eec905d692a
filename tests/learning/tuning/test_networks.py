import json

import pytest
from torch import nn

from crackecho.learning.design import SearchConfig
from crackecho.learning.model import Model, compute_network_shape
from crackecho.learning.networks import McSeBiH
from crackecho.learning.search import open_storage
from crackecho.learning.tuning import objective
from crackecho.learning.tuning.networks import tune_network

pytestmark = pytest.mark.usefixtures("one_core")

CONFIG = SearchConfig(
    trials=3,
    baseline_trials=0,
    at_once=1,
    signals=192,
    epochs=2,
    objective="validation_depth_rmse_points",
    retrained_trials=3,
)


def test_flop_count_includes_recurrent_layers(small_card):
    card = small_card.model_copy(update={"architecture": "lstm"})
    layers = list(Model.build_untrained(card).network.modules())
    lstm = next(layer for layer in layers if isinstance(layer, nn.LSTM))
    per_step = lstm.weight_ih_l0.numel() + lstm.weight_hh_l0.numel()
    head = sum(layer.weight.numel() for layer in layers if isinstance(layer, nn.Linear))
    assert objective.count_flops(card) == 2 * (per_step * compute_network_shape(card).steps + head)


def test_trials_have_equal_cost_and_a_rerun_trains_nothing(
    noisy, noisy_rows, small_settings, tmp_path, monkeypatch
):
    def train_and_record(card, config, source, *arguments, **options):
        costs.append(objective.count_flops(card) * len(source))
        sizes.add(len(source))
        return train_network(card, config, source, *arguments, **options)

    costs, sizes, train_network = [], set(), objective.train_network
    monkeypatch.setattr(objective, "train_network", train_and_record)
    space = {"network.fused": [8, 16, 32], "training.optimizer": ["adam"]}
    config = CONFIG.model_copy(update={"epochs": 1})
    storage = open_storage(tmp_path / "optuna.db")
    arguments = (noisy, noisy_rows, McSeBiH, space, small_settings, config, 0, storage)
    summary = tune_network(*arguments)
    assert len(sizes) == 3
    assert costs == pytest.approx([costs[0]] * len(costs), rel=0.02)
    assert summary["best"] == min(summary["trials"], key=lambda trial: trial["value"])["choices"]
    assert len(summary["check"]["retrained"]) == 3
    assert bool(summary["importances"]) == summary["check"]["exceeds_seed_noise"]
    assert storage.get_all_studies()[0].study_name == summary["study_name"]
    costs.clear()
    assert json.dumps(tune_network(*arguments), allow_nan=False) == json.dumps(summary)
    assert not costs


def test_epoch_by_epoch_trial_equals_one_training(small_card, small_settings, small_examples):
    settings = small_settings.with_choices({"training.epochs": CONFIG.epochs})
    trial = objective.NetworkObjective(
        McSeBiH, [], small_card, settings, CONFIG, *small_examples, 5
    )
    _, files = trial.run_epoch({}, 1, None)
    assert trial.run_epoch({}, 2, files)[0] == trial.train_full_length({}, 5)
