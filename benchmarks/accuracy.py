"""The accuracy of `diagnose` in cases that the `calibrate` stage does not cover: other bursts, and
beams solved with their whole 3-D section.

    make benchmark-accuracy [OPTIONS='--signals 100']
"""

import argparse

import numpy as np
import pandas as pd
from scipy.signal import bilinear, lfilter
from timing import read_clocks

from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.bench import draw_specimens
from crackecho.evaluation.calibration import (
    STATED_FIELDS,
    compute_calibration_metrics,
    diagnose_specimens,
    simulate_bench_signals,
)
from crackecho.evaluation.predictions import tabulate_predictions
from crackecho.pipeline.params import load_params
from crackecho.runtime.parallel import parallel_map
from crackecho.signals.signal import Signal
from crackecho.waves.direct import simulate
from crackecho.waves.instrument import add_noise
from crackecho.waves.materials import Material
from crackecho.waves.specimens import Beam, Setup, Slot

LEVELS_BY_BURST = {  # the keys are (kHz, cycles)
    (40, 4): ["beam"],
    (60, 3): ["beam"],
    (60, 10): ["beam"],
    (100, 5): ["beam", "length"],
    (150, 8): ["beam"],
}
DIRECT_SOLVER_SHARE = 0.3  # of --signals


def scale_bench(bench, setup):
    """Scale the transducer's and the filters' frequencies with the burst's."""
    frequencies = {
        name: tuple(setup.frequency_khz / 60 * edge for edge in getattr(bench, name))
        for name in ("resonance_khz", "high_pass_khz", "low_pass_khz")
    }
    return bench.model_copy(update=frequencies).suited_to(setup.build_setup())


def simulate_directly(case, seed):
    """With a transducer and noise. No table is used, so the modes across the width are included."""
    rng, setup = np.random.default_rng(seed), Setup(dt=1e-6, samples=1600)
    metal = Material(case["density_kg_m3"], case["youngs_gpa"] * 1e9, case["poisson"])
    sizes = (case[name] / 1e3 for name in ("thickness_mm", "width_mm", "length_mm"))
    beam = Beam(metal, *sizes, end_reflection=rng.uniform(0.02, 0.15))
    location, depth = case["location_mm"] / 1e3, case["depth_percent"] / 100
    values = np.pad(simulate(beam, [Slot(location, depth)] if depth else [], setup), (100, 0))
    omega = 2 * np.pi * rng.uniform(45e3, 80e3)
    resonance = bilinear([1], [omega**-2, 1 / (rng.uniform(0.7, 3) * omega), 1], 1 / setup.dt)
    noisy = add_noise(lfilter(*resonance, values)[None], rng.uniform(30, 50, 1), rng)
    return Signal(noisy[0], setup.dt)


def measure_accuracy(specimens, signals, level, setup):
    start = read_clocks()
    results = diagnose_specimens(signals, specimens, STATED_FIELDS[level], setup)
    cpu_seconds = (read_clocks() - start)[1] / len(specimens)
    metrics = compute_calibration_metrics(tabulate_predictions(specimens, results))
    return metrics | {"cpu_s": cpu_seconds}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--signals", type=int, default=100)
    count, params, metrics = parser.parse_args().signals, load_params(DEFAULT_PARAMS), {}
    for (khz, cycles), levels in LEVELS_BY_BURST.items():
        setup = params.beams.setup.model_copy(update={"frequency_khz": khz, "cycles": cycles})
        rng, bench = np.random.default_rng([2025, khz, cycles]), scale_bench(params.bench, setup)
        specimens = draw_specimens(bench, count, rng)
        signals = simulate_bench_signals(specimens, bench, setup, rng)
        for level in levels:
            label = f"{cycles} at {khz} kHz", level
            metrics[label] = measure_accuracy(specimens, signals, level, setup)
    notches = params.bench.model_copy(update={"families": {"notch": 1}})
    direct_count = max(1, round(DIRECT_SOLVER_SHARE * count))
    specimens = draw_specimens(notches, direct_count, np.random.default_rng(2025))
    jobs = [(case, seed) for seed, case in enumerate(specimens.to_dict("records"))]
    signals, setup = list(parallel_map(simulate_directly, jobs)), params.beams.setup
    for level in ("beam", "length"):
        metrics["3-D section", level] = measure_accuracy(specimens, signals, level, setup)
    print(pd.DataFrame(metrics).round(2).to_string())


if __name__ == "__main__":
    main()
