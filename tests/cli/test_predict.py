import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from crackecho import api

KEYS = ["location_mm", "location_interval_mm", "depth_percent", "depth_interval_percent"]


@pytest.fixture
def recordings(in_process, calibrated_model, noisy):
    """Write crack.csv, flat.csv and noise.csv beside a link to the model."""
    Path("model").symlink_to(calibrated_model)
    rows = {
        "crack": noisy.signals([100])[0],
        "flat": np.zeros(4000),
        "noise": np.random.default_rng(0).normal(size=4000),
    }
    for name, values in rows.items():
        table = np.column_stack([api.Setup().times, values])
        np.savetxt(f"{name}.csv", table, delimiter=",", header="time_s,CH1", comments="")
    return rows


def test_json_has_an_estimate_or_a_reason_per_file(in_process, recordings):
    code, output = in_process(
        "predict flat.csv absent.csv crack.csv noise.csv --model model --json"
    )
    flat, absent, crack, noise = json.loads(output.out)
    assert (code, output.err) == (2, f"error: {absent['reason']}\n")
    assert list(crack) == ["file", *KEYS, "reason"]
    (expected,) = api.predict(recordings["crack"][None], "model")
    assert (crack["file"], crack["reason"]) == ("crack.csv", None)
    for key in KEYS:
        assert crack[key] == pytest.approx(getattr(expected, key), abs=1e-3)
        assert flat[key] is absent[key] is noise[key] is None
    assert "flat line" in flat["reason"]
    assert "noise" in noise["reason"]


def test_prediction_imports_neither_torch_nor_mlflow(recordings):
    script = (
        "import atexit, sys\n"
        "atexit.register(lambda: print({'torch', 'mlflow'} & set(sys.modules)))\n"
        "from crackecho.cli.app import main; main()"
    )
    command = [sys.executable, "-c", script, "predict", "crack.csv", "flat.csv", "--model", "model"]
    crack, flat, modules = subprocess.check_output(command, text=True).splitlines()
    assert crack.count("(95 %: ") == 2
    assert flat.startswith("flat.csv: no estimate: ")
    assert modules == "set()"


def test_export_replaces_only_an_earlier_export(in_process, recordings):
    assert [in_process("export model --out a.onnx")[0] for _ in range(2)] == [0, 0]
    other_graph = Path("model/network.onnx").copy("other.onnx")
    code, output = in_process("export model --out other.onnx")
    assert (code, "--force" in output.err) == (2, True)
    assert in_process("export model --out other.onnx --force")[0] == 0
    assert other_graph.read_bytes() == Path("a.onnx").read_bytes()
    assert "both an input" in in_process("export model --out model/network.onnx --force")[1].err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("predict crack.csv --model nowhere", "nowhere/model.json"),
        ("predict crack.csv --model models:/a@champion", "no tracking/mlflow.db here"),
        ("classify crack.csv --model models:/a@champion", "no tracking/mlflow.db here"),
        ("export model --out graph.txt", "must end in .onnx"),
        ("train noisy", "no params.yaml"),
    ],
)
def test_bad_input_is_one_line(in_process, recordings, monkeypatch, line, message):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)
    code, output = in_process(line)
    assert (code, output.err.count("\n")) == (2, 1)
    assert message in output.err
    assert not Path("tracking").exists()
