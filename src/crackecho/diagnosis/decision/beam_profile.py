"""A beam's distance profile, with the dispersion and the detection limit of its best fit."""

import numpy as np

from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.parameters import RIG_SIZE
from crackecho.diagnosis.inference.search.matched_filter import (
    Dispersion,
    build_templates,
    compute_reflection_floor,
)
from crackecho.diagnosis.profile import build_distance_grid, compute_profile
from crackecho.diagnosis.result import DistanceProfile
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.signals.signal import Signal
from crackecho.waves.tables.storage import A0


def build_beam_profile(fit: Fit, recording: Signal) -> DistanceProfile:
    """Up to the far end's echo, or the record's end. `recording` is the conditioned signal."""
    observation = fit.observation
    length = fit.hypothesis.get_dimension("length")
    last_delay = observation.last_arrival
    if observation.stated.length_mm or fit.end_delay:
        last_delay = min(last_delay, float(fit.compute_delay(length)) + observation.burst_duration)
    distances = build_distance_grid(*fit.compute_location(np.array([0, last_delay])))
    templates = build_templates(fit, Dispersion.from_fit(fit), fit.compute_delay(distances))[A0]
    # With the defects held fixed, the limit at each of them is the one that its own echo passed.
    precision = fit.compute_precision(list(range(RIG_SIZE, len(fit.mean))))
    energies = np.maximum((templates.conj() @ precision * templates).sum(-1).real, 1e-9)
    limits = THRESHOLDS.detection_level / np.sqrt(2 * energies)
    return compute_profile(
        recording,
        observation.frequencies,
        fit.response.wavenumbers[A0],
        distances,
        np.maximum(limits, compute_reflection_floor(fit)),
    )
