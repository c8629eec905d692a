"""The SVM grids of the strip studies as Optuna studies, one for each task and method."""

import warnings

import pandas as pd
from optuna.distributions import BaseDistribution, FloatDistribution
from optuna.exceptions import ExperimentalWarning
from optuna.storages import RDBStorage
from optuna.trial import create_trial

from crackecho.learning.search import open_study

OBJECTIVE = "cv_balanced_accuracy"
GRID_AXES = ["c", "gamma"]


def record_grid_studies(grid_scores: pd.DataFrame, storage: RDBStorage, prefix: str) -> None:
    """Store `StripResults.grid_scores`. A trial is a grid point, valued at its mean score.

    A hash of the scores ends each study's name, so a rerun adds only the trials that are missing.
    """
    for (task, method), rows in grid_scores.groupby(["task", "method"], sort=False):
        by_level = rows.pivot_table("score", GRID_AXES, "noise_db")
        study = open_study(storage, f"{prefix}-{task}-{method}", by_level.to_csv())
        with warnings.catch_warnings(action="ignore", category=ExperimentalWarning):
            study.set_metric_names([OBJECTIVE])
        distributions: dict[str, BaseDistribution] = {
            axis: FloatDistribution(rows[axis].min(), rows[axis].max(), log=True)
            for axis in GRID_AXES
        }
        stored_count = len(study.get_trials(deepcopy=False))
        study.add_trials(
            create_trial(
                params=dict(zip(GRID_AXES, map(float, point), strict=True)),
                distributions=distributions,
                value=scores.mean(),
                user_attrs={"by_noise_db": scores.rename("{:g}".format).to_dict()},
            )
            for point, scores in by_level.iloc[stored_count:].iterrows()
        )
