"""A wafer rig's baseline: its fit starts the later one, and what that fit left is subtracted."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from crackecho.diagnosis.coherent.hypothesis import (
    INDEX,
    LOCATION,
    RIG_SIZE,
    SIZE,
    SLICES,
    Hypothesis,
    get_entry,
)
from crackecho.diagnosis.coherent.model import Model
from crackecho.diagnosis.preprocessing.observation import Observation
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.burst import Burst

if TYPE_CHECKING:
    from crackecho.diagnosis.coherent.fitting import Fit

_DRIFT = 0.03  # of a parameter's prior deviation: its change between two recordings of one rig


@dataclass(frozen=True, eq=False)
class Baseline:
    """The `residual` of an earlier `observation` of `burst`, and the prior that its fit gives.

    `root` holds that prior's means and deviations, and `correlation_factor` is the Cholesky factor
    of its correlation matrix.
    """

    observation: Observation
    burst: Burst
    residual: np.ndarray
    root: Hypothesis
    correlation_factor: np.ndarray

    @classmethod
    def from_fit(cls, model: Model, fit: Fit) -> Baseline:
        """Only the stretch, the trigger, the gain and the size of earlier damage may change far."""
        hypothesis, prior = fit.hypothesis, fit.hypothesis.deviations
        drift = _DRIFT * prior
        drift[INDEX["stretch"]] = THRESHOLDS.max_baseline_stretch / 2
        for name in ("delay", "gain"):
            drift[SLICES[name]] = prior[SLICES[name]]
        for index, kind in enumerate(hypothesis.kinds):
            drift[get_entry(index, LOCATION)] = 0
            if kind.damage:
                drift[get_entry(index, SIZE)] = prior[get_entry(index, SIZE)]
        covariance = fit.covariance + np.diag(drift**2)
        deviations, count = np.sqrt(covariance.diagonal()), len(hypothesis.kinds)
        root = replace(
            hypothesis, means=hypothesis.values, deviations=deviations, permanent_count=count
        )
        factor = np.linalg.cholesky(covariance / np.outer(deviations, deviations))
        return cls(model.observation, model.stated.burst, fit.residual, root, factor)

    def find_covered(self, times: np.ndarray) -> np.ndarray:
        """A mask of the `times` of a later record at which the baseline is valid too."""
        valid = self.observation.valid
        return np.interp(times, self.observation.times, valid, left=1, right=0) > 0.99

    def predict_clutter(self, times: np.ndarray, values: np.ndarray) -> np.ndarray:
        """The residual (hypotheses, times), moved to the stretch, delay and gain in `values`."""
        burst, centre = self.burst, self.observation.stated.burst.frequency
        change = values[:, :RIG_SIZE] - self.root.values[:RIG_SIZE]
        delay, stretch = burst.duration * change[:, SLICES["delay"]], change[:, SLICES["stretch"]]
        advance = (times - burst.duration * values[:, SLICES["delay"]]) * stretch
        turns = centre * advance + (burst.frequency - centre) * delay
        gain = np.exp(change[:, SLICES["gain"]] @ [[1], [1j]] + 2j * np.pi * turns)
        weights = self.observation.build_interpolation((times - delay + advance).ravel())
        return (gain * (weights @ self.residual).reshape(gain.shape)).astype(np.complex64)
