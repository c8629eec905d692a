"""Levenberg-Marquardt fits of the chain, with a linear pulse and fitted error levels."""

from dataclasses import dataclass
from functools import cached_property
from itertools import product
from operator import attrgetter

import numpy as np

from crackecho.diagnosis.cylinder.model import (
    CylinderModel,
    Reflector,
    Rig,
    split_reflectors,
)
from crackecho.diagnosis.cylinder.observation import PulseModel, compute_power, estimate_noise
from crackecho.diagnosis.cylinder.thresholds import CYLINDER_THRESHOLDS
from crackecho.diagnosis.thresholds import THRESHOLDS

_DIFFERENCE_STEP = 0.005  # prior deviations
_MAX_DIFFERENCE = 2e-3  # pulse lengths, for a position or a scale
_INITIAL_DAMPING, _DAMPING_FACTOR, _MAX_DAMPING = 1e-3, 10, 10
_GAIN_TOLERANCE = 0.02  # by which an end's fitted reflection may exceed 1
_TOLERANCE = 0.2  # nats
_INITIAL_ECHO_ERROR = 0.3
NOISE, CONVERSION, ENDS, FIRST_REFLECTOR = range(4)  # the entries of `Fit.levels`


@dataclass(frozen=True, eq=False)
class Responses:
    """The `transfer` function (frequencies,) at `parameters`, and its `slopes` by each of them."""

    parameters: np.ndarray
    transfer: np.ndarray
    slopes: np.ndarray


def compute_responses(model: CylinderModel, parameters: np.ndarray) -> Responses:
    count = len(split_reflectors(parameters))
    steps = _DIFFERENCE_STEP * model.get_priors(count)[1]
    shift = _MAX_DIFFERENCE * model.pulse_length
    split_reflectors(steps)[:, Reflector.POSITION] = steps[[Rig.SENSOR, Rig.LENGTH]] = shift
    steps[Rig.LOG_SPEED] = shift / model.stated.inspected_range[1]
    steps[Rig.LOSS] = 2 * steps[Rig.LOG_SPEED] / (model.carrier_wavenumber * model.pulse_length)
    stepped = parameters + np.diag(steps)
    transfers = model.compute_transfer(np.vstack([parameters, stepped]))
    slopes = (transfers[1:] - transfers[0]) / steps[:, None].astype(np.float32)
    return Responses(parameters, transfers[0], slopes)


