"""Best-first search over hypotheses, with the moves of `proposals`.

The best fit is extended while its residual holds an echo. It is then varied, so that every
explanation with any posterior weight is among the results.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from itertools import islice

import numpy as np

from crackecho.diagnosis.inference.fitting import Fit, Fitter
from crackecho.diagnosis.inference.hypothesis import (
    Hypothesis,
)
from crackecho.diagnosis.inference.network import NetworkEstimate
from crackecho.diagnosis.inference.parameters import INDEX, get_defect_index
from crackecho.diagnosis.inference.search.proposals import Proposer
from crackecho.diagnosis.preprocessing.observation import Observation
from crackecho.diagnosis.thresholds import THRESHOLDS


def search_hypotheses(
    observation: Observation,
    estimate: NetworkEstimate | None = None,
    permanent: Hypothesis | None = None,
) -> list[Fit]:
    """Distinct fits in order of evidence. `permanent` is the fit of a baseline, if there is one."""
    fitter = Fitter(observation)
    max_count = THRESHOLDS.max_defect_count + (len(permanent.kinds) if permanent else 0)
    search = _Search(Proposer(fitter, None, estimate, max_count))
    fits = search.run(permanent)
    if _is_doubtful(fits[0]):
        restart = _Search(Proposer(fitter, None, estimate, max_count, restart=True))
        search.fits = _merge_fits(fits + restart.run(permanent))
        fits = search.expand_fits()
    is_suspect = fits[0].misfit > THRESHOLDS.suspect_misfit or fits[0].hypothesis.prior.released
    if is_suspect and observation.stated.thickness_mm:
        # A wrong thickness can put every echo out of a fit's reach.
        fits = _merge_fits(
            fits + _Search(Proposer(fitter, "thickness", estimate, max_count)).run(permanent)
        )
    return fits


class _Search:
    def __init__(self, proposer: Proposer) -> None:
        self.proposer, self.fits = proposer, [proposer.root]
        self.extended: list[Fit] = []
        self.varied: list[Fit] = []

    def run(self, permanent: Hypothesis | None) -> list[Fit]:
        proposer = self.proposer
        self.extended.append(proposer.root)
        first = (
            proposer.propose_beams()
            if proposer.dispersions
            else proposer.propose_extensions(proposer.root)
        )
        self._add_fits([*first, *proposer.propose_absorbed_defects()])
        if permanent:
            self._add_fits([permanent])
        return self.expand_fits()

    def expand_fits(self) -> list[Fit]:
        extended, varied = self.extended, self.varied
        for _ in range(THRESHOLDS.max_expansion_count):
            contenders = self._list_contenders()
            # A flexible model, an unknown reflector or an early end, can outrank a shape that is
            # nearly right. So the best fit without either is varied too.
            leaders = [self.fits[0], *islice(filter(_is_specific, contenders), 1)]
            to_vary = next((fit for fit in leaders if not _has_peer(fit, varied)), None)
            to_extend = next((fit for fit in contenders if not _has_peer(fit, extended)), None)
            # A further defect could patch a wrong shape, so shapes are settled first.
            if to_vary and (to_vary.hypothesis.kinds or not to_extend):
                varied.append(to_vary)
                self._add_fits(self.proposer.propose_variations(to_vary))
            elif to_extend:
                extended.append(to_extend)
                self._add_fits(self.proposer.propose_extensions(to_extend))
            else:
                break
        best = self.fits[0].hypothesis
        if best.prior.released:  # It may lead only because it has had more steps.
            self._add_fits([replace(best, prior=replace(best.prior, released=None))])
        return self.fits

    def _add_fits(self, hypotheses: Iterable[Hypothesis]) -> None:
        fits = self.proposer.fitter.fit_hypotheses(list(hypotheses), self.fits[0].evidence)
        self.fits = _merge_fits(self.fits + fits)

    def _list_contenders(self) -> list[Fit]:
        """The fits near the best; unless that is simple and good, the best simpler ones too."""
        best = self.fits[0]
        (count, all_notches), has_misfit = _get_lineage(best), best.misfit > THRESHOLDS.close_misfit
        simpler = []
        if has_misfit or count > 1 or not all_notches:
            leaders = {
                (*_get_lineage(fit), fit.hypothesis.prior.metal): fit
                for fit in reversed(self.fits)
                if fit.hypothesis.prior.released == self.proposer.priors[0].released
            }
            simpler = [
                fit for lineage, fit in leaders.items() if lineage[0] < count + 2 * has_misfit
            ]
        simpler += islice(filter(_is_specific, self.fits), 1)
        floor = best.evidence - THRESHOLDS.evidence_window
        return [fit for fit in self.fits if fit.evidence > floor or fit in simpler]


def _is_doubtful(fit: Fit) -> bool:
    """Whether it may be a local optimum, in which a flexible shape or the rig mimics an echo."""
    is_flexible = any(kind.name in ("thinning", "unknown") for kind in fit.hypothesis.kinds)
    return fit.misfit > THRESHOLDS.close_misfit or is_flexible or len(fit.hypothesis.kinds) > 1


def _merge_fits(fits: list[Fit]) -> list[Fit]:
    """One fit of each optimum, so that none counts twice in the posterior.

    A defect that merges with another, the direct pulse or the end only patches it, and is dropped.
    """
    kept: list[Fit] = []
    alike: defaultdict[tuple, list[Fit]] = defaultdict(list)
    for fit in sorted(fits, key=lambda fit: -fit.evidence):
        others = alike[fit.hypothesis.kinds, fit.hypothesis.prior]
        if any(_is_superseded(fit, other) for other in others[:1]):
            continue
        positions = np.append(fit.hypothesis.locations, fit.hypothesis.get_dimension("length"))
        gaps = np.diff(fit.compute_delay(positions), prepend=0) / fit.observation.burst_duration
        is_resolved = not fit.hypothesis.kinds or (gaps > THRESHOLDS.resolution).all()
        if is_resolved and not any(_is_same(fit, other) for other in others):
            kept.append(fit)
            others.append(fit)
    return kept


def _is_superseded(fit: Fit, leader: Fit) -> bool:
    """Whether it is too far behind the `leader` of its kinds and prior to be worth its memory."""
    is_behind = fit.evidence < leader.evidence - 4 * THRESHOLDS.evidence_window
    return is_behind and fit.hypothesis.ends_early == leader.hypothesis.ends_early


def _has_peer(fit: Fit, others: list[Fit]) -> bool:
    """Whether one of `others` has like reflectors at the same delays, and is not clearly worse."""
    delays, resolution = _list_delays(fit), THRESHOLDS.resolution * fit.observation.burst_duration
    return any(
        _get_lineage(other) == _get_lineage(fit)
        and other.evidence > fit.evidence - THRESHOLDS.evidence_window
        and np.allclose(_list_delays(other), delays, rtol=0, atol=resolution)
        for other in others
    )


def _get_lineage(fit: Fit) -> tuple[int, bool]:
    """The number of defects, and whether all are notches, which cannot mimic several echoes."""
    kinds = fit.hypothesis.kinds
    return len(kinds), all(kind.name == "notch" for kind in kinds)


def _is_specific(fit: Fit) -> bool:
    has_known_kinds = all(kind.name != "unknown" for kind in fit.hypothesis.kinds)
    return has_known_kinds and not fit.hypothesis.ends_early


def _list_delays(fit: Fit) -> np.ndarray:
    return np.append(fit.compute_delay(fit.hypothesis.locations), fit.end_delay or 0)


def _is_same(fit: Fit, other: Fit) -> bool:
    """Whether `fit` lies within a standard deviation of `other` in all that is reported."""
    first, second = fit.hypothesis, other.hypothesis
    entries = [INDEX["log_length"]] + [
        get_defect_index(defect, name)
        for defect in range(len(first.kinds))
        for name in ("log_location", "size", "extent")
    ]
    gaps = first.values[entries] - second.values[entries]
    return bool(np.all(gaps**2 < other.covariance[entries, entries]))
