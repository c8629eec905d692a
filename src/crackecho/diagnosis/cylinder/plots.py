"""A fit's overlay and distance profile, for the report."""

import numpy as np

from crackecho.diagnosis.cylinder.fitting import Fit
from crackecho.diagnosis.cylinder.model import Reflector
from crackecho.diagnosis.cylinder.search import Scan, get_resolution
from crackecho.diagnosis.profile import build_distance_grid, compute_profile
from crackecho.diagnosis.result import Defect, DistanceProfile, Overlay


def build_overlay(fit: Fit, defects: tuple[Defect, ...]) -> Overlay:
    """Both signals are band-passed as for the fit, so an impact shows as its edges."""
    observation, record = fit.model.observation, fit.model.record
    signal, frequencies = record.signal, observation.frequencies
    times = np.arange(observation.times[0], observation.times[-1], 1 / (16 * record.frequency))
    values = signal.values - signal.values[0]
    spectrum = np.exp(-2j * np.pi * np.outer(frequencies, signal.times)) @ values
    samples = observation.sample_spectra(spectrum)
    spectra = (
        spectrum * (samples @ observation.values) / (samples @ samples),
        fit.pulse * fit.responses.transfer,
    )
    synthesis = np.exp(2j * np.pi * np.outer(frequencies, times))
    recorded, fitted = (np.array(spectra) * observation.band_pass @ synthesis).real
    reflectors = [
        (f"defect {number}", defect.location_mm / 1e3 / fit.scale)
        for number, defect in enumerate(defects, 1)
    ]
    delays = [
        (name, float(fit.compute_delay(x))) for name, x in [*reflectors, ("far end", fit.length)]
    ]
    arrivals = [("direct pulse", 0.0), *(item for item in delays if item[1] < times[-1])]
    return Overlay(times, recorded, fitted, arrivals)


def build_profile(fit: Fit, scan: Scan, limits: np.ndarray) -> DistanceProfile:
    """`limits` are the smallest reflections that are detected at the positions of `scan`."""
    model, record = fit.model, fit.model.record
    stop = max(scan.positions[-1], fit.sensor) + model.pulse_length
    positions = build_distance_grid(fit.sensor, stop)
    # At a fitted reflector the scan gives the error of its own amplitude, which is no limit.
    distances = abs(scan.positions[:, None] - fit.reflectors[:, Reflector.POSITION])
    is_clear = (distances > get_resolution(model)).all(axis=1)
    is_clear[[0, -1]] = True
    return compute_profile(
        record.signal,
        model.observation.frequencies,
        model.wavenumbers / fit.scale,
        positions * fit.scale,
        np.interp(positions, scan.positions[is_clear], (limits * scan.heights)[is_clear]),
        record.is_impact,
    )
