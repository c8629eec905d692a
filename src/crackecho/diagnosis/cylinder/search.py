"""Finding the far end, and then adding reflectors while each raises the evidence."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crackecho.diagnosis.cylinder.fitting import Fit, refine_fit, select_pulse_model, start_fit
from crackecho.diagnosis.cylinder.model import CylinderModel, Reflector, Rig
from crackecho.diagnosis.cylinder.observation import compute_power
from crackecho.diagnosis.cylinder.thresholds import CYLINDER_THRESHOLDS
from crackecho.diagnosis.thresholds import THRESHOLDS

_GRID_STEPS_PER_SAMPLE = 2.5
_MIN_PEAK_SHARE, _MIN_EARLIEST_SHARE = 0.4, 0.15  # of the highest gain
_MIN_CLEARANCE = 0.25  # pulses of delay from each end


@dataclass(frozen=True, eq=False)
class Scan:
    """What one more reflector at each of `positions`, in nominal metres, would do to a fit.

    `gains` are in log likelihood. `amplitudes` (positions, 2) are the best real and imaginary
    parts, and `deviations` their standard deviation in the least certain phase, with the other
    reflectors held. `heights` are those of a unit reflector's echo, over the direct pulse.
    `floors` are the reflections whose echoes the other reflectors' flexural modes may mimic.
    """

    positions: np.ndarray
    gains: np.ndarray
    amplitudes: np.ndarray
    deviations: np.ndarray
    heights: np.ndarray
    floors: np.ndarray


@dataclass(frozen=True, eq=False)
class SearchResult:
    """`margins` are the nats that each reflector of `fit` added, and `scan` is that fit's.

    `alternatives` are positions that explained an echo about as well as the one that was kept,
    where either lies before the sensor.
    """

    fit: Fit
    margins: list[float]
    alternatives: list[float]
    scan: Scan


def search_reflectors(model: CylinderModel, known_positions: Sequence[float] = ()) -> SearchResult:
    """The first reflectors start from `known_positions`, such as a baseline's."""
    fit, margins, alternatives = _fit_ends(model), [], []
    for position in known_positions:
        scan = scan_reflectors(fit, np.array([position]))
        fit = _add_reflector(fit, position, scan.amplitudes[0])
        margins.append(np.inf)
    while True:
        scan = scan_reflectors(fit, build_position_grid(fit))
        is_full = len(margins) > THRESHOLDS.max_defect_count + len(known_positions)
        if is_full or min(margins, default=np.inf) < THRESHOLDS.damage_log_odds:
            break
        trials = _fit_candidates(fit, scan, CYLINDER_THRESHOLDS.max_candidate_count)
        if fit.pulse_model is not (strictest := model.observation.pulse_models[0]):
            # The pulse's tail may have absorbed a near echo.
            strict = Fit(model, fit.responses, strictest, fit.variances, fit.levels)
            is_near = (
                scan.positions < fit.sensor + CYLINDER_THRESHOLDS.max_tail * model.pulse_length
            )
            trials += _fit_candidates(strict, scan_reflectors(strict, scan.positions[is_near]), 2)
        trials = sorted(filter(_is_resolved, trials), key=lambda trial: -trial.evidence)
        if not trials or trials[0].evidence < fit.evidence:
            break
        margins.append(trials[0].evidence - fit.evidence)
        fit = trials[0]
        floor = fit.evidence - THRESHOLDS.damage_log_odds
        close = [
            item.reflectors[-1, Reflector.POSITION] for item in trials if item.evidence > floor
        ]
        if margins[-1] > THRESHOLDS.damage_log_odds and min(close) < fit.sensor:
            alternatives += close[1:]
    positions, spacing = fit.reflectors[:, Reflector.POSITION], get_resolution(model)
    alternatives = [
        position for position in alternatives if abs(positions - position).min() > spacing
    ]
    return SearchResult(fit, margins, alternatives, scan)


def get_resolution(model: CylinderModel) -> float:
    """The metres within which two reflectors are fitted as one. An impact's top may be flat."""
    return model.pulse_length * (1 if model.record.is_impact else THRESHOLDS.min_defect_spacing)


def build_position_grid(fit: Fit) -> np.ndarray:
    """From the nearest position to the far end, or as far as the record reaches."""
    model = fit.model
    clearance = _MIN_CLEARANCE * model.pulse_length
    reach = fit.sensor + model.group_velocity * model.observation.times[-1] / 2
    stop = min(fit.length - clearance, reach + model.pulse_length / 2)
    start = clearance + _get_nearest_position(fit)
    return np.arange(start, max(stop, 1.01 * start), _get_grid_step(model))


def _get_nearest_position(fit: Fit) -> float:
    """A range that is stated to start past the sensor says that nothing before that reflects."""
    stated = fit.model.stated
    return fit.sensor if (stated.from_mm or 0) > stated.sensor_mm else 0


