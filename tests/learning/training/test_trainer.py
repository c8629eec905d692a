import os
import signal

import numpy as np
import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.loggers import CSVLogger

from crackecho.learning.metrics import compute_regression_metrics, predict_rows
from crackecho.learning.model import Model
from crackecho.learning.networks import McSeBiH, Shape
from crackecho.learning.studies import build_examples, build_model_card
from crackecho.learning.training.data import Examples
from crackecho.learning.training.trainer import train_network
from crackecho.runtime.errors import InputError
from crackecho.runtime.threads import limit_to_one_thread

pytestmark = pytest.mark.usefixtures("one_core")

EPOCH_COUNT = 10  # Batch normalisation is frozen from epoch 7.


class BatchHook(pl.Callback):
    """Calls `function` in the middle of the epoch with this number."""

    def __init__(self, epoch, function):
        self.epoch, self.function = epoch, function

    def on_train_batch_end(self, trainer, pl_module, outputs, batch, batch_idx):
        if (trainer.current_epoch + 1, batch_idx) == (self.epoch, 2):
            self.function()


class RecordingLogger(CSVLogger):
    def __init__(self, directory):
        super().__init__(directory)
        self.metrics_by_step = {}

    def log_metrics(self, metrics, step):
        self.metrics_by_step.setdefault(step, {}).update(metrics)


@pytest.fixture(scope="module")
def train(small_card, small_settings, small_examples):
    @limit_to_one_thread()  # The module's fixtures start before `one_core`.
    def train_small_network(seed=3, *arguments, devices=1, epochs=EPOCH_COUNT, **options):
        config = small_settings.training.model_copy(update={"epochs": epochs, "devices": devices})
        return train_network(small_card, config, *small_examples, seed, *arguments, **options)

    return train_small_network


@pytest.fixture(scope="module")
def uninterrupted(train, tmp_path_factory):
    logger = RecordingLogger(tmp_path_factory.mktemp("logs"))
    return *train(loggers=[logger]), logger


def test_training_lowers_the_validation_loss(uninterrupted, train):
    _, history, _ = uninterrupted
    assert history.validation_loss.iloc[-1] < 0.6 * history.validation_loss[0]
    assert train(seed=4, stop_epoch=1)[1].train_loss[0] != history.train_loss[0]


def test_loggers_receive_the_history_by_epoch(uninterrupted):
    _, history, logger = uninterrupted
    assert logger.metrics_by_step == history.set_index("epoch").to_dict("index")


def test_logged_rmses_are_those_of_the_returned_model(uninterrupted, noisy, noisy_rows):
    model, history, _ = uninterrupted
    best_epoch = history.loc[history.validation_loss.idxmin()]
    metrics = compute_regression_metrics(predict_rows(model, noisy, noisy_rows["validation"]))
    for name in ("location_rmse_mm", "depth_rmse_points"):
        assert best_epoch[f"validation_{name}"] == pytest.approx(metrics[name], rel=1e-4)


def test_resumed_training_is_identical(uninterrupted, train, tmp_path):
    def raise_error():
        raise OSError("interrupted")

    expected_model, expected_history, _ = uninterrupted
    path = tmp_path / "job.ckpt"
    for epoch in (3, 7, 9):
        with pytest.raises(OSError, match="interrupted"):
            train(3, path, callbacks=[BatchHook(epoch, raise_error)])
    for expected_steps in ([9, 10], []):
        logger = RecordingLogger(tmp_path)
        model, history = train(3, path, loggers=[logger])
        assert list(logger.metrics_by_step) == expected_steps
        assert history.equals(expected_history)
        torch.testing.assert_close(
            model.network.state_dict(), expected_model.network.state_dict(), rtol=0, atol=0
        )


@pytest.mark.parametrize("epoch", [1, 2])
def test_sigterm_gives_a_nonzero_exit_status(train, epoch):
    hook = BatchHook(epoch, lambda: os.kill(os.getpid(), signal.SIGTERM))
    with pytest.raises(SystemExit) as caught:
        train(epochs=2, callbacks=[hook])
    assert caught.value.code == 143


def test_training_starts_in_a_slurm_job_with_several_tasks(train, monkeypatch):
    variables = {"NTASKS": "4", "JOB_NAME": "job", "PROCID": "2", "LOCALID": "2", "NODEID": "0"}
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert list(train(epochs=1)[1].epoch) == [1]


def test_two_devices_train_one_model(train, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: torch.cuda.device_count() > 1)
    _, history = train(devices=2)
    assert list(history.epoch) == list(range(1, EPOCH_COUNT + 1))
    assert history.validation_loss.iloc[-1] < 0.6 * history.validation_loss[0]


def test_more_devices_than_gpus_are_refused(train, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    with pytest.raises(InputError, match="devices is 2, but CUDA finds only 1"):
        train(devices=2)


def test_non_finite_loss_is_reported_as_divergence(small_card, small_settings, small_examples):
    training, validation = small_examples
    infinite = Examples(validation.inputs * np.inf, validation.targets)
    with pytest.raises(InputError, match=r"diverged in epoch 1; lower training\.learning_rate"):
        train_network(small_card, small_settings.training, training, infinite, 0)


def test_paper_profile_has_the_published_size_and_trains(params, noisy):
    paper = params.profiles["paper"]
    network = McSeBiH(paper.network, Shape(1, 4000, 2))
    assert sum(tensor.numel() for tensor in network.parameters()) == pytest.approx(4.66e6, abs=5e3)
    config = paper.training
    assert (config.epochs, config.batch_size, config.learning_rate) == (200, 16, 1e-4)
    rows = {"train": np.array([0, 210]), "validation": np.array([2])}
    card = build_model_card(noisy, rows, McSeBiH, paper.network)
    examples = [build_examples(noisy, split_rows, card) for split_rows in rows.values()]
    model, history = train_network(card, config, *examples, seed=0, stop_epoch=1)
    torch.manual_seed(0)
    initial_parameters = Model.build_untrained(card).network.parameters()
    assert np.isfinite(history.train_loss).all()
    assert not torch.equal(next(initial_parameters), next(model.network.parameters()))
