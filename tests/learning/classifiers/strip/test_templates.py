import numpy as np
import pytest
from scipy.stats import norm

from crackecho.datasets.strip.config import StripDatasetConfig
from crackecho.datasets.strip.simulation import simulate_states
from crackecho.datasets.strip.storage import compute_noise_deviation
from crackecho.learning.classifiers.strip.templates import Ceiling, SmoothTemplates

CONFIG = StripDatasetConfig(duration=280e-6)


@pytest.fixture(scope="module")
def echoes():
    echoes = dict(
        zip(CONFIG.states, simulate_states(CONFIG)[:, CONFIG.window_slice, 0], strict=True)
    )
    scale = CONFIG.echo_peak / np.abs(echoes["notch 6 mm"]).max()
    return {state: scale * echo for state, echo in echoes.items()}


def draw_shots(echoes, states, count, noise_db, rng):
    clean = np.repeat([echoes[state] for state in states], count, axis=0)
    return rng.normal(clean, compute_noise_deviation(noise_db)), np.repeat(states, count)


def build_model(task):
    band = np.multiply(CONFIG.strip.burst.band, CONFIG.dt)
    return SmoothTemplates(band, None if task == "type" else CONFIG.extents)


def test_ceiling_accuracy_matches_theory(echoes):
    states, deviation = ["intact", "notch 2 mm"], compute_noise_deviation(90)
    ceiling = Ceiling(deviation).fit(
        np.array([echoes[state] for state in states]), np.array(states)
    )
    expected = norm.cdf(np.linalg.norm(echoes[states[0]] - echoes[states[1]]) / 2 / deviation)
    test = draw_shots(echoes, states, 5000, 90, np.random.default_rng(0))
    assert ceiling.score(*test) == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize(
    ("task", "noise_db", "max_gap"),
    [("type", 90, 0.03), ("orientation", 90, 0.03), ("mixed", 90, 0.03), ("orientation", 80, 0.06)],
)
def test_estimated_templates_approach_the_ceiling(echoes, task, noise_db, max_gap):
    states, rng = CONFIG.tasks[task], np.random.default_rng(0)
    clean = np.array([echoes[state] for state in states])
    ceiling = Ceiling(compute_noise_deviation(noise_db)).fit(clean, np.array(states))
    gaps = []
    for _ in range(10):
        model = build_model(task).fit(*draw_shots(echoes, states, 25, noise_db, rng))
        test = draw_shots(echoes, states, 300, noise_db, rng)
        gaps.append(ceiling.score(*test) - model.score(*test))
    assert 0 < np.mean(gaps) < max_gap


@pytest.mark.parametrize(("noise_db", "published"), [(100, 0.8), (90, 0.731)])
def test_size_model_is_accurate_despite_a_weld(echoes, noise_db, published):
    rng = np.random.default_rng(0)
    model = build_model("size").fit(*draw_shots(echoes, CONFIG.tasks["size"], 25, noise_db, rng))
    welded, _ = draw_shots(echoes, ["welded"], 500, noise_db, rng)
    assert np.mean(model.predict(welded) == "notch 6 mm") >= published
