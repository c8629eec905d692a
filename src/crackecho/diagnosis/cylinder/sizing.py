"""The notches that match a fitted reflector, among shapes that fill the tables' ranges."""

from dataclasses import dataclass

import numpy as np

from crackecho.diagnosis.cylinder.fitting import Fit
from crackecho.diagnosis.cylinder.impact_echoes import has_net_area, locate_front
from crackecho.diagnosis.cylinder.model import CylinderModel, Reflector, Rig
from crackecho.diagnosis.cylinder.observation import compute_power
from crackecho.diagnosis.cylinder.thresholds import CYLINDER_THRESHOLDS
from crackecho.diagnosis.decision.intervals import IntervalScale, scale_interval
from crackecho.diagnosis.result import Defect, Interval
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.runtime.errors import require_within
from crackecho.waves.damage.cylinder.tables import (
    TableLimits,
    TabulatedCylinderNotch,
    get_table_limits,
)
from crackecho.waves.damage.cylinder_notch import compute_area_loss

_ROD_SHAPE_COUNT, _TUBE_SHAPE_COUNT = 800, 2400
# An additive recurrence with these steps fills a cube evenly (the root of x⁴ = x + 1).
_SEQUENCE_STEPS = 1.2207440846 ** -np.arange(1, 4)
_MIN_TOP_RATIO = 1.15  # the tables must reach this multiple of the centre frequency
_POISSON_RANGE = (0.2, 0.42)  # scattering changes little between these
_NODE_COUNT = 7
_WIDTH_TOLERANCE = 1.3  # a factor on a stated width
_NORMAL_QUANTILE = 1.96


@dataclass(frozen=True, eq=False)
class NotchShapes:
    """Arrays are (shapes,). `depths` and `area_losses` are fractions, and `widths` are in metres.

    `features` (3, shapes) are each echo's log amplitude, exponent of frequency, and phase, at the
    centre frequency and after its group delay is removed. `offsets` are that delay, in metres.
    """

    depths: np.ndarray
    area_losses: np.ndarray
    widths: np.ndarray
    features: np.ndarray
    offsets: np.ndarray

    def compute_hidden_sizes(self, reflections: np.ndarray) -> np.ndarray:
        """The largest depth and area loss (2, ...) of a notch that echoes less than each limit."""
        order = self.features[0].argsort()
        largest = np.maximum.accumulate([self.depths[order], self.area_losses[order]], axis=1)
        counts = np.searchsorted(self.features[0, order], np.log(reflections))
        return np.where(counts < len(order), largest[:, np.maximum(counts - 1, 0)], 1)


def build_notch_shapes(fit: Fit) -> NotchShapes:
    """Raises `InputError`, with the cause, if the tables do not cover this section and band."""
    model, record = fit.model, fit.model.record
    limits = get_table_limits(model.direction, model.wall_ratio)
    highest = limits.max_omega / model.omega_per_hertz * fit.scale
    name = "in the notch tables, the pulse's frequency"
    require_within(name, record.frequency / 1e3, 0, round(highest / _MIN_TOP_RATIO / 1e3), "kHz")
    require_within("in the notch tables, Poisson's ratio", model.metal.poisson, *_POISSON_RANGE)
    low, high = record.frequency + 0.4 * record.bandwidth * np.array([-1, 1])
    frequencies = np.linspace(low, min(high, highest), _NODE_COUNT)
    section, notches = model.build_section(frequencies / fit.scale), _fill_ranges(model, limits)
    reflections = notches.compute_scattering(section).left_reflection[0, 0]
    reflections *= -1 if model.direction == "axial" else 1  # to displacements along one axis

    observation = model.observation
    power = compute_power(observation.sample_spectra(np.diag(fit.pulse))).sum(axis=1)
    weights = np.sqrt(np.interp(frequencies, observation.frequencies.real, power))
    relative = frequencies / record.frequency
    # The fitted amplitude is the reflection over the transmission of a lossless reflector.
    magnitudes = np.log(abs(reflections) / np.sqrt(np.maximum(1 - abs(reflections) ** 2, 1e-3)))
    exponents, amplitudes = np.polyfit(np.log(relative), magnitudes.T, 1, w=weights)
    slopes, phases = np.polyfit(relative - 1, np.unwrap(np.angle(reflections)).T, 1, w=weights)
    offsets = -slopes * model.group_velocity / (4 * np.pi * record.frequency)
    phases += 2 * model.carrier_wavenumber * offsets
    features = np.array([amplitudes, exponents, phases])
    area_losses = compute_area_loss(notches.depth, notches.arc, model.wall_ratio)
    return NotchShapes(notches.depth, area_losses, notches.width, features, offsets * fit.scale)


