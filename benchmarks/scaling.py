"""Time and peak memory of generating and training, as the dataset grows.

    make benchmark-scaling [OPTIONS='12000 120000 360000']

Training is one epoch of a narrow network, so that reading the data dominates. The largest dataset
needs 8 GB of disk.
"""

import os
import sys
import tempfile
from pathlib import Path

from timing import profile_command

TRAINING_SCRIPT = """
from pathlib import Path
from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.splits import Selection, split_cases
from crackecho.datasets.storage import open_dataset
from crackecho.learning.networks import Cnn
from crackecho.learning.studies import Job, train_study
from crackecho.pipeline.params import load_params

params, dataset = load_params(DEFAULT_PARAMS), open_dataset("data")
one_epoch = {"training.epochs": 1, "training.signals_shown": 0, "training.batch_size": 256}
narrow = {"network.fused": 8, **{f"network.blocks.{block}": 8 for block in range(2)}}
job = Job(Cnn, params.active.settings.with_choices(one_epoch | narrow), 0, Path("model"))
train_study(dataset, split_cases(dataset.cases, Selection(), params.split, 0), [job], Path("work"))
"""


def main():
    for count in map(int, sys.argv[1:] or (12_000, 120_000, 360_000)):
        with tempfile.TemporaryDirectory() as directory:
            options = {"cwd": directory, "env": os.environ | {"XDG_CACHE_HOME": directory}}
            command = [Path(sys.executable).with_name("crackecho"), "generate", "--cases", count]
            profile_command(
                f"generate {count:,}, cold cache", [*command, "--out", "data"], **options
            )
            profile_command(
                f"train on {count:,}", [sys.executable, "-c", TRAINING_SCRIPT], **options
            )


if __name__ == "__main__":
    main()
