"""An Optuna search with TPE sampling and Hyperband pruning, through the ask-and-tell interface.

Trials run in rounds, one step at a time, and this process makes every decision in trial order. So
the workers need no database, and the result does not depend on their number or their speed.

Decisions are made on an in-memory study. The stored study mirrors it for the dashboard, and
supplies the values of finished trials when an interrupted search is replayed.
"""

import itertools
import json
import math
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, Trial, TrialState

from crackecho.learning.design import Choices
from crackecho.learning.tuning.space import Domain, Space, count_points, get_initial_value
from crackecho.runtime.parallel import parallel_map

# Called with the choices, a step number from 1, and the state that the previous step returned or
# None. Returns the value at that step, to be minimised (NaN stops the trial), and the new state.
type StepFunction = Callable[[Choices, int, Any], tuple[float, Any]]

_STARTUP_TRIAL_COUNT = 8
_TPE_ATTEMPT_COUNT = 5  # duplicates from TPE before sampling at random


@dataclass
class _ActiveTrial:
    """`stored` is None for a trial that is replayed from `known_values`."""

    trial: Trial
    stored: Trial | None
    known_values: dict[int, float]
    state: Any = None


@dataclass(frozen=True)
class Search:
    space: Space
    run_step: StepFunction
    step_count: int
    round_size: int
    seed: int

    def run(self, stored_study: optuna.Study, trial_count: int) -> optuna.Study:
        """Run `trial_count` distinct trials, or all that the space has, and return their study."""
        _fail_stale_trials(stored_study)
        # No trial is pruned before a quarter of its steps. The study's name seeds the brackets.
        pruner = optuna.pruners.HyperbandPruner(math.ceil(self.step_count / 4), self.step_count, 2)
        study = optuna.create_study(study_name="search", pruner=pruner)
        trial_count = int(min(trial_count, count_points(self.space)))
        for numbers in itertools.batched(range(trial_count), self.round_size, strict=False):
            active = [self._start_trial(study, stored_study) for _ in numbers]
            for step in range(1, self.step_count + 1):
                active = self._advance_trials(active, step)
            print(f"search: {numbers[-1] + 1}/{trial_count} trials done", file=sys.stderr)
        return study

    def decode_choices(self, params: dict[str, Any]) -> dict[str, Any]:
        """Convert a trial's Optuna parameters to the values of the space."""
        return {
            key: next(value for value in domain if _encode_value(value) == params[key])
            if isinstance(domain, list)
            else params[key]
            for key, domain in self.space.items()
        }

    @property
    def _distributions(self) -> dict[str, BaseDistribution]:
        return {key: _build_distribution(domain) for key, domain in self.space.items()}

    def _start_trial(self, study: optuna.Study, stored_study: optuna.Study) -> _ActiveTrial:
        params = self._sample_params(study.get_trials(deepcopy=False))
        study.enqueue_trial(params)
        trial = study.ask(self._distributions)
        finished_states = (TrialState.COMPLETE, TrialState.PRUNED)
        for finished in stored_study.get_trials(deepcopy=False, states=finished_states):
            if finished.params == trial.params:
                return _ActiveTrial(trial, None, finished.intermediate_values)
        stored_study.enqueue_trial(params)
        return _ActiveTrial(trial, stored_study.ask(self._distributions), {})

    def _sample_params(self, earlier: list[FrozenTrial]) -> dict[str, Any]:
        """Return the initial values for the first trial, and afterwards a point not yet tried."""
        if not earlier:
            return {key: _encode_value(get_initial_value(self.space[key])) for key in self.space}
        seed = (self.seed + len(earlier)) % 2**32
        tpe = optuna.samplers.TPESampler(n_startup_trials=_STARTUP_TRIAL_COUNT, seed=seed)
        # A separate study: under a Hyperband pruner, TPE would learn from one bracket only.
        proposals = optuna.create_study(sampler=tpe)
        proposals.add_trials(earlier)
        tried = [trial.params for trial in earlier]
        while (params := proposals.ask(self._distributions).params) in tried:
            if len(proposals.get_trials(deepcopy=False)) == len(earlier) + _TPE_ATTEMPT_COUNT:
                proposals.sampler = optuna.samplers.RandomSampler(seed)
        return params

    def _advance_trials(self, active: list[_ActiveTrial], step: int) -> list[_ActiveTrial]:
        """Run one step of each trial, and return those that continue."""
        pending = [item for item in active if step not in item.known_values]
        jobs = [(self.decode_choices(item.trial.params), step, item.state) for item in pending]
        results = parallel_map(self.run_step, jobs) if jobs else ()
        for item, (value, state) in zip(pending, results, strict=True):
            item.known_values[step], item.state = value, state
        return [item for item in active if self._report_step(item, step)]

    def _report_step(self, item: _ActiveTrial, step: int) -> bool:
        """Report the step's value, end the trial if it is over, and return whether it continues."""
        value = item.known_values[step]
        trials = [trial for trial in (item.trial, item.stored) if trial is not None]
        for trial in trials:
            trial.report(value, step)
        is_last_step = step == self.step_count
        is_pruned = math.isnan(value) or (not is_last_step and item.trial.should_prune())
        for trial in trials:
            if is_pruned:
                trial.study.tell(trial, state=TrialState.PRUNED)
            elif is_last_step:
                trial.study.tell(trial, value)
        return not (is_pruned or is_last_step)


def _fail_stale_trials(study: optuna.Study) -> None:
    """Mark the trials that a killed process left unfinished as failed."""
    for _ in study.get_trials(states=[TrialState.WAITING]):
        study.ask()
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        study.tell(trial.number, state=TrialState.FAIL)


def _build_distribution(domain: Domain) -> BaseDistribution:
    if isinstance(domain, list):
        return CategoricalDistribution(list(dict.fromkeys(map(_encode_value, domain))))
    if domain.is_integer:
        return IntDistribution(int(domain.low), int(domain.high), log=domain.log)
    return FloatDistribution(domain.low, domain.high, log=domain.log)


def _encode_value(value: Any) -> Any:
    """Optuna stores only scalars, so a list becomes its JSON text."""
    return json.dumps(value) if isinstance(value, list) else value
