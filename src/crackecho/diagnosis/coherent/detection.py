"""How shallow a notch a record could show, and its echoes against distance."""

import numpy as np

from crackecho.diagnosis.coherent.fitting import Fit
from crackecho.diagnosis.coherent.hypothesis import EXTENT, LOCATION, SIZE, Kind
from crackecho.diagnosis.coherent.scanning import ReflectorScanner, compute_paths, flatten_matrices
from crackecho.diagnosis.result import DistanceProfile
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.tables.storage import A0

_WINDOW = np.hanning(17)  # scanned locations; about one wavelength of A0
_SIZE_LOGITS = np.linspace(-3.2, 0, 9)  # notches from 5 to 41 % deep


def compute_detectable_depths(
    scanner: ReflectorScanner, fit: Fit, locations: np.ndarray
) -> np.ndarray:
    """The fraction of the thickness that a notch on either face needs; infinite if none shows."""
    model, notch = scanner.model, scanner.notch
    paths, extents = compute_paths(fit.response, locations), np.zeros_like(_SIZE_LOGITS)
    faces = (
        model.tabulate_shapes(Kind(notch, flag), _SIZE_LOGITS, extents) for flag in (False, True)
    )
    energies = np.minimum(
        *(scanner.compute_energies(fit, paths, flatten_matrices(item)) for item in faces)
    )
    levels = np.sqrt(2 * np.maximum.accumulate(energies, axis=1))
    sizes = notch.decode_size(_SIZE_LOGITS)
    depths = [np.interp(THRESHOLDS.detection_level, row, sizes, right=np.inf) for row in levels]
    return np.maximum(depths, 1.2 * THRESHOLDS.min_area_loss)


def build_matched_profile(scanner: ReflectorScanner, fit: Fit) -> DistanceProfile:
    """The A0 reflection at each location that best matches the record, less all other arrivals.

    Those are what `fit` predicts for the ends, the wafers and other modes. The match is over
    every path from the source by way of that location to the sensor.
    """
    model, response, echoes = scanner.model, fit.response, fit.residual
    operator = model.observation.operator
    for kind, block in zip(fit.hypothesis.kinds, fit.hypothesis.reflectors[..., None], strict=True):
        if kind.damage:
            slot = int(np.searchsorted(response.positions, block[LOCATION, 0]))
            path = compute_paths(response, block[LOCATION], (slot - 1, slot))[0, 0]
            reflection = model.tabulate_shapes(kind, block[SIZE], block[EXTENT])[0, 0, A0, A0]
            echoes = echoes + (path * reflection) @ operator
    templates = compute_paths(response, scanner.locations)[:, 0] @ operator
    energies = abs(templates) ** 2 @ fit.weights + 1e-9
    amplitudes = abs(templates.conj() @ (echoes * fit.weights)) / energies
    # Paths that meet a location from its two sides interfere, so the profile is averaged.
    amplitudes = np.sqrt(np.convolve(amplitudes**2, _WINDOW / _WINDOW.sum(), "same"))
    return DistanceProfile(
        scanner.locations, amplitudes, THRESHOLDS.detection_level / np.sqrt(2 * energies)
    )
