import json
import shutil

import numpy as np
import pandas as pd
import pytest

from crackecho.datasets.beam import simulation
from crackecho.datasets.beam.cases import build_specimens, draw_cases
from crackecho.datasets.beam.simulation import generate
from crackecho.datasets.splits import split_cases
from crackecho.datasets.storage import open_dataset
from crackecho.runtime.errors import InputError
from crackecho.waves.direct import simulate

pytestmark = pytest.mark.usefixtures("one_core")


def test_signals_match_their_labels(noisy):
    clean, rows = open_dataset(noisy.directory.parent / "clean"), [119, 3, 57]
    for signal, beam, slot in zip(
        clean.signals(rows), *build_specimens(clean.cases.iloc[rows]), strict=True
    ):
        direct = simulate(beam, [slot])
        assert np.linalg.norm(signal - direct) < 2e-3 * np.linalg.norm(direct)


def test_noise_and_shifts_are_as_labelled(noisy):
    clean, signals = (
        open_dataset(noisy.directory.parent / "clean").signals().astype(float),
        noisy.signals(),
    )
    with np.errstate(divide="ignore"):
        snr = 20 * np.log10(clean.std(axis=1) / (signals[::2] - clean).std(axis=1))
    np.testing.assert_allclose(snr, noisy.cases.snr_db[::2], atol=0.4)
    row = int(noisy.cases.shift_mm.idxmax())
    lag = np.argmax(np.correlate(*(1e12 * signals[[row, row - 1]]), "full")) - 3999
    assert 1300 < noisy.cases.shift_mm[row] / 1e3 / (lag * 0.3e-6) < 3200  # a group velocity


def test_adding_a_beam_leaves_the_other_beams_cases(params):
    extended_config = params.beams.model_copy(update={"thicknesses_mm": [4.0, 5.0, 6.0, 8.0, 10.0]})
    before, after = (
        draw_cases(params.beams, 120, 0, True),
        draw_cases(extended_config, 150, 0, True),
    )
    assert list(after[after.thickness_mm != 5].location_mm) == list(before.location_mm)


def test_interrupted_simulation_resumes_only_with_the_same_seed(params, tmp_path, monkeypatch):
    complete, simulate_shard, completed_jobs = (
        generate(params.beams, 24, 1, tmp_path / "dataset"),
        simulation._simulate_shard,
        [],
    )

    def simulate_until_limit(*arguments):
        if len(completed_jobs) == limit:
            raise OSError("No space left on device")
        completed_jobs.append(arguments)
        return simulate_shard(*arguments)

    monkeypatch.setattr(simulation, "_simulate_shard", simulate_until_limit)
    for seed, limit in [(2, 3), (1, 8)]:  # noqa: B007
        with pytest.raises(OSError, match="space"):
            generate(params.beams, 24, seed, tmp_path / "dataset")
    assert open_dataset(complete.directory).signals().shape == (24, 4000)
    limit = None
    assert generate(params.beams, 24, 1, tmp_path / "dataset").digest == complete.digest
    assert len(completed_jobs) == 3 + 12
    assert not list(tmp_path.rglob(".partial*"))


def test_generate_refuses_to_replace_an_unrelated_table(params, tmp_path):
    (tmp_path / "cases.csv").write_text("file,notes\n")
    with pytest.raises(InputError, match="exists and is not"):
        generate(params.beams, 1, 0, tmp_path)
    assert (tmp_path / "cases.csv").read_text() == "file,notes\n"


def test_writing_over_a_dataset_leaves_other_files(params, tmp_path):
    (tmp_path / "notes.npy").write_text("mine")
    for seed in (0, 1):
        generate(params.beams, 2, seed, tmp_path)
    assert len(list(tmp_path.glob("signals-*"))) == 2
    assert (tmp_path / "notes.npy").read_text() == "mine"


@pytest.mark.parametrize("pattern", ["dataset.json", "cases.csv", "signals-00003-*"])
@pytest.mark.parametrize("corrupt", [lambda b: b[:-9], lambda b: b.replace(b"4", b"5", 3)])
def test_error_names_the_corrupt_file(noisy, tmp_path, pattern, corrupt):
    (file,) = shutil.copytree(noisy.directory, tmp_path / "copy").glob(pattern)
    file.write_bytes(corrupt(file.read_bytes()))
    with pytest.raises(InputError, match=file.name):
        open_dataset(tmp_path / "copy").signals()


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "dataset.json").write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="format version 2"):
        open_dataset(tmp_path)


SPLIT_SIZES = {
    "materials": (2400, 300, 300),
    "thicknesses": (3200, 400, 400),
    "all-beams": (9600, 1200, 1200),
    "uncertain": (9600, 1200, 1200),
    "noisy": (9600, 1200, 1200),
    "unseen-beam": (9900, 1100, 1000),
    "unseen-thickness": (8100, 900, 3000),
    "unseen-material": (7200, 800, 4000),
    "unseen-both": (5400, 600, 1000),
}


@pytest.mark.parametrize("study", SPLIT_SIZES)
def test_splits_are_disjoint_and_have_the_papers_sizes(params, study):
    cases = draw_cases(params.beams, 12_000, 0, True)
    doubled = pd.concat([cases, cases], ignore_index=True)
    rows = split_cases(doubled, params.studies[study], params.split, 0)
    parts = [doubled.iloc[rows[part]] for part in ("train", "validation", "test")]
    assert tuple(len(part) // 2 for part in parts) == SPLIT_SIZES[study]
    assert pd.concat(parts).case.nunique() == sum(SPLIT_SIZES[study])
    if study == "unseen-both":
        assert pd.concat(parts[:2]).query("material == 'steel' or thickness_mm == 8").empty
        assert parts[2].eval("material == 'steel' and thickness_mm == 8").all()


def test_generate_as_a_command(crackecho, tmp_path):
    assert crackecho("generate", "--cases", 13, "--seed", 4, "--out", tmp_path).returncode == 0
    cases = open_dataset(tmp_path).cases
    assert len(cases) == cases.youngs_gpa.nunique() == 13
    refused = crackecho("generate", "--cases", 0, "--out", tmp_path)
    assert (refused.returncode, refused.stderr.count("\n")) == (2, 1)
