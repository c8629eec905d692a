"""Commands replace their own output, and any other file only with --force."""

import shutil

import pytest

from crackecho import api
from crackecho.datasets.storage import open_dataset

pytestmark = pytest.mark.usefixtures("one_core")

SIMULATE = "simulate --material steel --thickness-mm 8 --duration-ms 0.03"
HOBM = f"{SIMULATE} --solver hobm --length-mm 60 --interval-us 2 --out s.csv"
DISPERSION = "dispersion --material steel --thickness-mm 8 --at-khz 60"
STRIP = "strip --duration-ms 0.1"
GENERATE = "generate --cases 1 --out ."
OUTPUTS = [
    (f"{SIMULATE} --out s.csv", "s.csv"),
    (f"{SIMULATE} --out s.csv --plot s.svg", "s.svg"),
    (f"{HOBM} --space-time s.png", "s.png"),
    (f"{HOBM} --animation s.gif", "s.gif"),
    (f"{DISPERSION} --out d.csv", "d.csv"),
    (f"{DISPERSION} --cut-offs --out d.csv", "d.csv"),
    (f"{DISPERSION} --plot d.png", "d.png"),
    (f"{DISPERSION} --shapes d.pdf", "d.pdf"),
    (f"{STRIP} --out s.csv", "s.csv"),
    (f"{STRIP} --plot s.png", "s.png"),
    (GENERATE, "cases.csv"),
    (GENERATE, "dataset.json"),
]
MEASUREMENT = b"time_s,displacement_m\n0,0.012\n1e-06,0.015\n"


@pytest.mark.parametrize(("command", "name"), OUTPUTS)
def test_unrelated_or_read_only_file_needs_force(in_process, tmp_path, command, name):
    path = tmp_path / name
    path.write_bytes(MEASUREMENT)
    status, output = in_process(command)
    assert (status, output.err.count("\n")) == (2, 1)
    assert f"{name} exists and is not" in output.err
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], MEASUREMENT)

    assert in_process(f"{command} --force")[0] == 0
    assert path.read_bytes() != MEASUREMENT
    assert in_process(command)[0] == 0

    path.chmod(0o444)
    status, output = in_process(command)
    assert status == 2
    assert f"{name} is read-only" in output.err


def test_diagnosis_report_replaces_only_a_previous_report(in_process, tmp_path):
    assert in_process("simulate --material steel --thickness-mm 8 --out s.csv")[0] == 0
    command, page = "diagnose s.csv --material steel --thickness-mm 8 --report r.html", b"<p>Notes"
    path = tmp_path / "r.html"
    path.write_bytes(page)
    status, output = in_process(command)
    assert (status, output.out) == (2, "")
    assert "r.html exists and is not" in output.err
    with pytest.raises(api.InputError, match="exists and is not"):
        api.write_report([], path)
    assert path.read_bytes() == page

    assert in_process(f"{command} --force")[0] == 0
    assert "s.csv" in path.read_text(encoding="utf-8")
    api.write_report([], path)
    assert "s.csv" not in path.read_text(encoding="utf-8")
    assert "both an input and an output" in in_process(f"{command} --baseline r.html")[1].err


def test_output_of_another_command_needs_force(in_process):
    assert in_process(f"{DISPERSION} --out a.csv")[0] == 0
    assert in_process(f"{SIMULATE} --out a.csv")[0] == 2


def test_released_dataset_is_replaced_and_other_files_remain(in_process, shared, tmp_path):
    for path in (shared / "released" / "0.1.0" / "dataset").iterdir():
        shutil.copyfile(path, tmp_path / path.name)
    user_file = tmp_path / "signals-00001-20260131.npy"  # matches the pattern of shard names
    user_file.write_bytes(MEASUREMENT)
    assert in_process(GENERATE)[0] == 0
    (shard,) = open_dataset(tmp_path).shards
    assert set(tmp_path.glob("*.npy")) == {user_file, tmp_path / shard.file}

    (tmp_path / shard.file).chmod(0o444)
    assert f"{shard.file} is read-only" in in_process(GENERATE)[1].err


def test_interrupted_dataset_is_replaceable_but_an_annotated_table_is_not(in_process, tmp_path):
    assert in_process(GENERATE)[0] == 0
    (tmp_path / "dataset.json").unlink()
    assert in_process(GENERATE)[0] == 0
    table_path = tmp_path / "cases.csv"
    table_path.write_text(table_path.read_text().replace("\n", ",notes\n"))
    assert "cases.csv exists and is not" in in_process(GENERATE)[1].err
