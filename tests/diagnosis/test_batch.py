"""Sharing between diagnoses, and the precedence of faults."""

import shutil
import subprocess
import sys
from dataclasses import astuple, replace
from functools import partial
from unittest.mock import Mock

import numpy as np
import pytest

from crackecho.diagnosis import batch
from crackecho.diagnosis.batch import Request, diagnose, diagnose_many
from crackecho.diagnosis.inference.network import SHIPPED_MODEL, load_network
from crackecho.diagnosis.preprocessing import channels
from crackecho.diagnosis.preprocessing.preparation import prepare_record
from crackecho.diagnosis.requests import Options
from crackecho.learning.card import WEIGHTS_FILENAME
from crackecho.runtime.errors import InputError
from crackecho.signals.manifest import read_manifest
from crackecho.signals.signal import Signal
from tests.diagnosis.recordings import DT, STEEL, simulate_recording
from tests.signals.layouts import LAYOUTS

FLAT = Signal(np.ones(3450), DT)

pytestmark = pytest.mark.usefixtures("one_core")


def test_shipped_graph_matches_its_weights():
    record = prepare_record([simulate_recording((400, 25))], STEEL)
    from_graph, from_weights = (
        load_network(directory).estimate_damage(record) for directory in (None, SHIPPED_MODEL)
    )
    assert astuple(from_graph) == pytest.approx(astuple(from_weights), rel=1e-4)
    assert from_graph.location == pytest.approx(0.4, rel=0.1)


def test_onnx_runtime_starts_with_its_telemetry_disabled():
    code = """
import os, sys
os.environ.pop("ORT_DISABLE_TELEMETRY", None)
from crackecho.diagnosis.inference.network import load_network
def report(event, arguments):
    if event == "import" and arguments[0] == "onnxruntime":
        print(os.environ.get("ORT_DISABLE_TELEMETRY"), flush=True)
        os._exit(0)
sys.addaudithook(report)
load_network()
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "1"


def test_damaged_model_directory_is_an_input_error(tmp_path):
    directory = shutil.copytree(SHIPPED_MODEL, tmp_path / "model")
    (directory / WEIGHTS_FILENAME).write_bytes(b"truncated")
    with pytest.raises(InputError, match="damaged"):
        diagnose(simulate_recording(), STEEL, model=directory)


def test_a_shared_baseline_is_read_once_and_fitted_once_per_beam(tmp_path, monkeypatch):
    path, _ = LAYOUTS["plain"](tmp_path, simulate_recording())
    before = shutil.copy(path, tmp_path / "before.csv")
    manifest = tmp_path / "beams.csv"
    manifest.write_text(f"file,width_mm\n{path.name},\n{path.name},12\n{path.name},\n")
    monkeypatch.setattr(channels, "read_recording", read := Mock(wraps=channels.read_recording))
    monkeypatch.setattr(batch, "fit_baseline", fit := Mock(wraps=batch.fit_baseline))

    options = Options({"material": "steel", "thickness_mm": 8}, baseline=before)
    results = diagnose_many(
        [partial(options.build_row_request, row) for row in read_manifest(manifest)]
    )
    assert [result.verdict for result in results] == ["intact"] * 3
    assert [call.args[0] for call in read.call_args_list].count(before) == 1
    assert [call.args[0].stated.width_mm for call in fit.call_args_list] == [None, 12]


@pytest.mark.parametrize(
    ("usable", "start"),
    [([False], "the recording"), ([False, True], "in shot 1"), ([True, False, False], "in shot 2")],
)
def test_the_first_unusable_shot_is_named_if_there_are_several(usable, start):
    shots = [simulate_recording() if is_usable else FLAT for is_usable in usable]
    (result,) = diagnose_many([partial(Request, shots, STEEL)])
    assert result.verdict == "inconclusive"
    assert result.reason.startswith(start)


@pytest.mark.parametrize(("thickness_mm", "flat_shots"), [(30, 0), (8, 2)])
def test_a_missing_file_is_an_error_whatever_else_is_wrong(tmp_path, thickness_mm, flat_shots):
    flat, _ = LAYOUTS["plain"](tmp_path, FLAT)
    files = [flat] * flat_shots + [tmp_path / "missing.csv"]
    options = Options({"material": "steel", "thickness_mm": thickness_mm})
    (result,) = diagnose_many([partial(options.build_file_request, files)])
    assert result.verdict == "error"
    assert "missing.csv" in result.reason


def test_a_request_needs_a_shot():
    (result,) = diagnose_many([partial(Request, [], STEEL)])
    assert (result.verdict, "no shots" in result.reason) == ("error", True)


def test_a_signal_needs_a_finite_start():
    with pytest.raises(InputError, match="t0"):
        diagnose(replace(simulate_recording(), t0=np.nan), STEEL)


@pytest.mark.parametrize(
    ("beam", "reason"), [({"poisson": 0.45}, "0.2 to 0.42"), ({"slot_mm": 9}, "--slot-mm")]
)
def test_a_beam_beyond_the_tables_is_inconclusive(beam, reason):
    result = diagnose(simulate_recording(), replace(STEEL, **beam))
    assert (result.verdict, reason in result.reason) == ("inconclusive", True)


def test_a_worker_imports_no_large_library():
    code = "import sys, crackecho.diagnosis.batch; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"torch", "pandas", "scipy"} & set(loaded)
