"""Times each command from a cold start, and its library call, on typical and on large inputs.

    make benchmark-commands [OPTIONS='--files 1000']

The recordings are fresh simulated bench signals of mixed beams, saved as CSV files.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import resample_poly
from timing import profile_command, time_call

from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.bench import draw_specimens
from crackecho.datasets.beam.simulation import generate
from crackecho.diagnosis.batch import diagnose
from crackecho.diagnosis.stated import Stated
from crackecho.evaluation.calibration import STATED_FIELDS, simulate_bench_signals
from crackecho.pipeline.params import load_params
from crackecho.signals.readers import read_signal
from crackecho.waves.direct import simulate
from crackecho.waves.dispersion import propagating_waves
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Slot

BEAM = "--material titanium --thickness-mm 7"


def save_recording(path, signal, oversampling):
    """Write an oscilloscope's CSV, at `oversampling` times the simulation's sample rate."""
    values = resample_poly(signal.values - signal.values[0], oversampling, 1)
    times = signal.t0 + signal.dt / oversampling * np.arange(len(values))
    pd.DataFrame({"Time (s)": times, "CH1 (V)": values}).to_csv(
        path, index=False, float_format="%.8g"
    )


def write_recordings(directory, params, count):
    rng = np.random.default_rng(2024)
    beams = draw_specimens(params.bench, count, rng)
    beams["file"] = [f"{index}.csv" for index in range(count)]
    beams["label"] = np.where(beams["depth_percent"] > 0, "cracked", "intact")
    signals = simulate_bench_signals(beams, params.bench, params.beams.setup, rng)
    for name, signal in zip(beams["file"], signals, strict=True):
        save_recording(directory / name, signal, 2)
    save_recording(directory / "long.csv", signals[0], 500)
    for name, rows in (("one", 1), ("some", count // 10), ("all", count)):
        beams[:rows].to_csv(directory / f"{name}.manifest", index=False)
    return Stated(**beams.filter(STATED_FIELDS["beam"]).iloc[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=1000)
    count, params = parser.parse_args().files, load_params(DEFAULT_PARAMS)
    command_lines = [
        "--help",
        "inspect 0.csv",
        "inspect long.csv",
        f"dispersion {BEAM} --at-khz 75",
        f"dispersion {BEAM} --to-khz 1400 --points 2000",
        f"simulate {BEAM} --crack 333:21 --out s.csv",
        f"simulate {BEAM} --crack 333:21 --duration-ms 12 --out s.csv",
        f"simulate {BEAM} --crack 333:21 --solver hobm --out s.csv",
        "strip --damage oval --size-mm 5 --angle-deg 40",
        "generate --cases 12000 --seed 5 --out data",
        "diagnose --manifest one.manifest",
        "diagnose --manifest one.manifest --report one.html",
        "diagnose 0.csv",
        "diagnose long.csv",
        "diagnose --manifest all.manifest --json",
        "fit-classifier some.manifest --out classifier",
        "classify 0.csv --model classifier",
        "init project",
    ]
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        stated = write_recordings(directory, params, count)
        for line in command_lines:
            command = [Path(sys.executable).with_name("crackecho"), *line.split()]
            profile_command(line.replace(BEAM, "BEAM")[:44], command, cwd=directory)

        beam, signal = Beam(METALS["titanium"].typical, 7e-3), read_signal(directory / "0.csv")
        calls = {
            "read_signal": (read_signal, directory / "0.csv"),
            "propagating_waves": (propagating_waves, beam, [75e3]),
            "simulate": (simulate, beam, [Slot(0.333, 0.21)]),
            "generate": (generate, params.beams, 12_000, 5, directory / "data"),
            "diagnose, beam given": (diagnose, signal, stated),
            "diagnose, length alone": (diagnose, signal, Stated(length_mm=stated.length_mm)),
        }
        for title, (function, *arguments) in calls.items():
            function(*arguments)  # The first call loads libraries and tables.
            time_call(title, function, *arguments)


if __name__ == "__main__":
    main()
