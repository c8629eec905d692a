"""From a prepared recording to a verdict."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from crackecho.diagnosis.coherent.baseline import Baseline
from crackecho.diagnosis.coherent.detection import build_matched_profile, compute_detectable_depths
from crackecho.diagnosis.coherent.fitting import Fit
from crackecho.diagnosis.coherent.flat_bar_model import DEPTHS, FlatBarModel, compute_two_mode_limit
from crackecho.diagnosis.coherent.hypothesis import EXTENT, LOCATION, SIZE, Kind, get_entry
from crackecho.diagnosis.coherent.model import Model
from crackecho.diagnosis.coherent.search import Search, list_clusters
from crackecho.diagnosis.decision.intervals import IntervalScale, summarize_defect
from crackecho.diagnosis.decision.overlay import modulate_fit
from crackecho.diagnosis.decision.verdict import describe_defect
from crackecho.diagnosis.inference.damage_kinds import DamageKind, scatter_hole
from crackecho.diagnosis.preprocessing.preparation import PreparedRecord
from crackecho.diagnosis.result import Diagnosis, InconclusiveError
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.tables.storage import A0

type ModelFactory = Callable[[PreparedRecord], Model]

_GRID_STEP = 0.01  # metres between the locations whose detection limit is computed
_MIN_REFLECTION = 0.02  # about that of the shallowest notch that is reported
_SAME_LOCATION = 0.012  # of the length; fits whose defects are nearer agree on the location


@dataclass(frozen=True, eq=False)
class _Estimate:
    """The `DefectEstimate` of the reflector of `fit` with this `index`."""

    model: Model
    fit: Fit
    index: int
    kind: DamageKind

    @property
    def location(self) -> float:
        return float(self.fit.hypothesis.reflectors[self.index, LOCATION])

    @property
    def size(self) -> float:
        return float(self.kind.decode_size(self.fit.hypothesis.reflectors[self.index, SIZE]))

    @property
    def extent(self) -> float:
        beam, logit = self.model.beam, self.fit.hypothesis.reflectors[self.index, EXTENT]
        if self.kind.model is scatter_hole:
            return self.size * (beam.width or 0)
        return beam.thickness * math.exp(self.kind.decode_extent(logit, beam.thickness)[0])

    @property
    def reflection(self) -> float:
        block, power = (
            self.fit.hypothesis.reflectors[self.index, :, None],
            abs(self.model.drive) ** 2,
        )
        echo = self.model.look_up_shapes(self.kind, block[SIZE], block[EXTENT])[0, 0, A0, A0]
        return math.sqrt(np.average(abs(echo) ** 2, weights=power))

    @property
    def misfit(self) -> float:
        return self.fit.misfit

    @property
    def nearest_location(self) -> float:
        return self.location - _SAME_LOCATION * self.model.length

    def decode_normals(self, name: str, scores: np.ndarray) -> np.ndarray:
        mean, deviation = self.fit.get_normal(
            get_entry(self.index, SIZE if name == "size" else LOCATION)
        )
        if name == "size":
            return self.kind.decode_size(mean + deviation * scores)
        return mean + deviation * scores


def fit_coherent_baseline(build_model: ModelFactory, record: PreparedRecord) -> Baseline:
    model = build_model(record)
    return Baseline.from_fit(model, Search(model).run()[0])


def diagnose_coherent_record(
    build_model: ModelFactory,
    record: PreparedRecord,
    scale: IntervalScale,
    baseline: Baseline | None = None,
    draw: bool = False,
) -> Diagnosis:
    """With `draw`, the result has an overlay and a distance profile."""
    search = Search(build_model(record), baseline)
    decision = _Decision(search, scale)
    model, best = search.model, decision.best
    try:
        result = decision.decide_verdict()
    except InconclusiveError as error:
        result = Diagnosis("inconclusive", str(error))
    echoes = tuple(round(1e3 * location, 1) for location in decision.permanent)
    notes = [
        f"the baseline's own echo from about {location:.0f} mm may be a support's or earlier "
        "damage's"
        for location in echoes
    ]
    result = replace(
        result,
        reason="; ".join([result.reason, *notes]),
        misfit=round(best.misfit, 2),
        baseline_echoes_mm=echoes,
    )
    if not draw:
        return result
    samples, arrivals = model.observation.values - best.residual, [("first arrival", 0.0)]
    overlay = modulate_fit(model.observation, samples, record.signal, arrivals)
    return replace(result, overlay=overlay, profile=build_matched_profile(search.scanner, best))


class _Decision:
    def __init__(self, search: Search, scale: IntervalScale) -> None:
        self.search, self.model, self.scale = search, search.model, scale
        self.fits, self.has_baseline = search.run(), search.fitter.baseline is not None
        if self.model.has_wafers and not self.has_baseline:
            # A reflector beyond the believed ones needs the odds that any damage does.
            simple = list(filter(self._is_simple, self.fits))
            margin = THRESHOLDS.damage_log_odds * THRESHOLDS.evidence_temperature
            if simple[0].evidence > self.fits[0].evidence - margin:
                self.fits = simple
        self.best = self.fits[0]
        evidence = np.array([fit.evidence for fit in self.fits]) / THRESHOLDS.evidence_temperature
        self.log_weights = evidence - np.logaddexp.reduce(evidence)
        self.damage = [self._list_damage(fit) for fit in self.fits]
        self.advice = "average more shots" if self.has_baseline else "give a --baseline"
        hypothesis = self.best.hypothesis
        self.permanent = sorted(
            float(location)
            for kind, (location, size, _) in zip(
                hypothesis.kinds[: hypothesis.permanent_count], hypothesis.reflectors, strict=False
            )
            if kind.damage and kind.damage.decode_size(size) > THRESHOLDS.min_area_loss
        )

    def decide_verdict(self) -> Diagnosis:
        self._require_credible_fit()
        is_damaged = np.array(list(map(bool, self.damage)))
        damaged, undamaged = (
            np.logaddexp.reduce(self.log_weights[mask], initial=-np.inf)
            for mask in (is_damaged, ~is_damaged)
        )
        if damaged - undamaged > THRESHOLDS.damage_log_odds:
            return self._report_damage()
        for log_weight, found in zip(self.log_weights, self.damage, strict=True):
            # A small hole hardly echoes, so it stays possible anywhere in any record.
            if log_weight > undamaged - THRESHOLDS.intact_log_odds and any(
                log_weight > undamaged or estimate.reflection > _MIN_REFLECTION
                for estimate in found
            ):
                raise InconclusiveError(self._describe_uncertain_echo(found[0]))
        return self._report_intact()

    def _require_credible_fit(self) -> None:
        """A wrong optimum fits less closely than the right one, or with more reflectors."""
        hypothesis, count = self.best.hypothesis, len(self.damage[0])
        advice = "" if self.has_baseline else ", or give a --baseline"
        limit = THRESHOLDS.max_misfit if count == 1 else THRESHOLDS.suspect_misfit
        if self.best.misfit > min(limit, self.search.fitter.noise_misfit + self.model.max_error):
            raise InconclusiveError(
                "no defect explains these echoes; check the stated beam, transducers and "
                f"burst{advice}"
            )
        locations = ", ".join(f"{1e3 * x:.0f}" for x in np.sort(hypothesis.reflectors[:, LOCATION]))
        subject = f"echoes seem to come from about {locations} mm, but"
        found = next(filter(None, self.damage), [])
        if isinstance(self.model, FlatBarModel):
            is_sized = (
                len(found) == 1 and found[0].kind.name == "notch" and found[0].size < DEPTHS.high
            )
            if count and not is_sized:
                highest = compute_two_mode_limit(self.model.stated)
                raise InconclusiveError(
                    f"{subject} a flat bar is sized only with one notch, up to "
                    f"{100 * DEPTHS.high:.0f} % deep; for other damage use a burst below "
                    f"{highest / 1e3:.0f} kHz"
                )
        elif not self.has_baseline and not self._is_simple(self.best):
            raise InconclusiveError(
                f"{subject} more than one defect and one further wafer need a --baseline"
            )

    def _is_simple(self, fit: Fit) -> bool:
        return max(len(self._list_damage(fit)), fit.hypothesis.kinds.count(Kind())) <= 1

    def _list_damage(self, fit: Fit) -> list[_Estimate]:
        """Nearest first, without a baseline's unchanged reflectors."""
        hypothesis, found = fit.hypothesis, []
        for index, (kind, _) in enumerate(hypothesis.kinds):
            if kind is not None:
                estimate = _Estimate(self.model, fit, index, kind)
                earlier = kind.decode_size(hypothesis.means[get_entry(index, SIZE)])
                growth = estimate.size - (index < hypothesis.permanent_count) * earlier
                if growth > THRESHOLDS.min_area_loss:
                    found.append(estimate)
        return sorted(found, key=lambda estimate: estimate.location)

    def _describe_uncertain_echo(self, estimate: _Estimate) -> str:
        location = 1e3 * estimate.location
        return f"an echo from about {location:.0f} mm may or may not be damage; {self.advice}"

    def _report_damage(self) -> Diagnosis:
        estimates, weights = next(filter(None, self.damage)), np.exp(self.log_weights)
        hypothesis = estimates[0].fit.hypothesis
        for cluster in list_clusters(hypothesis):
            if sum(estimate.index in cluster for estimate in estimates) > 1:
                near, far = 1e3 * hypothesis.reflectors[cluster, LOCATION][[0, -1]]
                raise InconclusiveError(
                    f"there may be damage from about {near:.0f} to {far:.0f} mm, but its echoes "
                    f"overlap too much to be sized; {self.advice}"
                )
        transducers, location = self.model.transducers, estimates[0].location
        is_between = transducers.min() < location < transducers.max()
        if is_between and not self.has_baseline and not all(hypothesis.free_ends):
            # Only its echoes by way of the ends locate it, and damped ends can mimic those.
            raise InconclusiveError(
                "there seems to be damage between the source and the sensor; to locate it with a "
                "damped end, give a --baseline"
            )
        defects, notes = [], []
        for estimate in estimates:
            readings = [
                (weight, other)
                for weight, found in zip(weights, self.damage, strict=True)
                for other in found
                if weight > 1e-4
                and abs(other.location - estimate.location) < _SAME_LOCATION * self.model.length
            ]
            # Beside another defect, one must stand out as far as a lone one.
            absence = 1 - sum(weight for weight, _ in readings)
            limit = (
                math.exp(-THRESHOLDS.damage_log_odds)
                if len(estimates) > 1
                else 1 - THRESHOLDS.min_defect_probability
            )
            if absence < limit:
                defects.append(summarize_defect(readings, self.scale))
            else:
                notes.append(self._describe_uncertain_echo(estimate))
        if not defects:
            raise InconclusiveError(
                f"the record shows damage, but it fits several locations; {self.advice}"
            )
        nearest, (start, stop) = defects[0], self.model.stated.inspected_range
        return Diagnosis(
            "cracked",
            "; ".join([*map(describe_defect, defects), *notes, *self._describe_wafers()]),
            nearest.location_mm,
            nearest.location_interval_mm,
            nearest.depth_percent,
            nearest.depth_interval_percent,
            (round(1e3 * start, 1), round(1e3 * stop, 1)),
            defects=tuple(defects),
        )

    def _report_intact(self) -> Diagnosis:
        start, stop = self.model.stated.inspected_range
        start = max(start, self.model.min_location)
        locations = np.append(np.arange(start, stop, _GRID_STEP), stop)
        margin, elements = self.search.scanner.margin, self.best.response.positions
        locations = locations[abs(locations[:, None] - elements).min(axis=1) > margin]
        if not len(locations):
            raise InconclusiveError(
                "transducers cover the whole range; check --from-mm and --to-mm"
            )
        depth = compute_detectable_depths(self.search.scanner, self.best, locations).max()
        if depth > THRESHOLDS.max_hidden_depth:
            raise InconclusiveError(
                "no damage shows, but this record could hide a deep notch; record for longer, or "
                + self.advice
            )
        reason = (
            f"no {'new ' * self.has_baseline}notch deeper than {100 * depth:.0f} % from "
            f"{start * 1e3:.0f} to {stop * 1e3:.0f} mm"
        )
        if ((elements > start - margin) & (elements < stop + margin)).any():
            reason += f", except within {margin * 1e3:.0f} mm of a wafer or an earlier echo"
        return Diagnosis(
            "intact",
            "; ".join([reason, *self._describe_wafers()]),
            inspected_range_mm=(round(1e3 * start, 1), round(1e3 * stop, 1)),
            detectable_depth_percent=round(100 * float(depth), 1),
        )

    def _describe_wafers(self) -> list[str]:
        hypothesis = self.best.hypothesis
        return [
            f"an echo from about {block[LOCATION] * 1e3:.0f} mm fits a further wafer"
            for kind, block in zip(hypothesis.kinds, hypothesis.reflectors, strict=True)
            if kind.damage is None
        ]
