import numpy as np
import pandas as pd
import pytest

from crackecho.cli.damage_options import parse_defects
from crackecho.waves.burst import Burst
from crackecho.waves.damage.thinning import Thinning
from crackecho.waves.damage.through import Hole, SideCut
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot

COMMAND = "simulate --out s.csv --material steel --thickness-mm 8"
SHORT_RECORD = "--frequency-khz 40 --cycles 4 --duration-ms 0.3 --interval-us 2"


def test_damage_options_parse_to_defects():
    values = {
        "--crack": ["100:25"],
        "--notch": ["200:25:bottom", "250:25:0.5", "300:25:0.5:bottom"],
        "--thinning": ["400:25:30", "500:25:30:bottom"],
        "--hole": ["600:50"],
        "--side-cut": ["700:50", "800:50:0.5"],
    }
    assert parse_defects(values, slot_mm=1) == [
        Slot(0.1, 0.25, 1e-3),
        Slot(0.2, 0.25, 1e-3, "bottom"),
        Slot(0.25, 0.25, 0.5e-3),
        Slot(0.3, 0.25, 0.5e-3, "bottom"),
        Thinning(0.4, 0.25, 0.03),
        Thinning(0.5, 0.25, 0.03, "bottom"),
        Hole(0.6, 0.5),
        SideCut(0.7, 0.5, 1e-3),
        SideCut(0.8, 0.5, 0.5e-3),
    ]


def test_mixed_defects_give_the_library_signal(in_process):
    damage = "--thinning 200:30:25 --notch 120:25:1:bottom --crack 260:20"
    assert in_process(f"{COMMAND} {SHORT_RECORD} {damage} --plot s.png")[0] == 0
    defects = [Slot(0.12, 0.25, 1e-3, "bottom"), Thinning(0.2, 0.3, 0.025), Slot(0.26, 0.2)]
    setup = Setup(Burst(40e3, 4), dt=2e-6, samples=150)
    expected = simulate(Beam(METALS["steel"].typical, 8e-3), defects, setup)
    np.testing.assert_allclose(pd.read_csv("s.csv").displacement_m, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--hole 400:50", "a hole needs the beam's width (--width-mm)"),
        ("--side-cut 400:50", "a side cut needs the beam's width (--width-mm)"),
        ("--hole 400:50 --width-mm 12 --mesh paper", "not the hole at 400 mm"),
        ("--thinning 400:30:25 --solver hobm", "not the thinning at 400 mm"),
        ("--notch 400:30:bottom --mesh paper", "not the bottom-face notch at 400 mm"),
        ("--thinning 400:30", "MM:PERCENT:LENGTH_MM[:FACE]"),
        ("--notch 400:30:2:side", "FACE is top or bottom"),
        ("--crack 400:30:bottom", "is not MM:PERCENT"),
        ("--hole 400:0.5 --width-mm 12", "area loss is 0.5 %"),
        ("--hole 400:nan --width-mm 12", "area loss is nan"),
        ("--thinning 400:30:50 --crack 420:20", "crack at 420 mm is too near"),
        ("--thinning 490:30:50 --length-mm 500", "thinning at 490 mm is at or beyond"),
    ],
)
def test_invalid_damage_is_rejected_by_name(in_process, tmp_path, arguments, cause):
    code, printed = in_process(f"{COMMAND} {arguments}")
    assert (code, printed.err.count("\n")) == (2, 1)
    assert cause in printed.err
    assert not list(tmp_path.iterdir())
