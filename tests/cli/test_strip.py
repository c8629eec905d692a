import json

import numpy as np
import pytest


def test_strip_writes_the_sensors_and_the_field(crackecho, tmp_path):
    options = ["--damage", "notch", "--size-mm", 8, "--weld", "--out", "s.csv", "--plot", "s.png"]
    result = crackecho("strip", *options, "--json", cwd=tmp_path)
    assert json.loads(result.stdout)["reflection"] == pytest.approx(0.655, rel=0.05)
    table = np.genfromtxt(tmp_path / "s.csv", delimiter=",", names=True)
    assert table.dtype.names == ("time_s", *"ABCDE")
    arrivals = [table["time_s"][(np.abs(table[name]) > 2e-7).argmax()] for name in "ABCDE"]
    assert np.diff(arrivals) == pytest.approx(0.2 / 5000, abs=6e-6)
    assert (tmp_path / "s.png").read_bytes().startswith(b"\x89PNG")


def test_an_intact_strip_reflects_nothing(in_process):
    assert json.loads(in_process("strip --json")[1].out) == {"reflection": 0}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--damage crack", "choose from notch"),
        ("--damage circle --size-mm 14", "keep it under 13.4 mm"),
        ("--damage notch --size-mm 100 --angle-deg 0 --width-mm 2", "from 0 to 16 mm"),
        ("--size-mm 6", "add --damage"),
    ],
)
def test_bad_input_prints_one_line(in_process, options, message):
    status, output = in_process(f"strip {options}")
    assert (status, output.err.count("\n")) == (2, 1)
    assert message in output.err
