import json

import pandas as pd
import pytest
from PIL import Image

PLATE = "--material aluminium --thickness-mm 1"
PREVIOUS_OUTPUT = "mode,cut_off_khz\nA0,0\n"


@pytest.fixture
def run_dispersion(in_process):
    return lambda arguments: in_process(f"dispersion {PLATE} {arguments}")


def test_the_installed_command_prints_every_lamb_mode_as_json(crackecho):
    result = crackecho("dispersion", *PLATE.split(), "--at-khz", 1.1, "--at-khz", 2000, "--json")
    rows = json.loads(result.stdout)
    listed = [(row["mode"], row["frequency_khz"]) for row in rows]
    assert listed == [("A0", 1.1), ("S0", 1.1), ("A0", 2000), ("S0", 2000), ("A1", 2000)]
    plate_speed = (70e9 / 2700 / (1 - 0.33**2)) ** 0.5
    speeds = rows[1]["phase_velocity_m_s"], rows[1]["group_velocity_m_s"]
    assert speeds == pytest.approx((plate_speed,) * 2)


def test_one_mode_from_below_its_cut_off_is_written_and_drawn(run_dispersion):
    status, _ = run_dispersion(
        "--from-khz 1000 --to-khz 2000 --points 11 --mode a1 --out d.csv --plot d.png"
    )
    table = pd.read_csv("d.csv")
    assert (status, set(table["mode"])) == (0, {"A1"})
    assert table.frequency_khz.tolist() == [1600, 1700, 1800, 1900, 2000]
    with Image.open("d.png") as image:
        assert image.format == "PNG"


@pytest.mark.parametrize(
    ("beam", "modes"), [("--width-mm 2", "A0 S0 B0 T0"), ("--plane-stress", "A0 S0")]
)
def test_beam_modes_are_listed_and_plotted(run_dispersion, tmp_path, beam, modes):
    status, output = run_dispersion(f"{beam} --at-khz 10 --shapes s.svg --json")
    rows = json.loads(output.out)
    assert (status, [row["mode"] for row in rows]) == (0, modes.split())
    assert rows[1]["phase_velocity_m_s"] == pytest.approx((70e9 / 2700) ** 0.5, rel=1e-4)
    assert "S0 at 10 kHz" in (tmp_path / "s.svg").read_text()


def test_cut_offs_are_listed(run_dispersion):
    rows = json.loads(run_dispersion("--to-khz 2000 --cut-offs --json")[1].out)
    expected = {"A0": 0, "S0": 0, "A1": (70e9 / 2.66 / 2700) ** 0.5 / 2}
    assert {row["mode"]: row["cut_off_khz"] for row in rows} == pytest.approx(expected)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("", "--at-khz"),
        ("--at-khz -5", "-5 kHz"),
        ("--at-khz 60e6", "kHz"),
        ("--from-khz 100", "--to-khz"),
        ("--from-khz 100 --to-khz 50", "must rise"),
        ("--to-khz 50 --points 1", "--points"),
        ("--to-khz 50 --mode A1", "choose from A0, S0"),
        ("--to-khz 50 --shapes s.png", "--at-khz"),
        ("--at-khz 60 --plot d.doc", ".png"),
        ("--at-khz 50000 --shapes s.png", "number of shapes"),
        ("--at-khz 60 --width-mm 5 --plane-stress", "no width"),
    ],
)
def test_bad_input_prints_one_line_and_keeps_the_previous_output(
    run_dispersion, tmp_path, arguments, cause
):
    output_path = tmp_path / "d.csv"
    output_path.write_text(PREVIOUS_OUTPUT)
    status, output = run_dispersion(f"{arguments} --out d.csv --json")
    assert (status, output.out, output.err.count("\n")) == (2, "", 1)
    assert cause in output.err
    assert (list(tmp_path.iterdir()), output_path.read_text()) == ([output_path], PREVIOUS_OUTPUT)
