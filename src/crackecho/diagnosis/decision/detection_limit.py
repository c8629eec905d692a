"""How far along the beam a record reaches, and how shallow a notch it could have shown."""

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import build_section, list_damage_kinds
from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.parameters import INDEX
from crackecho.diagnosis.inference.search.matched_filter import Dispersion, build_templates
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.tables.storage import A0

_SIZE_LOGITS = np.linspace(-5, 0.5, 23)  # notches up to 50 % deep


def compute_reach(fits: list[Fit]) -> float:
    """Metres from the source to the furthest defect whose echo is in the record in all `fits`."""

    def compute_fit_reach(fit: Fit) -> float:
        slowing = np.exp(-2 * fit.get_normal(INDEX["log_speed"])[1])
        return float(fit.compute_location(slowing * fit.observation.last_arrival))

    return min(map(compute_fit_reach, fits))


def compute_detectable_depths(fit: Fit, locations: np.ndarray) -> np.ndarray:
    """The fraction of the thickness that a notch at each location needs; infinite if none shows."""
    templates = build_templates(fit, Dispersion.from_fit(fit), fit.compute_delay(locations))[A0]
    energies = np.maximum((templates.conj() @ fit.precision * templates).sum(-1).real, 1e-9)
    needed = THRESHOLDS.detection_level / np.sqrt(2 * energies)

    hypothesis, notch = fit.hypothesis, list_damage_kinds(fit.observation.stated.slot_mm)[0]
    (transit, width, poisson), sizes = hypothesis.beam, notch.decode_size(_SIZE_LOGITS)
    extent = np.exp(notch.decode_extent(0, hypothesis.get_dimension("thickness"))[0])
    centre = len(fit.observation.frequencies) // 2
    frequencies = fit.observation.frequencies[centre - 1 : centre + 2]
    section = build_section(frequencies, np.full(len(sizes), transit), width, poisson)
    scattering = notch.model(section, sizes, np.full(len(sizes), extent))
    reflections = np.maximum.accumulate(abs(scattering.left_reflection[A0, A0, :, 1]))
    depths = np.interp(needed, reflections, sizes, right=np.inf)
    delays = fit.compute_delay(locations) / fit.observation.burst_duration
    depths[delays < THRESHOLDS.min_defect_delay] = np.inf
    return np.maximum(depths, 1.2 * THRESHOLDS.min_area_loss)
