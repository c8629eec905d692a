from dataclasses import replace

import numpy as np
import pytest

from crackecho.diagnosis.inference.damage_kinds import list_damage_kinds
from crackecho.diagnosis.inference.fitting import Fitter
from crackecho.diagnosis.inference.hypothesis import Hypothesis, list_beam_priors
from crackecho.diagnosis.inference.parameters import (
    DEFECT,
    FIRST_COMPLEX,
    INDEX,
    RIG_SIZE,
    SLICES,
    get_defect_index,
)
from crackecho.diagnosis.preprocessing.observation import demodulate_record
from crackecho.diagnosis.preprocessing.preparation import prepare_record
from tests.diagnosis.recordings import STEEL, simulate_recording

# The width's effect on scattering is left out of the Jacobian, and loss is too small to difference.
APPROXIMATE = ("log_width", "log_loss")


@pytest.mark.parametrize("kind_index", [2, 3, 4, 5])
def test_adjoint_jacobian_matches_finite_differences(kind_index):
    record = prepare_record([simulate_recording()], replace(STEEL, length_mm=800))
    fitter, kinds = Fitter(demodulate_record(record)), list_damage_kinds(None)
    hypothesis = Hypothesis.from_prior(list_beam_priors(record.stated)[0])
    hypothesis = hypothesis.add_defect(kinds[0], 0.3).add_defect(kinds[kind_index], 0.55)
    values = hypothesis.values.copy()
    rig = slice(INDEX["near_delay"], SLICES["far_a0_to_s0"].stop)
    values[rig] += np.random.default_rng(0).normal(0, 0.1, len(values[rig]))

    names = [name for name, part in SLICES.items() for _ in values[part]] + [*DEFECT] * 2
    # Where the effect is small and nearly linear, the smaller step would measure rounding.
    steps = 1e-3 * np.eye(len(values))
    steps[FIRST_COMPLEX:RIG_SIZE] *= 10
    for defect, kind in enumerate(hypothesis.kinds):
        steps[get_defect_index(defect, "extent")] *= 1 if kind.name == "thinning" else 10
    points = np.vstack([values, values + steps, values - steps])
    _, residuals, jacobians = fitter.compute_residuals([hypothesis] * len(points), points)
    above, below = np.split(residuals[1:].view(np.float32), 2)
    expected = (below - above) / (2 * np.diag(steps)[:, None])
    rounding = 5e-6 / np.diag(steps)  # of single precision, which late samples amplify
    errors = np.linalg.norm(jacobians[0] - expected, axis=1) - rounding
    for name, error, size in zip(names, errors, np.linalg.norm(expected, axis=1), strict=True):
        assert name in APPROXIMATE or error < 0.05 * size, name
