import json
import subprocess
import sys

import numpy as np
import pytest

from crackecho.reporting.recording import decimate_min_max


@pytest.fixture
def csv_path(tmp_path):
    path = tmp_path / "a $x$.csv"
    path.write_text("Time,A,B\n(us),(V),(mV)\n\n-1,1,4\n-0.5,3,6\n0,2,5\n")
    return path


def test_json_gives_the_chosen_channel(crackecho, csv_path):
    assert json.loads(crackecho("inspect", csv_path, "--channel", "b", "--json").stdout) == {
        **{"n_samples": 3, "dt_s": 5e-7, "t0_s": -1e-6, "channels": ["A", "B"]},
        **{"unit": "mV", "first_value": 4, "last_value": 5},
    }


def test_summary_and_plot(crackecho, csv_path, tmp_path):
    result = crackecho("inspect", csv_path, "--plot", tmp_path / "new/a.png")
    assert "3 at 2,000,000 Hz" in result.stdout
    assert (tmp_path / "new/a.png").read_bytes().startswith(b"\x89PNG")


def test_single_column_requires_sample_rate(crackecho, csv_path):
    csv_path.write_text("0.1\n0.3\n0.2\n")
    result = crackecho("inspect", csv_path, "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert csv_path.name in result.stderr and "--sample-rate-hz" in result.stderr
    result = crackecho("inspect", csv_path, "--json", "--sample-rate-hz", "1e6")
    assert json.loads(result.stdout)["dt_s"] == 1e-6


def test_decimation_preserves_single_sample_spikes():
    values = np.zeros(1_000_003)
    values[[500_001, 700_003, 1_000_002]] = 1, -1, 1
    indices = decimate_min_max(values)
    assert len(indices) < 15_000 and np.abs(values[indices]).sum() == 3


def test_plot_replaces_another_file_only_with_force(in_process, tmp_path):
    (tmp_path / "a.csv").write_text("time_us,y\n0,1\n1,3\n2,2\n")
    (tmp_path / "a.png").write_text("a photograph")
    assert in_process("inspect a.csv --plot a.png")[0] == 2
    assert (tmp_path / "a.png").read_text() == "a photograph"
    assert in_process("inspect a.csv --plot a.png --force")[0] == 0
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_reading_a_csv_imports_no_library_of_another_format(csv_path):
    code = "import sys, crackecho.signals.readers as readers\n"
    code += "readers.read_signal(sys.argv[1]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code, csv_path], text=True).split()
    assert not {"scipy", "h5py", "matplotlib", "soundfile", "python_calamine"} & set(modules)
