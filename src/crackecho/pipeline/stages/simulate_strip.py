"""The stage that simulates the strip dataset."""

from pathlib import Path

from crackecho.datasets.strip.simulation import build_dataset
from crackecho.datasets.strip.storage import save_dataset
from crackecho.pipeline.params import Params


def get_dataset_path(params: Params) -> Path:
    return params.data / "strip.h5"


def simulate_strip(params: Params) -> None:
    config = params.strip.data.build_config(params.active.strip.data, params.seed)
    save_dataset(build_dataset(config), get_dataset_path(params))
