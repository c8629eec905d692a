"""Changing a hypothesis's beam or far end while its echoes keep their delays."""

import math
from dataclasses import replace

import numpy as np

from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.hypothesis import BeamPrior, Hypothesis, get_initial_scales
from crackecho.diagnosis.inference.parameters import GROUPS, INDEX, RIG, RIG_SIZE, SLICES
from crackecho.diagnosis.inference.search.matched_filter import Dispersion

_TRANSIT_ERROR = 0.04  # in its logarithm: how well a scan or a first fit knows the transit time


def estimate_speed(
    prior: BeamPrior, dispersion: Dispersion, end_delays: np.ndarray | float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The most probable shear speed under `prior`, and its cost in log probability.

    It is implied by the metal, by the thickness and transit time, and by the length and each of
    `end_delays`, which is None where the far end has not been found.
    """
    normals = prior.normals
    thickness, thickness_deviation = normals["log_thickness"]
    estimates: list[tuple] = [
        normals["log_speed"],
        (thickness - math.log(dispersion.transit), math.hypot(thickness_deviation, _TRANSIT_ERROR)),
    ]
    if end_delays is not None:
        length, length_deviation = normals["log_length"]
        sensor, sensor_deviation = normals["log_sensor"]
        path = math.exp(length) - math.exp(sensor)
        deviation = math.hypot(length_deviation, sensor_deviation * math.exp(sensor) / path)
        estimates.append((np.log(2 * path / end_delays / dispersion.velocity_ratio), deviation))
    mean = sum(value / spread**2 for value, spread in estimates)
    mean /= sum(spread**-2 for _, spread in estimates)
    cost = sum(((value - mean) / spread) ** 2 for value, spread in estimates) / 2
    return np.exp(mean), np.asarray(cost - prior.log_probability)


def rescale_beam(
    fit: Fit, prior: BeamPrior, dispersion: Dispersion, end_delay: float | None
) -> Hypothesis:
    """`fit` under another `prior` and `dispersion`. With no `end_delay`, the end is silent."""
    hypothesis, normals = replace(fit.hypothesis, prior=prior), prior.normals
    speed = float(estimate_speed(prior, dispersion, end_delay)[0])
    velocity, sensor = speed * dispersion.velocity_ratio, math.exp(normals["log_sensor"][0])
    length = math.exp(normals["log_length"][0])
    if end_delay is None:
        hypothesis = silence_far_end(hypothesis)
        if prior.stated.length_mm is None:
            unheard = fit.observation.last_arrival + fit.observation.burst_duration
            length = sensor + velocity * unheard / 2
    else:
        if prior.released == "sensor":
            sensor = max(length - velocity * end_delay / 2, sensor / 4)
        length = sensor + velocity * end_delay / 2
    for defect, delay in enumerate(fit.compute_delay(hypothesis.locations)):
        hypothesis = hypothesis.set_values(
            defect, log_location=math.log(sensor + velocity * delay / 2)
        )
    return hypothesis.set_values(
        None, **{name: mean for name, (mean, _) in normals.items()}
    ).set_values(
        log_speed=math.log(speed),
        log_thickness=math.log(speed * dispersion.transit),
        log_sensor=math.log(sensor),
        log_length=math.log(length),
    )


def move_far_end(fit: Fit, prior: BeamPrior, dispersion: Dispersion, delay: float) -> Hypothesis:
    """`fit` with a far end at `delay`, whose prior is wide enough for the echo that is there."""
    hypothesis = silence_far_end(rescale_beam(fit, prior, dispersion, delay))
    amplitude = np.interp(delay, fit.observation.times, abs(fit.observation.values))
    parameter = RIG["far_a0"]
    is_end = np.array([group == parameter.group for group in GROUPS])
    scales = np.maximum(hypothesis.scales, is_end * amplitude / parameter.deviations[0])
    return replace(hypothesis, scales=scales)


def silence_far_end(hypothesis: Hypothesis) -> Hypothesis:
    values = hypothesis.values.copy()
    for name, entries in SLICES.items():
        if name.startswith("far_"):
            values[entries] = 0
    is_far = np.array([group.name.startswith("far_") for group in GROUPS])
    scales = np.where(is_far, get_initial_scales(), hypothesis.scales)
    return replace(hypothesis, values=values, scales=scales)


def flip_faces(hypothesis: Hypothesis) -> Hypothesis:
    """Negate S0 everywhere. Only the sensor's faint reading of S0 tells this from the original."""
    values = hypothesis.values.copy()
    for name, entries in SLICES.items():
        if name == "launched_s0" or "_to_" in name:
            values[entries] *= -1
    hypothesis = replace(hypothesis, values=values)
    for defect in range(len(hypothesis.kinds)):
        phase = hypothesis.get_defect_value(defect, "s0_phase")
        hypothesis = hypothesis.set_values(defect, s0_phase=phase + math.pi)
    return hypothesis


def reset_rig(hypothesis: Hypothesis, root: Hypothesis) -> Hypothesis:
    """With the rig of `root`, which has absorbed none of the defects' echoes."""
    values, rig = hypothesis.values.copy(), slice(INDEX["axial_slowness"], RIG_SIZE)
    values[rig] = root.values[rig]
    return replace(hypothesis, values=values, scales=root.scales)


def reopen_scales(hypothesis: Hypothesis) -> Hypothesis:
    """Let rig effects grow again that shrank while an echo was still unexplained."""
    return replace(hypothesis, scales=np.maximum(hypothesis.scales, get_initial_scales()))
