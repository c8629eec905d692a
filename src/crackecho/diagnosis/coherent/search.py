"""Best-first search over the ends, the sensor, further wafers and defects."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from crackecho.diagnosis.coherent.baseline import Baseline
from crackecho.diagnosis.coherent.fitting import Fit, Fitter
from crackecho.diagnosis.coherent.hypothesis import (
    INDEX,
    LOCATION,
    SIZE,
    Hypothesis,
    Kind,
    get_entry,
)
from crackecho.diagnosis.coherent.model import Model
from crackecho.diagnosis.coherent.scanning import Counts, ReflectorScanner, scan_speeds
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.tables.storage import A0

_MIN_GAIN = 4  # nats; a new reflector's location alone costs more
_MAX_REFLECTOR_COUNT = 4
_MIN_SPACING = 0.06  # metres; nearer reflectors can mimic one of another kind
_CLOSE_MISFIT = 0.5  # most right fits leave less
_SCAN_COST = 25  # in evaluations of the model for one hypothesis


class Search:
    """`fits` are distinct, and in order of evidence."""

    def __init__(self, model: Model, baseline: Baseline | None = None) -> None:
        self.model, self.scanner = model, ReflectorScanner(model)
        self.fitter = Fitter(model, baseline)
        self.fits: list[Fit] = []
        self._seeks_wafers = model.has_wafers and not baseline
        self._starts = self._propose_rigs()
        self._extended: list[Fit] = []
        self._varied: list[Fit] = []

    def run(self) -> list[Fit]:
        """The best fit is extended while that helps, and then varied.

        If it is still poor, the simplest fits that have not been extended are tried in turn.
        """
        self._add_fits(self._starts)
        expected_count = len(self.fits[0].hypothesis.kinds) + 1 + self._seeks_wafers
        while self.fitter.evaluation_count < self.model.max_evaluation_count:
            best = self.fits[0]
            # A further reflector could patch a wrong one, so the usual ones are settled first.
            is_complete = len(best.hypothesis.kinds) >= expected_count
            is_extended = self._has_peer(best, self._extended)
            if (is_complete or is_extended) and not self._has_peer(best, self._varied):
                self._varied.append(best)
                self._add_fits(self._propose_variations(best))
            elif not is_extended:
                self._extend_fit(best)
            elif parent := self._select_parent():
                self._extend_fit(parent)
            else:
                break
        return self.fits

    def _propose_rigs(self) -> list[Hypothesis]:
        """The baseline's rig; or else one without reflectors, with each end free or damped."""
        if baseline := self.fitter.baseline:
            return scan_speeds(self.fitter, baseline.root, 3)
        starts = []
        for ends in product((True, False), (True, False)):
            starts += scan_speeds(self.fitter, self.model.build_root(ends), 3 if all(ends) else 1)
        return starts

    def _add_fits(self, hypotheses: Iterable[Hypothesis]) -> None:
        best = self.fits[0].evidence if self.fits else -np.inf
        fits, self.fits = self.fits + self.fitter.fit_hypotheses(list(hypotheses), best), []
        for fit in sorted(fits, key=lambda fit: -fit.evidence):
            gaps = np.diff(fit.response.positions[1:-1])
            is_resolved = (
                not fit.hypothesis.kinds or gaps.min() >= 0.9 * self.model.transducer_length
            )
            if is_resolved and not any(self._is_same(fit, other) for other in self.fits):
                self.fits.append(fit)

    def _select_parent(self) -> Fit | None:
        """A fit with fewer reflectors than the best, so that each of those may be replaced."""
        best = self.fits[0]
        pending = (fit for fit in self.fits if not self._has_peer(fit, self._extended))
        kinds = best.hypothesis.kinds[best.hypothesis.permanent_count :]
        if best.misfit > _CLOSE_MISFIT or sum(bool(kind.damage) for kind in kinds) > 1:
            count = len(best.hypothesis.kinds) + (not kinds)
            return next((fit for fit in pending if len(fit.hypothesis.kinds) < count), None)
        floor = best.evidence - THRESHOLDS.damage_log_odds
        return next((fit for fit in pending if fit.evidence > floor), None)

    def _extend_fit(self, fit: Fit) -> None:
        self._extended.append(fit)
        self.fitter.evaluation_count += _SCAN_COST
        if len(fit.hypothesis.kinds) - fit.hypothesis.permanent_count < _MAX_REFLECTOR_COUNT:
            counts = Counts(3, 4, 1, 1) if self._seeks_wafers else Counts(0, 5, 2, 1)
            if not self.model.has_wafers:  # Only notches scatter a flat bar's third mode.
                counts = Counts(0, 5, 0, 0)
            proposals = self.scanner.propose_additions(fit, counts)
            self._add_fits(item for gain, item in proposals if gain > _MIN_GAIN)

    def _propose_variations(self, fit: Fit) -> Iterator[Hypothesis]:
        """Each new reflector removed, moved, flipped or replaced; and changes to the rig."""
        hypothesis, half_wavelength = fit.hypothesis, np.pi / self.scanner.wavenumber
        has_misfit, wafer_count = fit.misfit > _CLOSE_MISFIT, int(self._seeks_wafers)
        if wafer_count and hypothesis.sensor != "laser" and len(self.model.transducers) > 1:
            yield replace(hypothesis, sensor="gauge" if hypothesis.sensor == "wafer" else "wafer")
        if not self.fitter.baseline:
            yield from self._propose_ends(hypothesis)
        if wafer_count and hypothesis.kinds and fit.misfit > self.model.max_error:
            # A deep defect delays the waves, which misleads the first scan of the speed.
            for shift in (-half_wavelength, 0, half_wavelength):
                fresh = self._reset_rig(hypothesis, (True, True)).shift_value(get_entry(0), shift)
                yield from scan_speeds(self.fitter, fresh, 2)
            self.fitter.evaluation_count += 3 * _SCAN_COST
        if len(self.model.wavenumbers) > 2:
            step = 1.5 * hypothesis.deviations[INDEX["cut_on"]]
            yield from (hypothesis.shift_value(INDEX["cut_on"], sign * step) for sign in (-1, 1))
        for index in range(hypothesis.permanent_count, len(hypothesis.kinds)):
            kind, (location, size, extent) = hypothesis.kinds[index], hypothesis.reflectors[index]
            yield (without := hypothesis.remove_reflector(index))
            shifts = [-half_wavelength, half_wavelength]
            if self.model.transducers.min() < location < self.model.transducers.max():
                # Its echoes by way of the two ends then only swap their delays.
                shifts.append(fit.response.positions[-1] - 2 * location)
            for shift in shifts:
                yield hypothesis.shift_value(get_entry(index), shift)
            if not self.model.has_wafers:
                # Launched and reflected amplitudes multiply, so a wrong echo traps their phases.
                fresh = self._reset_rig(hypothesis, (False, False))
                steps = half_wavelength * np.arange(-2, 3)
                yield from (fresh.shift_value(get_entry(index), step) for step in steps)
            if kind.has_face:
                flipped = Kind(kind.damage, not kind.is_bottom)
                yield without.add_reflector(flipped, location, size, extent, self.model.length)
            counts = (
                Counts(wafer_count, 1, 1 + has_misfit, 1) if kind.damage else Counts(0, 2, 0, 0)
            )
            yield from self.scanner.propose_replacements(fit, [index], counts)
            if has_misfit:
                counts = Counts(wafer_count, 1, 1, 1) if kind.damage else Counts(2, 0, 0, 0)
                yield from self.scanner.propose_replacements(fit, [index], counts, is_local=False)
            self.fitter.evaluation_count += _SCAN_COST
        for cluster in list_clusters(hypothesis):
            yield from self.scanner.propose_replacements(fit, cluster, Counts(wafer_count, 2, 1, 1))

    def _propose_ends(self, hypothesis: Hypothesis) -> Iterator[Hypothesis]:
        """With a free end damped instead, or the reverse; or with both damped."""
        near, far = hypothesis.free_ends
        for ends in dict.fromkeys([(not near, far), (near, not far), (False, False)]):
            if ends != hypothesis.free_ends:
                yield hypothesis.replace_terms(self.model.build_root(ends))

    def _reset_rig(self, hypothesis: Hypothesis, free_ends: tuple[bool, bool]) -> Hypothesis:
        """Its reflectors in the rig of a start with these ends, which has absorbed no echo."""
        start = next(item for item in self._starts if item.free_ends == free_ends)
        for kind, block in zip(hypothesis.kinds, hypothesis.reflectors, strict=True):
            start = start.add_reflector(kind, block[LOCATION], block[SIZE], 0, self.model.length)
        return start

    def _has_peer(self, fit: Fit, others: list[Fit]) -> bool:
        floor = fit.evidence - THRESHOLDS.evidence_window
        return any(other.evidence > floor and self._is_same(fit, other) for other in others)

    def _is_same(self, fit: Fit, other: Fit) -> bool:
        """Whether both have like reflectors, with A0's phase at each and at the far end alike."""
        if fit.structure != other.structure:
            return False
        first, second = (
            item.response.positions * item.response.wavenumbers[A0, self.model.carrier].real
            for item in (fit, other)
        )
        return bool(abs(first - second).max() < 1)


def list_clusters(hypothesis: Hypothesis) -> list[list[int]]:
    """The indices in each run of two or more new reflectors that are too close to tell apart."""
    first = hypothesis.permanent_count
    locations = hypothesis.reflectors[first:, LOCATION]
    order = locations.argsort()
    runs = np.split(first + order, np.flatnonzero(np.diff(locations[order]) > _MIN_SPACING) + 1)
    return [run.tolist() for run in runs if len(run) > 1]