def _fill_ranges(model: CylinderModel, limits: TableLimits) -> TabulatedCylinderNotch:
    """Uniform in the depth and the arc, and in the logarithm of the width."""
    count = _TUBE_SHAPE_COUNT if limits.arc else _ROD_SHAPE_COUNT
    shares = np.outer(_SEQUENCE_STEPS, np.arange(count)) % 1
    widths = model.diameter * np.array(limits.width)
    if slot_mm := model.stated.slot_mm:
        require_within("the notch's width", slot_mm, 0, 1e3 * widths[1], "mm")
        widths = slot_mm / 1e3 * _WIDTH_TOLERANCE ** np.array([-1.0, 1.0])
    return TabulatedCylinderNotch(
        np.interp(shares[0], (0, 1), limits.depth),
        np.exp(np.interp(shares[1], (0, 1), np.log(widths))),
        np.interp(shares[2], (0, 1), limits.arc) if limits.arc else None,
    )


def measure_defect(
    fit: Fit, index: int, shapes: NotchShapes | None, scale: IntervalScale
) -> Defect:
    """Reflector `index`. Its size intervals cover every shape that fits; with none, "unknown"."""
    model, start = fit.model, len(Rig) + index * len(Reflector)
    position = fit.reflectors[index, Reflector.POSITION]
    location = position * fit.scale
    gradient = np.zeros(len(fit.parameters))
    gradient[[Rig.LOG_SPEED, start + Reflector.POSITION]] = location, fit.scale
    margin = _NORMAL_QUANTILE * np.sqrt(gradient @ fit.covariance @ gradient)
    reflection = round(float(fit.reflections[index]), 4)

    def locate_defect(centre: float, half_width: float) -> tuple[float, Interval]:
        edges = centre - half_width, centre + half_width
        return round(1e3 * float(centre), 1), scale_interval(
            centre, edges, scale.location, 1e3, np.inf, scale.location_floor / 100 * centre
        )

    may_be_notch = (
        fit.compute_echo_misfit(index) < CYLINDER_THRESHOLDS.max_echo_misfit
        and reflection < CYLINDER_THRESHOLDS.min_end_reflection
        and not has_net_area(fit, index)
    )
    misfits = _compute_shape_misfits(fit, index, shapes) if shapes and may_be_notch else None
    if shapes is None or misfits is None or misfits.min() > CYLINDER_THRESHOLDS.max_shape_misfit:
        if model.record.is_impact:
            location = locate_front(fit, position) * fit.scale
        # An unmodelled reflector may delay its echo, or be long.
        spread = THRESHOLDS.resolution * model.pulse_length * fit.scale / 2
        return Defect("unknown", *locate_defect(location, np.hypot(margin, spread)), reflection)

    weights = np.exp((misfits.min() - misfits) / 2)
    is_fitting = misfits < misfits.min() + CYLINDER_THRESHOLDS.shape_misfit

    def compute_median(values: np.ndarray) -> float:
        return float(np.quantile(values, 0.5, weights=weights, method="inverted_cdf"))

    def measure_size(sizes: np.ndarray) -> tuple[float, Interval]:
        median, low, high = compute_median(sizes), sizes[is_fitting].min(), sizes[is_fitting].max()
        if high > sizes.max() - THRESHOLDS.table_margin / 2:
            high = 1  # The notch may be larger than the tables go.
        return round(100 * median, 1), scale_interval(
            median, (low, high), scale.size, 100, 100, scale.size_floor / 100
        )

    spread = np.ptp(shapes.offsets[is_fitting]) / 2
    return Defect(
        "notch",
        *locate_defect(location - compute_median(shapes.offsets), np.hypot(margin, spread)),
        reflection,
        *measure_size(shapes.depths),
        *measure_size(shapes.area_losses),
        round(1e3 * compute_median(shapes.widths), 1),
    )


def _compute_shape_misfits(fit: Fit, index: int, shapes: NotchShapes) -> np.ndarray:
    """Each shape's chi-square, over the three features of the reflector's echo."""
    position, real, imag, exponent = fit.reflectors[index, : Reflector.EXPONENT + 1]
    amplitude, turn_rate = complex(real, imag), 2 * fit.model.carrier_wavenumber
    features = [np.log(abs(amplitude)), exponent, np.angle(amplitude) + turn_rate * position]
    by_real, by_imag = 1 / amplitude, 1j / amplitude
    jacobian = np.array(
        [
            [0, by_real.real, by_imag.real, 0],
            [0, 0, 0, 1],
            [turn_rate, by_real.imag, by_imag.imag, 0],
        ]
    )
    entries = slice(start := len(Rig) + index * len(Reflector), start + jacobian.shape[1])
    covariance = jacobian @ fit.covariance[entries, entries] @ jacobian.T
    covariance += np.diag(np.square(CYLINDER_THRESHOLDS.shape_error))
    errors = shapes.features - np.array(features)[:, None]
    errors[2] = np.angle(np.exp(1j * errors[2]))
    turns = errors + 2 * np.pi * np.outer([-1, 0, 1], [0, 0, 1])[..., None]
    return (turns * np.linalg.solve(covariance, turns)).sum(axis=1).min(axis=0)
