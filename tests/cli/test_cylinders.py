"""`simulate` and `dispersion` with rods, tubes, and the other sources and sensors."""

import json

import numpy as np
import pandas as pd
import pytest

from crackecho.cli.damage_options import parse_defects
from crackecho.waves.burst import Impact
from crackecho.waves.damage.cylinder_notch import CylinderNotch
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Cylinder, Setup

SIMULATE = "simulate --out s.csv --material steel"
DISPERSION = "dispersion --material steel"
STEEL = METALS["steel"].typical


def test_tube_modes_are_listed_and_drawn(in_process, tmp_path):
    tube = f"{DISPERSION} --diameter-mm 25 --wall-mm 2.5 --at-khz 30"
    code, printed = in_process(f"{tube} --json --plot curves.png --shapes shapes.png")
    rows = {row["mode"]: row for row in json.loads(printed.out)}
    assert (code, list(rows)) == (0, ["L(0,1)", "T(0,1)", "F(1,1)", "F(2,1)"])
    assert rows["T(0,1)"]["group_velocity_m_s"] == pytest.approx(STEEL.shear_speed)
    assert (tmp_path / "curves.png").exists() and (tmp_path / "shapes.png").exists()
    _, printed = in_process(f"{tube} --json --cut-offs --mode f(2,1)")
    assert [row["mode"] for row in json.loads(printed.out)] == ["F(2,1)"]


def test_rod_impact_gives_the_library_signal_and_replaces_earlier_output(in_process):
    command = (
        f"{SIMULATE} --diameter-mm 10 --length-mm 800 --source axial --source-mm 100 "
        "--impact-us 80 --sensor-mm 600 --duration-ms 0.3 --interval-us 4"
    )
    assert in_process(f"{command} --quantity velocity")[0] == 0
    assert list(pd.read_csv("s.csv")) == ["time_s", "velocity_m_s"]
    assert in_process(f"{command} --quantity strain --crack 400:40")[0] == 0
    setup = Setup(Impact.from_duration(80e-6), 0.6, 4e-6, 75, "axial", 0.1, quantity="strain")
    expected = simulate(Cylinder(STEEL, 0.01, length=0.8), [CylinderNotch(0.4, 0.4)], setup)
    np.testing.assert_allclose(pd.read_csv("s.csv").strain, expected, rtol=1e-6)


def test_arc_notch_option_parses_to_defects():
    values = {"--arc-notch": ["400:50:90", "500:100:45:1:bottom"]}
    assert parse_defects(values, slot_mm=3, is_cylinder=True) == [
        CylinderNotch(0.4, 0.5, 3e-3, 0.25),
        CylinderNotch(0.5, 1, 1e-3, 0.125, "bottom"),
    ]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        (f"{DISPERSION} --at-khz 50", "give --thickness-mm, or --diameter-mm"),
        (f"{DISPERSION} --at-khz 50 --wall-mm 2", "--wall-mm needs the tube's outer diameter"),
        (f"{DISPERSION} --at-khz 50 --diameter-mm 10 --wall-mm 5", "the wall is 5 mm"),
        (f"{DISPERSION} --at-khz 50 --diameter-mm 10 --plane-stress", "not a rod"),
        (f"{SIMULATE} --diameter-mm 10 --thickness-mm 8", "takes no --thickness-mm"),
        (f"{SIMULATE} --diameter-mm 10 --solver hobm", "does not model a rod"),
        (f"{SIMULATE} --diameter-mm 10 --hole 400:30", "hole is not modelled on a rod"),
        (f"{SIMULATE} --diameter-mm 20 --wall-mm 2 --crack 400:30", "--arc-notch"),
        (f"{SIMULATE} --diameter-mm 20 --wall-mm 2 --arc-notch 400:100:360", "sever the tube"),
        (f"{SIMULATE} --diameter-mm 20 --wall-mm 2 --arc-notch 400:50:0", "arc is 0"),
        (f"{SIMULATE} --diameter-mm 200 --crack 400:30", "shear wavelengths"),
        (f"{SIMULATE} --thickness-mm 8 --arc-notch 400:50:90", "not modelled on a beam"),
        (f"{SIMULATE} --thickness-mm 8 --quantity strain --solver hobm", "a strain sensor"),
        (f"{SIMULATE} --thickness-mm 8 --impact-us 50 --cycles 3", "replaces the burst"),
        (f"{SIMULATE} --thickness-mm 8 --impact-us 0", "the impact's duration is 0"),
        (f"{SIMULATE} --thickness-mm 8 --wafer-mm 5", "needs --source wafer"),
    ],
)
def test_invalid_combination_is_rejected_by_name(in_process, tmp_path, command, cause):
    code, printed = in_process(command)
    assert (code, printed.err.count("\n")) == (2, 1)
    assert cause in printed.err
    assert not list(tmp_path.iterdir())
