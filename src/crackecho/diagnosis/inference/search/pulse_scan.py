"""Scanning the direct pulse for the resonance and the window, on which a fit has several optima."""

import numpy as np

from crackecho.diagnosis.inference.fitting import Fitter
from crackecho.diagnosis.inference.hypothesis import Hypothesis
from crackecho.diagnosis.inference.parameters import GROUPS, INDEX, RIG, SLICES
from crackecho.diagnosis.inference.rig import RECTANGULAR_WINDOW, RigBases
from crackecho.diagnosis.inference.search.matched_filter import find_peaks
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.matrices import compute_phasor

_TUNINGS = np.linspace(-0.4, 0.4, 11)
_QUALITIES = np.array([0.3, 1, 2, 3.3, 5, 8])
_DELAYS = np.linspace(-0.4, 0.25, 27)  # bursts
_COEFFICIENTS = ("pulse_gain", "pulse_shape", "crosstalk")
_DEVIATIONS = np.array([3, 0.25, 0.1, 0.5], np.float32)  # of those, and of the window's pedestal
# The error of a sample, over its time in bursts: echoes may overlap the pulse's tail.
_ERROR_TIMES, _ERRORS = (0.2, 0.45, 0.8), (0.008, 0.04, 0.12)


def list_pulse_starts(fitter: Fitter, hypothesis: Hypothesis) -> list[Hypothesis]:
    """`hypothesis`, which has no echoes, with the pulses that fit best, in that order."""
    qualities, tunings = np.meshgrid(_QUALITIES, _TUNINGS, indexing="ij")
    templates, values = _build_templates(fitter, hypothesis, qualities, tunings)
    projections = templates.conj() @ values
    grams = templates.conj() @ templates.mT + np.eye(len(_DEVIATIONS)) / 2
    log_priors = sum(
        -(((grid[..., None] - RIG[name].mean) / RIG[name].deviations[0]) ** 2) / 2
        for name, grid in (("resonance_q", qualities), ("resonance_tuning", tunings))
    )
    # The Cholesky factor gives the evidence of the first terms alone as well as that of all.
    factors = np.linalg.cholesky(grams)
    gains = abs(np.linalg.solve(factors, projections[..., None])[..., 0]) ** 2
    evidences = np.cumsum(gains - np.log(2 * np.einsum("...ii->...i", factors).real ** 2), axis=-1)

    starts = []
    for count in (len(_COEFFICIENTS), len(_DEVIATIONS)):
        scores = evidences[..., count - 1] + log_priors
        for peak in find_peaks(scores.max(axis=2), 2):
            index = (*peak, scores[peak].argmax())
            amplitudes = np.linalg.solve(grams[index][:count, :count], projections[index][:count])
            start = hypothesis.set_values(
                resonance_q=qualities[peak],
                resonance_tuning=tunings[peak],
                pulse_delay=_DELAYS[index[2]],
            )
            starts.append((scores[index], _set_amplitudes(start, amplitudes * _DEVIATIONS[:count])))
    starts.sort(key=lambda item: -item[0])
    return [start for score, start in starts if score > starts[0][0] - THRESHOLDS.evidence_window]


def _build_templates(
    fitter: Fitter, hypothesis: Hypothesis, qualities: np.ndarray, tunings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Whitened templates (qualities, tunings, delays, terms, samples), and the whitened record."""
    observation = fitter.observation
    bursts = observation.times / observation.burst_duration
    near = observation.valid & (bursts < 1.5)
    errors = np.interp(bursts[near], _ERROR_TIMES, _ERRORS)
    whitening = (1 / np.hypot(errors, observation.white_noise)).astype(np.float32)

    plain = hypothesis.set_values(resonance_q=0, pulse_delay=0)
    columns = fitter.compute_residuals([plain], plain.values[None])[0].jacobian[0]
    pedestal = RECTANGULAR_WINDOW @ columns[SLICES["window"]]
    terms = np.vstack([columns[list(map(RigBases.get_column, _COEFFICIENTS))], pedestal])
    terms *= _DEVIATIONS[:, None]
    resonances = fitter.bases.compute_resonance(qualities[..., None], tunings[..., None])
    is_electrical = np.arange(len(terms))[:, None] == _COEFFICIENTS.index("crosstalk")
    spectra = np.where(is_electrical, terms, resonances[..., None, :] * terms).astype(np.complex64)
    delays = compute_phasor((_DELAYS[:, None] * observation.offsets).astype(np.complex64))
    operators = delays[..., None] * (observation.operator[:, near] * whitening)
    templates = np.tensordot(spectra, operators, (3, 1)).swapaxes(2, 3).astype(complex)
    return templates, observation.values[near] * whitening


def _set_amplitudes(hypothesis: Hypothesis, amplitudes: np.ndarray) -> Hypothesis:
    values, scales = hypothesis.values.copy(), hypothesis.scales.copy()
    for name, value in zip(_COEFFICIENTS, amplitudes, strict=False):
        values[INDEX[name] : INDEX[name] + 2] = value.real, value.imag
    for pedestal in amplitudes[len(_COEFFICIENTS) :]:
        values[SLICES["window"]] = (pedestal / amplitudes[0]).real * RECTANGULAR_WINDOW
        scales[GROUPS.index(RIG["window"].group)] = 1  # type: ignore[arg-type]
    return Hypothesis(hypothesis.prior, hypothesis.kinds, values, scales)
