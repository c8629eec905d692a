import json
import os
import re
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from crackecho.waves.burst import Burst
from tests.diagnosis.recordings import simulate_recording
from tests.signals.layouts import LAYOUTS

BEAM = "--material steel --thickness-mm 8"
KEYS = {"file", "verdict", "reason", "location_mm", "location_interval_mm", "depth_percent"}
KEYS |= {"depth_interval_percent", "inspected_range_mm", "detectable_depth_percent"}
KEYS |= {"defects", "baseline_echoes_mm"}

pytestmark = pytest.mark.usefixtures("one_core")


def save_recording(directory, name, *cracks, **options):
    path, _ = LAYOUTS["plain"](directory, simulate_recording(*cracks, **options))
    path.rename(directory / name)


def test_all_file_layouts_give_the_same_diagnosis(in_process, tmp_path):
    rows = ["file,channel,sample_rate_hz,time_unit"]
    signal = simulate_recording((400, 25), length_mm=1000)
    for name, layout in LAYOUTS.items():
        (tmp_path / name).mkdir()
        path, options = layout(tmp_path / name, replace(signal, unit="V"))
        values = dict(zip(options[::2], options[1::2], strict=True))
        cells = [values.get(f"--{key}", "") for key in ("channel", "sample-rate-hz", "time-unit")]
        rows.append(",".join([f"{name}/{path.name}", *cells]))
    (tmp_path / "all.csv").write_text("\n".join(rows))
    status, printed = in_process(f"diagnose --manifest all.csv {BEAM} --length-mm 1000 --json")
    results = json.loads(printed.out)
    assert (status, len(results)) == (0, len(LAYOUTS))
    # Formats round differently, and the fit works in single precision.
    for value, interval in [
        ("location_mm", "location_interval_mm"),
        ("depth_percent", "depth_interval_percent"),
    ]:
        assert np.ptp([entry[value] for entry in results]) < 0.1 * np.ptp(results[0][interval])
    assert results[0]["location_mm"] == pytest.approx(400, abs=4)


def test_invalid_file_does_not_affect_other_entries(crackecho, tmp_path):
    save_recording(tmp_path, "a.csv", (400, 25))
    save_recording(tmp_path, "c.csv")
    (tmp_path / "b.csv").write_text("nothing here")
    files = ["a.csv", "b.csv", "missing.csv", "c.csv"]
    result = crackecho(
        "diagnose", *files, *BEAM.split(), "--json", "--report", "r.html", cwd=tmp_path
    )
    entries = json.loads(result.stdout)
    assert result.returncode == 2
    assert [entry["file"] for entry in entries] == files
    assert [entry["verdict"] for entry in entries] == ["cracked", "error", "error", "intact"]
    assert all(set(entry) >= KEYS for entry in entries)
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == files[1:3]
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert page.count("<polyline") == 8  # two lines in each of two plots of both readable files
    assert "src=" not in page


def test_manifest_cells_override_options(in_process, tmp_path):
    save_recording(tmp_path, "thick.csv", (400, 25))
    save_recording(tmp_path, "thin.csv", (400, 25), thickness_mm=4)
    (tmp_path / "m.csv").write_text("File;Thickness_mm\nthick.csv;\nthin.csv;4,0\nthin.csv;0,004\n")
    status, printed = in_process(f"diagnose --manifest m.csv {BEAM} --json")
    assert [entry["verdict"] for entry in json.loads(printed.out)] == [
        "cracked",
        "cracked",
        "error",
    ]
    assert status == 2
    assert "m.csv: row 4 with the options: the thickness" in printed.err


