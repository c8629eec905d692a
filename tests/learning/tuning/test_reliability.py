import numpy as np
import pytest

from crackecho.learning.tuning.reliability import check_ranking

TRIALS = [
    {"number": number, "state": "complete", "choices": {"x": x}, "value": x}
    for number, x in enumerate(range(10, -1, -1))
] + [{"number": 11, "state": "pruned", "choices": {"x": -1}, "value": None}]


def run_check(effect, rng):
    def retrain_trials(jobs):
        assert 0 not in [seed for _, seed in jobs]
        return [effect * choices["x"] + rng.normal() for choices, _ in jobs]

    return check_ranking(TRIALS, retrain_trials, 6, search_seed=0)


@pytest.mark.parametrize("effect", [10, -10])
def test_large_differences_exceed_the_seed_noise(effect):
    check = run_check(effect, np.random.default_rng(0))
    assert [trial["search_value"] for trial in check["retrained"]] == [0, 2, 4, 6, 8, 10]
    assert check["rank_correlation"] == pytest.approx(np.sign(effect))
    assert check["exceeds_seed_noise"]


def test_pure_seed_noise_is_rarely_significant():
    rng = np.random.default_rng(0)
    assert np.mean([run_check(0, rng)["exceeds_seed_noise"] for _ in range(200)]) < 0.08
