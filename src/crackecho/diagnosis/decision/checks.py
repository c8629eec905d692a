"""Checks that the model applies. Each raises `InconclusiveError` with the reason if it does not."""

import math

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import load_two_mode_tables
from crackecho.diagnosis.inference.fitting import CARRIER_OMEGA_RANGE, Fit
from crackecho.diagnosis.inference.parameters import INDEX
from crackecho.diagnosis.preprocessing.observation import Observation
from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.stated import DEFAULT_BURST, Stated
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.damage.through_tables import estimate_cut_ons

_MIN_FLAT_ASPECT = 1.5  # in a narrower section the next flexural mode is A1


def require_modelled_beam(stated: Stated) -> None:
    """Refuse beams that the tables do not cover, before any fit."""
    _, slot_axis, poisson_axis, _ = load_two_mode_tables().slots.axes
    if not all(
        poisson_axis.low <= metal.poisson <= poisson_axis.high for metal in stated.metal_priors
    ):
        raise InconclusiveError(
            f"diagnosis covers Poisson's ratios from {poisson_axis.low:g} to {poisson_axis.high:g}"
        )
    if stated.thickness_mm is None:
        return
    if (stated.slot_mm or 0) > slot_axis.high * stated.thickness_mm:
        raise InconclusiveError(
            "a slot wider than the beam is thick is thinning; leave out --slot-mm"
        )
    fastest = max(metal.speed for metal in stated.metal_priors)
    transit = stated.thickness_mm / 1e3 / fastest
    _require_below_a1(stated, transit)
    lowest = CARRIER_OMEGA_RANGE[0] / (2 * math.pi * transit)
    if stated.burst.frequency < lowest:
        raise InconclusiveError(
            f"in a beam this thin, diagnosis needs a burst above {lowest / 1e3:.0f} kHz"
        )


def require_explained_record(fit: Fit, defect_count: int) -> None:
    hypothesis, stated = fit.hypothesis, fit.observation.stated
    thickness, speed = map(hypothesis.get_dimension, ("thickness", "speed"))
    deviation = fit.get_normal(INDEX["log_thickness"])[1]
    _require_below_a1(stated, thickness / speed * math.exp(-2 * deviation))
    if stated.thickness_mm is not None and stated.width_mm is not None:
        aspect = stated.width_mm / stated.thickness_mm
        omega = estimate_cut_ons(np.array(hypothesis.prior.metal.poisson), np.array(aspect))[0]
        cut_on = omega * hypothesis.prior.metal.speed / (2e-3 * math.pi * stated.thickness_mm)
        highest = cut_on * stated.burst.frequency / stated.burst.main_lobe[1]
        # The unmodelled wave mimics defects, so only a simple, close fit is believed.
        is_simple = (
            defect_count <= 1
            and fit.misfit <= THRESHOLDS.close_misfit
            and not hypothesis.prior.released
        )
        if stated.burst.frequency > highest and aspect > _MIN_FLAT_ASPECT and not is_simple:
            raise InconclusiveError(
                "no single defect explains this record. In a beam this thin and wide the burst "
                "also excites bending across the width, which diagnosis does not model; check the "
                f"stated burst, or use one below {highest / 1e3:.0f} kHz"
            )
    if fit.misfit > (THRESHOLDS.max_misfit if defect_count == 1 else THRESHOLDS.suspect_misfit):
        raise InconclusiveError(
            "no defect or end explains these echoes; check the stated beam and burst, damp the "
            "ends, or give a --baseline"
        )


def require_propagated_pulse(fit: Fit) -> None:
    """For a record without echoes. A beam and a transducer always change the burst's shape."""
    observation = fit.observation
    # Dispersion changes the phase by the square of the bandwidth.
    bandwidth = DEFAULT_BURST.cycles / observation.stated.analysis_burst.cycles
    if (
        _compute_stated_burst_error(observation) < THRESHOLDS.min_pulse_change
        or _compute_linear_phase_error(observation) < THRESHOLDS.min_pulse_chirp * bandwidth**2
    ):
        raise InconclusiveError(
            "this is the burst as sent, with no echo, so it is the drive and not the sensor; "
            "check the channel"
        )


def _compute_stated_burst_error(observation: Observation) -> float:
    """The fraction of the direct pulse's amplitude that the stated burst does not explain."""
    burst, near = (
        observation.stated.burst,
        abs(observation.times) < 0.7 * observation.burst_duration,
    )
    pulse, frequencies = observation.values[near], observation.frequencies
    delays = burst.duration * np.linspace(-0.54, -0.46, 81)
    spectra = burst.compute_spectrum(frequencies) * np.exp(
        -2j * np.pi * np.outer(delays, frequencies)
    )
    drives = spectra @ observation.operator[:, near]
    similarity = abs(drives.conj() @ pulse) / np.linalg.norm(drives, axis=1) / np.linalg.norm(pulse)
    return math.sqrt(max(1 - similarity.max() ** 2, 0))


def _compute_linear_phase_error(observation: Observation) -> float:
    """The same for any burst with a symmetric window, whose phase is linear in frequency."""
    bursts = observation.times / observation.burst_duration
    near = abs(bursts) < 1
    frequencies = np.fft.fftfreq(4 * near.sum(), bursts[1] - bursts[0])
    spectrum = np.exp(-2j * np.pi * np.outer(frequencies, bursts[near])) @ observation.values[near]
    centres = np.linspace(-0.05, 0.05, 401)
    coherence = abs(np.exp(4j * np.pi * np.outer(centres, frequencies)) @ spectrum**2).max()
    return math.sqrt(max(1 - coherence / np.linalg.norm(spectrum) ** 2, 0) / 2)


def _require_below_a1(stated: Stated, transit: float) -> None:
    """`transit` is the thickness over the shear speed, in seconds."""
    highest = THRESHOLDS.max_dimensionless_frequency / (2 * math.pi * transit)
    if stated.burst.frequency > highest:
        raise InconclusiveError(
            "in a beam this thick the burst also excites the A1 mode, which diagnosis does not "
            f"model; use a burst below {highest / 1e3:.0f} kHz"
        )
