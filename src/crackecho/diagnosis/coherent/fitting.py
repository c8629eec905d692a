"""Levenberg-Marquardt fits of hypotheses, in batches, with their Laplace evidence.

A sample's error is the noise, plus a share of the local amplitude that grows with the distance
travelled. One unknown factor scales both, and is profiled out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from crackecho.diagnosis.coherent.baseline import Baseline
from crackecho.diagnosis.coherent.hypothesis import (
    LOCATION,
    SLICES,
    Hypothesis,
    get_entry,
)
from crackecho.diagnosis.coherent.model import Model
from crackecho.diagnosis.coherent.response import Response, compute_response
from crackecho.diagnosis.inference.parameters import DEFECT
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.tables.storage import A0

_ECHO_ERROR = 0.05  # of the local amplitude, after about one round trip of A0
_FIRST_ARRIVAL_ERROR = 0.3  # of that
_CLUTTER = 0.25  # of the largest amplitude so far, which modes outside the model spread
_MIN_NOISE = 2e-3  # of the peak; an analogue band-pass hides noise from its estimate
_MIN_MISFIT = 0.03  # the tables' own error, and that of single precision
_INITIAL_DAMPING = 0.03
_TOLERANCE = 0.4  # nats


@dataclass(frozen=True, eq=False)
class Fit:
    """`evidence` is the log posterior probability, up to a constant.

    `misfit` is the mean squared `residual` in nominal variances, and `weights` (samples,) are the
    inverse variances that follow from it.
    """

    hypothesis: Hypothesis
    response: Response
    residual: np.ndarray
    weights: np.ndarray
    covariance: np.ndarray
    evidence: float
    misfit: float

    @cached_property
    def structure(self) -> tuple:
        """The hypothesis without its values, with the reflectors in order of location."""
        hypothesis = self.hypothesis
        order = hypothesis.reflectors[:, LOCATION].argsort()
        return hypothesis.free_ends, hypothesis.sensor, *(hypothesis.kinds[i] for i in order)

    def get_normal(self, entry: int) -> tuple[float, float]:
        """The posterior mean and standard deviation."""
        return self.hypothesis.values[entry], np.sqrt(self.covariance[entry, entry])

    def compute_energies(self, templates: np.ndarray) -> np.ndarray:
        """The squared weighted norm of `templates` (..., samples) that no parameter can absorb."""
        overlaps = (2 * templates * self.weights).view(np.float32) @ self.response.jacobian.view(
            np.float32
        ).T
        absorbed = np.vecdot(overlaps @ self.covariance, overlaps) / 2
        return np.maximum(abs(templates) ** 2 @ self.weights - absorbed, 0)


class Fitter:
    """Fits hypotheses to one observation, less what the fit of its `baseline` left."""

    def __init__(self, model: Model, baseline: Baseline | None = None) -> None:
        observation = model.observation
        self.model, self.baseline, self.samples = model, baseline, observation.values
        self.evaluation_count = 0
        valid = observation.valid & (baseline.find_covered(observation.times) if baseline else True)
        slowness = model.slopes[A0, model.carrier].real / (2 * np.pi * model.stated.burst.frequency)
        travel = np.maximum(observation.times, 0) / (2 * model.length * slowness)
        power = np.convolve(abs(observation.values) ** 2, np.hanning(9) / 4, "same")
        power += _CLUTTER**2 * np.maximum.accumulate(power)
        errors = _ECHO_ERROR * np.hypot(_FIRST_ARRIVAL_ERROR, travel)
        earlier_noise = baseline.observation.white_noise if baseline else 0
        white = np.hypot(observation.white_noise, earlier_noise)
        noise = max(white, _MIN_NOISE)
        self.weights = (valid / (noise**2 + errors**2 * power)).astype(np.float32)
        self.noise_misfit = float(self.weights.sum() * white**2 / np.count_nonzero(valid))

    def fit_hypotheses(self, hypotheses: Sequence[Hypothesis], best: float = -np.inf) -> list[Fit]:
        """`best` is the highest evidence so far."""
        fits: list[Fit] = []
        ordered = sorted(hypotheses, key=lambda hypothesis: len(hypothesis.kinds))
        for _, batch in groupby(ordered, key=lambda hypothesis: len(hypothesis.kinds)):
            fits += self._fit_batch(list(batch), max([best, *(fit.evidence for fit in fits)]))
        return fits

    def _fit_batch(self, hypotheses: list[Hypothesis], best: float) -> list[Fit]:
        values, means, deviations = (
            np.array([getattr(item, name) for item in hypotheses])
            for name in ("values", "means", "deviations")
        )
        log_priors = np.array([item.log_prior_probability for item in hypotheses])
        (count, size), reflector_count = values.shape, len(hypotheses[0].kinds)
        factor = np.eye(size)
        if self.baseline:
            new = slice(get_entry(hypotheses[0].permanent_count), get_entry(reflector_count))
            inherited = np.delete(np.arange(size), new)
            factor[np.ix_(inherited, inherited)] = self.baseline.correlation_factor
        # Steps are solved in coordinates in which the prior is a standard normal.
        factors, inverse_factor = deviations[:, :, None] * factor, np.linalg.inv(factor)
        sample_count = np.count_nonzero(self.weights)
        costs, damping = np.full(count, np.inf), np.full(count, _INITIAL_DAMPING)
        hessians, gradients = np.zeros((count, size, size)), np.zeros((count, size))
        evidence, fits = np.full(count, -np.inf), {}
        active, trial = np.arange(count), self._apply_bounds(values, reflector_count)
        for _ in range(self.model.max_step_count):
            response = compute_response(self.model, [hypotheses[row] for row in active], trial)
            self.evaluation_count += len(active) + 4
            residuals = self.samples - response.samples
            if self.baseline:
                residuals -= self.baseline.predict_clutter(self.model.observation.times, trial)
            misfits = abs(residuals) ** 2 @ self.weights / sample_count + _MIN_MISFIT
            prior_residuals = (trial - means[active]) / deviations[active] @ inverse_factor.T
            cost = sample_count * np.log(misfits) + (prior_residuals**2).sum(1) / 2
            is_better = cost < costs[active]
            damping[active] *= np.where(is_better, 0.2, 15)
            better, rows = np.flatnonzero(is_better), active[is_better]
            weights = (self.weights / misfits[better, None]).astype(np.float32)
            whitening = np.sqrt(2 * weights)
            whitened = (response.jacobian[better] * whitening[:, None]).view(np.float32)
            whitened = factors[rows].mT @ whitened
            hessians[rows] = whitened @ whitened.mT + np.eye(size)
            gradients[rows] = np.matvec(whitened, (residuals[better] * whitening).view(np.float32))
            gradients[rows] -= prior_residuals[better]
            progress = np.where(is_better, costs[active] - cost, 0)
            values[rows], costs[rows] = trial[better], cost[better]
            evidence[rows] = (
                log_priors[rows] - costs[rows] - np.linalg.slogdet(hessians[rows])[1] / 2
            )
            for index, row, weight in zip(better, rows, weights, strict=True):
                fits[row] = response, index, residuals[index], weight, misfits[index]

            hessian = hessians[active]
            diagonal = np.einsum("rii->ri", hessian)
            diagonal += damping[active, None] * np.sqrt(diagonal)
            steps = np.linalg.solve(hessian, gradients[active, :, None])[..., 0]
            promised = np.vecdot(steps, gradients[active]) / 2
            best = max(best, evidence.max())
            gap = best - THRESHOLDS.evidence_window - evidence[active]
            keep = (promised > _TOLERANCE) & (promised + progress > gap / 4)
            if not keep.any():
                break
            active = active[keep]
            trial = self._apply_bounds(
                values[active] + np.matvec(factors[active], steps[keep]), reflector_count
            )
        return [
            Fit(
                replace(hypotheses[row], values=values[row]),
                response.select_row(int(index)),
                residual,
                weight,
                factors[row] @ np.linalg.solve(hessians[row], factors[row].T),
                float(evidence[row]),
                float(misfit),
            )
            for row, (response, index, residual, weight, misfit) in fits.items()
        ]

    def _apply_bounds(self, values: np.ndarray, reflector_count: int) -> np.ndarray:
        values, margin = values.copy(), self.model.transducer_length
        bounds = [
            (self.model.min_location, self.model.length - margin),
            DEFECT["size"].bounds,
            DEFECT["extent"].bounds,
        ]
        entries = slice(get_entry(0), get_entry(reflector_count))
        values[:, entries] = values[:, entries].clip(
            *np.tile(np.transpose(bounds), reflector_count)
        )
        values[:, SLICES["positions"]] = values[:, SLICES["positions"]].clip(-0.45 * margin, margin)
        return values
