"""Scanning a fit's residual for an echo, over its delay and any uncertain dispersion."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import build_section
from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.hypothesis import BeamPrior
from crackecho.diagnosis.inference.rig import RigBases
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.matrices import compute_phasor
from crackecho.waves.tables.storage import A0, S0

CONVERTED_AMPLITUDE = 0.1  # of the direct pulse: a typical echo that has travelled as S0
_DELAY_STEP = 0.1  # bursts
_TRANSIT_STEP = 0.17  # in its logarithm; half of it moves a far converted echo by 0.1 bursts


@dataclass(frozen=True, eq=False)
class Dispersion:
    """Depends only on the transit time: the thickness over the shear speed, in seconds.

    `velocity_ratio` is A0's group velocity over the shear speed. `phase_rates` (modes,
    frequencies) are the wavenumbers, relative to the carrier's, times that group velocity.
    """

    transit: float
    velocity_ratio: float
    phase_rates: np.ndarray

    @classmethod
    def from_fit(cls, fit: Fit) -> Dispersion:
        speed, velocity = fit.hypothesis.get_dimension("speed"), float(fit.response.group_velocity)
        return cls(fit.hypothesis.beam[0], velocity / speed, fit.response.wavenumbers * velocity)


@dataclass(frozen=True, eq=False)
class Scan:
    """For each round-trip delay in seconds, the gain in log likelihood from one more echo.

    `end_gains` are for an A0 echo alone, and `defect_gains` add its conversion to or from S0.
    `converted_gains` are for that conversion alone.
    """

    dispersion: Dispersion
    delays: np.ndarray
    end_gains: np.ndarray
    defect_gains: np.ndarray
    converted_gains: np.ndarray


def scan_residual(fit: Fit, dispersions: Sequence[Dispersion]) -> list[Scan]:
    duration = fit.observation.burst_duration
    delays = np.arange(
        THRESHOLDS.resolution * duration,
        fit.observation.last_arrival + THRESHOLDS.resolution * duration,
        _DELAY_STEP * duration,
    )
    weighted_residual = fit.innovations.conj()
    scans = []
    for dispersion in dispersions:
        templates = build_templates(fit, dispersion, delays)
        projected = templates.conj() @ fit.precision
        # A reflection is at most about 1, which is the amplitudes' prior deviation.
        energies = 1 + (projected * templates).sum(-1).real
        overlap = (projected[A0] * templates[S0]).sum(-1)
        direct, converted = templates @ weighted_residual
        end_gains = abs(direct) ** 2 / energies[A0]
        converted_gains = abs(converted - overlap * direct / energies[A0]) ** 2
        converted_gains /= np.maximum(energies[S0] - abs(overlap) ** 2 / energies[A0], 1)
        # An echo too weak to be damage or to bias a fit is not worth a fit.
        end_gains *= abs(direct) > 0.7 * compute_reflection_floor(fit) * energies[A0]
        # A defect's converted echo is at most about twice its A0 echo.
        gains = np.array(
            [
                end_gains,
                end_gains + np.minimum(converted_gains, 4 * end_gains),
                abs(converted) ** 2 / energies[S0],
            ]
        )
        # Several unexplained echoes inflate the fitted noise, and would mask each other.
        scans.append(Scan(dispersion, delays, *gains * max(1, fit.misfit / THRESHOLDS.max_misfit)))
    return scans


def add_s0_paths(fit: Fit, scan: Scan) -> Scan:
    """`scan` with `end_gains` that count the far end's echoes by way of S0 as well."""
    templates = build_templates(fit, scan.dispersion, scan.delays, 4).swapaxes(0, 1)
    templates[:, 1:] *= CONVERTED_AMPLITUDE
    projections = templates.conj() @ fit.innovations
    grams = templates.conj() @ fit.precision @ templates.mT + np.eye(4)
    gains = np.vecdot(projections, np.linalg.solve(grams, projections[..., None])[..., 0]).real
    return replace(scan, end_gains=gains * max(1, fit.misfit / THRESHOLDS.max_misfit))


