"""From a prepared recording to a verdict."""

from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np

from crackecho.diagnosis.decision import checks
from crackecho.diagnosis.decision.beam_profile import build_beam_profile
from crackecho.diagnosis.decision.detection_limit import compute_detectable_depths, compute_reach
from crackecho.diagnosis.decision.intervals import IntervalScale, summarize_defect
from crackecho.diagnosis.decision.overlay import build_overlay
from crackecho.diagnosis.decision.posterior import (
    Reflector,
    compute_weights,
    list_damage,
    may_be_end,
)
from crackecho.diagnosis.inference.baseline import Baseline
from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.network import NetworkEstimate
from crackecho.diagnosis.inference.search.best_first import search_hypotheses
from crackecho.diagnosis.preprocessing.observation import demodulate_record
from crackecho.diagnosis.preprocessing.preparation import PreparedRecord
from crackecho.diagnosis.result import Defect, Diagnosis, InconclusiveError, Interval
from crackecho.diagnosis.thresholds import THRESHOLDS

_GRID_STEP = 0.01  # metres between the locations whose detection limit is computed


def diagnose_record(
    record: PreparedRecord,
    scale: IntervalScale,
    estimate: NetworkEstimate | None = None,
    baseline: Baseline | None = None,
    draw: bool = False,
) -> Diagnosis:
    """With `draw`, the result has an overlay and a profile."""
    observation, notes = demodulate_record(record), []
    if baseline:
        sample_count, observation = len(observation.times), baseline.subtract_clutter(observation)
        if len(observation.times) < 0.9 * sample_count:
            notes.append("the baseline is the shorter record, so the other was cut to match")
    fits = search_hypotheses(observation, estimate, baseline.fit.hypothesis if baseline else None)
    decision = _Decision(fits, list_damage(baseline.fit, None) if baseline else [], scale)
    try:
        checks.require_explained_record(fits[0], len(decision.damage[0]))
        result = decision.decide_verdict()
        notes += decision.describe_corrections()
    except InconclusiveError as error:
        result = Diagnosis("inconclusive", str(error))
    echoes = tuple(_to_millimetres(reflector.location) for reflector in decision.permanent)
    notes += [
        f"the baseline's own echo from about {location:.0f} mm may be a support's or earlier "
        "damage's, so that location is not cleared"
        for location in echoes
    ]
    if estimate and estimate.detects_crack:
        result = replace(
            result,
            network_location_mm=_to_millimetres(estimate.location),
            network_depth_percent=round(100 * estimate.depth, 1),
        )
    return replace(
        result,
        reason="; ".join([result.reason, *notes]),
        misfit=round(fits[0].misfit, 2),
        baseline_echoes_mm=echoes,
        overlay=build_overlay(fits[0], record.signal, decision.damage[0]) if draw else None,
        profile=build_beam_profile(fits[0], record.signal) if draw else None,
    )


