"""A baseline: the echoes that a beam had earlier, such as a support's.

Its reflectors seed the search and are fitted again, so that temperature cannot turn them into
damage. What its fit leaves unexplained is matched to the later record and subtracted.
"""

from dataclasses import dataclass, replace

import numpy as np

from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.hypothesis import FREE_END_REFLECTION
from crackecho.diagnosis.inference.search.best_first import search_hypotheses
from crackecho.diagnosis.preprocessing.observation import Observation, demodulate_record
from crackecho.diagnosis.preprocessing.preparation import PreparedRecord
from crackecho.diagnosis.thresholds import THRESHOLDS

_STRETCH_COUNT = 401  # a step turns the carrier by 0.03 rad after 15 default bursts


@dataclass(frozen=True, eq=False)
class Baseline:
    fit: Fit

    def subtract_clutter(self, observation: Observation) -> Observation:
        """Both records are relative to their direct pulses, which matches gain and phase."""
        earlier = self.fit.observation
        count = min(len(earlier.times), len(observation.times))
        times, values = observation.times[:count], observation.values[:count]
        valid = earlier.valid[:count] & observation.valid[:count]
        limit = THRESHOLDS.max_baseline_stretch
        stretches = np.linspace(-limit, limit, _STRETCH_COUNT)
        turns = np.exp(-2j * np.pi * earlier.stated.burst.frequency * np.outer(stretches, times))
        # The absolute error, unlike its square, is hardly affected by a new echo.
        stretch = stretches[(abs(values - turns * earlier.values[:count]) @ valid).argmin()]
        kernel = earlier.build_interpolation(times * (1 - stretch))
        # Shrinkage subtracts what stands out of the baseline's noise, and adds little of it.
        power = np.convolve(abs(self.fit.residual) ** 2, [0.25, 0.5, 0.25], "same")
        clutter = self.fit.residual * np.maximum(1 - 2 * earlier.white_noise**2 / power, 0)
        clutter = kernel @ clutter * turns[np.searchsorted(stretches, stretch)]
        return replace(
            observation,
            times=times,
            values=(values - clutter).astype(np.complex64),
            valid=valid,
            operator=np.ascontiguousarray(observation.operator[:, :count]),
        )


def fit_baseline(record: PreparedRecord) -> Baseline:
    """An echo within the range is a reflector, so that damage may lie beyond; or a free end."""
    fits = search_hypotheses(demodulate_record(record))
    if fits[0].hypothesis.end_reflection > FREE_END_REFLECTION:
        return Baseline(fits[0])
    full_length = (fit for fit in fits if not fit.hypothesis.ends_early)
    return Baseline(next(full_length, fits[0]))
