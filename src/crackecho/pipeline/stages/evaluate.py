"""The stage that scores a study's models on its test cases."""

from pathlib import Path

import numpy as np
import pandas as pd

from crackecho.datasets.beam.cases import TARGETS, build_specimens
from crackecho.datasets.storage import Dataset
from crackecho.evaluation.oracle_fit import refine_estimates
from crackecho.learning.card import HISTORY_FILENAME
from crackecho.learning.design import MAIN_MODEL
from crackecho.learning.metrics import compute_regression_metrics, is_stalled, predict_rows
from crackecho.learning.model import Model
from crackecho.learning.prediction.coverage import compute_coverage_metrics
from crackecho.learning.record import JobRecord
from crackecho.pipeline.params import Params
from crackecho.pipeline.study_data import import_project_networks, load_study_data
from crackecho.reporting.figures import save_figure
from crackecho.reporting.studies import plot_study, select_worst_cases
from crackecho.runtime.files import write_csv, write_json
from crackecho.waves.batch import is_tabulated

_PREDICTED_COLUMNS = [f"predicted_{name}" for name in TARGETS]


def evaluate_models(params: Params, study: str) -> None:
    dataset, rows = load_study_data(params, study)
    import_project_networks()
    directories = params.get_model_directories(study)
    results = {
        (model, "network", seed): predict_rows(Model.load(directory), dataset, rows["test"])
        for (model, seed), directory in directories.items()
    }
    predictions = results[MAIN_MODEL, "network", params.seed]
    if dataset.ideal:  # The fit has no model of a bench.
        refined = _refine_predictions(params, dataset, predictions)
        results[MAIN_MODEL, "refined", params.seed] = refined
    coverages = {
        (model, "network", seed): compute_coverage_metrics(directory, dataset, rows["test"])
        for (model, seed), directory in directories.items()
        if model == MAIN_MODEL
    }
    histories = {
        model: pd.read_csv(directory / HISTORY_FILENAME)
        for (model, seed), directory in directories.items()
        if seed == params.seed and (directory / HISTORY_FILENAME).exists()
    }
    locations_mm = dataset.cases["location_mm"].iloc[rows["validation"]]
    stalled_baselines = {
        model for model, history in histories.items() if is_stalled(history, locations_mm)
    } - {MAIN_MODEL}
    scores = pd.DataFrame(
        {"model": model, "method": method, "seed": seed}
        | compute_regression_metrics(table)
        | coverages.get((model, method, seed), {})
        | {
            "train_signals": len(rows["train"]),
            "moved_copies": _count_moved_copies(directories[model, seed]),
            "test_signals": len(table),
            "stalled": int(model in stalled_baselines),
        }
        for (model, method, seed), table in results.items()
    )
    reported = scores.filter(regex="model|method|rmse|coverage|abstained")
    means = reported.groupby(["model", "method"], sort=False).mean()
    metrics = {
        model: {method: row.dropna().to_dict() for method, row in group.loc[model].iterrows()}
        for model, group in means.groupby("model")
    }
    output_directory = params.reports / "studies" / study
    write_json(output_directory / "metrics.json", metrics)
    # `dvc exp show` prefixes a metric with its file's path unless its name is unique.
    errors = metrics[MAIN_MODEL]["network"]
    summary = {"rmse_mm": errors["location_rmse_mm"], "rmse_points": errors["depth_rmse_points"]}
    write_json(output_directory / "summary.json", {params.profile: {study: summary}})
    write_csv(output_directory / "scores.csv", scores)
    write_csv(output_directory / HISTORY_FILENAME, histories[MAIN_MODEL])
    write_csv(output_directory / "predictions.csv", predictions, "%.9g")
    write_csv(output_directory / "worst.csv", select_worst_cases(predictions), "%.4g")
    save_figure(plot_study(predictions, histories), output_directory / "results.png")


def _count_moved_copies(model_directory: Path) -> int | None:
    record = JobRecord.load(model_directory)
    return record.moved_copies if record else None


def _refine_predictions(
    params: Params, dataset: Dataset, predictions: pd.DataFrame
) -> pd.DataFrame:
    """Return a random sample of `predictions`, refined by fitting the forward model."""
    order = np.random.default_rng([params.seed, 7]).permutation(len(predictions))
    # A fit takes over a hundred solves, which is seconds for a case that no table covers.
    setup, depths = dataset.config.setup.build_setup(), dataset.config.cracks.depths
    cases = zip(*build_specimens(dataset.cases.iloc[predictions["row"].iloc[order]]), strict=True)
    tabulated = order[[is_tabulated(*case, setup, depths) for case in cases]]
    selected = tabulated[: params.active.refined_signals] if len(tabulated) else order[:1]
    sample = predictions.iloc[np.sort(selected)].copy()
    rows, estimates = sample["row"].to_numpy(), sample[_PREDICTED_COLUMNS].to_numpy()
    sample[_PREDICTED_COLUMNS] = refine_estimates(dataset, rows, estimates, params.active.data.mesh)
    return sample
