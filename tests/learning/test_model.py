import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from torch import nn

from crackecho.learning.model import Model
from crackecho.learning.networks import Network
from crackecho.runtime.errors import InputError


@pytest.fixture
def model_directory(small_card, tmp_path):
    Model.build_untrained(small_card).save(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("name", "corrupt", "message"),
    [
        ("weights.safetensors", lambda content: content[:-4], "damaged"),
        ("model.json", lambda content: content[:-20], "damaged"),
        (
            "model.json",
            lambda content: content.replace(b'"sensor_mm": 50', b'"sensor_mm": 60'),
            "edited",
        ),
        (
            "model.json",
            lambda content: json.dumps(json.loads(content) | {"format_version": 2}).encode(),
            "version 2",
        ),
    ],
)
def test_corrupt_file_is_refused_by_name(model_directory, name, corrupt, message):
    path = model_directory / name
    path.write_bytes(corrupt(path.read_bytes()))
    with pytest.raises(InputError, match=f"{name} .*{message}"):
        Model.load(model_directory)


def test_loading_runs_no_code_from_the_directory(model_directory, monkeypatch):
    (model_directory / "networks.py").write_text("raise SystemExit")
    model = Model.load(model_directory)
    card = model.card.model_copy(update={"architecture": "networks"})
    replace(model, card=card).save(model_directory)
    monkeypatch.chdir(model_directory)
    with pytest.raises(InputError, match="unknown model 'networks'"):
        Model.load(".")


def test_signals_of_another_length_are_refused(model_directory):
    with pytest.raises(InputError, match="4000 finite samples"):
        Model.load(model_directory).predict(np.ones((2, 3000)))


def test_tied_weights_save_and_load(small_card, noisy, tmp_path, monkeypatch):
    monkeypatch.setattr(Network, "registry", dict(Network.registry))

    class Tied(Network, name="tied"):
        def layers(self, design, shape):
            shared = nn.Linear(4, 4)
            first = nn.Linear(shape.channels * shape.steps, 4)
            return [nn.Flatten(), first, shared, nn.Tanh(), shared, nn.Linear(4, shape.outputs)]

    model = Model.build_untrained(small_card.model_copy(update={"architecture": Tied.name}))
    model.save(tmp_path)
    loaded, signals = Model.load(tmp_path), noisy.signals([0, 50])
    assert loaded.network[2].weight is loaded.network[4].weight
    np.testing.assert_equal(loaded.predict(signals), model.predict(signals))


def test_card_and_record_import_without_torch():
    code = "import sys, crackecho.learning.card, crackecho.learning.record; print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, check=True)
    assert b"torch" not in result.stdout.split()
