"""Simulating the strip's states, and adding noise to them."""

from dataclasses import replace

import numpy as np

from crackecho.datasets.strip.config import INTACT, StripDatasetConfig, format_state_name
from crackecho.datasets.strip.storage import VARIED, StripDataset, compute_noise_deviation
from crackecho.runtime.progress import track_progress
from crackecho.waves.strip.solver import StripSolver


def simulate_states(config: StripDatasetConfig) -> np.ndarray:
    """Strain (states, times, sensors) in each of `config.states`."""
    solver = StripSolver(config.strip, config.duration)
    states = track_progress(config.states.values(), "Simulating the strip")
    return np.array([solver.strain(flaws, config.times) for flaws in states])


def simulate_varied(config: StripDatasetConfig, rng: np.random.Generator) -> np.ndarray:
    """Windows (sizes, cases, samples), each with a random damage position, modulus and gain."""
    variation, times = config.variation, config.times[config.window_slice]
    solver = StripSolver(config.strip, times[-1] * np.sqrt(1 + variation.modulus))

    def simulate_case(state: str) -> np.ndarray:
        shift, modulus_change, gain_change = rng.uniform(-1, 1, 3) * [
            variation.position,
            variation.modulus,
            variation.gain,
        ]
        flaws = [replace(flaw, position=flaw.position + shift) for flaw in config.states[state]]
        spectrum = solver.compute_sensor_spectra(flaws, config.strip.sensors[:1])[:, 0]
        return (1 + gain_change) * solver.compute_signals(times, spectrum, 1 + modulus_change)

    states = track_progress(config.tasks["size"], "Varying the strip")
    return np.array(
        [[simulate_case(state) for _ in range(variation.cases_per_class)] for state in states]
    )


def build_dataset(config: StripDatasetConfig) -> StripDataset:
    case_rng, noise_rng = np.random.default_rng(config.seed).spawn(2)
    states, reference = list(config.states), format_state_name(config.reference)
    clean = simulate_states(config)
    scale = config.echo_peak / np.abs(clean[states.index(reference), config.window_slice, 0]).max()
    clean, varied = scale * clean, scale * simulate_varied(config, case_rng)
    repeated = np.repeat(clean[:, None, config.window_slice, 0], config.shots_per_class, axis=1)
    # No case is drawn twice for one seed, so none is in both its training and its test records.
    draws = [
        case_rng.choice(varied, config.shots_per_class, False, axis=1)
        for _ in range(config.noise_seeds)
    ]

    def add_noise(shots: np.ndarray) -> np.ndarray:
        deviations = map(compute_noise_deviation, config.noise_db)
        return np.array([noise_rng.normal(shots, sigma).astype(np.float32) for sigma in deviations])

    return StripDataset(
        states=states,
        tasks=config.tasks | {VARIED: config.tasks["size"]},
        extents=config.extents,
        reference=reference,
        scale=float(scale),
        band=list(config.strip.burst.band),
        noise_db=list(config.noise_db),
        train_per_class=config.train_per_class,
        dt=config.dt,
        window=[config.window_slice.start, config.window_slice.stop],
        clean=clean,
        noisy=add_noise(np.broadcast_to(repeated, (config.noise_seeds, *repeated.shape))),
        varied_clean=varied,
        varied_noisy=add_noise(np.array(draws)),
        baselines=add_noise(clean[states.index(INTACT), config.window_slice, 0]),
    )
