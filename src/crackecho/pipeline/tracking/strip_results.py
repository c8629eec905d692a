"""The results of the strip studies: a run for each task, with its registered `svm-selected`."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from crackecho.datasets.strip.storage import Split, load_dataset
from crackecho.pipeline.params import Params
from crackecho.pipeline.stages.simulate_strip import get_dataset_path
from crackecho.pipeline.tracking.registry import ModelSource
from crackecho.pipeline.tracking.results import RunResult
from crackecho.pipeline.tracking.runs import (
    DatasetReference,
    RunHeader,
    compute_path_digest,
    compute_text_digest,
)

_METHOD = "svm-selected"
_REQUIREMENTS = ("numpy", "pandas", "pywavelets", "scikit-learn", "scipy", "skops")
_LOADER_MODULE = "crackecho.pipeline.strip_serving"


def load_results(params: Params) -> Iterator[RunResult]:
    path, noise_db = get_dataset_path(params), params.strip.shown_noise_db
    dataset, reference = load_dataset(path), DatasetReference(path, compute_path_digest(path))
    table_path = params.reports / "strip_studies.csv"
    table = pd.read_csv(table_path)
    settings = {
        "seed": params.seed,
        "noise_db": noise_db,
        "features": params.strip.features.model_dump(),
        **params.active.strip.model_dump(),
    }
    tags = {"kind": "classifier", "profile": params.profile, "model": _METHOD}
    for task in dataset.tasks:
        directory = params.models / "strip" / task
        # The `weld` and `no-weld` tasks only test the `size` models.
        rows = table[table["task"].isin([task, "weld", "no-weld"] if task == "size" else [task])]
        scores = rows.set_index(["task", "method", "noise_db"]).loc[(task, _METHOD, noise_db)]
        # The classifier learned from the first seed's training shots, and from none of these.
        _, unseen = dataset.split_task(task, noise_db, dataset.seeds[-1])
        source = ModelSource(
            f"crackecho-{params.profile}-strip-{task}",
            directory,
            _LOADER_MODULE,
            f"The SVM on selected features for the strip's {task} task, trained on simulated "
            f"records at noise level {noise_db:g} dB. It maps float64 windows (rows, samples) of "
            "the strip dataset to `label` and `probability`, which are null if there is a `reason` "
            "why the record is unlike the training set.",
            partial(np.array, unseen.records[:1], np.float64),
            partial(_compute_error_rate, unseen),
            f"{reference.digest} at {noise_db:g} dB",
            _REQUIREMENTS,
        )
        task_tags = tags | {"study": task, "data_hash": reference.digest}
        yield RunResult(
            RunHeader("strip", f"{_METHOD}-{task}", settings, task_tags, reference),
            compute_text_digest(repr((settings, compute_path_digest(directory), rows.to_csv()))),
            scores[["accuracy_percent", "ceiling_percent"]].to_dict(),
            _build_accuracy_curves(rows),
            [table_path, params.reports / "strip" / "accuracy.png"],
            model=source,
        )


def _build_accuracy_curves(rows: pd.DataFrame) -> dict[str, dict[int, float]]:
    """Return accuracies in percent, with the noise level in dB as the step."""
    curves: dict[str, dict[int, float]] = defaultdict(dict)
    for row in rows.to_dict("records"):
        step = round(row["noise_db"])
        curves[f"{row['task']}/{row['method']}"][step] = row["accuracy_percent"]
        curves[f"{row['task']}/ceiling"][step] = row["ceiling_percent"]
    return dict(curves)


def _compute_error_rate(split: Split, model: Any) -> float:
    labels = model.predict(split.records.astype(np.float64))["label"]
    return float(np.mean(labels != split.labels))
