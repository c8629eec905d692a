import numpy as np

from crackecho.datasets.beam.cases import TARGETS
from crackecho.datasets.beam.simulation import generate
from crackecho.evaluation.oracle_fit import refine_estimates
from crackecho.pipeline.stages.evaluate import _refine_predictions


def test_refinement_recovers_the_labels_of_noisy_and_shifted_signals(noisy):
    rows = np.arange(0, 240, 5)
    expected = noisy.cases[TARGETS].to_numpy()[rows]
    estimates = expected + np.random.default_rng(0).normal(0, [6, 2], expected.shape)
    errors = abs(refine_estimates(noisy, rows, estimates, "converged") - expected)
    assert (errors.max(axis=0) < [0.2, 0.3]).all()


def test_pipeline_refines_only_tabulated_cases(params, tmp_path, one_core):
    high = params.beams.setup.model_copy(update={"frequency_khz": 100})
    beams = {"materials": {"brass": params.beams.materials["brass"]}, "thicknesses_mm": [4, 10]}
    dataset = generate(params.beams.model_copy(update=beams | {"setup": high}), 4, 0, tmp_path)
    predictions = dataset.cases.assign(row=range(4)).join(
        dataset.cases[TARGETS].add_prefix("predicted_")
    )
    assert _refine_predictions(params, dataset, predictions)["thickness_mm"].tolist() == [4, 4]
