import numpy as np
import pandas as pd
import pytest
from PIL import Image

STEEL = "--material steel --thickness-mm 8"
PREVIOUS_OUTPUT = "time_s,displacement_m\n0,1.23456789e-12\n"


@pytest.fixture
def simulate(in_process):
    return lambda arguments: in_process(f"simulate --out s.csv {arguments}")


def test_the_installed_command_gives_the_reference_signal(crackecho, shared, in_band, tmp_path):
    out = tmp_path / "new folder" / "s.csv"
    result = crackecho("simulate", *STEEL.split(), "--crack", "400:37.5", "--out", out)
    assert (result.returncode, result.stderr) == (0, "")
    table, reference = pd.read_csv(out), pd.read_csv(shared / "reference" / "ideal" / "case6.csv")
    assert list(table) == ["time_s", "displacement_m"]
    np.testing.assert_allclose(table.time_s, 0.3e-6 * np.arange(4000), atol=1e-12)
    signal, truth = in_band(table.displacement_m), in_band(reference.converged_m)
    assert np.linalg.norm(signal - truth) < 0.01 * np.linalg.norm(truth)


def test_both_solvers_take_the_same_layered_beam_and_the_stepper_draws_it(simulate):
    beam = f"{STEEL} --length-mm 150 --crack 100:30 --layer 8940,120,0.34:1 --duration-ms 0.06"
    assert simulate(f"{beam} --mesh paper --duration-ms 0.09 --interval-us 0.6")[0] == 0
    assert len(pd.read_csv("s.csv")) == 150
    pictures = "--plot s.png --space-time x.png --animation a.gif"
    code, printed = simulate(f"{beam} --solver hobm --step-ns 20 {pictures}")
    assert (code, len(pd.read_csv("s.csv"))) == (0, 200)
    assert "steps of 20 ns" in printed.out
    for name, frames in (("s.png", 1), ("x.png", 1), ("a.gif", 40)):
        with Image.open(name) as picture:
            assert picture.n_frames == frames


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--material cheese --thickness-mm 8", "unknown material"),
        ("--material steel --thickness-mm 0.008", "0.008 mm"),
        (f"{STEEL} --youngs-gpa 70e9", "GPa"),
        (f"{STEEL} --crack 400", "MM:PERCENT"),
        (f"{STEEL} --crack 400:0.375", "depth is 0.375 %"),
        (f"{STEEL} --crack nan:30", "location"),
        (f"{STEEL} --crack 400:30 --length-mm 300", "beyond the beam's end"),
        (f"{STEEL} --duration-ms inf", "duration"),
        (f"{STEEL} --frequency-khz 2000", "--interval-us"),
        (f"{STEEL} --end-reflection 0.3", "--length-mm"),
        (f"{STEEL} --plot s.txt", ".png"),
        (f"{STEEL} --animation a.gif", "--solver hobm"),
        (f"{STEEL} --sublayers 2", "--mesh paper"),
        (f"{STEEL} --solver hobm --layer copper", "MATERIAL:MM"),
        (f"{STEEL} --solver hobm --layer 1,2:3", "MATERIAL:MM"),
        (f"{STEEL} --solver hobm --crack 400:37.5 --step-ns 40", "up to 34.2"),
        (f"{STEEL} --solver hobm --step-ns 0.001", "time steps"),
    ],
)
def test_bad_input_gets_one_line_and_keeps_the_earlier_output(simulate, tmp_path, arguments, cause):
    earlier = tmp_path / "s.csv"
    earlier.write_text(PREVIOUS_OUTPUT)
    code, printed = simulate(arguments)
    assert (code, printed.err.count("\n")) == (2, 1)
    assert cause in printed.err
    assert (list(tmp_path.iterdir()), earlier.read_text()) == ([earlier], PREVIOUS_OUTPUT)
