"""The moves of the search: hypotheses that add, remove or reshape a defect."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import batched

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import list_damage_kinds
from crackecho.diagnosis.inference.fitting import Fit, Fitter
from crackecho.diagnosis.inference.hypothesis import (
    BeamPrior,
    Dimension,
    Hypothesis,
    list_beam_priors,
)
from crackecho.diagnosis.inference.network import NetworkEstimate
from crackecho.diagnosis.inference.parameters import get_defect_index
from crackecho.diagnosis.inference.search import moves
from crackecho.diagnosis.inference.search.beam_proposals import BeamProposer, compute_tension
from crackecho.diagnosis.inference.search.matched_filter import (
    Dispersion,
    Scan,
    find_peaks,
    list_dispersions,
    scan_residual,
    select_peaks,
)
from crackecho.diagnosis.inference.search.pulse_scan import list_pulse_starts
from crackecho.diagnosis.inference.search.shapes import ShapeGrid, match_shapes, tabulate_shapes
from crackecho.diagnosis.thresholds import THRESHOLDS


class Proposer:
    """Proposals for one observation, on the beam priors in which only `released` may be wrong.

    A `restart` proposes more locations, but only notches, which cannot mimic several echoes.
    """

    def __init__(
        self,
        fitter: Fitter,
        released: Dimension | None,
        estimate: NetworkEstimate | None,
        max_count: int,
        restart: bool = False,
    ) -> None:
        self.restart = restart
        self.fitter, self.estimate, self.max_count = fitter, estimate, max_count
        self.observation, self.stated = fitter.observation, fitter.observation.stated
        self.resolution = THRESHOLDS.resolution * self.observation.burst_duration
        self.likeliest_notch = list_damage_kinds(self.stated.slot_mm)[0]
        self.priors = list_beam_priors(self.stated, released)
        self.dispersions = list_dispersions(self.priors, fitter.bases)
        self.beams = BeamProposer(self.priors, self.dispersions)
        self.pulse, self.root = self._fit_root(self.priors[0])
        self.grids: dict[tuple[float, ...], list[ShapeGrid]] = {}

    def _fit_root(self, prior: BeamPrior) -> tuple[Hypothesis, Fit]:
        """An intact beam: from the direct pulse alone, and fitted to the whole record."""
        hypothesis = Hypothesis.from_prior(prior)
        if prior.stated.length_mm is None:
            # No A0 wave is faster than the shear wave, so this end is out of the record.
            reach = prior.metal.speed * (self.observation.last_arrival + 4 * self.resolution) / 2
            length = self.stated.sensor_mm / 1e3 + reach
            hypothesis = hypothesis.set_values(log_length=math.log(length))
        starts = list_pulse_starts(self.fitter, hypothesis)
        return starts[0], max(self.fitter.fit_hypotheses(starts), key=lambda fit: fit.evidence)

    def propose_beams(self) -> Iterator[Hypothesis]:
        """For an uncertain dispersion: the strongest echo as a defect in each of several beams.

        They start from the direct pulse alone, as a far end of uncertain delay would take any echo.
        """
        endless = replace(
            self.priors[0],
            stated=replace(self.stated, length_mm=None, to_mm=1e3 * self.stated.inspected_range[1]),
        )
        pulse = self._fit_root(endless)[1]
        scans = scan_residual(pulse, self.dispersions)
        yield from self.beams.propose_ends(pulse, scans)
        for neighbours in batched(scans, 2, strict=False):
            scan = max(neighbours, key=lambda scan: scan.defect_gains.max())
            for _, column in select_peaks(scan.defect_gains[None])[:1]:
                delay = scan.delays[column]
                starts = [
                    moves.rescale_beam(pulse, prior, scan.dispersion, None) for prior in self.priors
                ]
                costs = [
                    moves.estimate_speed(prior, scan.dispersion, None)[1] for prior in self.priors
                ]
                beams = [
                    self.fitter.replace_hypothesis(starts[index], pulse)
                    for index in np.argsort(costs)[:2]
                ]
                beam = next(
                    (
                        fit
                        for fit in beams
                        if fit.compute_location(delay) < fit.hypothesis.get_dimension("length")
                    ),
                    None,
                )
                if beam:
                    yield from self._propose_shapes(beam, delay)

    def propose_absorbed_defects(self) -> Iterator[Hypothesis]:
        """Echoes that `root` may have taken for the pulse's ringing, or for the far end."""
        fit = self.fitter.evaluate_hypothesis(self.pulse)
        if not self.dispersions and compute_tension(self.root, "log_speed", "log_length") > 1:
            for delay in self._find_echoes(fit, scan_residual(fit, [Dispersion.from_fit(fit)])[0]):
                yield from self._propose_shapes(fit, delay)
        bursts = self.observation.times / self.observation.burst_duration
        near = (bursts > THRESHOLDS.resolution) & (bursts < 1.1)
        excess = abs(fit.residual * self.observation.valid * near)
        if excess.max() > THRESHOLDS.min_near_echo:
            yield from self._propose_shapes(fit, self.observation.times[excess.argmax()])
        elif self.restart:  # The scan of resonances may itself have absorbed such an echo.
            for delay in (THRESHOLDS.min_defect_delay, THRESHOLDS.overlap_delay):
                yield from self._propose_shapes(fit, delay * self.observation.burst_duration)

    def propose_extensions(self, fit: Fit) -> Iterator[Hypothesis]:
        """The strongest echoes in the residual: as defects, as the far end, and as S0 from it."""
        scans = scan_residual(fit, [Dispersion.from_fit(fit)])
        if len(fit.hypothesis.kinds) < self.max_count:
            for delay in self._find_echoes(fit, scans[0]):
                yield from self._propose_shapes(fit, delay)
        yield from self.beams.propose_ends(fit, scans)
        if scans[0].end_gains.max() > THRESHOLDS.min_matched_filter_gain:
            yield moves.reopen_scales(fit.hypothesis.seed_s0_paths())

    def propose_variations(self, fit: Fit) -> Iterator[Hypothesis]:
        hypothesis, locations = fit.hypothesis, fit.hypothesis.locations
        for defect, location in enumerate(locations):
            yield moves.reopen_scales(hypothesis.remove_defect(defect).seed_s0_paths())
            yield from map(moves.reopen_scales, self._propose_other_shapes(fit, defect))
            if (
                defect
                and fit.compute_delay(location) - fit.compute_delay(locations[defect - 1])
                < 3 * self.resolution
            ):
                centre = locations[defect - 1 : defect + 1].mean()
                merged = match_shapes(fit, self._get_grids(fit), centre, [defect - 1, defect])
                yield from (match.hypothesis for match in merged[:3])
        if not len(locations):
            yield moves.reopen_scales(hypothesis.seed_s0_paths())
        else:
            yield moves.flip_faces(hypothesis)
            yield moves.reset_rig(hypothesis, self.pulse)
            if fit.misfit > THRESHOLDS.close_misfit:
                yield from self._propose_rebuilt(fit)
        yield from self.beams.propose_variations(fit, self.pulse)

    def _propose_rebuilt(self, fit: Fit) -> Iterator[Hypothesis]:
        """Notches at the defects' locations, matched anew on a rig that has absorbed no echo."""
        hypothesis = moves.reset_rig(fit.hypothesis, self.pulse)
        for defect in reversed(range(len(hypothesis.kinds))):
            hypothesis = hypothesis.remove_defect(defect)
        for location in fit.hypothesis.locations:
            partial = self.fitter.evaluate_hypothesis(hypothesis)
            matches = match_shapes(partial, self._get_grids(partial), location)
            hypothesis = next(item for item in matches if item.kind.name == "notch").hypothesis
            yield hypothesis

    def _find_echoes(self, fit: Fit, scan: Scan) -> list[float]:
        """The delays at which to try a further defect, the most promising first."""
        is_free = (
            scan.delays
            < fit.compute_delay(fit.hypothesis.get_dimension("length")) - self.resolution
        )
        for taken in fit.compute_delay(fit.hypothesis.locations):
            is_free &= abs(scan.delays - taken) > self.resolution
        gains = np.where(is_free, scan.defect_gains, -np.inf)[None]
        columns = [column for _, column in select_peaks(gains)]
        if self.restart:
            for others in (scan.end_gains, scan.converted_gains):
                peaks = find_peaks(np.where(is_free, others, -np.inf)[None], 3)
                columns += [
                    column
                    for _, column in peaks
                    if others[column] > THRESHOLDS.min_matched_filter_gain
                ]
        delays: list[float] = []
        for delay in scan.delays[columns]:
            delays += [delay] * all(abs(delay - other) > self.resolution for other in delays)
        if self.estimate and self.estimate.detects_crack and not fit.hypothesis.kinds:
            column = abs(fit.compute_location(scan.delays) - self.estimate.location).argmin()
            if is_free[column] and all(
                abs(delay - scan.delays[column]) > self.resolution for delay in delays
            ):
                delays.append(scan.delays[column])
        return delays

    def _propose_shapes(self, fit: Fit, delay: float) -> Iterator[Hypothesis]:
        """A shallow and a deep notch, which echo alike, and the best other shape."""
        matches = match_shapes(fit, self._get_grids(fit), float(fit.compute_location(delay)))
        chosen = [match for match in matches if match.kind == self.likeliest_notch]
        for is_notch in {match.kind.name == "notch" for match in matches}:
            best = next(match for match in matches if (match.kind.name == "notch") == is_notch)
            chosen += [best] * (best not in chosen)
        return (moves.reopen_scales(match.hypothesis) for match in chosen)

    def _propose_other_shapes(self, fit: Fit, defect: int) -> Iterator[Hypothesis]:
        hypothesis = fit.hypothesis
        matches = match_shapes(fit, self._get_grids(fit), hypothesis.locations[defect], [defect])
        top = matches[0].score
        floor = min(top - 2 * THRESHOLDS.evidence_window, THRESHOLDS.min_shape_score * top)
        others = [
            match for match in matches if not _has_same_shape(match.hypothesis, hypothesis, defect)
        ]
        chosen = [match for match in others if match.score > floor]
        chosen = chosen[: THRESHOLDS.max_shape_count // len(hypothesis.kinds) + 1]
        # A shallow and a deep notch echo alike, whatever a linearised score says.
        chosen += [
            match for match in others if match.kind == self.likeliest_notch and match not in chosen
        ]
        if hypothesis.kinds[defect].name != "notch":
            # Holes and side cuts resonate between grid points, so their scores are unreliable.
            chosen += [
                match for match in others if match.kind.name == "through" and match not in chosen
            ]
        return (match.hypothesis for match in chosen)

    def _get_grids(self, fit: Fit) -> list[ShapeGrid]:
        """Beams within about 5 % of each other share their grids."""
        for entries, grids in self.grids.items():
            if np.allclose(entries, fit.hypothesis.values[:2], rtol=0, atol=0.06):
                return grids
        kinds = list_damage_kinds(self.stated.slot_mm)
        grids = tabulate_shapes(fit, kinds[:1] if self.restart else kinds)
        return self.grids.setdefault(tuple(fit.hypothesis.values[:2]), grids)


def _has_same_shape(first: Hypothesis, second: Hypothesis, defect: int) -> bool:
    """Whether `defect` is of one kind in both, and within a step of the shape grid."""
    entries = [get_defect_index(defect, name) for name in ("size", "extent")]
    size_gap, extent_gap = abs(first.values[entries] - second.values[entries])
    kind = first.kinds[defect]
    is_near = size_gap < 0.3 and (kind.name != "thinning" or extent_gap < 0.3)
    return kind == second.kinds[defect] and is_near
