"""Levenberg-Marquardt fits of hypotheses, in batches, with their Laplace evidence.

Between steps, the scale groups and the error model's levels are re-estimated by maximising the
evidence (MacKay's fixed-point updates).
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby

import numpy as np

from crackecho.diagnosis.inference.hypothesis import Hypothesis
from crackecho.diagnosis.inference.linearization import LinearizedTables
from crackecho.diagnosis.inference.parameters import (
    DEFECT_SIZE,
    FIRST_COMPLEX,
    GROUPS,
    INDEX,
    RIG_SIZE,
    SLICES,
    build_layout,
    get_defect_index,
)
from crackecho.diagnosis.inference.response import Response, compute_response
from crackecho.diagnosis.inference.rig import RigBases
from crackecho.diagnosis.preprocessing.observation import Observation
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.tables.storage import A0

_TYPICAL, _MAXIMUM, _FREEDOM = np.transpose(
    [(group.typical, group.maximum, group.degrees_of_freedom) for group in GROUPS]
)
CARRIER_OMEGA_RANGE = (0.03, 3.3)  # the tables' range, past A1's cut-on so that a fit can find it
_LINEAR_RANGE = 4  # nats; a step that promises less is added to the posterior mean unchecked
_DAMPING_FACTOR = 8
_TOLERATED_RISE = 0.3  # of the cost
_MAX_SHRINKAGE = 2.5  # of a group's scale in one step


@dataclass(frozen=True, eq=False)
class Fit:
    """A fitted `hypothesis`. `evidence` is its log posterior probability, up to a constant.

    `residual` and its `variances` are (samples,), as are `innovations`: the residual that one more
    step would leave, over its variance. `jacobian` is (entries, 2 × samples): the real
    and imaginary part of each sample. `misfit` is the mean squared residual in nominal variances.
    """

    observation: Observation
    hypothesis: Hypothesis
    response: Response
    residual: np.ndarray
    innovations: np.ndarray
    variances: np.ndarray
    jacobian: np.ndarray
    mean: np.ndarray
    covariance: np.ndarray
    evidence: float
    misfit: float

    def get_normal(self, index: int) -> tuple[float, float]:
        """The posterior mean and standard deviation of one entry."""
        return self.mean[index], np.sqrt(self.covariance[index, index])

    def compute_location(self, delay: float | np.ndarray) -> np.ndarray:
        """Metres from the source to the reflector whose A0 echo comes after `delay` seconds."""
        return self.hypothesis.get_dimension("sensor") + self.response.group_velocity * delay / 2

    def compute_delay(self, location: float | np.ndarray) -> np.ndarray:
        return 2 * (location - self.compute_location(0)) / self.response.group_velocity

    @cached_property
    def reflections(self) -> np.ndarray:
        """Each defect's A0 reflection coefficient, as an RMS over the pulse's spectrum."""
        echoes = self.response.reflections[:, A0, A0] * self.response.pulse
        return np.linalg.norm(echoes, axis=1) / np.linalg.norm(self.response.pulse)

    @cached_property
    def end_delay(self) -> float | None:
        """Of the far end's A0 echo in seconds, or None if it is not clearly in the record."""
        entries = slice(SLICES["far_a0"].start, SLICES["far_a0_clay"].stop)
        echo = self.hypothesis.values[entries] @ self.jacobian[entries]
        if echo**2 @ np.repeat(self.weights, 2) < THRESHOLDS.min_matched_filter_gain:
            return None
        return float(self.compute_delay(self.hypothesis.get_dimension("length")))

    @cached_property
    def weights(self) -> np.ndarray:
        """The inverse variances, and 0 for samples in a drop-out."""
        return (self.observation.valid / self.variances).astype(np.float32)

    @cached_property
    def precision(self) -> np.ndarray:
        return self.compute_precision([])

    def compute_precision(self, fixed: list[int]) -> np.ndarray:
        """The samples' complex inverse covariance, marginalised over all but `fixed`."""
        coupling = self.covariance[fixed]
        covariance = self.covariance - coupling.T @ np.linalg.solve(coupling[:, fixed], coupling)
        weighted = self.jacobian * np.repeat(self.weights, 2)
        absorbed = weighted.T @ covariance @ weighted
        real = absorbed[::2, ::2] + absorbed[1::2, 1::2]
        imaginary = absorbed[1::2, ::2] - absorbed[::2, 1::2]
        return (np.diag(self.weights) - (real + 1j * imaginary)).astype(np.complex64)


