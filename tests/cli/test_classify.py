import json
import shutil

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

OUTPUTS = ["classifier.skops", "scores.json", "held_out.csv", "confusion.png"]
FIT_COMMAND = "fit-classifier m.csv --sample-rate-hz 1e6 --out model"


@pytest.fixture
def pipe(shared, tmp_path):
    return shutil.copytree(shared / "measured/pipe", tmp_path / "pipe")


@pytest.fixture
def model_directory(tmp_path):
    """An empty directory, beside a manifest m.csv of six recordings of noise."""
    for index in range(6):
        np.save(tmp_path / f"{index}.npy", np.random.default_rng(index).normal(size=32))
    rows = [f"{index}.npy,{'ab'[index % 2]}" for index in range(6)]
    (tmp_path / "m.csv").write_text("\n".join(["file,label", *rows]))
    (tmp_path / "model").mkdir()
    return tmp_path / "model"


def test_measured_pipe_is_fitted_and_classified(in_process, pipe):
    code, output = in_process("fit-classifier pipe/manifest.csv --out model --json")
    summary = json.loads(output.out)
    assert (code, summary["n_records"], summary["n_duplicates"]) == (0, 236, 9)
    assert summary["balanced_accuracy"] >= 0.85
    assert 0.7 < summary["balanced_accuracy_interval"][0] < 0.9
    assert len(summary["refused"]) <= 0.03 * summary["n_used"]
    assert "confounded with the order of the groups" in output.err

    reversed_record = pd.read_csv(pipe / "record1622.csv") * [1, -1]
    reversed_record.to_csv("reversed.csv", index=False)
    (reversed_record * [1, 0]).to_csv("flat.csv", index=False)
    files = "pipe/record1930.csv absent.csv pipe/record1622.csv reversed.csv flat.csv"
    code, output = in_process(f"classify {files} --model model --json")
    results = json.loads(output.out)
    assert [result["label"] for result in results] == ["damaged", None, "healthy", None, None]
    assert [result["reason"] is None for result in results] == [True, False, True, False, False]
    assert 0.5 < results[2]["probability"] < 1
    assert (code, output.err.count("\n")) == (2, 2)

    code, output = in_process("classify reversed.csv --model model")
    assert code == 0
    assert "no label: unlike the training set" in output.out
    assert "polarity reversed" in output.out


def test_drift_is_reported_and_row_order_has_no_effect(in_process, pipe):
    table = pd.read_csv(pipe / "manifest.csv").query("label == 'healthy'")
    is_early = table["group"].str.removeprefix("block").astype(int) <= 5
    table["label"] = np.where(is_early, "earlier", "later")
    outputs = []
    for rows in (table, table.sample(frac=1, random_state=0)):
        rows.to_csv(pipe / "drift.csv", index=False)
        outputs.append(in_process("fit-classifier pipe/drift.csv --out model --json")[1].out)
    assert outputs[0] == outputs[1]
    summary = json.loads(outputs[0])
    lower, upper = summary["balanced_accuracy_interval"]
    assert summary["confounded"]
    assert lower < summary["balanced_accuracy"] < upper
    assert upper - lower > 0.25


def test_single_class_gives_an_error_and_no_output(in_process, tmp_path):
    (tmp_path / "m.csv").write_text("file,label\na.csv,fine\nb.csv,fine\n")
    code, output = in_process("fit-classifier m.csv --out model")
    assert code == 2
    assert "m.csv has only one class, 'fine'" in output.err
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize("filename", OUTPUTS)
def test_unrelated_file_is_refused_before_any_recording_is_read(
    in_process, model_directory, tmp_path, filename
):
    (tmp_path / "0.npy").unlink()
    (model_directory / filename).write_text("file,label,predicted,probability\n")
    code, output = in_process(FIT_COMMAND)
    assert code == 2
    assert f"{filename} exists and is not an output of fit-classifier" in output.err
    assert [path.name for path in model_directory.iterdir()] == [filename]


def test_outputs_are_replaced_unless_read_only_or_foreign(in_process, model_directory):
    (model_directory / "scores.json").write_text("{}")
    assert in_process(f"{FIT_COMMAND} --force")[0] == 0
    code, output = in_process(FIT_COMMAND)
    assert code == 0
    assert "not significantly above chance" in output.err
    assert "taken as independent" in output.err
    Figure().savefig(model_directory / "confusion.png")
    assert "confusion.png exists and is not" in in_process(FIT_COMMAND)[1].err
    (model_directory / "classifier.skops").chmod(0o444)
    assert "classifier.skops is read-only" in in_process(FIT_COMMAND)[1].err


def test_outputs_of_version_1_are_replaced(in_process, model_directory, shared):
    shutil.copyfile(shared / "released/0.1.0/classifier" / OUTPUTS[0], model_directory / OUTPUTS[0])
    keys = "n_records n_duplicates balanced_accuracy n_used n_groups n_folds features classes"
    (model_directory / "scores.json").write_text(json.dumps(dict.fromkeys(keys.split())))
    (model_directory / "held_out.csv").write_text("file,label,predicted,probability\n")
    Figure().savefig(model_directory / "confusion.png")
    assert in_process(FIT_COMMAND)[0] == 0


def test_manifest_is_not_replaced_even_with_force(in_process, tmp_path):
    (tmp_path / "held_out.csv").write_text("file,label\na.csv,fine\n")
    code, output = in_process("fit-classifier held_out.csv --out . --force")
    assert (code, "both an input and an output" in output.err) == (2, True)
