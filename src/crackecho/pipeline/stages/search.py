"""The stage that runs the hyperparameter search that all studies share."""

import math
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from crackecho.datasets.beam.simulation import generate
from crackecho.datasets.splits import Rows
from crackecho.datasets.storage import Dataset
from crackecho.learning.design import MAIN_MODEL
from crackecho.learning.networks import get_network_class
from crackecho.learning.search import open_storage
from crackecho.learning.tuning.networks import tune_network
from crackecho.pipeline.params import Params
from crackecho.pipeline.study_data import import_project_networks
from crackecho.pipeline.tracking.stores import get_optuna_database
from crackecho.runtime.files import write_json

_VALIDATION_SHARE = 0.25  # validation cases per training case
_SEED_OFFSET = 2**31  # above every valid `seed`, so that no study has the search's cases


def run_search(params: Params) -> None:
    results = _search_models(params) if params.search_models else {}
    write_json(params.search_path, {"beams": params.search_beams, "models": results})


def _search_models(params: Params) -> dict[str, Any]:
    import_project_networks()
    storage, settings, results = open_storage(get_optuna_database()), params.active.settings, {}
    with TemporaryDirectory() as directory:
        dataset, rows = simulate_search_cases(params, Path(directory))
        for model in params.search_models:
            results[model] = tune_network(
                dataset,
                rows,
                get_network_class(model),
                params.get_search_space(model),
                settings,
                params.active.search,
                params.seed,
                storage,
                params.profile,
            )
            if model == MAIN_MODEL:  # The rivals share its backbone.
                settings = settings.with_choices(results[model]["best"])
    return results


def simulate_search_cases(params: Params, directory: Path) -> tuple[Dataset, Rows]:
    """Simulate cases with uncertain materials, and select rows of `params.search_beams` only."""
    beams, training_count = params.search_beams, params.active.search.signals
    total_count = round(training_count * (1 + _VALIDATION_SHARE))
    materials = {name: params.beams.materials[name] for name, _ in beams}
    thicknesses = list(dict.fromkeys(thickness for _, thickness in beams))
    config = params.beams.drop_rods().model_copy(
        update={"materials": materials, "thicknesses_mm": thicknesses}
    )
    case_count = math.ceil(total_count / len(beams)) * len(materials) * len(thicknesses)
    seed = params.seed + _SEED_OFFSET
    dataset = generate(config, case_count, seed, directory, mesh=params.active.data.mesh)
    allowed = pd.MultiIndex.from_frame(dataset.cases[["material", "thickness_mm"]]).isin(beams)
    order = np.random.default_rng([seed, 6]).permutation(np.flatnonzero(allowed))
    training_rows, validation_rows = order[:training_count], order[training_count:total_count]
    return dataset, {"train": np.sort(training_rows), "validation": np.sort(validation_rows)}