class Fitter:
    """Fits hypotheses to one observation."""

    def __init__(self, observation: Observation) -> None:
        self.observation, self.bases = observation, RigBases(observation)
        self.tables = LinearizedTables(self.bases)

    def fit_hypotheses(self, hypotheses: Sequence[Hypothesis], best: float = -np.inf) -> list[Fit]:
        """A fit that cannot come within the evidence window of `best`, or of another, stops."""
        fits: list[Fit] = []
        ordered = sorted(hypotheses, key=lambda hypothesis: len(hypothesis.kinds))
        for _, batch in groupby(ordered, key=lambda hypothesis: len(hypothesis.kinds)):
            fits += self._fit_batch(list(batch), max([best, *(fit.evidence for fit in fits)]))
        return fits

    def evaluate_hypothesis(self, hypothesis: Hypothesis) -> Fit:
        """The fit at the values of `hypothesis`, without a step."""
        batch = _Batch(self, [hypothesis])
        batch.solve_step()
        return batch.build_fit(0)

    def replace_hypothesis(self, hypothesis: Hypothesis, similar: Fit) -> Fit:
        """`similar` with the response of `hypothesis`, which differs only in unexplained echoes."""
        response = self.compute_residuals([hypothesis], hypothesis.values[None])[0]
        return replace(similar, hypothesis=hypothesis, response=response.select_rows(0))

    def compute_residuals(
        self, hypotheses: Sequence[Hypothesis], values: np.ndarray
    ) -> tuple[Response, np.ndarray, np.ndarray]:
        """With `values` (hypotheses, entries): the response, residuals and `Fit.jacobian`s."""
        poisson = np.array([item.prior.metal.poisson for item in hypotheses])
        response = compute_response(
            self.tables, values, poisson, [item.kinds for item in hypotheses]
        )
        operator, stop = self.observation.operator, RigBases.count_columns(0)
        columns = response.jacobian @ operator
        jacobian = np.empty((*values.shape, operator.shape[1]), np.complex64)
        jacobian[:, :FIRST_COMPLEX] = columns[:, :FIRST_COMPLEX]
        jacobian[:, FIRST_COMPLEX:RIG_SIZE:2] = columns[:, FIRST_COMPLEX:stop]
        jacobian[:, FIRST_COMPLEX + 1 : RIG_SIZE : 2] = 1j * columns[:, FIRST_COMPLEX:stop]
        jacobian[:, RIG_SIZE:] = columns[:, stop:]
        residual = self.observation.values - response.spectrum @ operator
        return response, residual, jacobian.view(np.float32)

    def _fit_batch(self, hypotheses: list[Hypothesis], best: float) -> list[Fit]:
        batch = _Batch(self, hypotheses)
        fits: dict[int, Fit] = {}
        leading: dict[
            int, tuple[_Batch, int]
        ] = {}  # the steps that were best so far, not yet built
        history = np.full((THRESHOLDS.max_iteration_count + 2, len(hypotheses)), -np.inf)
        for iteration in range(2, len(history)):
            step, promised = batch.solve_step()
            state = copy(batch)  # Its arrays are replaced, never changed.
            record = history[iteration] = history[iteration - 1]
            rows = np.flatnonzero(batch.evidence > record[batch.indices]).tolist()
            improved = {int(batch.indices[row]): (state, row) for row in rows}
            fits |= {
                index: old.build_fit(row)
                for index, (old, row) in leading.items()
                if index not in improved
            }
            leading = improved
            history[iteration, batch.indices] = np.fmax(record[batch.indices], batch.evidence)
            best = max(best, history[iteration].max())
            if iteration >= 4:
                earlier, evidence = history[[iteration - 2, iteration]][:, batch.indices]
                attainable = batch.evidence + promised / (2 + np.log1p(batch.damping)) - evidence
                progress = evidence - earlier + np.maximum(attainable, 0)
                gap = best - THRESHOLDS.evidence_window - evidence
                active = progress > np.maximum(THRESHOLDS.convergence_tolerance, gap / 2)
                if not active.any():
                    break
                batch.keep_rows(active)
                step = step[active]
            batch.take_step(step)
        fits |= {index: state.build_fit(row) for index, (state, row) in leading.items()}
        return [fits[index] for index in sorted(fits)]