class _Decision:
    """`fits` are in order of evidence, and `permanent` are the baseline's reflectors."""

    def __init__(self, fits: list[Fit], permanent: list[Reflector], scale: IntervalScale) -> None:
        self.fits, self.permanent, self.scale = fits, permanent, scale
        self.best, self.stated = fits[0], fits[0].observation.stated
        self.weights = compute_weights(fits)
        self.damage = [list_damage(fit, permanent) for fit in fits]
        floor = self.best.evidence - THRESHOLDS.intact_log_odds
        self.plausible = [fit for fit in fits if fit.evidence > floor]

    def decide_verdict(self) -> Diagnosis:
        damaged, undamaged = (
            np.logaddexp.reduce(
                [
                    fit.evidence
                    for fit, found in zip(self.fits, self.damage, strict=True)
                    if bool(found) == flag
                ],
                initial=-np.inf,
            )
            for flag in (True, False)
        )
        if damaged - undamaged > THRESHOLDS.damage_log_odds:
            return self._report_damage()
        for fit, found in zip(self.fits, self.damage, strict=True):
            is_credible = fit.evidence > self.best.evidence - THRESHOLDS.damage_log_odds
            if not found and is_credible and (end := self._find_early_end(fit)):
                advice = "check" if self.stated.length_mm else "give"
                raise InconclusiveError(
                    f"an echo from about {end * 1e3:.0f} mm may be the beam's end and not damage; "
                    f"{advice} --length-mm, or give a --baseline if it comes from a support"
                )
        if damaged - undamaged > -THRESHOLDS.intact_log_odds:
            location = next(found for found in self.damage if found)[0].location
            raise InconclusiveError(
                f"an echo from about {location * 1e3:.0f} mm may or may not be damage; state more "
                "of the beam, average more shots, or give a --baseline"
            )
        return self._report_intact()

    def describe_corrections(self) -> list[str]:
        """Name the stated values that the record contradicts."""
        shares: Counter = Counter()
        for fit, weight in zip(self.fits, self.weights, strict=True):
            shares[fit.hypothesis.prior.released] += weight
        if shares.pop(None, 0) > 0.5:
            return []
        options = []
        for name in (name for name, share in shares.most_common() if share > 0.1):
            fit = next(fit for fit in self.fits if fit.hypothesis.prior.released == name)
            fitted, stated = (
                1e3 * fit.hypothesis.get_dimension(name),
                getattr(self.stated, f"{name}_mm"),
            )
            options.append(
                f"about {float(f'{fitted:.3g}'):g} mm for --{name}-mm, not the stated {stated:g}"
            )
        return [f"the echoes fit {', or '.join(options)}; this answer allows for that"]

    def _report_damage(self) -> Diagnosis:
        defects, notes = [], []
        reflectors = next(found for found in self.damage if found)
        for first, second in pairwise(reflectors):
            if second.delay - first.delay < THRESHOLDS.min_defect_spacing:
                raise InconclusiveError(
                    f"there is damage from about {first.location * 1e3:.0f} to "
                    f"{second.location * 1e3:.0f} mm, but its echoes overlap too much to be sized; "
                    "use a shorter burst"
                )
        for reflector in reflectors:
            if reflector.fit.compute_delay(reflector.location) > self.best.observation.last_arrival:
                raise InconclusiveError("an echo begins as the record ends; record for longer")
            readings = [
                (weight, min(near, key=lambda other: abs(other.delay - reflector.delay)))
                for weight, found in zip(self.weights, self.damage, strict=True)
                if weight > 1e-4
                and (near := [other for other in found if reflector.is_near(other)])
            ]
            if sum(weight for weight, _ in readings) < THRESHOLDS.min_defect_probability:
                notes.append(
                    f"an echo from about {reflector.location * 1e3:.0f} mm may be damage too"
                )
                continue
            if reflector.delay < THRESHOLDS.min_defect_delay:
                raise InconclusiveError(
                    f"an echo from about {reflector.location * 1e3:.0f} mm overlaps the direct "
                    "pulse too much to be sized; measure from the other end"
                )
            defects.append(summarize_defect(readings, self.scale))
        if not defects:
            raise InconclusiveError(
                "the record shows damage, but it fits several locations; state more of the beam"
            )
        sized = [defect for defect in defects if defect.kind != "unknown"]
        notes[:0] = map(describe_defect, defects)
        if end := self._find_early_end(self.best):
            notes.append(f"the beam seems to end at about {end * 1e3:.0f} mm")
        if not sized:
            return Diagnosis("inconclusive", "; ".join(notes), defects=tuple(defects))
        start, stop = self._get_range()
        stop = max(start, min(stop, compute_reach([self.best])))
        # Behind a defect its own echoes hide others, so only the stretch before it is cleared.
        pulse_length = self.best.response.group_velocity * self.best.observation.burst_duration / 2
        cleared = _build_grid(start, min(stop, defects[0].location_mm / 1e3 - pulse_length))
        depth = compute_detectable_depths(self.best, cleared).max()
        nearest = sized[0]
        return Diagnosis(
            "cracked",
            "; ".join(notes),
            nearest.location_mm,
            nearest.location_interval_mm,
            nearest.depth_percent,
            nearest.depth_interval_percent,
            (_to_millimetres(start), _to_millimetres(stop)),
            round(100 * float(depth), 1) if depth < 1 else None,
            defects=tuple(defects),
        )

    def _report_intact(self) -> Diagnosis:
        fit = self.best
        if not fit.hypothesis.kinds and fit.end_delay is None:
            checks.require_propagated_pulse(fit)
        start, stop = self._get_range()
        if (reach := compute_reach(self.plausible)) < stop:
            reason = (
                f"there is no echo, but the record is too short: it reaches {reach * 1e3:.0f} mm "
                f"of {stop * 1e3:.0f}; record for longer"
            )
            reached = (_to_millimetres(start), _to_millimetres(reach)) if reach > start else None
            return Diagnosis("inconclusive", reason, inspected_range_mm=reached)
        ranges = self._exclude_permanent_echoes(start, stop)
        if not ranges:
            raise InconclusiveError("the baseline's own echoes cover the whole range")
        locations = np.concatenate([_build_grid(*edges) for edges in ranges])
        depths = compute_detectable_depths(fit, locations)
        if (is_hidden := depths > THRESHOLDS.max_hidden_depth).any():
            raise InconclusiveError(_explain_blind_zone(fit, locations, is_hidden))
        stretches = " and ".join(
            f"from {low * 1e3:.0f} to {high * 1e3:.0f} mm" for low, high in ranges
        )
        damage = "new notch" if self.permanent else "notch"
        reason = f"no {damage} deeper than {depths.max() * 100:.0f} % {stretches}"
        for location in fit.hypothesis.locations[fit.hypothesis.locations > stop]:
            reason += f"; an echo from about {location * 1e3:.0f} mm is past that range"
        low, high = max(ranges, key=lambda edges: edges[1] - edges[0])
        return Diagnosis(
            "intact",
            reason,
            inspected_range_mm=(_to_millimetres(low), _to_millimetres(high)),
            detectable_depth_percent=round(100 * float(depths.max()), 1),
        )

    def _get_range(self) -> Interval:
        """The range to inspect in metres, cut short at a far end that was found within it."""
        start, stop = self.stated.inspected_range
        is_fitted = self.stated.length_mm is None or self.best.hypothesis.prior.released == "length"
        if is_fitted and self.best.end_delay:
            stop = min(stop, self.best.hypothesis.get_dimension("length") - THRESHOLDS.end_zone)
        return start, stop

    def _exclude_permanent_echoes(self, start: float, stop: float) -> list[Interval]:
        duration = self.best.observation.burst_duration
        margin = float(self.best.response.group_velocity) * THRESHOLDS.resolution * duration / 2
        edges = [
            start - margin,
            *(reflector.location for reflector in self.permanent),
            stop + margin,
        ]
        ranges = [
            (max(low + margin, start), min(high - margin, stop)) for low, high in pairwise(edges)
        ]
        return [(low, high) for low, high in ranges if low < high]

    def _find_early_end(self, fit: Fit) -> float | None:
        """The location of a new echo within the range that `fit` takes for an unexpected end."""
        ends = [reflector.location for reflector in list_damage(fit, None) if may_be_end(reflector)]
        if fit.end_delay and (
            self.stated.length_mm is None or fit.hypothesis.prior.released == "length"
        ):
            ends.append(fit.hypothesis.get_dimension("length"))
        limit = min(
            self.stated.inspected_range[1], self.stated.length_mm or THRESHOLDS.default_range_stop
        )
        for end in ends:
            delay = fit.compute_delay(end) / fit.observation.burst_duration
            if end < limit and all(
                abs(delay - item.delay) > THRESHOLDS.resolution for item in self.permanent
            ):
                return end
        return None


