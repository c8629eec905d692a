"""The forward model of a batch of hypotheses, with true carrier phases, and its Jacobian.

Every matrix is symmetric, so the adjoint field is the sensor's field as a source, and one solve
gives both. An axis of length 2 holds these two problems. Elements are numbered as in a hypothesis:
the transducers, then the reflectors.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crackecho.diagnosis.coherent.hypothesis import (
    INDEX,
    LOCATION,
    REFLECTOR_SIZE,
    RIG_SIZE,
    SIZE,
    SLICES,
    Hypothesis,
    Term,
    get_entry,
)
from crackecho.diagnosis.coherent.model import Model
from crackecho.waves.boundaries import Boundary
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.matrices import compute_phasor
from crackecho.waves.propagation import Chain, solve_amplitudes
from crackecho.waves.transducers import Transducer
from crackecho.waves.wafers.two_mode import BESIDE, extract_scattering

_TRANSDUCERS, _ENDS = ("source", "sensor"), ("near", "far")
_THIRD = slice(2, None)  # the mode after A0 and S0, if there is one


@dataclass(frozen=True, eq=False)
class Response:
    """Each array has the hypotheses on its first axis.

    `samples` are the model's, and `jacobian` (entries, samples) is complex. `positions` are the
    ends and the elements in order. `rightward` and `leftward` (spans, modes, 2, frequencies) are
    the waves that enter each span at its start and at its stop.
    """

    samples: np.ndarray
    jacobian: np.ndarray
    pulse: np.ndarray
    transfer: np.ndarray
    wavenumbers: np.ndarray
    positions: np.ndarray
    rightward: np.ndarray
    leftward: np.ndarray

    def select_row(self, row: int) -> Response:
        return Response(*(array[row].copy() for array in vars(self).values()))


def compute_response(
    model: Model, hypotheses: Sequence[Hypothesis], values: np.ndarray
) -> Response:
    """`values` is (hypotheses, entries). All hypotheses have equally many reflectors."""
    first_complex = get_entry(len(hypotheses[0].kinds))
    filters, gains, ends = _expand_terms(model, values[:, first_complex:])
    solution = _Solution(model, hypotheses, values, gains, ends)
    delay, gain = (values[:, SLICES[name]].astype(np.float32) for name in ("delay", "gain"))
    drive = model.drive * compute_phasor(delay * model.offsets + 1j * gain.view(np.complex64))
    pulse = drive * filters["pulse"]
    spectrum = pulse * solution.transfer + drive * filters["crosstalk"]

    columns = solution.differentiate_real_entries() * pulse[:, None]
    columns[:, INDEX["delay"]] = -1j * model.offsets * spectrum
    columns[:, SLICES["gain"]] = spectrum[:, None] * np.array([[1], [1j]], np.complex64)
    by_filter = {"pulse": drive * solution.transfer, "crosstalk": drive}
    by_term = [
        by_filter[term.target]
        if term.target in by_filter
        else pulse * solution.differentiate_term(term)
        for term in model.terms
    ]
    by_coefficient = [
        item[:, None] * term.basis for item, term in zip(by_term, model.terms, strict=True)
    ]
    operator = model.observation.operator
    jacobian = np.empty((*values.shape, operator.shape[1]), np.complex64)
    jacobian[:, :first_complex] = columns @ operator
    jacobian[:, first_complex::2] = np.concatenate(by_coefficient, axis=1) @ operator
    jacobian[:, first_complex + 1 :: 2] = 1j * jacobian[:, first_complex::2]
    return Response(
        jacobian[:, INDEX["gain"]].copy(),
        jacobian,
        pulse,
        solution.transfer,
        solution.wavenumbers,
        solution.stations,
        solution.rightward,
        solution.leftward,
    )


class _Solution:
    """Both problems' waves, and the `transfer` function from the source to the sensor.

    Arrays have the hypotheses first. `at_stop` and `at_start` are the waves that reach each span's
    ends, `arriving` those that reach each element's ports, and `opposite` those that reach each
    transducer from the other one. `slots` are the elements' ranks along the beam.
    """

    def __init__(
        self,
        model: Model,
        hypotheses: Sequence[Hypothesis],
        values: np.ndarray,
        gains: np.ndarray,
        ends: np.ndarray,
    ) -> None:
        self.model, self.rows = model, np.arange(len(values))[:, None]
        self.transducers = [0, len(model.transducers) - 1]
        change = np.tensordot(
            values[:, : INDEX["length"]].astype(np.float32), model.wavenumber_bases, 1
        )
        self.wavenumbers, third = model.wavenumbers + change, model.wavenumbers[_THIRD]
        # A squared wavenumber is linear in the parameters even at its cut-on.
        self.wavenumbers[:, _THIRD] = -1j * np.sqrt(-third * (third + 2 * change[:, _THIRD]))
        positions, self.is_wafer, self.elements = _build_elements(model, hypotheses, values)
        self.plain_weights = self.elements[:, :, :, -1, :-1][:, self.transducers]
        self.port_gains = np.tile(gains, (1, 1, 2, 1))
        weights = self.plain_weights[:, :, 0] * self.port_gains
        order, length = positions.argsort(axis=1), model.length + values[:, SLICES["length"]]
        self.stations = np.hstack([0 * length, positions[self.rows, order], length])
        self.slots = order.argsort(axis=1)

        matrices = self.elements[self.rows, order, 0].transpose(1, 2, 3, 0, 4)[:, :, :, None]
        scatterers = [
            Scatterer(location[:, None], extract_scattering(ports))
            for location, ports in zip(self.stations.T[1:-1], matrices, strict=True)
        ]
        near, far = Boundary(0.0, ends[0, :, :, None]), Boundary(length, ends[1, :, :, None])
        chain = Chain(self.wavenumbers.swapaxes(0, 1)[:, None], scatterers, near, far)
        to_left, to_right = np.split(weights.transpose(2, 1, 0, 3), 2)
        origins = positions.T[self.transducers, :, None]
        sources = (
            Transducer(origins - BESIDE, None, to_left),
            Transducer(origins + BESIDE, to_right),
        )
        field = solve_amplitudes(chain, sources)
        by_span = field.arriving_stop, field.arriving_start, field.leaving_start, field.leaving_stop
        self.at_stop, self.at_start, self.rightward, self.leftward = (
            np.array(waves).transpose(3, 0, 1, 2, 4) for waves in by_span
        )
        for problem, slot in enumerate(self.slots.T[self.transducers]):
            self.leftward[self.rows[:, 0], slot, :, problem] += to_left[:, problem].swapaxes(0, 1)
            self.rightward[self.rows[:, 0], slot + 1, :, problem] += to_right[:, problem].swapaxes(
                0, 1
            )
        sides = self.at_stop[self.rows, self.slots], self.at_start[self.rows, self.slots + 1]
        self.arriving = np.concatenate(sides, axis=2)
        self.opposite = self.arriving[:, self.transducers, :, [1, 0]].swapaxes(0, 1)
        self.transfer = (weights[:, 1] * self.opposite[:, 1]).sum(1)

    def differentiate_real_entries(self) -> np.ndarray:
        """(hypotheses, entries, frequencies): of `transfer`, up to the first complex entry."""
        model, first_reflector, (count, size) = (
            self.model,
            len(self.model.transducers),
            self.transfer.shape,
        )
        columns = np.zeros(
            (count, get_entry(self.slots.shape[1] - first_reflector), size), np.complex64
        )
        by_phase = -1j * (self.rightward * self.at_start[:, :, :, ::-1]).sum(3)
        lengths = np.diff(self.stations).astype(np.float32)
        by_wavenumber = (by_phase * lengths[..., None, None]).sum(1)
        by_wavenumber[:, _THIRD] *= model.wavenumbers[_THIRD] / self.wavenumbers[:, _THIRD]
        columns[:, : INDEX["length"]] = (by_wavenumber[:, None] * model.wavenumber_bases).sum(2)
        by_span = (by_phase * self.wavenumbers[:, None]).sum(2)
        columns[:, INDEX["length"]] = by_span[:, -1]
        by_position = by_span[self.rows, self.slots] - by_span[self.rows, self.slots + 1]

        scattered = (self.elements[:, :, 1:, :-1, :-1] * self.arriving[:, :, None, None, :, 0]).sum(
            4
        )
        by_shape = (scattered * self.arriving[:, :, None, :, 1]).sum(3)
        by_weights = self.plain_weights[:, :, 1:] * (self.opposite * self.port_gains)[:, :, None]
        for problem, element in enumerate(self.transducers):
            by_shape[:, element] += by_weights[:, problem].sum(2)
        shared = [INDEX["wafer_thickness"], INDEX["wafer_stiffness"]]
        columns[:, shared] = (by_shape * self.is_wafer[..., None, None]).sum(1)
        by_shape[self.is_wafer, 1] = 0
        blocks = np.concatenate([by_position[:, :, None], by_shape], axis=2)
        columns[:, SLICES["positions"]][:, :first_reflector] = blocks[:, :first_reflector, LOCATION]
        columns[:, SLICES["wafer_differences"]][:, :first_reflector] = blocks[
            :, :first_reflector, SIZE
        ]
        columns[:, RIG_SIZE:] = blocks[:, first_reflector:].reshape(count, -1, size)
        return columns

    def differentiate_term(self, term: Term) -> np.ndarray:
        """(hypotheses, frequencies): of `transfer`, by a transducer's or an end's function."""
        if term.target in _TRANSDUCERS:
            problem = _TRANSDUCERS.index(term.target)
            ports = slice(term.modes[0], None, len(self.model.wavenumbers))
            return (
                self.plain_weights[:, problem, 0, ports] * self.opposite[:, problem, ports]
            ).sum(1)
        waves = self.at_start[:, 0] if term.target == "near" else self.at_stop[:, -1]
        pairs = {term.modes, term.modes[::-1]}
        return np.sum([waves[:, i, 0] * waves[:, j, 1] for i, j in pairs], axis=0)


def _expand_terms(
    model: Model, entries: np.ndarray
) -> tuple[dict[str, np.ndarray], np.ndarray, np.ndarray]:
    """The pulse's and the crosstalk's filters, the transducers' gains and the ends' matrices.

    The gains are (hypotheses, 2, modes, frequencies), and the matrices (2, modes, modes, ...).
    """
    coefficients = entries.astype(np.float32).view(np.complex64)
    mode_count, size = model.wavenumbers.shape
    gains = np.ones((len(entries), 2, mode_count, size), np.complex64)
    ends = np.zeros((2, mode_count, mode_count, len(entries), size), np.complex64)
    filters: dict[str, np.ndarray] = {}
    for term in model.terms:
        function, coefficients = (
            coefficients[:, : len(term.basis)] @ term.basis,
            coefficients[:, len(term.basis) :],
        )
        if term.target in _TRANSDUCERS:
            gains[:, _TRANSDUCERS.index(term.target), term.modes[0]] = function
        elif term.target in _ENDS:
            end = ends[_ENDS.index(term.target)]
            end[term.modes] = end[term.modes[::-1]] = function
        else:
            filters[term.target] = function
    return filters, gains, ends


def _build_elements(
    model: Model, hypotheses: Sequence[Hypothesis], values: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Their positions, a mask of those that are no damage, and their ports with two slopes."""
    count, stop = len(model.transducers), get_entry(len(hypotheses[0].kinds))
    blocks = values[:, RIG_SIZE:stop].reshape(len(values), -1, REFLECTOR_SIZE)
    shifts, differences = (
        values[:, SLICES[name]][:, :count] for name in ("positions", "wafer_differences")
    )
    positions = np.hstack([model.transducers + shifts, blocks[..., LOCATION]])
    thickness = values[:, SLICES["wafer_thickness"]] + np.hstack([differences, blocks[..., SIZE]])
    names = np.array(
        [
            ["source at end" if item.free_ends[0] else "source", item.sensor][:count]
            + ["damage" if kind.damage else "wafer" for kind in item.kinds]
            for item in hypotheses
        ]
    )
    mode_count, size = model.wavenumbers.shape
    elements = np.empty((*names.shape, 3, *[2 * mode_count + 1] * 2, size), np.complex64)
    for name in np.unique(names):
        rows, columns = np.nonzero(names == name)
        if name == "damage":
            kinds = [
                hypotheses[row].kinds[index]
                for row, index in zip(rows, columns - count, strict=True)
            ]
            elements[rows, columns] = model.interpolate_defects(
                kinds, blocks[rows, columns - count], values[rows, INDEX["speed"]]
            )
        else:
            elements[rows, columns] = model.interpolate_transducers(
                name, thickness[rows, columns], values[rows, INDEX["wafer_stiffness"]]
            )
    return positions, names != "damage", elements
