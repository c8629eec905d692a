"""Whether a signal is like a model's training set: a range check on each of its descriptors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from crackecho.runtime.validation import StrictModel

type Columns = Mapping[str, np.ndarray]

_RELATIVE_MARGIN = 0.1  # of a descriptor's range
_MARGIN_GAPS = 5  # mean gaps between samples; a uniform variable exceeds that with probability e^-5


class Bounds(StrictModel):
    """Limits on a descriptor minus `slope` times its covariate. None is unbounded."""

    low: float | None
    high: float | None
    slope: float = 0


@dataclass(frozen=True)
class Check:
    """`label` completes "its ... is". `below` and `above` give the likely cause of a value beyond
    that bound; None leaves that side unbounded.

    The bounds extend beyond the calibration signals' values by at least `resolution`, and by
    `relative_resolution` of their median. A `minimum` is a fixed lower bound. A descriptor with a
    `period` is an angle, and one with a `covariate` is bounded about its regression on that.
    """

    label: str
    unit: str
    below: str | None = None
    above: str | None = None
    resolution: float = 0
    relative_resolution: float = 0
    minimum: float | None = None
    period: float | None = None
    covariate: str | None = None

    def fit_bounds(self, values: np.ndarray, descriptors: Columns) -> Bounds:
        if self.minimum is not None:
            return Bounds(low=self.minimum, high=None)
        slope = 0.0
        if self.period:
            mean_phasor = np.exp(2j * np.pi * values / self.period).mean()
            values = self._unwrap_angles(values, np.angle(mean_phasor) * self.period / (2 * np.pi))
        if self.covariate:
            covariates = descriptors[self.covariate]
            slope = np.linalg.lstsq((covariates - covariates.mean())[:, None], values)[0].item()
            values = values - slope * covariates
        margin = max(
            (_RELATIVE_MARGIN + _MARGIN_GAPS / len(values)) * np.ptp(values),
            self.resolution,
            self.relative_resolution * np.median(values),
        )
        low, high = float(values.min() - margin), float(values.max() + margin)
        return Bounds(
            low=low if self.below else None, high=high if self.above else None, slope=slope
        )

    def explain_outliers(
        self, values: np.ndarray, descriptors: Columns, bounds: Bounds
    ) -> dict[int, str]:
        """Return the reason for each index of `values` (rows,) that is out of `bounds`."""
        trend = bounds.slope * descriptors[self.covariate] if self.covariate else 0 * values
        if self.period and bounds.low is not None and bounds.high is not None:
            values = self._unwrap_angles(values, trend + (bounds.low + bounds.high) / 2)
        reasons = {}
        for bound, sign, relation, cause in (
            (bounds.low, -1, "at least", self.below),
            (bounds.high, 1, "at most", self.above),
        ):
            if bound is not None:
                for index in np.flatnonzero(sign * (values - trend - bound) > 0).tolist():
                    reasons[index] = (
                        f"{cause}: its {self.label} is {values[index]:.4g} {self.unit}, but the "
                        f"model accepts {relation} {bound + trend[index]:.4g}"
                    )
        return reasons

    def _unwrap_angles(self, values: np.ndarray, centre: np.ndarray | float) -> np.ndarray:
        assert self.period
        return values - self.period * np.round((values - centre) / self.period)


def _build_two_sided_check(label: str, unit: str, causes: str, **options: Any) -> Check:
    cause = f"{causes} is unlike the training set's"
    return Check(label, unit, cause, cause, **options)


_PHASE_CAUSE = "the polarity, the transducer or the beam is unlike the training set's"
# By descriptor, in the order in which they apply. Stored calibrations use these keys.
CHECKS = {
    "contrast_db": Check(
        "envelope's peak over its median",
        "dB",
        below="no burst stands out, as in noise or a steady wave",
        minimum=14,  # Gaussian noise exceeds it in one envelope sample of about 40 million.
    ),
    # Overlapping echoes move it by a few percent.
    "dominant_khz": _build_two_sided_check(
        "dominant frequency", "kHz", "the burst", relative_resolution=0.05
    ),
    "offset_percent": Check("mean", "% of its peak", above="it has an offset", resolution=1),
    "noise_db": Check("in-band noise", "dB", above="it is too noisy", resolution=3),
    "harmonic_db": Check(
        "harmonic level", "dB", above="the direct pulse is clipped or distorted", resolution=3
    ),
    "frequency_khz": _build_two_sided_check(
        "direct pulse's frequency", "kHz", "the burst or the transducer", relative_resolution=0.005
    ),
    "cycles": _build_two_sided_check(
        "direct pulse's length", "cycles", "the burst or the transducer", relative_resolution=0.01
    ),
    "chirp_deg": _build_two_sided_check(
        "direct pulse's chirp", "degrees", "the transducer or the beam", resolution=1
    ),
    "arrival_us": _build_two_sided_check(
        "direct pulse's peak time",
        "µs",
        "the trigger, the sensor's position or the beam",
        relative_resolution=0.005,
    ),
    # Dispersion causes both the phase and the chirp, so only a reversed signal separates them.
    "phase_deg": Check(
        "direct pulse's phase",
        "degrees",
        _PHASE_CAUSE,
        _PHASE_CAUSE,
        resolution=20,
        period=360,
        covariate="chirp_deg",
    ),
    "echo_db": Check(
        "echo energy",
        "dB",
        "the echo is too weak, as from an intact beam or a shallower crack",
        "the echo is too strong, as from a free end or a deeper crack",
        resolution=1,
    ),
    "other_echo_percent": Check(
        "strongest other echo",
        "% of the main one",
        above="there are several echoes, as from an end or a second crack",
        resolution=5,
    ),
}


def fit_bounds(descriptors: Columns, ideal: bool) -> dict[str, Bounds]:
    """Return bounds that accept signals like those described. A recording's phase is arbitrary."""
    return {
        name: check.fit_bounds(descriptors[name], descriptors)
        for name, check in CHECKS.items()
        if ideal or not check.period
    }


def explain_novelty(descriptors: Columns, bounds: Mapping[str, Bounds]) -> dict[int, str]:
    """Return the first failed check's reason, for each row index that has one."""
    reasons: dict[int, str] = {}
    for name, check in CHECKS.items():
        if name in bounds:
            reasons = check.explain_outliers(descriptors[name], descriptors, bounds[name]) | reasons
    return reasons
