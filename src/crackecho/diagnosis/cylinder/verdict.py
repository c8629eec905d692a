"""From the record of a rod or tube to a verdict."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from crackecho.diagnosis.cylinder.findings import Findings, PermanentEcho
from crackecho.diagnosis.cylinder.fitting import ENDS, NOISE
from crackecho.diagnosis.cylinder.model import CylinderModel, Reflector, Rig
from crackecho.diagnosis.cylinder.plots import build_overlay, build_profile
from crackecho.diagnosis.cylinder.preparation import PulseRecord
from crackecho.diagnosis.cylinder.search import (
    get_resolution,
    search_reflectors,
)
from crackecho.diagnosis.cylinder.thresholds import CYLINDER_THRESHOLDS
from crackecho.diagnosis.decision.intervals import IntervalScale
from crackecho.diagnosis.result import Defect, Diagnosis, InconclusiveError, Interval
from crackecho.diagnosis.thresholds import THRESHOLDS

_STRONG_REFLECTION = 0.5


def fit_cylinder_baseline(record: PulseRecord) -> list[PermanentEcho]:
    fit = search_reflectors(CylinderModel(record)).fit
    return [
        PermanentEcho(
            row[Reflector.POSITION], reflection, record.frequency, row[Reflector.EXPONENT]
        )
        for row, reflection in zip(fit.reflectors, fit.reflections, strict=True)
    ]


def diagnose_cylinder_record(
    record: PulseRecord,
    scale: IntervalScale,
    baseline: list[PermanentEcho] | None = None,
    draw: bool = False,
) -> Diagnosis:
    """With `draw`, the result has an overlay and a profile."""
    permanent = baseline or []
    search = search_reflectors(CylinderModel(record), [echo.position for echo in permanent])
    decision = _Decision(search, permanent, scale)
    try:
        result = decision.decide_verdict()
    except InconclusiveError as error:
        # What was located stays listed, but no size is given.
        located = tuple(
            Defect("unknown", item.location_mm, item.location_interval_mm, item.reflection)
            for item in decision.defects
        )
        result = Diagnosis("inconclusive", str(error), defects=located)
    return replace(
        result,
        reason="; ".join(dict.fromkeys([result.reason, *decision.notes])),
        misfit=round(search.fit.misfit, 2),
        baseline_echoes_mm=tuple(round(1e3 * location, 1) for location in decision.unchanged),
        overlay=build_overlay(search.fit, result.defects) if draw else None,
        profile=build_profile(search.fit, search.scan, decision.limits) if draw else None,
    )


class _Decision(Findings):
    """Each check raises `InconclusiveError` with its reason."""

    def decide_verdict(self) -> Diagnosis:
        self._require_explained_record()
        if self.defects:
            return self._report_damage()
        if self.uncertain:
            raise InconclusiveError("no echo is clear; average more shots, or give a --baseline")
        return self._report_intact()

    def _require_explained_record(self) -> None:
        fit = self.fit
        if 2 * fit.levels[NOISE] > CYLINDER_THRESHOLDS.max_noise**2:
            raise InconclusiveError(
                "no pulse stands out from the rest of the record; check the channel, the trigger, "
                "--length-mm and the metal"
            )
        if abs(fit.tensions[Rig.LOG_SPEED]) > CYLINDER_THRESHOLDS.max_speed_tension:
            raise InconclusiveError(
                f"the echoes fit a length of {fit.length * 1e3:.0f} mm in the stated metal; check "
                "--length-mm and the metal"
            )
        for defect in self.defects:
            if defect.reflection > CYLINDER_THRESHOLDS.min_end_reflection:
                raise InconclusiveError(
                    f"an echo from about {defect.location_mm:.0f} mm is as strong as an end's; "
                    "check --length-mm and the metal"
                )
        if self.search.alternatives:
            location = self.search.alternatives[0] * fit.scale
            raise InconclusiveError(
                f"an echo may as well come from about {location * 1e3:.0f} mm, on the sensor's "
                "other side; record for longer, or move the sensor"
            )
        for defect in self.defects:
            position = defect.location_mm / 1e3 / fit.scale
            is_between = (
                max(position, fit.length - position) < fit.sensor + self.model.pulse_length / 2
            )
            if is_between and abs(fit.far_reflection) > _STRONG_REFLECTION:
                raise InconclusiveError(
                    f"between two free ends, echoes from {defect.location_mm:.0f} mm and from "
                    f"{(fit.length - position) * fit.scale * 1e3:.0f} mm reach this sensor alike; "
                    "damp the far end, or move the sensor near the source"
                )
        if len(self.defects) > 1 and self.defects[0].location_mm < self.stated.sensor_mm:
            raise InconclusiveError(
                "several echoes reach a sensor beyond the damage, so their order is uncertain; "
                "move the sensor near the source"
            )
        has_unknown = any(defect.kind == "unknown" for defect in self.defects)
        limit = THRESHOLDS.max_misfit if len(self.defects) == 1 else THRESHOLDS.suspect_misfit
        if len(self.defects) > THRESHOLDS.max_defect_count or (
            fit.misfit > limit and not has_unknown
        ):
            raise InconclusiveError(
                "no notch or end explains these echoes; check the stated specimen and pulse, or "
                "give a --baseline"
            )

    def _report_damage(self) -> Diagnosis:
        first = self.defects[0].location_mm / 1e3
        delay = self.fit.compute_delay(first / self.fit.scale) / self.model.record.duration
        if abs(self.fit.near_reflection) > _STRONG_REFLECTION:
            # The near end returns the echo once more.
            delay = max(delay, first / self.pulse_length)
        if delay < THRESHOLDS.min_defect_spacing:
            raise InconclusiveError(
                f"an echo from about {first * 1e3:.0f} mm overlaps the direct pulse too much to be "
                "sized; measure from the other end, or use a shorter pulse"
            )
        reason, defects = "; ".join(map(_describe_defect, self.defects)), tuple(self.defects)
        sized = [defect for defect in defects if defect.kind != "unknown"]
        if not sized:
            return Diagnosis("inconclusive", reason, defects=defects)
        start, stop = self.stated.inspected_range
        is_visible = self._compute_hidden_sizes()[1] <= THRESHOLDS.max_hidden_depth
        start = min(max(start, self.locations[is_visible.argmax()]), first)
        # Behind a defect its own echoes hide others, so only the stretch before it is cleared.
        is_before = (self.locations >= start) & (self.locations < first - self.pulse_length)
        depth = self._compute_hidden_sizes()[0, is_before].max() if is_before.any() else 1
        return Diagnosis(
            "cracked",
            reason,
            sized[0].location_mm,
            sized[0].location_interval_mm,
            sized[0].depth_percent,
            sized[0].depth_interval_percent,
            _to_millimetres((start, max(start, min(stop, self.locations[-1])))),
            round(100 * float(depth), 1) if depth < 1 else None,
            defects=defects,
        )

    def _report_intact(self) -> Diagnosis:
        if self.shapes is None:
            raise InconclusiveError("no echo shows, but there is no detection limit")
        self._require_far_echo()
        depths, area_losses = self._compute_hidden_sizes()
        start, stop = self._trim_dead_zones(area_losses > THRESHOLDS.max_hidden_depth)
        margin = get_resolution(self.model) * self.fit.scale
        edges = [start - margin, *self.unchanged, stop + margin]
        ranges = [
            (max(low + margin, start), min(high - margin, stop)) for low, high in pairwise(edges)
        ]
        ranges = [(low, high) for low, high in ranges if low < high]
        is_inside = np.zeros(len(self.locations), bool)
        for low, high in ranges:
            is_inside |= (self.locations >= low) & (self.locations <= high)
        if not is_inside.any():
            raise InconclusiveError("the pulse and the baseline's own echoes cover the whole range")
        if (hidden := self.locations[is_inside & (area_losses > THRESHOLDS.max_hidden_depth)]).size:
            raise InconclusiveError(
                f"no echo shows, but a deep notch from {hidden[0] * 1e3:.0f} to "
                f"{hidden[-1] * 1e3:.0f} mm could be hidden by noise, a drop-out or another echo; "
                "average more shots, or raise the frequency"
            )
        stretches = " and ".join(
            f"from {low * 1e3:.0f} to {high * 1e3:.0f} mm" for low, high in ranges
        )
        damage = "new notch" if self.permanent else "notch"
        return Diagnosis(
            "intact",
            f"no {damage} through more than {100 * area_losses[is_inside].max():.0f} % of the "
            f"section {stretches}",
            inspected_range_mm=_to_millimetres(max(ranges, key=lambda edges: edges[1] - edges[0])),
            detectable_depth_percent=round(100 * float(depths[is_inside].max()), 1),
        )

    def _compute_hidden_sizes(self) -> np.ndarray:
        assert self.shapes is not None, "a size was asked for without tables"
        return np.maximum(self.shapes.compute_hidden_sizes(self.limits), THRESHOLDS.min_area_loss)

    def _require_far_echo(self) -> None:
        """Without any echo, the record may be the drive's, or the transducer may be uncoupled."""
        fit, reflection = self.fit, abs(self.fit.far_reflection)
        noise = np.median(self.search.scan.deviations)
        if reflection < THRESHOLDS.detection_level * noise / 2 and not len(fit.reflectors):
            raise InconclusiveError(
                "there is no echo at all, so this may be the drive and not the sensor; check the "
                "channel, give --length-mm, and record until the far end's echo has passed"
            )
        if reflection * np.sqrt(fit.levels[ENDS]) > CYLINDER_THRESHOLDS.max_end_error:
            raise InconclusiveError(
                "the far end's echo differs from the direct pulse, so it may include a defect's; "
                "measure from the other end too"
            )

    def _trim_dead_zones(self, is_hidden: np.ndarray) -> Interval:
        """The range to inspect, less what the direct pulse and the far end's echo hide."""
        (start, stop), stated = self.stated.inspected_range, self.stated
        visible = self.locations[~is_hidden]
        if not visible.size:
            return start, stop
        step = np.diff(self.locations).max(initial=0)
        dead_zone = CYLINDER_THRESHOLDS.max_dead_zone * self.pulse_length
        if (first := visible[visible > start - step].min(initial=stop)) > start:
            is_plain = self.fit.pulse_model.is_plain and first < stated.sensor_mm / 1e3 + dead_zone
            if stated.from_mm is not None or not is_plain:
                raise InconclusiveError(
                    "no echo shows, but the direct pulse or its tail could hide a deep notch "
                    f"nearer than {first * 1e3 + 1:.0f} mm; raise --from-mm to that, or use and "
                    "state a shorter Hann burst"
                )
            start = first
        if (last := visible[visible < stop + step].max(initial=start)) < stop:
            if stated.to_mm is not None or last < self.fit.length * self.fit.scale - dead_zone:
                raise InconclusiveError(
                    f"no echo shows, but the record clears only {last * 1e3 - 1:.0f} mm of "
                    f"{stop * 1e3:.0f}; record for longer, or lower --to-mm"
                )
            stop = last
        if (start, stop) != stated.inspected_range:
            self.notes.append("the direct pulse and the far end's echo hide the rest")
        # A weak echo that was taken for the far end's may be a notch's, in a slower metal.
        if abs(self.fit.far_reflection) < CYLINDER_THRESHOLDS.min_end_reflection:
            stop = min(stop, self.fit.length * np.exp(-2 * self.model.metal.deviation))
        return start, stop


def _describe_defect(defect: Defect) -> str:
    if defect.area_loss_interval_percent is None:
        return f"an echo from about {defect.location_mm:.0f} mm fits no kind of damage"
    low, high = defect.area_loss_interval_percent
    return (
        f"a notch through {low:.0f} to {high:.0f} % of the section at {defect.location_mm:.0f} mm"
    )


def _to_millimetres(edges: Interval) -> Interval:
    return round(1e3 * float(edges[0]), 1), round(1e3 * float(edges[1]), 1)
