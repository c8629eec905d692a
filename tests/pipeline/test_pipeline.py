"""The whole pipeline, with tiny parameters."""

import json
import re
import shutil
import signal
import subprocess

import numpy as np
import pandas as pd
import psutil
import pytest

from tests.pipeline.projects import (
    QUICK,
    build_environment,
    edit_params,
    list_executed_stages,
    read_results,
    require_exited,
    run_command,
    wait_until,
)


def test_report_contains_evaluated_errors(finished):
    reports = finished / "reports/quick"
    table = pd.read_csv(reports / "beam_studies.csv").query("study == 'noisy'")
    table = table.set_index(["model", "method"])
    predictions = pd.read_csv(reports / "studies/noisy/predictions.csv")
    rmse = np.sqrt(np.mean((predictions.predicted_location_mm - predictions.location_mm) ** 2))
    models = [("mc-se-bih", "network"), ("dense", "network"), ("ridge", "network")]
    assert list(table.index) == [*models, ("mc-se-bih", "refined")]
    assert set(predictions.material) == {"steel"}
    assert table.location_rmse_mm[models[0]] == pytest.approx(rmse, rel=1e-4)
    assert set(pd.read_csv(reports / "experiment/beams.csv").data) == {"simulated"}


def test_run_shows_progress_and_ends_with_comparison(finished):
    output = finished.with_name("finished.log").read_text()
    pattern = r"Running stage '\S+' \((\d+)/(\d+) done, [\d:]+ elapsed, about [\d:]+ left\)"
    counts = [tuple(map(int, match)) for match in re.findall(pattern, output)]
    assert [total for _, total in counts] == [len(counts)] * 16
    assert counts[:2] == [(0, 16), (0, 16)]  # Two stages start at once.
    row = pd.read_csv(finished / "reports/quick/beam_studies.csv").iloc[0]
    errors = row.location_rmse_mm, row.depth_rmse_points
    assert "noisy {:.2f} 6.82 {:.2f} 0.69".format(*errors) in " ".join(output.split())


def test_best_trial_configures_training(finished):
    search = json.loads((finished / "models/quick/search.json").read_bytes())["models"]["mc-se-bih"]
    card_path = finished / "models/quick/studies/noisy/mc-se-bih/seed-0/model.json"
    trials = [trial for trial in search["trials"] if trial["state"] == "complete"]
    best = min(trials, key=lambda trial: trial["value"])["choices"]
    kernels = [best[f"network.kernels.{branch}"] for branch in range(3)]
    assert json.loads(card_path.read_bytes())["design"]["kernels"] == kernels


def test_invalid_parameter_deletes_no_output(project):
    expected = read_results(project)
    edit_params(project, {"beams.thicknesses_mm": [0.006]})
    run_result = run_command(project, "crackecho", "run", check=False)
    repro_result = run_command(project, "dvc", "repro", check=False)
    assert (run_result.returncode, run_result.stderr.count("\n")) == (2, 1)
    assert repro_result.returncode != 0
    assert all("beams.thicknesses_mm" in result.stderr for result in (run_result, repro_result))
    assert read_results(project) == expected


def test_training_parameter_makes_no_simulation_stale(project):
    edit_params(project, {f"{QUICK}.training.batch_size": 8})
    stale = set(json.loads(run_command(project, "dvc", "status", "--json").stdout))
    assert stale == {"check", "register", "search", "train@noisy", "train@uncertain"}


def test_sigterm_records_nothing_and_earlier_outputs_are_restored(project):
    expected, lock_text = read_results(project), (project / "dvc.lock").read_text()
    edit_params(project, {"studies.uncertain.training": {"epochs": 10_000}})
    command = ["crackecho", "run", "train@uncertain"]
    with psutil.Popen(command, cwd=project, env=build_environment(), stdout=subprocess.PIPE) as run:
        try:
            wait_until(lambda: run.poll() is not None or any(project.glob("models/**/*.ckpt")))
            concurrent_result = run_command(project, *command, check=False)
            descendants = run.children(recursive=True)
        finally:
            run.terminate()
    assert "already running" in concurrent_result.stderr
    assert run.returncode == 128 + signal.SIGTERM
    require_exited(descendants)
    assert (project / "dvc.lock").read_text() == lock_text

    run_command(project, "git", "checkout", "params.yaml")
    result = run_command(project, *command)
    assert "Restoring stage 'train@uncertain'" in result.stdout
    log_path = project / "tracking/pipeline/quick/logs/train@uncertain.log"
    assert "is cached" in log_path.read_text()
    assert list_executed_stages(result) == set()
    assert expected.items() <= read_results(project).items()


def test_user_recordings_are_scored_with_shipped_model(project, shared):
    directory = project / "data/experimental"
    manifest = pd.read_csv(shared / "reference/bench/manifest.csv").iloc[[0, 14]]
    for name in manifest.file:
        shutil.copy(shared / "reference/bench" / name, directory)
    manifest.to_csv(directory / "manifest.csv", index=False)
    run_command(project, "dvc", "add", "data/experimental")
    # As in the default profile, there is no field model but the shipped one.
    edit_params(project, {f"{QUICK}.calibration_signals": 0})
    for name in ("models/quick/field", "reports/quick/calibration"):
        shutil.rmtree(project / name)
    result = run_command(project, "crackecho", "run")
    assert list_executed_stages(result) == {"experiment", "report"}
    scores = pd.read_csv(project / "reports/quick/experiment/beams.csv")
    expected_verdicts = [["beam01.csv", "cracked"], ["beam15.csv", "intact"]]
    assert scores[["file", "verdict"]].values.tolist() == expected_verdicts
    assert scores.ours_location_apd[0] < 3
    assert scores.protocol_location_apd.notna().tolist() == [True, False]
