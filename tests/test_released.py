"""The documented examples and stored files of release 0.1.0 still give that release's results."""

import json
import re
from pathlib import Path

import numpy as np
import pytest

from crackecho import api
from crackecho.learning.model import Model

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture(scope="module")
def release_directory(shared):
    return shared / "released" / "0.1.0"


@pytest.fixture(scope="module")
def expected(release_directory):
    return json.loads((release_directory / "expected.json").read_bytes())


@pytest.fixture
def run_examples(release_directory, tmp_path, monkeypatch, capsys):
    """A function that runs a page's Python blocks, and returns their globals and printed lines."""
    monkeypatch.chdir(tmp_path)

    def run_page(name):
        page = (release_directory / "docs" / name).read_text(encoding="utf-8")
        namespace = {}
        exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)), namespace)
        return namespace, capsys.readouterr().out.splitlines()

    return run_page


def test_every_page_has_a_test(release_directory):
    pages = {path.stem for path in (release_directory / "docs").iterdir()}
    assert pages == {"classifying", "library", "physics", "strip"}


def test_physics_examples(run_examples):
    _, lines = run_examples("physics.md")
    assert lines == ["the echo peaks at 1.42 pm", "A0 2675 3127", "S0 4759 3067", "A1 8928 3239"]


def test_strip_example(run_examples):
    _, lines = run_examples("strip.md")
    assert lines == ["(500, 5) 0.258"]


def test_classifying_example(run_examples):
    namespace, (line,) = run_examples("classifying.md")
    assert line == f"1.0 {namespace['fit'].features}"


def test_library_examples(run_examples):
    namespace, lines = run_examples("library.md")
    result, dataset = namespace["result"], namespace["dataset"]
    assert result.verdict == "cracked"
    assert (result.location_mm, result.depth_percent) == pytest.approx((400, 30), rel=0.03)
    # With no length stated, calibration adds 3.6 % to the location and triples the depth's width.
    assert 370 < result.location_interval_mm[0] < 400 < result.location_interval_mm[1] < 430
    assert 23 < result.depth_interval_percent[0] < 30 < result.depth_interval_percent[1] < 37
    assert "my beam" in Path("report.html").read_text(encoding="utf-8")
    assert Path("dispersion.png").read_bytes().startswith(b"\x89PNG")
    assert json.loads(lines[1]) == pytest.approx([300, 600], rel=0.03)  # steel's range

    # The same seed draws the same cases as in 0.1.0.
    assert dataset.cases.location_mm[:2].tolist() == pytest.approx([232.339014, 139.834944])
    assert dataset.cases.depth_percent[:2].tolist() == pytest.approx([14.704255, 28.800432])
    signals = dataset.signals(namespace["rows"]["test"])
    assert signals.shape == (12, 4000)
    predictions = Model.load("model").predict(signals)
    assert np.isfinite([predictions["location_mm"], predictions["depth_percent"]]).all()


def test_stored_dataset(release_directory, expected):
    dataset = api.open_dataset(release_directory / "dataset")
    norms = np.linalg.norm(dataset.signals().astype(float), axis=1)
    np.testing.assert_allclose(norms, expected["signal_norms"], rtol=1e-6)
    assert dataset.cases.case.tolist() == list(range(12))


def test_stored_network(release_directory, expected):
    signals = api.open_dataset(release_directory / "dataset").signals()
    predictions = Model.load(release_directory / "network").predict(signals)
    for name, values in expected["predictions"].items():
        np.testing.assert_allclose(predictions[name], values, rtol=1e-5)


def test_stored_field_network(release_directory):
    """expected.json has no entry for this network; the values below were computed by 0.1.0."""
    signals = api.open_dataset(release_directory / "dataset").signals([0, 5, 11])
    times, stored_times = np.arange(720) / 480e3, np.arange(4000) * 0.3e-6
    resampled = np.array([np.interp(times, stored_times, row, right=0) for row in signals])
    predictions = Model.load(release_directory / "field-network").predict(resampled)
    expected = {
        "cracked": [0.9927, 1.0044, 1.0033],
        "location_mm": [469.3649, 146.3896, 172.1198],
        "depth_percent": [19.8657, 20.4984, 25.0214],
        "log_transit": [-13.4657, -13.0321, -13.0746],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(predictions[name], values, rtol=1e-5, atol=5e-5)  # 4 decimals


def test_stored_field_network_in_a_diagnosis(release_directory):
    values = api.simulate(api.Beam(api.METALS["steel"].typical, 8e-3), [api.Slot(0.4, 0.3)])
    signal, stated = api.Signal(values, api.Setup().dt), api.Stated("steel", thickness_mm=8)
    result = api.diagnose(signal, stated, model=release_directory / "field-network")
    assert (result.verdict, result.location_mm) == ("cracked", pytest.approx(400, abs=5))


def test_stored_classifier(release_directory, expected, crackecho):
    files = [entry["file"] for entry in expected["classified"]]
    result = crackecho("classify", *files, "--model", "classifier", "--json", cwd=release_directory)
    assert (result.returncode, result.stderr) == (0, "")
    for actual, entry in zip(json.loads(result.stdout), expected["classified"], strict=True):
        assert (actual["file"], actual["label"]) == (entry["file"], entry["label"])
        assert actual["probability"] == pytest.approx(entry["probability"], rel=1e-6)
