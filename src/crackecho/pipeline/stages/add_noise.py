"""The stage that derives the noisy dataset from the uncertain one."""

from crackecho.datasets.beam.noise import write_noisy
from crackecho.datasets.storage import open_dataset
from crackecho.pipeline.params import Params


def add_noise(params: Params) -> None:
    clean = open_dataset(params.data / "uncertain")
    write_noisy(clean, params.noise, params.seed, params.data / "noisy")