def _explain_blind_zone(fit: Fit, locations: np.ndarray, is_hidden: np.ndarray) -> str:
    first, last = locations[is_hidden][[0, -1]]
    if not fit.observation.valid.all():
        return (
            f"the signal drops out where an echo from {first * 1e3:.0f} to {last * 1e3:.0f} mm "
            "would be; record it again"
        )
    if fit.compute_delay(last) < fit.observation.burst_duration and not is_hidden[-1]:
        return (
            "no echo shows, but the direct pulse could hide a deep notch nearer than "
            f"{(last + _GRID_STEP) * 1e3:.0f} mm; raise --from-mm to that, or the frequency"
        )
    return "no echo shows, but the noise could hide a deep notch; average more shots"


def describe_defect(defect: Defect) -> str:
    location = f"at {defect.location_mm:.0f} mm"
    if defect.area_loss_interval_percent is None:
        return f"an echo from about {defect.location_mm:.0f} mm fits no kind of damage"
    size = "at least " * (defect.area_loss_interval_percent[1] == 100)
    size += f"{defect.area_loss_percent:.0f} %"
    return {
        "notch": f"a notch {size} deep {location}",
        "thinning": f"thinning {size} deep and {defect.extent_mm:.0f} mm long {location}",
        "through": f"a hole or side cut through {size} of the section {location}",
    }[defect.kind]


def _build_grid(start: float, stop: float) -> np.ndarray:
    return np.append(np.arange(start, stop, _GRID_STEP), max(start, stop))


def _to_millimetres(metres: float) -> float:
    return round(1e3 * float(metres), 1)
