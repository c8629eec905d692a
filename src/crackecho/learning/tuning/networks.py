"""Searching one network's settings. Only the "train" and "validation" rows are read."""

import math
import sys
import warnings
from functools import partial
from typing import Any

import optuna
from optuna.storages import RDBStorage
from optuna.trial import FrozenTrial, TrialState

from crackecho.datasets.splits import Rows
from crackecho.datasets.storage import Dataset
from crackecho.learning.components import list_component_classes
from crackecho.learning.design import MAIN_MODEL, Choices, SearchConfig, Settings
from crackecho.learning.networks import Network
from crackecho.learning.search import open_study
from crackecho.learning.studies import build_examples, build_model_card
from crackecho.learning.tuning.driver import Search
from crackecho.learning.tuning.objective import NetworkObjective
from crackecho.learning.tuning.reliability import check_ranking
from crackecho.learning.tuning.space import Space, get_initial_value, list_candidate_settings
from crackecho.runtime.errors import InputError
from crackecho.runtime.fingerprint import compute_code_fingerprint
from crackecho.runtime.parallel import parallel_map


def tune_network(
    dataset: Dataset,
    rows: Rows,
    network: type[Network],
    space: Space,
    settings: Settings,
    config: SearchConfig,
    seed: int,
    storage: RDBStorage | None = None,
    prefix: str = "beam",
) -> dict[str, Any]:
    """Run or resume the search, and return its summary (docs/training.md lists the keys).

    Only MC-SE-BiH's ranking is checked at full length. Importances are given only where that
    check finds differences above the seed noise.
    """
    settings = settings.with_choices({key: get_initial_value(space[key]) for key in space})
    card = build_model_card(dataset, rows, network, settings.network)
    examples = [build_examples(dataset, rows[split], card) for split in ("train", "validation")]
    candidates = list_candidate_settings(settings, space)
    components = [cls for item in candidates for cls in list_component_classes(item.training)]
    objective = NetworkObjective(
        network, components, card, settings, config, examples[0], examples[1], seed
    )
    search = Search(space, objective.run_epoch, config.epochs, config.at_once, seed)

    # The trial counts are not hashed, so that raising them extends the study.
    inputs = repr((space, settings, config.epochs, config.at_once, config.objective, seed))
    sources = sorted({cls.read_source() for cls in (network, *components)})
    digests = (dataset.digest, compute_code_fingerprint(__name__), sources)
    stored = open_study(storage, f"{prefix}-{network.name}", (inputs, rows, digests), "minimize")
    with warnings.catch_warnings(action="ignore", category=optuna.exceptions.ExperimentalWarning):
        stored.set_metric_names([config.objective])

    is_main = network.name == MAIN_MODEL
    study = search.run(stored, config.trials if is_main else config.baseline_trials)
    if not study.get_trials(states=[TrialState.COMPLETE]):
        raise InputError(f"every trial of {network.name} diverged; lower training.learning_rate")
    trials = [_summarise_trial(search, trial) for trial in study.trials]
    retrain = partial(_retrain_trials, objective, stored)
    check = check_ranking(trials, retrain, config.retrained_trials, seed) if is_main else None
    return {
        "study_name": stored.study_name,
        "objective": config.objective,
        "best": search.decode_choices(study.best_params),
        "importances": _compute_importances(study) if check and check["exceeds_seed_noise"] else {},
        "check": check,
        "trials": trials,
    }


def _summarise_trial(search: Search, trial: FrozenTrial) -> dict[str, Any]:
    return {
        "number": trial.number,
        "state": trial.state.name.lower(),
        "choices": search.decode_choices(trial.params),
        "value": trial.value if trial.state == TrialState.COMPLETE else None,
        "values": list(filter(math.isfinite, trial.intermediate_values.values())),
    }


def _retrain_trials(
    objective: NetworkObjective, study: optuna.Study, jobs: list[tuple[Choices, int]]
) -> list[float]:
    """Return the full-length value for each (choices, seed). The study stores finished ones."""
    keys = [f"full-length value of {choices}, seed {seed}" for choices, seed in jobs]
    pending = {key: job for key, job in zip(keys, jobs, strict=True) if key not in study.user_attrs}
    values = parallel_map(objective.train_full_length, list(pending.values()))
    for index, (key, value) in enumerate(zip(pending, values, strict=True), 1):
        study.set_user_attr(key, value if math.isfinite(value) else None)
        print(f"search: {index}/{len(pending)} full-length retrainings done", file=sys.stderr)
    return [math.nan if study.user_attrs[key] is None else study.user_attrs[key] for key in keys]


def _compute_importances(study: optuna.Study) -> dict[str, float]:
    evaluator = optuna.importance.MeanDecreaseImpurityImportanceEvaluator(seed=0)
    return optuna.importance.get_param_importances(study, evaluator=evaluator)
