"""The `experiment` stage with a manifest of other rigs."""

import shutil
from types import SimpleNamespace

import pandas as pd
import pytest

from crackecho.config import DEFAULT_PARAMS
from crackecho.pipeline.params import Params
from crackecho.pipeline.project import EXPERIMENTAL
from crackecho.pipeline.stages import experiment
from crackecho.runtime.validation import read_yaml


def test_impact_in_a_manifest_is_diagnosed_without_the_papers_burst_or_network(
    tmp_path, monkeypatch, shared, one_core
):
    monkeypatch.chdir(tmp_path)
    EXPERIMENTAL.mkdir(parents=True)
    manifest = pd.read_csv(shared / "measured/rod/cases.csv").head(1)
    shutil.copy(shared / "measured/rod" / manifest.file[0], EXPERIMENTAL)
    manifest.assign(location_mm=manifest.true_location_mm).to_csv(experiment.MANIFEST, index=False)
    estimates = pd.DataFrame({"location_mm": [500.0], "depth_percent": [30.0]})
    monkeypatch.setattr(experiment, "Model", SimpleNamespace(load=lambda directory: None))
    monkeypatch.setattr(experiment, "apply_paper_protocol", lambda model, signals: estimates)
    params = Params.model_validate(read_yaml(DEFAULT_PARAMS))

    experiment.run_experiment(params)
    row = pd.read_csv(params.reports / "experiment/beams.csv").iloc[0]
    assert row.nearest_echo_mm == pytest.approx(row.location_mm, rel=0.015)
    assert (row.diameter_mm, pd.isna(row.protocol_location_mm)) == (9.525, True)
