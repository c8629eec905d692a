"""Training throughput of the `paper` profile's network and config, on a few batches.

make benchmark-paper
"""

import tempfile

import numpy as np
from timing import time_call

from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.simulation import generate
from crackecho.learning.networks import McSeBiH
from crackecho.learning.studies import build_examples, build_model_card
from crackecho.learning.training.trainer import train_network
from crackecho.pipeline.params import load_params

SIGNAL_COUNT, STUDY_SIGNAL_COUNT = 96, 9600


def main():
    params = load_params(DEFAULT_PARAMS)
    paper = params.profiles["paper"]
    rows = {"train": np.arange(SIGNAL_COUNT), "validation": np.arange(2)}
    one_beam = {"materials": {"steel": params.beams.materials["steel"]}, "thicknesses_mm": [8]}
    with tempfile.TemporaryDirectory() as directory:
        dataset = generate(
            params.beams.model_copy(update=one_beam), SIGNAL_COUNT, 0, directory, mesh="paper"
        )
        card = build_model_card(dataset, rows, McSeBiH, paper.network)
        examples = [build_examples(dataset, split_rows, card) for split_rows in rows.values()]
    config = paper.training.model_copy(update={"epochs": 1})
    _, (wall, cpu) = time_call(
        "a signal", train_network, card, config, *examples, 0, count=SIGNAL_COUNT
    )
    hours = STUDY_SIGNAL_COUNT * paper.training.epochs / 3600
    print(f"{1 / wall:.1f} signals a second, or {1 / cpu:.1f} a CPU second")
    print(
        f"a study of {STUDY_SIGNAL_COUNT:,} training signals would take {hours * cpu:.0f} CPU hours"
    )


if __name__ == "__main__":
    main()
