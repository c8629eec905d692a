"""The stage that trains a study's models."""

from crackecho.learning.design import MAIN_MODEL
from crackecho.learning.studies import Job, train_study
from crackecho.pipeline.params import Params
from crackecho.pipeline.study_data import (
    get_initial_model,
    get_study_networks,
    load_study_data,
    resolve_settings,
)
from crackecho.pipeline.tracking.live import build_logger_factory


def train_models(params: Params, study: str) -> None:
    dataset, rows = load_study_data(params, study)
    networks = get_study_networks(params, study)
    initial_models = {MAIN_MODEL: get_initial_model(params, study)}
    jobs = [
        Job(
            networks[model],
            resolve_settings(params, study, model),
            seed,
            directory,
            initial_models.get(model),
        )
        for (model, seed), directory in params.get_model_directories(study).items()
    ]
    open_loggers = build_logger_factory(params, study)
    train_study(dataset, rows, jobs, params.models / "studies", study, open_loggers)