class Fit:
    """The best pulse for `responses`, given each value's error `variances`.

    `levels` are the variances of the noise, of the flexural modes' echoes over their nominal size,
    of the relative error in the far end's and all later echoes, and in each reflector's first.
    """

    def __init__(
        self,
        model: CylinderModel,
        responses: Responses,
        pulse_model: PulseModel,
        variances: np.ndarray,
        levels: np.ndarray,
    ) -> None:
        self.model, self.responses, self.pulse_model = model, responses, pulse_model
        self.variances, self.levels, self.parameters = variances, levels, responses.parameters
        self.reflectors = split_reflectors(self.parameters)
        observation = model.observation
        self.design = observation.sample_spectra(pulse_model.basis * responses.transfer).astype(
            float
        )
        weighted = self.design / variances
        self.pulse_precision = weighted @ self.design.T + np.eye(len(weighted))
        self.coefficients = np.linalg.solve(self.pulse_precision, weighted @ observation.values)
        self.pulse = self.coefficients.astype(np.float32) @ pulse_model.basis
        self.residual = observation.values - self.coefficients @ self.design
        means, self.deviations = model.get_priors(len(self.reflectors))
        self.tensions = (self.parameters - means) / self.deviations
        # An end adds no energy.
        self.gains = np.maximum(np.abs([self.near_reflection, self.far_reflection]) - 1, 0)
        whitened = [self.residual / np.sqrt(variances), self.gains / _GAIN_TOLERANCE]
        self.whitened_residual = np.concatenate(whitened)
        terms = self.whitened_residual, self.coefficients, self.tensions
        self.cost = sum(float(values @ values) for values in terms) / 2

    @cached_property
    def evidence(self) -> float:
        """The log posterior, up to a constant, marginalised over the pulse."""
        log_volume = np.log(self.variances).sum() + np.linalg.slogdet(self.pulse_precision)[1]
        occam = CYLINDER_THRESHOLDS.reflector_cost * len(self.reflectors)
        return float(-self.cost - log_volume / 2 - occam)

    @cached_property
    def jacobian(self) -> np.ndarray:
        """Of -`whitened_residual`, by each parameter in prior deviations and each pulse term."""
        slopes = self.model.observation.sample_spectra(self.responses.slopes * self.pulse)
        jacobian = np.pad(
            np.vstack([slopes, self.design]) / np.sqrt(self.variances), [(0, 0), (0, 2)]
        )
        for column, index in enumerate((Rig.NEAR_REAL, Rig.FAR_REAL)):
            if self.gains[column]:
                direction = self.parameters[index : index + 2] / (1 + self.gains[column])
                jacobian[index : index + 2, column - 2] = -direction / _GAIN_TOLERANCE
        jacobian[: len(slopes)] *= self.deviations[:, None]
        return jacobian

    @cached_property
    def _hessian(self) -> np.ndarray:
        return self.jacobian @ self.jacobian.T + np.eye(len(self.jacobian))

    @cached_property
    def _inverse_hessian(self) -> np.ndarray:
        return np.linalg.inv(self._hessian)

    @cached_property
    def covariance(self) -> np.ndarray:
        """Of the parameters."""
        size = len(self.parameters)
        return self._inverse_hessian[:size, :size] * np.outer(self.deviations, self.deviations)

    @cached_property
    def reflections(self) -> np.ndarray:
        """Each reflector's reflection coefficient at the centre frequency."""
        amplitudes = np.hypot(*self.reflectors.T[[Reflector.REAL, Reflector.IMAG]])
        return amplitudes / np.hypot(1, amplitudes)

    @property
    def near_reflection(self) -> complex:
        return complex(*self.parameters[[Rig.NEAR_REAL, Rig.NEAR_IMAG]])

    @property
    def far_reflection(self) -> complex:
        return complex(*self.parameters[[Rig.FAR_REAL, Rig.FAR_IMAG]])

    @property
    def scale(self) -> float:
        """Metres per nominal metre."""
        return float(np.exp(self.parameters[Rig.LOG_SPEED]))

    @property
    def sensor(self) -> float:
        """In nominal metres, as is `length`, which is infinite if none is stated."""
        return max(self.parameters[Rig.SENSOR] / self.scale, 0)

    @property
    def length(self) -> float:
        return self.parameters[Rig.LENGTH] / self.scale if self.model.stated.length_mm else np.inf

    @property
    def misfit(self) -> float:
        """The mean squared residual in nominal variances."""
        return float(self._misfits.mean())

    def compute_echo_misfit(self, index: int) -> float:
        """`misfit` within the first echo of the reflector with that `index`."""
        misfits = self._misfits[self._echo_indices == index]
        return float(misfits.mean()) if misfits.size else np.inf

    @cached_property
    def _misfits(self) -> np.ndarray:
        noise = max(self.model.observation.nominal_noise, estimate_noise(self.residual))
        levels = np.full(len(self.levels), CYLINDER_THRESHOLDS.echo_error[1] ** 2)
        levels[[NOISE, CONVERSION]] = noise, max(self.levels[CONVERSION], 1)
        return compute_power(self.residual / np.sqrt(self.compute_variances(levels))) / 2

    @cached_property
    def _echo_indices(self) -> np.ndarray:
        """The reflector whose first echo, direct or by the near end, is at each time; or -1."""
        model = self.model
        positions = np.array([self.length, *self.reflectors[:, Reflector.POSITION]])
        arrivals = np.array([self.compute_delay(positions), 2 * positions / model.group_velocity])
        gaps = abs(arrivals[..., None] - model.observation.times).min(axis=0)
        gaps[0] = np.minimum(gaps[0], model.record.duration)
        return gaps.argmin(axis=0) - 1

    def compute_delay(self, position: float | np.ndarray) -> np.ndarray:
        """Seconds from the direct pulse to a reflector's first echo at the sensor."""
        # The echo of one before the sensor arrives by way of the near end.
        path = position - self.sensor * (np.asarray(position) > self.sensor)
        return 2 * path / self.model.group_velocity

    def compute_step(self, damping: float) -> tuple[np.ndarray, float]:
        """The Levenberg-Marquardt step of the parameters, and the fall in cost that it predicts."""
        gradient = self.jacobian @ self.whitened_residual
        gradient -= np.concatenate([self.tensions, self.coefficients])
        size, diagonal = len(self.parameters), np.zeros(len(gradient))
        diagonal[:size] = damping * self._hessian.diagonal()[:size]
        step = np.linalg.solve(self._hessian + np.diag(diagonal), gradient)
        return step[:size] * self.deviations, float(step @ gradient / 2)

    def compute_information(self, columns: np.ndarray, hold_reflectors: bool) -> np.ndarray:
        """The precision (cases, n, n) of further linear terms, whose values are (cases, n, values).

        It is marginalised over the pulse and the rig, and the reflectors unless `hold_reflectors`.
        """
        is_free = np.ones(len(self.jacobian), bool)
        is_free[len(Rig) : len(self.parameters)] = not hold_reflectors
        factor = np.linalg.cholesky(self._hessian[np.ix_(is_free, is_free)])
        projector = np.linalg.solve(factor, self.jacobian[is_free, :-2])
        whitened = columns / np.sqrt(self.variances)
        overlap = np.tensordot(whitened, projector.T, 1)
        return whitened @ whitened.swapaxes(1, 2) - overlap @ overlap.swapaxes(1, 2)

    def compute_variances(self, levels: np.ndarray) -> np.ndarray:
        is_direct = abs(self.model.observation.times) < 0.6 * self.model.record.duration
        near_field = is_direct * THRESHOLDS.pulse_error[1] ** 2 / 2
        return np.repeat(levels @ self._error_profiles + near_field, 2)

    def reweight_errors(self) -> Fit:
        """With the levels that maximise the restricted likelihood (MacKay's fixed point)."""
        leverage = (self.jacobian * (self._inverse_hessian @ self.jacobian)).sum(axis=0)
        freedom = (2 - leverage[:-2].reshape(-1, 2).sum(axis=1)).clip(1e-3)
        smallest, nominal, largest = np.square(CYLINDER_THRESHOLDS.echo_error)
        low, high = np.full((len(self.levels), 2), (smallest, largest)).T
        low[NOISE] = max(self.model.observation.white_noise / 2, THRESHOLDS.noise_floor**2 / 2)
        high[[NOISE, CONVERSION]] = np.inf, CYLINDER_THRESHOLDS.conversion_margin**2
        levels, power = self.levels, compute_power(self.residual)
        # One value at the nominal error keeps a level there if the record does not determine it.
        prior_counts = np.arange(len(levels)) >= ENDS
        for _ in range(3):
            variances = self.compute_variances(levels)[::2]
            shares = levels[:, None] * self._error_profiles / variances + 1e-30
            totals = levels * (shares @ (power / variances)) + prior_counts * nominal
            levels = np.clip(totals / (shares @ freedom + prior_counts), low, high)
        variances = self.compute_variances(levels)
        return Fit(self.model, self.responses, self.pulse_model, variances, levels)

    @cached_property
    def _error_profiles(self) -> np.ndarray:
        """The variances (levels, times) at unit levels."""
        observation, duration = self.model.observation, self.model.record.duration
        times = observation.times
        echoes = observation.sample_spectra((self.responses.transfer - 1) * self.pulse)
        power = np.pad(compute_power(np.array([observation.values, echoes])), [(0, 0), (1, 1)])
        recorded, modelled = (power[:, :-2] + 2 * power[:, 1:-1] + power[:, 2:]) / 4
        # An echo that the record lacks excuses no error, and the direct pulse has its own.
        recorded *= times > duration / 2
        converted = self.compute_conversion_echo(times) ** 2
        converted = np.minimum(converted, np.convolve(recorded, np.full(5, 0.2), "same"))
        is_in_echo = self._echo_indices == np.arange(-1, len(self.reflectors))[:, None]
        echo_profiles = is_in_echo * np.minimum(modelled, recorded)
        return np.vstack([np.full(len(times), 2), converted, echo_profiles]) / 2

    def compute_conversion_echo(self, times: np.ndarray, excluded: int | None = None) -> np.ndarray:
        """The nominal RMS of the flexural modes' echoes at `times`, over the direct pulse.

        A one-sided notch converts part of the wave, which any notch converts back, after an end has
        reflected it or not. That echo's phase depends on the notches' orientations and on the
        supports, so it is an error that lasts from its earliest possible arrival. The reflector
        with the index `excluded` is left out.
        """
        model, power = self.model, np.zeros(len(times))
        gain = CYLINDER_THRESHOLDS.conversion_echo * (1 + abs(self.near_reflection))
        positions = self.reflectors[:, Reflector.POSITION]
        couplings = self.reflections * (1 - self.reflections)
        for first, second in product(set(range(len(positions))) - {excluded}, repeat=2):
            start, stop = positions[[first, second]]
            flexural = abs(stop - start) or 2 * min(start, self.length - start)
            path = start + flexural * model.flexural_slowness + abs(stop - self.sensor)
            pulses = (times - (path - self.sensor) / model.group_velocity) / model.record.duration
            amplitude = gain * couplings[first] * couplings[second]
            amplitude *= np.interp(pulses, (-0.6, -0.1), (0, 1))
            power += amplitude**2 * (1 if first == second else 2)  # A pair's two paths may add.
        return np.sqrt(power)


