"""Scores a project's trained studies on their validation cases and on separately seeded ones.

    python benchmarks/studies.py [STUDY ...]    # in the project, after `crackecho run`

No test case is read, so these are the scores by which to choose a design.
"""

import argparse
import tempfile
from functools import cache
from pathlib import Path

import numpy as np

from crackecho.datasets.beam.noise import write_noisy
from crackecho.datasets.beam.simulation import generate
from crackecho.learning.design import MAIN_MODEL
from crackecho.learning.metrics import compute_regression_metrics, predict_rows
from crackecho.learning.model import Model
from crackecho.pipeline.params import load_params
from crackecho.pipeline.study_data import load_study_data

CASE_COUNT, SEED_OFFSET = 3000, 8765


def format_errors(model, dataset, rows):
    metrics = compute_regression_metrics(predict_rows(model, dataset, rows))
    return "{location_rmse_mm:6.2f} mm {depth_rmse_points:6.3f} points".format_map(metrics)


def score_studies(params, studies, directory):
    seed = params.seed + SEED_OFFSET

    @cache
    def simulate_dataset(name):
        if name == "noisy":
            return write_noisy(simulate_dataset("uncertain"), params.noise, seed, directory / name)
        return generate(params.beams, CASE_COUNT, seed, directory / name, name == "uncertain")

    print(f"{'':36}{'validation':24}{'separately seeded':24}paper")
    for name in studies:
        study, (dataset, rows) = params.studies[name], load_study_data(params, name)
        fresh = simulate_dataset(study.dataset)
        mask = (study.mask_unseen_cases if study.held_out else study.mask_seen_cases)(fresh.cases)
        for (model_name, _), path in params.get_model_directories(name).items():
            if model_name in (MAIN_MODEL, "time-of-flight"):
                model = Model.load(path)
                print(
                    f"{name:18}{model_name:15}",
                    format_errors(model, dataset, rows["validation"]),
                    format_errors(model, fresh, np.flatnonzero(mask)),
                    params.published.get(name, {}).get(model_name, ""),
                    flush=True,
                )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="default: those of the beam paper")
    params = load_params()
    studies = parser.parse_args().studies or [s for s in params.studies if s in params.published]
    with tempfile.TemporaryDirectory() as directory:
        score_studies(params, studies, Path(directory))


if __name__ == "__main__":
    main()
