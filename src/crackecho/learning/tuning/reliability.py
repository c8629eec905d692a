"""Whether a search's ranking holds at full length, and exceeds the variation between seeds."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy import stats

from crackecho.learning.design import Choices

_SEED_COUNT = 4  # trainings of the best trial, from which the seed noise is estimated
_SIGNIFICANCE = 0.05


def check_ranking(
    trials: Sequence[dict[str, Any]],
    retrain: Callable[[list[tuple[Choices, int]]], list[float]],
    retrained_count: int,
    search_seed: int,
) -> dict[str, Any] | None:
    """Retrain complete `trials`, evenly spaced in rank from the best to the worst.

    `retrain` returns the objective for each (choices, seed); none of the seeds is `search_seed`.
    `exceeds_seed_noise` is a one-sided F-test of the variance between those trials against the
    variance between seeds. Returns None for fewer than 3 trials, or if a retraining diverged.
    """
    complete = [trial for trial in trials if trial["state"] == "complete"]
    complete.sort(key=lambda trial: trial["value"])
    count = min(retrained_count, len(complete))
    if count < 3:
        return None
    selected = [complete[round(rank)] for rank in np.linspace(0, len(complete) - 1, count)]
    jobs = [(trial["choices"], search_seed + 1) for trial in selected]
    jobs += [(selected[0]["choices"], search_seed + 1 + i) for i in range(1, _SEED_COUNT)]
    values = retrain(jobs)
    if not np.isfinite(values).all():
        return None
    full_values, seed_values = values[:count], [values[0], *values[count:]]
    trial_spread, seed_noise = np.std(full_values, ddof=1), np.std(seed_values, ddof=1)
    critical_ratio = stats.f.isf(_SIGNIFICANCE, count - 1, _SEED_COUNT - 1)
    correlation = stats.spearmanr([trial["value"] for trial in selected], full_values).statistic
    return {
        "retrained": [
            {"number": trial["number"], "search_value": trial["value"], "full_value": value}
            for trial, value in zip(selected, full_values, strict=True)
        ],
        "rank_correlation": float(np.nan_to_num(correlation)),
        "seed_values": seed_values,
        "seed_noise": float(seed_noise),
        "trial_spread": float(trial_spread),
        "exceeds_seed_noise": bool(trial_spread**2 > critical_ratio * seed_noise**2),
    }
