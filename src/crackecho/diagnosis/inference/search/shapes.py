"""Matching a grid of damage shapes against one echo, to start fits near their optima."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from crackecho.diagnosis.inference.damage_kinds import (
    ANY_CUT_WIDTH,
    DamageKind,
    build_section,
)
from crackecho.diagnosis.inference.fitting import Fit
from crackecho.diagnosis.inference.hypothesis import Hypothesis
from crackecho.diagnosis.inference.parameters import DEFECT, get_defect_index
from crackecho.diagnosis.inference.search.matched_filter import (
    CONVERTED_AMPLITUDE,
    Dispersion,
    build_templates,
    find_peaks,
)
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.waves.matrices import compute_phasor
from crackecho.waves.tables.storage import A0, S0

_NODE_COUNT = 22  # frequencies; scattering is smooth enough between them for a starting point
_SIZE_LOGITS = np.linspace(-3.2, 2.4, 25)
_EXTENT_STEP = 0.25  # thicknesses; the echoes of a patch's two edges turn by up to a radian in it
_MAX_EXTENT_COUNT = 40
_SHIFTS = np.linspace(-0.3, 0.3, 17)  # bursts of delay
_AMPLITUDE_ERROR = 0.08  # from loss and from shadowing by defects that are not yet fitted


@dataclass(frozen=True, eq=False)
class ShapeGrid:
    """`reflections` is (leaving, arriving, sizes × extents, frequency nodes)."""

    kind: DamageKind
    sizes: np.ndarray
    extents: np.ndarray
    reflections: np.ndarray


class ShapeMatch(NamedTuple):
    score: float
    kind: DamageKind
    hypothesis: Hypothesis


def tabulate_shapes(fit: Fit, kinds: Sequence[DamageKind]) -> list[ShapeGrid]:
    """For the beam of `fit`, with one grid for each kind of damage."""
    hypothesis, frequencies = fit.hypothesis, fit.observation.frequencies
    thickness, (transit, width, poisson) = hypothesis.get_dimension("thickness"), hypothesis.beam
    nodes = np.linspace(frequencies[0], frequencies[-1], _NODE_COUNT)
    grids = []
    for kind in kinds:
        sizes, extents = _SIZE_LOGITS, np.zeros(1)
        if kind.extent_range == ANY_CUT_WIDTH:
            extents = np.array([-1.4, 0.3, 1.8])
        if kind.name == "thinning":
            longest = kind.extent_range[1]
            step = max(_EXTENT_STEP * thickness, longest / _MAX_EXTENT_COUNT)
            lengths, sizes = np.arange(thickness + step / 2, longest, step), sizes[::2]
            extents = np.log(np.log(lengths / thickness) / np.log(longest / lengths))
        if not len(extents):
            continue
        lengths = np.exp([kind.decode_extent(logit, thickness)[0] for logit in extents])
        size, length = map(np.ravel, np.meshgrid(kind.decode_size(sizes), lengths, indexing="ij"))
        section = build_section(nodes, np.full(len(size), transit), width, poisson)
        grids.append(
            ShapeGrid(kind, sizes, extents, kind.model(section, size, length).left_reflection)
        )
    return grids


def match_shapes(
    fit: Fit, grids: Sequence[ShapeGrid], location: float, replaced: Sequence[int] = ()
) -> list[ShapeMatch]:
    """Hypotheses with a defect near `location` instead of the `replaced` ones, best first.

    Each has a score: its gain in log posterior density, judged by the A0 echo alone, with all other
    parameters free to first order.
    """
    base, operator = fit.hypothesis, fit.observation.operator
    echoes = np.zeros((2, 2, len(fit.residual)), np.complex64)
    for defect in sorted(replaced, reverse=True):
        phases = [fit.hypothesis.get_defect_value(defect, f"{mode}_phase") for mode in ("a0", "s0")]
        gauge = np.exp(1j * np.add.outer(phases, phases))[..., None]
        paths = _compute_paths(fit, fit.hypothesis.locations[defect])
        echoes += (gauge * paths * fit.response.reflections[defect]) @ operator
        base = base.remove_defect(defect)
    fixed = [get_defect_index(defect, name) for defect in replaced for name in DEFECT]
    precision = fit.compute_precision(fixed) if fixed else fit.precision
    direct = fit.innovations + precision @ echoes[A0, A0]
    # The echo that comes by way of S0 may be the stronger one, and is marginalised too.
    delay = fit.compute_delay(np.array([location]))
    template = build_templates(fit, Dispersion.from_fit(fit), delay)[S0, 0]
    weighted = precision @ template
    variance = 1 / (np.vdot(template, weighted).real + CONVERTED_AMPLITUDE**-2)
    direct -= weighted * (variance * np.vdot(template, direct))
    precision = precision - variance * np.outer(weighted, weighted.conj())
    converted = fit.innovations + fit.weights * (echoes[A0, S0] + echoes[S0, A0])

    paths, interpolation = _compute_paths(fit, location), _build_interpolation(len(operator))
    burst_length = fit.observation.burst_duration * fit.response.group_velocity / 2
    nearest = float(fit.compute_location(THRESHOLDS.resolution * fit.observation.burst_duration))
    locations = np.maximum(location + _SHIFTS * burst_length, nearest)
    turns = np.outer(2 * (locations - location), fit.response.wavenumbers[A0]).astype(np.complex64)
    templates = (compute_phasor(turns) * paths[A0, A0])[:, None] * interpolation @ operator
    correlators, grams = templates @ direct.conj(), templates.conj() @ precision @ templates.mT
    stiffness = 0.5 / _AMPLITUDE_ERROR**2

    matches = []
    for grid in grids:
        reflections = grid.reflections[A0, A0]
        correlations = correlators @ reflections.T
        energies = (reflections.conj() @ grams * reflections).sum(-1).real
        gains = (abs(correlations) + stiffness) ** 2 / (abs(energies) + stiffness) - stiffness
        scores = gains.max(axis=0).reshape(len(grid.sizes), -1) + np.log(grid.kind.probability)
        scores -= (
            (grid.sizes[:, None] - DEFECT["size"].mean) / DEFECT["size"].deviations[0]
        ) ** 2 / 2
        peaks = find_peaks(scores, 2 + len(grid.extents) // 8)
        if grid.kind.name == "notch":
            peaks = _include_other_depth(peaks, abs(energies[0]).reshape(scores.shape))
        for size, extent in peaks:
            shape = size * len(grid.extents) + extent
            shift = gains[:, shape].argmax()
            a0_phase = -np.angle(correlations[shift, shape]) / 2
            spectra = paths * (grid.reflections[:, :, shape] @ interpolation)
            conversion = np.vdot(converted, (spectra[A0, S0] + spectra[S0, A0]) @ operator)
            hypothesis = base.add_defect(
                grid.kind,
                locations[shift],
                size=grid.sizes[size],
                extent=grid.extents[extent],
                a0_phase=a0_phase,
                s0_phase=-np.angle(conversion) - a0_phase,
            )
            matches.append(ShapeMatch(float(scores[size, extent]), grid.kind, hypothesis))
    return sorted(matches, key=lambda match: -match.score)


def _include_other_depth(
    peaks: list[tuple[int, int]], energies: np.ndarray
) -> list[tuple[int, int]]:
    """The best peak, and one on the other side of the depth that echoes most, if there is any.

    Failing another peak there, it is the depth whose echo has the same energy (sizes, extents).
    """
    size, extent = peaks[0]
    is_deep = np.arange(len(energies)) > energies[:, extent].argmax()
    others = np.flatnonzero(is_deep != is_deep[size])
    gaps = abs(energies[others, extent] - energies[size, extent])
    mirrored = [(int(index), extent) for index in others[np.argsort(gaps)[:1]]]
    return [peaks[0], *[*(peak for peak in peaks if peak[0] in others), *mirrored][:1]]


@cache
def _build_interpolation(frequency_count: int) -> np.ndarray:
    """Linear weights (nodes, frequencies)."""
    positions = np.linspace(0, _NODE_COUNT - 1, frequency_count)
    return np.maximum(1 - abs(positions - np.arange(_NODE_COUNT)[:, None]), 0).astype(np.complex64)


def _compute_paths(fit: Fit, location: float) -> np.ndarray:
    """The spectrum (leaving, arriving, frequencies) per unit reflection at `location`."""
    response, locations = fit.response, fit.hypothesis.locations
    span = int(np.searchsorted(locations, location))
    stop = np.append(locations, fit.hypothesis.get_dimension("length"))[span]
    transfer = compute_phasor(response.wavenumbers * np.float32(location - stop))
    incident = response.pulse * response.incident[span] * transfer
    return (response.adjoint[span] * transfer)[:, None] * incident
