"""Which of a fit's reflectors are defects, and the smallest echo that would be one."""

from typing import NamedTuple

import numpy as np

from crackecho.diagnosis.cylinder.fitting import NOISE
from crackecho.diagnosis.cylinder.impact_echoes import may_be_rebound
from crackecho.diagnosis.cylinder.model import Reflector
from crackecho.diagnosis.cylinder.search import (
    SearchResult,
)
from crackecho.diagnosis.cylinder.sizing import NotchShapes, build_notch_shapes, measure_defect
from crackecho.diagnosis.cylinder.thresholds import CYLINDER_THRESHOLDS
from crackecho.diagnosis.decision.intervals import IntervalScale
from crackecho.diagnosis.result import Defect
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.runtime.errors import InputError


class PermanentEcho(NamedTuple):
    """A baseline's reflector: `reflection` at `frequency` in Hz, times frequency^`exponent`."""

    position: float
    reflection: float
    frequency: float
    exponent: float


class Findings:
    """Sorts the fitted reflectors into `defects`, `uncertain` and `unchanged` ones, and `notes`.

    Locations are in metres. `limits` are the smallest reflections that are listed at `locations`.
    """

    def __init__(
        self, search: SearchResult, permanent: list[PermanentEcho], scale: IntervalScale
    ) -> None:
        self.search, self.fit, self.model = search, search.fit, search.fit.model
        self.stated, self.permanent = self.model.stated, permanent
        self.pulse_length = self.model.pulse_length * self.fit.scale
        self.locations = search.scan.positions * self.fit.scale
        self.notes: list[str] = []
        self.shapes: NotchShapes | None = None
        try:
            self.shapes = build_notch_shapes(self.fit)
        except InputError as error:
            self.notes.append(f"echoes are located but not sized, because {error}")

        reflections = self.fit.reflections
        is_end = reflections > CYLINDER_THRESHOLDS.min_end_reflection
        strongest = reflections[~is_end].max(initial=0)
        self.floor = max(THRESHOLDS.min_reflection, THRESHOLDS.min_relative_reflection * strongest)
        noise_limits = THRESHOLDS.detection_level * search.scan.deviations
        self.limits = np.maximum(noise_limits, search.scan.floors).clip(self.floor)
        self.defects: list[Defect] = []
        self.uncertain: list[float] = []
        self.unchanged: list[float] = []
        for index in self.fit.reflectors[:, Reflector.POSITION].argsort():
            self._classify_reflector(index, scale)
            if is_end[index]:
                break

    def _classify_reflector(self, index: int, scale: IntervalScale) -> None:
        defect = measure_defect(self.fit, index, self.shapes, scale)
        location, reflection = defect.location_mm / 1e3, defect.reflection
        echo = f"echo from about {defect.location_mm:.0f} mm"
        if any(
            location < nearer.location_interval_mm[1] / 1e3
            for nearer in self.defects
            if nearer.kind == "unknown"
        ):
            return  # Two reflectors that were fitted to one impact's echo have the same front.
        if index < len(self.permanent) and self._is_unchanged(index):
            self.unchanged.append(location)
            self.notes.append(
                f"the baseline's own {echo} may be a support's or earlier damage's, so that "
                "location is not cleared"
            )
        elif self._is_excluded(location, reflection):
            self.notes.append(f"an {echo} is outside the range")
        elif reflection > self.floor:
            if self._is_clear(index, defect):
                self.defects.append(defect)
            else:
                self.uncertain.append(location)
                self.notes.append(f"an {echo} may or may not be damage")

    def _is_clear(self, index: int, defect: Defect) -> bool:
        """Whether this echo stands out from the noise, the pulse's tail and the nearer echoes."""
        fit, reflection = self.fit, defect.reflection
        # The model of a stronger reflector's multiples is inexact, more so for an unknown kind.
        may_be_multiple = any(
            reflection < CYLINDER_THRESHOLDS.multiple_margin * nearer.reflection**2
            or "unknown" in (nearer.kind, defect.kind)
            for nearer in self.defects
            if nearer.reflection > reflection
        )
        positions = fit.reflectors[:, Reflector.POSITION]
        delays = fit.compute_delay(positions) / self.model.record.duration
        tail = 1 if fit.pulse_model.is_plain else CYLINDER_THRESHOLDS.max_tail
        may_be_tail = reflection < THRESHOLDS.min_near_echo and delays[index] < tail
        # A notch rings near a flexural cut-on. A reflector before the sensor can mimic that too.
        is_dominant = CYLINDER_THRESHOLDS.max_ringing * fit.reflections > reflection
        lags = delays[index] - delays[is_dominant]
        may_be_ringing = ((lags > 0) & (lags < CYLINDER_THRESHOLDS.ringing_duration)) | (
            positions[index] < fit.sensor
        )
        # Among clutter, a rebound may match a notch by chance.
        has_clutter = self.uncertain or fit.levels[NOISE] > self.model.observation.nominal_noise
        return self.search.margins[index] > THRESHOLDS.damage_log_odds and not (
            may_be_multiple
            or may_be_tail
            or may_be_ringing.any()
            or self._may_be_converted(index)
            or ((defect.kind == "unknown" or has_clutter) and may_be_rebound(fit, index))
        )

    def _may_be_converted(self, index: int) -> bool:
        """Whether the other reflectors' flexural modes could give an echo as large."""
        position, scan = self.fit.reflectors[index, [Reflector.POSITION]], self.search.scan
        converted = self.fit.compute_conversion_echo(self.fit.compute_delay(position), index)
        height = self.fit.reflections[index] * np.interp(position, scan.positions, scan.heights)
        return bool(height < CYLINDER_THRESHOLDS.conversion_margin * converted)

    def _is_unchanged(self, index: int) -> bool:
        earlier = self.permanent[index]
        ratio = self.model.record.frequency / earlier.frequency
        change = self.fit.reflections[index] / (earlier.reflection * ratio**earlier.exponent) - 1
        is_weak = abs(change) * earlier.reflection < THRESHOLDS.min_reflection
        return bool(abs(change) < THRESHOLDS.max_permanent_change or is_weak)

    def _is_excluded(self, location: float, reflection: float) -> bool:
        """Outside a stated range; or outside the default one, and possibly the rig's own."""
        start, stop = self.stated.inspected_range
        if location < start:
            return self.stated.from_mm is not None or reflection < THRESHOLDS.min_near_echo
        is_default = self.stated.to_mm is None and self.stated.length_mm is not None
        return location > stop and not (is_default and reflection > THRESHOLDS.max_clay_reflection)
