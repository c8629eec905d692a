"""A calibration for a model that was saved without one, as by release 0.1.0.

Its validation signals are unknown, so it gets no intervals. It accepts signals like those of the
default project's beams, or of its bench, simulated with the model's own burst and sampling.
"""

from itertools import product
from typing import Any

import numpy as np

from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.bench import MeasurementConfig
from crackecho.datasets.beam.cases import build_specimens, draw_cases
from crackecho.datasets.beam.config import BeamDatasetConfig, NoiseConfig
from crackecho.learning.card import ModelCard
from crackecho.learning.prediction.calibration import TARGET_NAMES, Calibration
from crackecho.learning.prediction.descriptors import compute_descriptors
from crackecho.learning.prediction.novelty import fit_bounds
from crackecho.runtime.validation import read_yaml, validate_model
from crackecho.waves.direct import simulate
from crackecho.waves.instrument import add_noise

_BENCH_SIGNAL_COUNT = 240


def fit_default_calibration(card: ModelCard) -> Calibration:
    simulate_signals = _simulate_ideal_signals if card.ideal else _simulate_bench_signals
    signals = simulate_signals(card, read_yaml(DEFAULT_PARAMS), np.random.default_rng(0))
    descriptors = compute_descriptors(signals.astype(np.float32), card)
    return Calibration(bounds=fit_bounds(descriptors, card.ideal), interval_weights={})


def _simulate_bench_signals(card: ModelCard, params: Any, rng: np.random.Generator) -> np.ndarray:
    from crackecho.learning.field import simulate_field_signals  # Late: it imports Lightning.

    bench = validate_model(MeasurementConfig, params["bench"], DEFAULT_PARAMS)
    suited_bench = bench.suited_to(card.setup.build_setup())
    return simulate_field_signals(suited_bench, card.setup, _BENCH_SIGNAL_COUNT, rng)[0]


def _simulate_ideal_signals(card: ModelCard, params: Any, rng: np.random.Generator) -> np.ndarray:
    """Solve only the extreme beams and cracks, directly: building the tables would take longer."""
    content, setup = params["beams"] | {"setup": card.setup}, card.setup.build_setup()
    content["cracks"] |= {name: card.outputs[name].trained_range for name in TARGET_NAMES}
    content["thicknesses_mm"] = [min(content["thicknesses_mm"]), max(content["thicknesses_mm"])]
    config = validate_model(BeamDatasetConfig, content, DEFAULT_PARAMS)
    corners = list(product(*(card.outputs[name].trained_range for name in TARGET_NAMES)))
    beam_count = len(config.materials) * len(config.thicknesses_mm)
    cases = draw_cases(config, beam_count * len(corners), 0, uncertain=True)
    cases[list(TARGET_NAMES)] = corners * beam_count
    specimens = zip(*build_specimens(cases), strict=True)
    signals = np.array([simulate(beam, [slot], setup) for beam, slot in specimens])
    noise = validate_model(NoiseConfig, params["noise"], DEFAULT_PARAMS)
    return add_noise(signals, np.linspace(*noise.snr_db, len(signals)), rng)
