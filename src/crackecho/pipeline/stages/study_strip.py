"""The stage that runs the strip studies, and writes their classifiers, tables and plots."""

from crackecho.datasets.strip.storage import load_dataset
from crackecho.learning.classifiers.stored import save_classifier
from crackecho.learning.classifiers.strip.grid import record_grid_studies
from crackecho.learning.classifiers.strip.methods import MethodConfig
from crackecho.learning.classifiers.strip.studies import run_studies
from crackecho.learning.search import open_storage
from crackecho.pipeline.params import Params
from crackecho.pipeline.stages.simulate_strip import get_dataset_path
from crackecho.pipeline.tracking.stores import get_optuna_database
from crackecho.reporting.strip import write_strip_results


def study_strip(params: Params) -> None:
    strip, dataset = params.strip, load_dataset(get_dataset_path(params))
    config = MethodConfig(**params.active.strip.grid.model_dump(), **strip.features.model_dump())
    storage = open_storage(get_optuna_database())  # first, so that a bad URL fails at once
    results = run_studies(dataset, config, strip.shown_noise_db)
    record_grid_studies(results.grid_scores, storage, f"{params.profile}-strip")
    for task, classifier in results.classifiers.items():
        save_classifier(classifier, params.models / "strip" / task)
    write_strip_results(results, dataset, strip.published, strip.shown_noise_db, params.reports)