class _Batch:
    """The state of hypotheses with equally many defects. Arrays have one row for each."""

    _ROW_ARRAYS = (
        "values", "scales", "means", "base_deviations", "pulled", "log_priors", "levels",
        "damping", "indices", "residual", "jacobian", "determined", "freedom",
    )  # fmt: skip

    def __init__(self, fitter: Fitter, hypotheses: list[Hypothesis]) -> None:
        self.fitter, self.observation, self.hypotheses = (
            fitter,
            fitter.observation,
            hypotheses,
        )
        self.layout = build_layout(len(hypotheses[0].kinds))
        self.values = self._apply_bounds(np.array([item.values for item in hypotheses]))
        self.scales = np.array([item.scales for item in hypotheses])
        priors = zip(*(item.build_prior_arrays() for item in hypotheses), strict=True)
        self.means, self.base_deviations, uniform = map(np.array, priors)
        self.pulled = ~uniform
        self.log_priors = np.array([item.log_prior_probability for item in hypotheses])
        self.damping, self.indices = np.zeros(len(hypotheses)), np.arange(len(hypotheses))
        self.response, self.residual, self.jacobian = self.fitter.compute_residuals(
            self.hypotheses, self.values
        )
        # The fit starts from the errors that it has, so that missing echoes count as noise.
        self.levels = np.tile(self.observation.error_levels[1], (len(hypotheses), 1))
        late = self.observation.times > self.observation.burst_duration / 2
        self.levels[:, 0] += np.quantile(abs(self.residual[:, late]) ** 2, 0.7, axis=1)

    def keep_rows(self, mask: np.ndarray) -> None:
        if not mask.all():
            for name in self._ROW_ARRAYS:
                setattr(self, name, getattr(self, name)[mask])
            self.response = self.response.select_rows(mask)
            self.hypotheses = [self.hypotheses[row] for row in np.flatnonzero(mask)]

    def solve_step(self) -> tuple[np.ndarray, np.ndarray]:
        """Update the evidence and the covariance; return the step and its promised gain."""
        valid, deviations = self.observation.valid, self._get_deviations()
        self.variances = self.levels @ self.observation.error_profiles
        whitening = np.repeat(np.sqrt(2 * valid / self.variances), 2, axis=1)
        whitened = self.jacobian * deviations[:, :, None]
        whitened *= whitening[:, None]
        hessian = whitened @ whitened.mT
        diagonal = np.einsum("rii->ri", hessian)
        diagonal += 1
        prior_residuals = self.pulled * (self.values - self.means) / deviations
        gradient = np.matvec(whitened, whitening * self.residual.view(np.float32)) - prior_residuals
        inverse, log_determinant = _invert_positive_definite(hessian)
        step = np.matvec(inverse, gradient)
        promised = np.vecdot(step, gradient) / 2
        relative = _TYPICAL / self.scales
        self.evidence = (
            self.log_priors
            - self._compute_cost(self.values, self.residual)
            - np.log(self.variances) @ valid
            - log_determinant / 2
            + (np.log(relative) - relative**2 / 2) @ _FREEDOM
        )
        self.promised = promised
        self.full_step, self.inverse, self.deviations = step * deviations, inverse, deviations
        if (is_damped := self.damping > 0).any():
            diagonal += self.damping[:, None]
            step[is_damped] = np.linalg.solve(hessian[is_damped], gradient[is_damped, :, None])[
                ..., 0
            ]

        self.determined = 1 - np.einsum("rii->ri", inverse)
        leverages = np.einsum("rij,rij->rj", whitened, inverse @ whitened)
        self.freedom = valid * (1 - leverages.reshape(len(step), -1, 2).mean(2))
        return self._restrain_step(step * deviations), promised

    def _restrain_step(self, step: np.ndarray) -> np.ndarray:
        """As if each nonlinear entry had a prior about its value, as wide as its linear range."""
        entries = np.flatnonzero(np.isfinite(self.layout.linear_ranges))
        coupling = self.inverse[:, :, entries] * self.deviations[:, :, None]
        coupling *= self.deviations[:, None, entries]
        spread = coupling[:, entries] + np.diag(self.layout.linear_ranges[entries] ** 2)
        return step - (coupling @ np.linalg.solve(spread, step[:, entries, None]))[..., 0]

    def _add_step(self, step: np.ndarray) -> np.ndarray:
        """`values` + `step` to first order. S0's coefficients follow its phase on a circle."""
        values, entries = self.values + step, slice(FIRST_COMPLEX, RIG_SIZE)
        turns = step[:, get_defect_index(0, "s0_phase") :: DEFECT_SIZE]
        if turns.size:
            angles = turns.mean(axis=1, keepdims=True) * self.layout.s0_turns[entries][::2]
            coefficients = values[:, entries].view(complex)
            coefficients -= 1j * angles * self.values[:, entries].view(complex)
            coefficients *= np.exp(1j * angles)
        return values

    def take_step(self, step: np.ndarray) -> None:
        """Take `step`, unless it raises the cost far. A slight rise crosses a curved valley."""
        values = self._apply_bounds(self._add_step(step))
        response, residual, jacobian = self.fitter.compute_residuals(self.hypotheses, values)
        cost = self._compute_cost(self.values, self.residual)
        rise = self._compute_cost(values, residual) - cost
        rejected = ~(rise < _TOLERATED_RISE * cost)
        if rejected.any():
            new = (values, residual, jacobian, *vars(response).values())
            old = (self.values, self.residual, self.jacobian, *vars(self.response).values())
            for new_array, old_array in zip(new, old, strict=True):
                new_array[rejected] = old_array[rejected]
        self.values, self.response, self.residual, self.jacobian = (
            values,
            response,
            residual,
            jacobian,
        )
        relaxed = np.where(self.damping > 1, self.damping / _DAMPING_FACTOR, 0)
        raised = np.where(rejected, _DAMPING_FACTOR * (self.damping + 1), self.damping + 0.5)
        self.damping = np.where(rise < 0, relaxed, raised)
        self._update_hyperparameters(~rejected[:, None])

    def _update_hyperparameters(self, moved: np.ndarray) -> None:
        profiles, (lowest, _, highest) = (
            self.observation.error_profiles,
            self.observation.error_levels,
        )
        variances = self.levels @ profiles
        power = self.observation.valid * abs(self.residual) ** 2
        ratio = (power / variances**2) @ profiles.T / (self.freedom / variances @ profiles.T)
        self.levels = np.clip(self.levels * ratio, lowest, highest)
        energy = ((self.values - self.means) / self.base_deviations) ** 2 @ self.layout.membership.T
        determined = self.determined @ self.layout.membership.T
        scales = np.sqrt((energy + _FREEDOM * _TYPICAL**2) / (determined + _FREEDOM))
        scales *= np.maximum(
            scales / self.scales, 1
        )  # The fixed point is approached slowly from below.
        # A product of parameters shows only once its other factors are fitted, so shrink slowly.
        scales = np.clip(scales, self.scales / _MAX_SHRINKAGE, _MAXIMUM)
        self.scales = np.where(moved, scales, self.scales)

    def build_fit(self, row: int) -> Fit:
        nominal = self.observation.error_levels[1] @ self.observation.error_profiles
        squares = self.observation.valid * abs(self.residual[row]) ** 2 / nominal
        hypothesis = replace(self.hypotheses[row], values=self.values[row], scales=self.scales[row])
        step, deviations = self.full_step[row], self.deviations[row]
        change = (step @ self.jacobian[row]).view(complex)
        weights = self.observation.valid / self.variances[row]
        return Fit(
            self.observation,
            hypothesis,
            self.response.select_rows(row),
            self.residual[row],
            (weights * (self.residual[row] - change)).astype(np.complex64),
            self.variances[row],
            self.jacobian[row].copy(),  # A view would keep the whole batch in memory.
            self.values[row] + step / max(self.promised[row] / _LINEAR_RANGE, 1),
            self.inverse[row] * np.outer(deviations, deviations),
            float(self.evidence[row] - self.log_priors[row] + hypothesis.log_prior_probability),
            float(squares.sum() / self.freedom[row].sum()),
        )

    def _get_deviations(self) -> np.ndarray:
        return self.base_deviations * (1 + (self.scales - 1) @ self.layout.membership)

    def _compute_cost(self, values: np.ndarray, residual: np.ndarray) -> np.ndarray:
        """The negative log posterior density, for the current hyperparameters."""
        prior_residuals = self.pulled * (values - self.means) / self._get_deviations()
        weights = self.observation.valid / (self.levels @ self.observation.error_profiles)
        return np.vecdot(abs(residual) ** 2, weights) + (prior_residuals**2).sum(1) / 2

    def _apply_bounds(self, values: np.ndarray) -> np.ndarray:
        """Within the bounds, with the sensor, the defects and the far end in that order."""
        values = np.clip(values, *self.layout.bounds)
        limits = np.log(CARRIER_OMEGA_RANGE) - np.log(self.fitter.bases.angular_frequency)
        thickness = values[:, INDEX["log_thickness"]]
        thickness.clip(*(limits[:, None] + values[:, INDEX["log_speed"]]), out=thickness)
        entries = [
            INDEX["log_sensor"],
            *range(RIG_SIZE + INDEX["log_location"], values.shape[1], DEFECT_SIZE),
            INDEX["log_length"],
        ]
        margins = 0.01 * np.arange(len(entries))
        values[:, entries] = np.maximum.accumulate(values[:, entries] - margins, axis=1) + margins
        return values


def _invert_positive_definite(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The inverses and the log determinants."""
    factors = np.linalg.cholesky(matrices)
    return np.linalg.inv(matrices), 2 * np.log(np.einsum("rii->ri", factors)).sum(1)
