import math
from dataclasses import replace

import pytest
from optuna.trial import TrialState

from crackecho.learning.search import open_storage, open_study
from crackecho.learning.tuning.driver import Search
from crackecho.learning.tuning.space import Interval

pytestmark = pytest.mark.usefixtures("one_core")

SPACE = {"rate": Interval(low=1e-4, high=1.0, log=True, initial=0.5), "name": ["b", "a"]}


def run_step(choices, step, state):
    assert state == (step - 1 or None)
    return (math.log10(choices["rate"]) + 3) ** 2 + (choices["name"] == "b") + 1 / step, step


SEARCH = Search(SPACE, run_step, step_count=4, round_size=2, seed=1)


def open_memory_study():
    return open_study(None, "test", None, "minimize")


def list_outcomes(study):
    return [(trial.params, trial.state, trial.intermediate_values) for trial in study.trials]


def test_search_starts_at_the_initial_values_prunes_and_converges():
    stored = open_memory_study()
    study = SEARCH.run(stored, 30)
    assert study.trials[0].params == {"rate": 0.5, "name": "b"}
    assert {trial.state for trial in study.trials} == {TrialState.COMPLETE, TrialState.PRUNED}
    assert study.best_params["name"] == "a"
    assert math.log10(study.best_params["rate"]) == pytest.approx(-3, abs=0.2)
    assert list_outcomes(stored) == list_outcomes(study)


def test_small_space_is_exhausted_without_duplicates():
    space = {"widths": [[8, 8], [4], [8, 8]], "count": Interval(low=1, high=7)}
    search = replace(SEARCH, space=space, run_step=lambda choices, *_: (choices["count"], None))
    choices = [search.decode_choices(t.params) for t in search.run(open_memory_study(), 99).trials]
    assert sorted((item["widths"], item["count"]) for item in choices) == [
        (widths, count) for widths in ([4], [8, 8]) for count in range(1, 8)
    ]


def test_running_trial_is_in_the_storage_with_its_values(tmp_path):
    def observe_storage(choices, step, state):
        trial = open_study(open_storage(tmp_path / "optuna.db"), "test", 0).trials[0]
        observed.append((trial.state, list(trial.intermediate_values)))
        return run_step(choices, step, state)

    observed = []
    stored = open_study(open_storage(tmp_path / "optuna.db"), "test", 0, "minimize")
    replace(SEARCH, run_step=observe_storage).run(stored, 1)
    assert observed == [(TrialState.RUNNING, list(range(1, step))) for step in range(1, 5)]


def test_interrupted_search_resumes_to_the_same_result():
    def run_until_limit(choices, step, state):
        if len(calls) == limit:
            raise KeyboardInterrupt
        calls.append(step)
        return run_step(choices, step, state)

    calls, stored, search = [], open_memory_study(), replace(SEARCH, run_step=run_until_limit)
    for limit in (5, 20, 37):  # noqa: B007
        with pytest.raises(KeyboardInterrupt):
            search.run(stored, 14)
    limit = None
    expected = list_outcomes(SEARCH.run(open_memory_study(), 14))
    assert list_outcomes(search.run(stored, 14)) == expected
    states = [trial.state for trial in stored.trials]
    assert TrialState.RUNNING not in states
    assert len(states) - states.count(TrialState.FAIL) == 14
    limit = len(calls)
    assert list_outcomes(search.run(stored, 14)) == expected


def test_nan_value_prunes_the_trial():
    search = replace(SEARCH, run_step=lambda *_: (math.nan, None))
    study = search.run(open_memory_study(), 2)
    assert [(t.state, t.last_step) for t in study.trials] == [(TrialState.PRUNED, 1)] * 2