def scan_reflectors(fit: Fit, positions: np.ndarray) -> Scan:
    spectra = fit.model.compute_echo_spectra(fit.parameters, positions)
    columns = fit.model.observation.sample_spectra(spectra * fit.pulse)
    information = fit.compute_information(columns, hold_reflectors=False) + np.eye(2)
    held = fit.compute_information(columns, hold_reflectors=True) + np.eye(2)
    projections = columns @ (fit.residual / fit.variances)
    amplitudes = np.linalg.solve(information, projections[..., None])[..., 0]
    heights = np.sqrt(compute_power(columns[:, 0]).max(axis=1)) + 1e-9
    converted = fit.compute_conversion_echo(fit.compute_delay(positions))
    return Scan(
        positions,
        (amplitudes * projections).sum(axis=1) / 2,
        amplitudes,
        np.linalg.eigvalsh(held)[:, 0] ** -0.5,
        heights,
        np.maximum(
            CYLINDER_THRESHOLDS.conversion_margin * converted / heights, THRESHOLDS.min_reflection
        ),
    )


def _fit_ends(model: CylinderModel) -> Fit:
    """With a stated length, the strongest echo that may be the far end's sets the speed."""
    parameters = model.get_priors(0)[0]
    pulse_model = model.observation.pulse_models[0]
    fit = start_fit(model, parameters, pulse_model)
    if length := parameters[Rig.LENGTH]:
        reach, step = 2.5 * model.metal.deviation, _get_grid_step(model) / length
        log_speeds = np.linspace(-reach, reach, 3 + 2 * int(reach / step))
        # An end's echo is that of a reflector at its position in a longer specimen.
        endless = parameters.copy()
        endless[Rig.LENGTH] *= 2
        spectra = model.compute_echo_spectra(endless, length * np.exp(-log_speeds), exponent=0)
        columns = model.observation.sample_spectra(spectra * fit.pulse)
        information = columns @ columns.swapaxes(1, 2) + 0.01 * np.eye(2)
        projections = columns @ fit.residual
        amplitudes = np.linalg.solve(information, projections[..., None])[..., 0]
        best = np.argmax((amplitudes * projections).sum(axis=1))
        parameters[Rig.LOG_SPEED] = log_speeds[best]
        parameters[[Rig.FAR_REAL, Rig.FAR_IMAG]] = amplitudes[best]
        fit = start_fit(model, parameters, pulse_model)
    return select_pulse_model(refine_fit(fit))


def _fit_candidates(fit: Fit, scan: Scan, count: int) -> list[Fit]:
    """With a reflector at each of the `count` highest peaks that are clear of the others."""
    gains = np.pad(scan.gains, 1)
    distances = abs(scan.positions[:, None] - fit.reflectors[:, Reflector.POSITION])
    is_peak = (scan.gains >= gains[:-2]) & (scan.gains > gains[2:])
    is_peak &= (distances > get_resolution(fit.model)).all(axis=1)
    # An unexplained echo inflates the fitted errors, so the scan underestimates it.
    is_peak &= np.hypot(*scan.amplitudes.T) > 0.7 * scan.floors
    peaks = np.flatnonzero(is_peak & (scan.gains > THRESHOLDS.min_matched_filter_gain / 2))
    if not peaks.size:
        return []
    peaks = peaks[np.argsort(-scan.gains[peaks])]
    shares = scan.gains[peaks] / scan.gains[peaks[0]]
    # The earliest echo is never a multiple reflection, though a later one may stand out more.
    earliest = min(
        peaks[shares > _MIN_EARLIEST_SHARE],
        key=lambda peak: fit.compute_delay(scan.positions[peak]),
    )
    chosen = list(dict.fromkeys([earliest, *peaks[shares > _MIN_PEAK_SHARE]]))[:count]
    return [_add_reflector(fit, scan.positions[index], scan.amplitudes[index]) for index in chosen]


def _add_reflector(fit: Fit, position: float, amplitude: np.ndarray) -> Fit:
    entries = fit.model.get_priors(1)[0, len(Rig) :]
    entries[[Reflector.POSITION, Reflector.REAL, Reflector.IMAG]] = position, *amplitude
    start = start_fit(fit.model, np.concatenate([fit.parameters, entries]), fit.pulse_model)
    return select_pulse_model(refine_fit(start))


def _is_resolved(fit: Fit) -> bool:
    """Whether the last reflector echoes, and all are clear of each other and of the ends."""
    positions = np.sort(fit.reflectors[:, Reflector.POSITION])
    is_apart = np.diff(positions) > 0.8 * get_resolution(fit.model)
    clearance = (
        min(positions[0] - _get_nearest_position(fit), fit.length - positions[-1])
        / fit.model.pulse_length
    )
    is_detectable = fit.reflections[-1] > THRESHOLDS.min_reflection
    return bool(is_detectable and is_apart.all() and clearance > 0.8 * _MIN_CLEARANCE)


def _get_grid_step(model: CylinderModel) -> float:
    return model.group_velocity / (2 * model.record.bandwidth * _GRID_STEPS_PER_SAMPLE)
