"""The moves of the search that change the beam: its far end, its dispersion or a stated value."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.hypothesis import (
    BeamPrior,
    Dimension,
    Hypothesis,
)
from crackecho.diagnosis.inference.parameters import INDEX, SLICES
from crackecho.diagnosis.inference.rig import CLAY_FRONTS
from crackecho.diagnosis.inference.search import moves
from crackecho.diagnosis.inference.search.matched_filter import (
    CONVERTED_AMPLITUDE,
    Dispersion,
    Scan,
    add_s0_paths,
    select_peaks,
)
from crackecho.diagnosis.thresholds import THRESHOLDS


class BeamProposer:
    """`dispersions` cover the `priors`, and are empty if one value does."""

    def __init__(self, priors: list[BeamPrior], dispersions: list[Dispersion]) -> None:
        self.priors, self.dispersions, self.stated = priors, dispersions, priors[0].stated

    def propose_variations(self, fit: Fit, pulse: Hypothesis) -> Iterator[Hypothesis]:
        """The echoes of `fit` in other beams. `pulse` has a rig that has absorbed no echo."""
        hypothesis, locations = fit.hypothesis, fit.hypothesis.locations
        dispersion, end_delay = Dispersion.from_fit(fit), fit.end_delay
        if len(locations) and (
            end_delay is None or self.dispersions
        ):  # The last defect may be the far end.
            delay = float(fit.compute_delay(locations[-1]))
            shortened = replace(fit, hypothesis=hypothesis.remove_defect(len(locations) - 1))
            for prior in self._select_priors(fit, dispersion, delay, "length"):
                beam = moves.move_far_end(shortened, prior, dispersion, delay)
                yield moves.reopen_scales(beam.seed_s0_paths())
        yield from self._propose_dispersions(fit, self.dispersions[::2], 4, end_delay)
        if end_delay and len(locations) == 1 and fit.reflections[0] < CONVERTED_AMPLITUDE:
            # In a beam of another thickness, this may be the far end's echo by way of S0.
            intact = moves.reset_rig(hypothesis.remove_defect(0), pulse).seed_s0_paths()
            yield from self._propose_dispersions(
                replace(fit, hypothesis=intact), self.dispersions, math.inf, end_delay
            )
        if end_delay and (advance := _locate_clay_echo(fit)) > CLAY_FRONTS[0]:
            # The clay's front may be standing in for an end that is nearer than stated.
            delay = float(fit.compute_delay(hypothesis.get_dimension("length") - advance))
            for prior in self._select_priors(fit, dispersion, delay, "length", "sensor"):
                yield moves.move_far_end(fit, prior, dispersion, delay)
        doubted: list[Dimension] = ["length", "sensor", "thickness"] if _is_strained(fit) else []
        if len(locations) and self.stated.length_mm:
            doubted.append("sensor")  # The far end's clay can hide this error from the fit.
        for prior in self._select_priors(fit, dispersion, end_delay, *doubted):
            if prior != hypothesis.prior:
                yield moves.rescale_beam(fit, prior, dispersion, end_delay)

    def propose_ends(self, fit: Fit, scans: list[Scan]) -> Iterator[Hypothesis]:
        """The far end at the strongest echoes that lie beyond every defect."""
        delays = scans[0].delays
        resolution = THRESHOLDS.resolution * fit.observation.burst_duration
        priors = self.priors
        is_unlocated = fit.end_delay is None and (len(scans) > 1 or self.stated.length_mm is None)
        if is_unlocated:
            scans = [add_s0_paths(fit, scan) for scan in scans]
        if fit.end_delay is None:
            priors = [*priors, *self._list_released_priors(fit, "length")]
        costs = np.array(
            [
                [moves.estimate_speed(prior, scan.dispersion, delays)[1] for prior in priors]
                for scan in scans
            ]
        )
        is_free = delays > fit.compute_delay(fit.hypothesis.locations).max(initial=0) + resolution
        gains = np.array([scan.end_gains for scan in scans]) - costs.min(axis=1)
        is_free = is_free & (costs.min(axis=1) < THRESHOLDS.evidence_window)
        for row, column in select_peaks(np.where(is_free, gains, -np.inf)):
            prior = priors[costs[row, :, column].argmin()]
            hypothesis = moves.move_far_end(fit, prior, scans[row].dispersion, delays[column])
            yield hypothesis
            if is_unlocated:
                yield moves.reopen_scales(hypothesis.seed_s0_paths())

    def _propose_dispersions(
        self, fit: Fit, dispersions: list[Dispersion], reach: float, end_delay: float | None
    ) -> Iterator[Hypothesis]:
        """The same echoes in thinner and thicker beams, up to `reach` times a fit's own reach."""
        for dispersion in dispersions:
            distance = abs(math.log(dispersion.transit / fit.hypothesis.beam[0]))
            if 1 < distance / THRESHOLDS.transit_reach < reach:
                prior = min(
                    self.priors,
                    key=lambda item: moves.estimate_speed(item, dispersion, end_delay)[1],
                )
                yield moves.reopen_scales(moves.rescale_beam(fit, prior, dispersion, end_delay))

    def _select_priors(
        self, fit: Fit, dispersion: Dispersion, end_delay: float | None, *released: Dimension
    ) -> list[BeamPrior]:
        """The beam priors that are consistent with this dispersion and far end."""
        priors = dict.fromkeys([*self.priors, *self._list_released_priors(fit, *released)])
        return [
            prior
            for prior in priors
            if moves.estimate_speed(prior, dispersion, end_delay)[1] < THRESHOLDS.evidence_window
        ]

    def _list_released_priors(self, fit: Fit, *dimensions: Dimension) -> list[BeamPrior]:
        stated = (name for name in dimensions if getattr(self.stated, f"{name}_mm") is not None)
        return [replace(fit.hypothesis.prior, released=name) for name in stated]


def _locate_clay_echo(fit: Fit) -> float:
    """Metres from the centroid of the far end's A0 echoes to the end itself."""
    end, clay = (
        fit.hypothesis.values[SLICES[name]].view(complex) for name in ("far_a0", "far_a0_clay")
    )
    return float(np.average([0, *CLAY_FRONTS], weights=abs(np.append(end, clay)) ** 2))


def _is_strained(fit: Fit) -> bool:
    """Whether the fit is poor, or has had to move a stated value far."""
    return (
        fit.hypothesis.prior.released is not None
        or fit.misfit > THRESHOLDS.suspect_misfit
        or compute_tension(fit, *fit.hypothesis.prior.normals) > THRESHOLDS.max_prior_tension
    )


def compute_tension(fit: Fit, *names: str) -> float:
    """The distance of these fitted values of the beam from the stated ones, in prior deviations."""
    tensions = (
        (fit.hypothesis.values[INDEX[name]] - mean) / deviation
        for name, (mean, deviation) in fit.hypothesis.prior.normals.items()
        if name in names and (name != "log_length" or fit.observation.stated.length_mm)
    )
    return math.hypot(*tensions)
