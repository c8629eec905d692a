"""The example classes of the default networks.py, used by name as a project does."""

import importlib.util

import numpy as np
import pytest
import torch

from crackecho.config import DEFAULT_PARAMS
from crackecho.learning.components import Callback, Loss, Optimizer
from crackecho.learning.networks import Network
from crackecho.learning.training.trainer import train_network
from crackecho.runtime.errors import InputError

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture(autouse=True)
def _import_examples(monkeypatch):
    for base in (Network, Loss, Callback, Optimizer):
        monkeypatch.setattr(base, "registry", dict(base.registry))
    path = DEFAULT_PARAMS.with_name("networks.py")
    specification = importlib.util.spec_from_file_location("networks", path)
    specification.loader.exec_module(importlib.util.module_from_spec(specification))


@pytest.fixture
def train(small_card, small_settings, small_examples):
    def train_with_settings(checkpoint_path=None, **values):
        config = small_settings.training.model_copy(update=values)
        return train_network(small_card, config, *small_examples, 0, checkpoint_path)

    return train_with_settings


def test_named_loss_and_optimizer_are_used(train, small_examples, tmp_path):
    path = tmp_path / "job.ckpt"
    model, history = train(path, loss="squared-error", optimizer="momentum")
    validation = small_examples[1]
    outputs = model.network.eval()(torch.from_numpy(validation.inputs)).detach().numpy()
    squared_error = np.mean((outputs - validation.targets) ** 2)
    assert history.validation_loss.item() == pytest.approx(squared_error, rel=1e-5)
    assert torch.load(path)["optimizer_states"][0]["param_groups"][0]["momentum"] == 0.9


def test_named_callback_can_stop_training_also_after_resuming(train, tmp_path):
    class StopInSecondEpoch(Callback, name="stop-early"):
        def on_train_epoch_end(self, trainer, pl_module):
            trainer.should_stop = trainer.current_epoch == 1

    for _ in range(2):
        _, history = train(
            tmp_path / "job.ckpt", epochs=5, callbacks=["stop-at-target", "stop-early"]
        )
        assert list(history.epoch) == [1, 2]


def test_unknown_name_is_refused_with_the_choices(train):
    with pytest.raises(InputError, match="unknown loss 'l3'; choose from huber, squared-error"):
        train(loss="l3")
