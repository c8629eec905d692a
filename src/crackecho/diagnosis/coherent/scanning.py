"""Grids that start fits near their optima: over the speed and delay, and over a reflector."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crackecho.diagnosis.coherent.fitting import Fit, Fitter
from crackecho.diagnosis.coherent.hypothesis import INDEX, LOCATION, SLICES, Hypothesis, Kind
from crackecho.diagnosis.coherent.model import Model, compute_max_flight
from crackecho.diagnosis.coherent.response import Response, compute_response
from crackecho.diagnosis.inference.damage_kinds import DamageKind, list_damage_kinds
from crackecho.diagnosis.inference.search.matched_filter import find_peaks
from crackecho.waves.matrices import compute_phasor
from crackecho.waves.tables.storage import A0
from crackecho.waves.wafers.two_mode import extract_scattering

_PHASE_STEP = 0.8  # radians by which an A0 echo turns between grid points
_DELAY_STEP = 0.12  # bursts
_ENERGY_STRIDE = 24  # locations; a template's energy varies slowly along the beam
_NOTCH_SIZES = np.array([-2.6, -2, -1.4, -0.8, -0.2, 0.5])  # logits
_OTHER_SIZES = np.array([-1.6, -0.7, 0.1, 0.8])
_THINNING_STEP = 1.5  # radians of A0's round trip between the lengths of patches
_REPLACEMENT_REACH = 0.035  # metres; half the longest patch, and more


class Counts(NamedTuple):
    """How many reflectors of each kind a scan proposes."""

    wafer: int
    notch: int
    thinning: int
    through: int


class Shape(NamedTuple):
    kind: Kind
    size: float
    extent: float


def scan_speeds(fitter: Fitter, root: Hypothesis, count: int) -> list[Hypothesis]:
    """The `count` best variants of `root` in speed, delay and gain."""
    model = fitter.model
    entry = INDEX["stretch" if fitter.baseline else "speed"]
    deviation, path = root.deviations[entry], model.length * (2 if root.free_ends[1] else 0.7)
    step = _PHASE_STEP / (path * model.slopes[A0, model.carrier].real)
    reach = int(3 * np.hypot(deviation, root.deviations[INDEX["thickness"]]) / step) + 1
    speeds = step * np.arange(-reach, reach + 1)
    variants = [root.shift_value(entry, speed) for speed in speeds]
    values = np.array([item.values for item in variants])
    values[:, INDEX["delay"] : INDEX["gain"] + 2] = 0
    response = compute_response(model, variants, values)
    flight = compute_max_flight(model.stated) / model.stated.burst.duration
    delays = np.arange(-flight - 0.5, 0.5, _DELAY_STEP, dtype=np.float32)
    shifts = compute_phasor(delays[:, None] * model.offsets)
    samples = (response.pulse * response.transfer)[:, None] * shifts @ model.observation.operator
    weights = fitter.weights
    correlations = samples.conj() @ (fitter.samples * weights)
    energies = abs(samples) ** 2 @ weights
    if not energies.all():  # Between damped ends, nothing returns to a source that is the sensor.
        return []
    remaining = abs(fitter.samples) ** 2 @ weights - abs(correlations) ** 2 / energies
    scores = (
        -0.5 * np.count_nonzero(weights) * np.log(remaining)
        - (speeds[:, None] / deviation) ** 2 / 4
    )
    starts = []
    for row, column in find_peaks(scores, count):
        gain = np.log(correlations[row, column] / energies[row, column])
        values[row, INDEX["delay"] : INDEX["gain"] + 2] = delays[column], gain.real, gain.imag
        starts.append(replace(root, values=values[row].copy()))
    return starts


class ReflectorScanner:
    """Scores a grid of shapes at every location, to first order in their scattering."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.wavenumber = float(model.wavenumbers[A0, model.carrier].real)
        self.margin = margin = 2 * model.transducer_length
        step = _PHASE_STEP / (2 * self.wavenumber)
        self.locations = np.arange(max(margin, model.min_location), model.length - margin, step)
        self.shapes, tables = [], []
        kinds = list_damage_kinds(model.stated.slot_mm)
        self.notch = [kind for kind in kinds if kind.name == "notch"][-1]  # of the widest prior
        for damage in kinds:
            sizes, extents = self._list_shapes(damage)
            if not len(sizes):
                continue
            for is_bottom in (False, True)[: 1 + Kind(damage).has_face]:
                kind = Kind(damage, is_bottom)
                self.shapes += [Shape(kind, *item) for item in zip(sizes, extents, strict=True)]
                tables.append(model.tabulate_shapes(kind, sizes, extents))
        self._changes = flatten_matrices(np.concatenate(tables))
        self.shapes.append(Shape(Kind(), 0, 0))
        self._groups = np.array([Counts._fields.index(shape.kind.name) for shape in self.shapes])

    def _list_shapes(self, damage: DamageKind) -> tuple[np.ndarray, np.ndarray]:
        """Logits of the size and the extent."""
        sizes, extents = _OTHER_SIZES, np.zeros(1)
        if damage is self.notch:
            sizes, extents = _NOTCH_SIZES, np.array([0.5])
        elif damage.name == "thinning":
            thickness, longest = self.model.beam.thickness, damage.extent_range[1]
            step = _THINNING_STEP / self.wavenumber
            lengths = np.arange(thickness + step / 2, longest, step)
            extents = np.log(np.log(lengths / thickness) / np.log(longest / lengths))
        elif damage.name != "through":
            sizes = sizes[:0]
        size, extent = np.meshgrid(sizes, extents)
        return size.ravel(), extent.ravel()

    def compute_energies(self, fit: Fit, paths: np.ndarray, changes: np.ndarray) -> np.ndarray:
        """`Fit.compute_energies` (locations, shapes) for `changes` from `flatten_matrices`."""
        spectra = (paths.transpose(2, 0, 1) @ changes.T).reshape(paths.shape[-1], -1)
        templates = spectra.T @ self.model.observation.operator
        return fit.compute_energies(templates).reshape(len(paths), -1)

    def propose_additions(self, fit: Fit, counts: Counts) -> list[tuple[float, Hypothesis]]:
        """The best hypotheses with one more reflector, and their gains in log likelihood."""
        locations = self._select_locations(fit.response.positions)
        paths = compute_paths(fit.response, locations)
        return self._select_shapes(fit, paths, locations, counts, _ENERGY_STRIDE)

    def propose_replacements(
        self, fit: Fit, indices: Sequence[int], counts: Counts, is_local: bool = True
    ) -> list[Hypothesis]:
        """One reflector instead of the neighbouring ones at `indices`, near them if `is_local`.

        It is scored in the waves that reach those, which already have about the right delays.
        """
        response, without = fit.response, fit.hypothesis
        old = np.sort(without.reflectors[indices, LOCATION])
        first, last = np.searchsorted(response.positions, old[[0, -1]])
        locations = self._select_locations(response.positions[[first - 1, last + 1]])
        if is_local:
            locations = locations[abs(locations[:, None] - old).min(axis=1) < _REPLACEMENT_REACH]
        if last - first >= len(indices) or not len(locations):
            return []
        for index in sorted(indices, reverse=True):
            without = without.remove_reflector(index)
        from_left, to_left = _propagate_waves(response, old[:1], first - 1, first - 1)
        to_right, from_right = _propagate_waves(response, old[:1], last, last)
        scattered = from_left[:, :, 1] * (to_left - from_right)[:, :, 0]
        scattered += from_right[:, :, 1] * (to_right - from_left)[:, :, 0]
        echo = (response.pulse * scattered.sum((0, 1))) @ self.model.observation.operator
        fixed = np.zeros_like(fit.covariance)
        parent = replace(fit, hypothesis=without, residual=fit.residual + echo, covariance=fixed)
        paths = compute_paths(response, locations, (first - 1, last))
        stride = 1 if is_local else _ENERGY_STRIDE
        return [item for _, item in self._select_shapes(parent, paths, locations, counts, stride)]

    def _select_locations(self, positions: np.ndarray) -> np.ndarray:
        """The grid points between the first and the last of `positions`, and clear of them all."""
        is_inside = (self.locations > positions[0]) & (self.locations < positions[-1])
        is_clear = abs(self.locations[:, None] - positions).min(axis=1) > self.margin
        return self.locations[is_inside & is_clear]

    def _select_shapes(
        self, fit: Fit, paths: np.ndarray, locations: np.ndarray, counts: Counts, stride: int
    ) -> list[tuple[float, Hypothesis]]:
        """Templates' energies are computed at every `stride`-th location."""
        values, model = fit.hypothesis.values, self.model
        rows, changes = np.flatnonzero(np.array(counts)[self._groups]), self._changes
        if counts.wafer:
            shared = (values[SLICES[name]] for name in ("wafer_thickness", "wafer_stiffness"))
            wafer = extract_scattering(model.interpolate_transducers("wafer", *shared)[0, 0])
            matrices = np.array([[wafer.left_reflection, wafer.leftward_transmission]])
            changes = np.concatenate([changes, flatten_matrices(matrices)])
        changes = changes[rows]
        back_projected = model.observation.operator @ (fit.residual.conj() * fit.weights)
        filters = (changes * back_projected).conj().reshape(len(changes), -1).view(np.float32)
        correlations = filters @ paths.reshape(len(paths), -1).view(np.float32).T
        sampled = slice(min(stride, len(paths)) // 2, None, stride)
        coarse = self.compute_energies(fit, paths[sampled], changes).T
        energies = np.array([np.interp(locations, locations[sampled], row) for row in coarse])
        # A shape's amplitude may be off by half, as the grid is coarse and the fit is biased.
        amplitudes = np.clip(correlations / (energies + 1e-9), 0.5, 1.5)
        gains, proposals = amplitudes * (2 * correlations - amplitudes * energies), []
        for group, count in enumerate(counts):
            masked = np.where((self._groups[rows] == group)[:, None], gains, -np.inf)
            for _, column in find_peaks(masked.max(axis=0)[None], count):
                row = masked[:, column].argmax()
                kind, size, extent = self.shapes[rows[row]]
                hypothesis = fit.hypothesis.add_reflector(
                    kind, locations[column], size, extent, model.length
                )
                proposals.append((float(gains[row, column]), hypothesis))
        return proposals


def compute_paths(
    response: Response, locations: np.ndarray, spans: tuple[int, int] | None = None
) -> np.ndarray:
    """(locations, entries, frequencies): the spectrum per unit of each entry of `flatten_matrices`.

    The rightward and leftward waves are those of `spans`, or by default of each location's span.
    """
    enclosing = np.searchsorted(response.positions, locations) - 1
    rightward, leftward = _propagate_waves(response, locations, *(spans or (enclosing, enclosing)))
    rightward[:, :, 0] *= response.pulse
    leftward[:, :, 0] *= response.pulse
    entries = np.transpose(np.triu_indices(len(response.wavenumbers)))
    paths = np.empty((len(locations), 2, len(entries), len(response.pulse)), np.complex64)
    for matrix, (first, second) in enumerate([(rightward, leftward), (leftward, rightward)]):
        for entry, (row, column) in enumerate(entries):
            paths[:, matrix, entry] = sum(
                rightward[:, i, 1] * first[:, j, 0] + leftward[:, i, 1] * second[:, j, 0]
                for i, j in {(row, column), (column, row)}
            )
    return paths.reshape(len(locations), -1, len(response.pulse))


def _propagate_waves(
    response: Response, locations: np.ndarray, left: int | np.ndarray, right: int | np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The rightward waves of the span `left`, and the leftward ones of `right`, at `locations`."""
    ahead, behind = (
        compute_phasor(distance.astype(np.float32)[:, None, None] * response.wavenumbers)
        for distance in (
            locations - response.positions[left],
            response.positions[right + 1] - locations,
        )
    )
    return response.rightward[left] * ahead[:, :, None], response.leftward[right] * behind[
        :, :, None
    ]


def flatten_matrices(matrices: np.ndarray) -> np.ndarray:
    """(shapes, entries, frequencies): the triangles of the reflection, and transmission less 1."""
    rows, columns = np.triu_indices(matrices.shape[2])
    changes = matrices[:, :, rows, columns]
    changes[:, 1, rows == columns] -= 1
    return changes.reshape(len(matrices), -1, matrices.shape[-1])