def test_repeated_shots_and_a_baseline_give_one_answer(in_process, tmp_path):
    save_recording(tmp_path, "before.csv")
    for seed in (1, 2):
        save_recording(tmp_path, f"{seed}.csv", (400, 25), seed=seed)
    line = f"diagnose 1.csv 2.csv --average --baseline before.csv {BEAM} --report r.html"
    status, printed = in_process(line)
    assert status == 0
    assert printed.out.startswith("1.csv: cracked\n")
    assert printed.out.count("location") == 1
    page = (tmp_path / "r.html").read_text(encoding="utf-8")
    given = re.search(r"steel, thickness 8 mm, burst (\S+) kHz, \S+ cycles, sensor at 50 mm", page)
    assert float(given[1]) == pytest.approx(60, rel=0.1)
    assert "baseline before.csv, shots averaged 2." in page


def test_every_defect_is_printed(in_process, tmp_path):
    save_recording(tmp_path, "a.csv", (300, 20), (600, 35))
    status, printed = in_process(f"diagnose a.csv {BEAM} --frequency-khz 60 --cycles 6 --slot-mm 2")
    pattern = r"defect (\d): notch\n +location +(\S+) mm \(95 %: .+\)\n +depth +(\S+) % \(95 %"
    defects = np.array(re.findall(pattern, printed.out), float)
    assert status == 0
    np.testing.assert_allclose(defects, [[1, 300, 20], [2, 600, 35]], rtol=0.1)


def test_one_file_imports_no_slow_library(tmp_path):
    save_recording(tmp_path, "a.csv", (400, 25))
    program = "from crackecho.cli.app import main; main()"
    command = [sys.executable, "-X", "importtime", "-c", program, "diagnose", "a.csv"]
    result = subprocess.run(
        [*command, *BEAM.split()], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    packages = set(re.findall(r"\| +(\w+)[\w.]*$", result.stderr, re.MULTILINE))
    assert "onnxruntime" in packages
    assert packages & {"torch", "pandas", "matplotlib", "scipy"} == set()


@pytest.mark.parametrize(
    ("columns", "option", "verdict"),
    [
        ("drive,sensor", "", "error"),
        ("drive,sensor", "--channel sensor", "cracked"),
        ("drive,sensor", "--channel drive", "inconclusive"),
        ("drive", "", "inconclusive"),
        ("sensor,drive,idle", "", "cracked"),
    ],
)
def test_drive_channel_is_never_reported_intact(in_process, tmp_path, columns, option, verdict):
    sensor = simulate_recording((400, 25))
    idle = np.random.default_rng(0).normal(0, 3e-3, len(sensor.values))
    channels = {"drive": Burst().compute_waveform(sensor.times) + idle, "sensor": sensor.values}
    table = pd.DataFrame({"time_s": sensor.times, "idle": idle, **channels})
    table[["time_s", *columns.split(",")]].to_csv(tmp_path / "a.csv", index=False)
    (result,) = json.loads(in_process(f"diagnose a.csv {BEAM} {option} --json")[1].out)
    assert result["verdict"] == verdict
    assert ("the drive" in result["reason"]) == (verdict != "cracked")


def test_file_name_may_be_in_another_encoding(in_process, tmp_path):
    name = os.fsdecode("Prüfung.csv".encode("latin-1"))
    save_recording(tmp_path, name)
    status, printed = in_process(f"diagnose {name} {BEAM} --report r.html")
    assert (status, printed.out.splitlines()[0]) == (0, "Pr?fung.csv: intact")
    assert "Pr?fung.csv" in (tmp_path / "r.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--thickness-mm 0.008", "thickness"),
        ("--quantity force", "quantity"),
        ("--model nowhere", "nowhere/model.json"),
        ("--baseline nowhere.csv", "nowhere.csv"),
        ("--report a.csv", "must end in .html"),
        ("--manifest a.csv", "either"),
    ],
)
def test_invalid_option_prints_one_error_line(in_process, tmp_path, options, message):
    save_recording(tmp_path, "a.csv")
    status, printed = in_process(f"diagnose a.csv a.csv {options}")
    assert (status, printed.out, printed.err.count("\n")) == (2, "", 1)
    assert message in printed.err
