"""The result of a diagnosis."""

from dataclasses import asdict, dataclass, field, fields
from typing import Any, Literal

import numpy as np

type Interval = tuple[float, float]
type DefectKind = Literal["notch", "thinning", "through", "unknown"]


class InconclusiveError(Exception):
    """The record supports no verdict. The message is the reason that the user sees."""


@dataclass(frozen=True, eq=False)
class Overlay:
    """The conditioned recording and the fitted signal, relative to the direct pulse.

    `times` and the named `arrivals` are in seconds from that pulse's peak.
    """

    times: np.ndarray
    recorded: np.ndarray
    fitted: np.ndarray
    arrivals: list[tuple[str, float]]


@dataclass(frozen=True, eq=False)
class DistanceProfile:
    """The envelope of the dispersion-compensated echoes, and the smallest that would be reported.

    `amplitudes` and `limits` are relative to the direct pulse, at `distances` in metres.
    """

    distances: np.ndarray
    amplitudes: np.ndarray
    limits: np.ndarray


@dataclass(frozen=True)
class Defect:
    """One defect, with 95 % intervals. Its location is its centre's distance from the source.

    The depth is None for "through" and "unknown", and the area loss and extent for "unknown".
    `reflection` is the amplitude of its echo over that of the incident wave.
    """

    kind: DefectKind
    location_mm: float
    location_interval_mm: Interval
    reflection: float
    depth_percent: float | None = None
    depth_interval_percent: Interval | None = None
    area_loss_percent: float | None = None
    area_loss_interval_percent: Interval | None = None
    extent_mm: float | None = None


@dataclass(frozen=True)
class Diagnosis:
    """Intervals are at 95 %. The location and depth are the nearest sized defect's, or None.

    `misfit` is below about 1 when the fit leaves only noise. The `network_` values are the estimate
    before any fit, if the network suits the burst and detects a crack. `baseline_echoes_mm`
    locates the baseline's own echoes, which are never cleared. `given` holds the stated values.
    """

    verdict: Literal["cracked", "intact", "inconclusive", "error"]
    reason: str
    location_mm: float | None = None
    location_interval_mm: Interval | None = None
    depth_percent: float | None = None
    depth_interval_percent: Interval | None = None
    inspected_range_mm: Interval | None = None
    detectable_depth_percent: float | None = None
    misfit: float | None = None
    network_location_mm: float | None = None
    network_depth_percent: float | None = None
    defects: tuple[Defect, ...] = ()
    baseline_echoes_mm: tuple[float, ...] = ()
    overlay: Overlay | None = field(default=None, repr=False, compare=False)
    given: dict[str, object] = field(default_factory=dict, repr=False, compare=False)
    profile: DistanceProfile | None = field(default=None, repr=False, compare=False)

    def to_dict(self) -> dict[str, Any]:
        """The keys of `diagnose --json`: all but what only the report shows."""
        values = {item.name: getattr(self, item.name) for item in fields(self) if item.compare}
        return values | {"defects": [asdict(defect) for defect in self.defects]}