def start_fit(model: CylinderModel, parameters: np.ndarray, pulse_model: PulseModel) -> Fit:
    """With large errors in every echo, so that a poor start does not distort the pulse."""
    observation = model.observation
    levels = np.full(FIRST_REFLECTOR + len(split_reflectors(parameters)), _INITIAL_ECHO_ERROR**2)
    levels[NOISE] = max(observation.nominal_noise, estimate_noise(observation.values))
    echoes = compute_power(observation.values) * (observation.times > model.record.duration / 2)
    variances = np.repeat(levels[NOISE] + _INITIAL_ECHO_ERROR**2 * echoes / 2, 2)
    return Fit(model, compute_responses(model, parameters), pulse_model, variances, levels)


def refine_fit(fit: Fit) -> Fit:
    """Alternate between the parameters and the error levels, until neither changes."""
    damping = _INITIAL_DAMPING
    for _ in range(THRESHOLDS.max_iteration_count):
        previous = fit
        while fit is previous and damping < _MAX_DAMPING:
            step, predicted = fit.compute_step(damping)
            if predicted < _TOLERANCE:
                break
            responses = compute_responses(fit.model, fit.parameters + step)
            trial = Fit(fit.model, responses, fit.pulse_model, fit.variances, fit.levels)
            fit = trial if trial.cost < fit.cost else fit
            damping *= _DAMPING_FACTOR if fit is previous else 1 / _DAMPING_FACTOR
        gain, fit = previous.cost - fit.cost, fit.reweight_errors()
        if gain < _TOLERANCE and abs(fit.evidence - previous.evidence) < 3 * _TOLERANCE:
            break
        damping = np.clip(damping, _INITIAL_DAMPING / 100, _MAX_DAMPING / 100)
    return fit


def select_pulse_model(fit: Fit) -> Fit:
    """The refined fit with the most probable model of the pulse."""
    observation = fit.model.observation
    # A wrong model inflates the fitted noise, which would then excuse it.
    is_direct = np.repeat(observation.times < fit.model.record.duration / 2, 2)
    nominal = observation.nominal_noise + THRESHOLDS.pulse_error[1] ** 2
    variances = np.where(is_direct, np.minimum(fit.variances, nominal), fit.variances)
    fits = [
        Fit(fit.model, fit.responses, pulse_model, variances, fit.levels)
        for pulse_model in observation.pulse_models
    ]
    get_evidence = attrgetter("evidence")
    best = max(fits, key=get_evidence)
    if best.pulse_model is fit.pulse_model:
        return fit
    return max(fit, refine_fit(best.reweight_errors()), key=get_evidence)
