"""The stage that trains the field model, which `diagnose` uses."""

from crackecho.learning.field import train_field_model
from crackecho.pipeline.params import Params
from crackecho.pipeline.study_data import import_project_networks
from crackecho.pipeline.tracking.live import build_logger_factory


def train_field(params: Params) -> None:
    import_project_networks()
    inputs = (params.suited_bench, params.beams.setup, params.active.field, params.seed)
    train_field_model(*inputs, params.models / "field", build_logger_factory(params, "field"))