def compute_reflection_floor(fit: Fit) -> float:
    """The weakest reflection that is told from the model's error, beside the fit's defects."""
    strongest = fit.reflections.max(initial=0)
    return max(THRESHOLDS.min_reflection, THRESHOLDS.min_relative_reflection * strongest)


def build_templates(
    fit: Fit, dispersion: Dispersion, delays: np.ndarray, path_count: int = 2
) -> np.ndarray:
    """Samples (paths, delays, samples) of a unit echo from each A0 round-trip delay.

    The paths, out and back, are A0 and A0; S0 and A0; S0 and S0; and the last again, but converted
    to A0 at the near end.
    """
    a0_rate, s0_rate = dispersion.phase_rates
    one_way = (delays / 2).astype(np.float32)[:, None]
    to_sensor = np.float32(-fit.compute_delay(0.0) / 2)
    a0_path, s0_path, lead = one_way * a0_rate, one_way * s0_rate, to_sensor * (s0_rate - a0_rate)
    paths = [2 * a0_path, a0_path + s0_path + lead, 2 * s0_path + lead]
    phases = np.array([*paths, 2 * (s0_path + to_sensor * s0_rate)][:path_count])
    return compute_phasor(phases) @ (fit.response.pulse[:, None] * fit.observation.operator)


def find_peaks(scores: np.ndarray, count: int) -> list[tuple[int, int]]:
    """The indices of the `count` highest local maxima of a 2-D array, highest first."""
    padded = np.pad(scores, 1, constant_values=-np.inf)
    rows = np.maximum(np.maximum(padded[:-2], padded[1:-1]), padded[2:])
    is_peak = scores >= np.maximum(np.maximum(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])
    peaks = np.argwhere(is_peak & np.isfinite(scores))
    return [tuple(peak) for peak in peaks[np.argsort(-scores[tuple(peaks.T)])[:count]].tolist()]


def select_peaks(gains: np.ndarray) -> list[tuple[int, int]]:
    """The highest peaks of `gains` (dispersions, delays) if they are significant, and the earliest.

    The first echo is a reflector's own, whereas a stronger one may have come by a longer path.
    """
    peaks = [
        peak
        for peak in find_peaks(gains, 6)
        if gains[peak] >= max(THRESHOLDS.min_matched_filter_gain, gains.max() / 5)
    ]
    strongest = [peak for peak in peaks[: 2 + (len(gains) > 1)] if gains[peak] >= gains.max() / 2]
    return list(dict.fromkeys(strongest + sorted(peaks, key=lambda peak: peak[1])[:1]))


def list_dispersions(priors: Sequence[BeamPrior], bases: RigBases) -> list[Dispersion]:
    """A grid over the transit times that `priors` allow; empty if one value covers them."""
    edges = []
    for normals in (prior.normals for prior in priors):
        (thickness, thickness_error), (speed, speed_error) = (
            normals["log_thickness"],
            normals["log_speed"],
        )
        edges += [
            thickness - speed + sign * 2 * math.hypot(thickness_error, speed_error)
            for sign in (-1, 1)
        ]
    highest = min(max(edges), math.log(math.pi / bases.angular_frequency))
    count = round((highest - min(edges)) / _TRANSIT_STEP)
    if count < 3:
        return []
    transits = np.exp(np.linspace(min(edges), highest, count))
    metal, width = priors[0].metal, math.exp(priors[0].normals["log_width"][0])
    section = build_section(
        bases.frequencies, transits, width / transits / metal.speed, metal.poisson
    )
    slopes = bases.differentiate_spectra(section.wavenumbers[A0])[:, bases.centre].real
    velocities = bases.angular_frequency / slopes  # thicknesses per second
    rates = bases.remove_carrier(section.wavenumbers) * velocities[:, None].astype(np.float32)
    return list(map(Dispersion, transits, velocities * transits, rates.swapaxes(0, 1), strict=True))
