"""Closed-form ridge regression, for the linear baselines."""

import torch
from torch import Tensor

from crackecho.learning.card import ModelCard
from crackecho.learning.model import Model
from crackecho.learning.training.data import Examples
from crackecho.learning.training.module import RMSE_NAMES


def solve_ridge(
    card: ModelCard, training: Examples, validation: Examples
) -> tuple[Model, dict[str, float]]:
    """Return the model and its validation RMSEs. Each output gets its best penalty.

    The normal equations are summed batch by batch, so memory does not grow with the dataset.
    """
    model = Model.build_untrained(card)
    features, linear = model.network.children()
    gram, moments = _sum_normal_equations(features, training)
    validation_gram, validation_moments = _sum_normal_equations(features, validation)
    spectrum, basis = torch.linalg.eigh(gram)
    penalties = len(training) * torch.logspace(-8, 1, 19, dtype=torch.float64)
    weights = basis @ (basis.T @ moments / (spectrum[:, None] + penalties[:, None, None]))
    squared_errors = (weights * (validation_gram @ weights - 2 * validation_moments)).sum(dim=1)
    squared_errors += torch.from_numpy(validation.targets).double().square().sum(dim=0)
    lowest_errors, indices = squared_errors.min(dim=0)
    best_weights = weights[indices, :, torch.arange(moments.shape[1])]
    linear.load_state_dict({"weight": best_weights[:, :-1], "bias": best_weights[:, -1]})
    errors = (lowest_errors.clamp(min=0) / len(validation)).sqrt().tolist()
    return model, {
        RMSE_NAMES[name]: output.scale * error
        for (name, output), error in zip(card.outputs.items(), errors, strict=True)
    }


def _sum_normal_equations(features: torch.nn.Module, examples: Examples) -> tuple[Tensor, Tensor]:
    gram = moments = torch.zeros(())
    for inputs, targets in examples.build_loader():
        rows = torch.nn.functional.pad(features(inputs), (0, 1), value=1).double()
        gram, moments = gram + rows.T @ rows, moments + rows.T @ targets.double()
    return gram, moments
