"""Coverage of each study's 95 % intervals on newly simulated signals, of seen and unseen beams.

    make benchmark-intervals [OPTIONS='--project DIR --cases 3600']

The project must have run. Studies on recordings are skipped.
"""

import argparse
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np
import pandas as pd

from crackecho.datasets.beam.noise import write_noisy
from crackecho.datasets.beam.simulation import generate
from crackecho.learning.design import MAIN_MODEL
from crackecho.learning.prediction.coverage import compute_coverage_metrics
from crackecho.pipeline.params import load_params

SEED_OFFSET = 2024


def measure_coverage(params, case_count, directory):
    seed, mesh = params.seed + SEED_OFFSET, params.active.data.mesh
    datasets = {
        name: generate(params.beams, case_count, seed, directory / name, name == "uncertain", mesh)
        for name in ("nominal", "uncertain")
    }
    datasets["noisy"] = write_noisy(datasets["uncertain"], params.noise, seed, directory / "noisy")
    for name, study in params.studies.items():
        if dataset := datasets.get(study.dataset):
            model = params.get_model_directories(name)[MAIN_MODEL, params.seed]
            masks = {"seen": study.mask_seen_cases(dataset.cases)}
            if study.held_out:
                masks["unseen"] = study.mask_unseen_cases(dataset.cases)
            for beams, mask in masks.items():
                metrics = compute_coverage_metrics(model, dataset, np.flatnonzero(mask))
                yield {"study": name, "beams": beams, "signals": mask.sum(), **metrics}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--project", type=Path, default=Path())
    parser.add_argument("--cases", type=int, default=3600)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, chdir(options.project):
        table = pd.DataFrame(measure_coverage(load_params(), options.cases, Path(directory)))
    print(table.round(2).to_string(index=False))


if __name__ == "__main__":
    main()
