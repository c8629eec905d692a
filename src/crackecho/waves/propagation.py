"""The propagation routine: exact multiple scattering along a uniform waveguide.

n scatterers divide the x axis into n + 1 spans. Span i lies to the left of scatterer i.

- Vectors are (modes, cases, frequencies) and matrices (leaving, arriving, cases, frequencies).
  The cases axis may have length 1. The dtype of the inputs, complex64 or complex128, is kept.
- A position is in metres, as a float or an array (cases, 1).
- A leftward wave is the mirror image, along x, of the rightward wave of the same amplitude.
- None stands for a vector or matrix that is identically zero.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crackecho.waves.boundaries import Boundary
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.matrices import (
    apply_matrix,
    compute_phasor,
    multiply_matrices,
    sum_round_trips,
)
from crackecho.waves.sections.base import Position
from crackecho.waves.transducers import Transducer

type ArrayOrZero = np.ndarray | None


@dataclass(eq=False)
class Span:
    """Uniform waveguide from `start` to `stop`. An endless side has None as its coordinate.

    `transfer` is exp(-i k (stop - start)). `stop_reflection` and `start_reflection` map the
    rightward wave at that coordinate to the leftward wave there, including all that lies to the
    right. `reverberation` sums the multiple reflections of a wave that enters at `start`.
    """

    start: Position | None
    stop: Position | None
    transfer: ArrayOrZero = None
    stop_reflection: ArrayOrZero = None
    start_reflection: ArrayOrZero = None
    reverberation: ArrayOrZero = None


class Chain:
    """A waveguide with its `scatterers`, in order of location, and its boundaries (None: endless).

    `wavenumbers` are in rad/m. The constructor does all the matrix algebra, in one sweep from
    right to left, so that each `solve_amplitudes` costs only matrix-vector products.
    """

    def __init__(
        self,
        wavenumbers: np.ndarray,
        scatterers: Sequence[Scatterer] = (),
        left: Boundary | None = None,
        right: Boundary | None = None,
    ) -> None:
        self.wavenumbers, self.scatterers = wavenumbers, scatterers
        self.left, self.right = left, right
        starts = [left.location if left else None, *(item.stop for item in scatterers)]
        stops = [*(item.start for item in scatterers), right.location if right else None]
        self.spans = [Span(*bounds) for bounds in zip(starts, stops, strict=True)]
        self.spans[-1].stop_reflection = right.reflection if right else None
        for index, span in reversed(list(enumerate(self.spans))):
            if span.start is not None and span.stop is not None:
                span.transfer = self.compute_transfer(span.stop - span.start)
                span.start_reflection = span.stop_reflection * span.transfer
                span.start_reflection *= span.transfer[:, None]
                reflector = self.get_left_reflector(index)
                assert reflector is not None, "a span with a start has a reflector there"
                span.reverberation = sum_round_trips(reflector, span.start_reflection)
            if index:
                scattering = scatterers[index - 1].scattering
                reflection = scattering.left_reflection
                if span.reverberation is not None and span.start_reflection is not None:
                    echo = multiply_matrices(span.reverberation, scattering.rightward_transmission)
                    echo = multiply_matrices(span.start_reflection, echo)
                    echo = multiply_matrices(scattering.leftward_transmission, echo)
                    reflection = reflection + echo
                self.spans[index - 1].stop_reflection = reflection

    def get_left_reflector(self, span_index: int) -> ArrayOrZero:
        """The reflection matrix of the scatterer or boundary at the start of a span."""
        if span_index:
            return self.scatterers[span_index - 1].scattering.right_reflection
        return self.left.reflection if self.left else None

    def compute_transfer(self, distance: Position) -> np.ndarray:
        """exp(-i k `distance`) for each mode."""
        return compute_phasor(self.wavenumbers * np.asarray(distance, self.wavenumbers.real.dtype))

    def find_spans(self, position: Position) -> Iterator[tuple[int, np.ndarray]]:
        """The index of each span that holds `position` in some case, and a mask of those cases."""
        indices = np.asarray(sum(item.location < position for item in self.scatterers))
        for index in range(indices.min(), indices.max() + 1):
            yield index, indices == index

    def build_adjoint(self) -> Chain:
        """The adjoint chain, in which every scattering matrix is transposed.

        Drive it with `sensor.swap_directions()`. A change dS of a scatterer or boundary changes the
        reading by aᵀ dS b, where a and b are the adjoint and the forward waves that arrive at it.
        """
        scatterers = [
            replace(item, scattering=item.scattering.transpose_matrices())
            for item in self.scatterers
        ]
        left, right = (
            replace(end, reflection=end.reflection.swapaxes(0, 1)) if end else None
            for end in (self.left, self.right)
        )
        return Chain(self.wavenumbers, scatterers, left, right)


@dataclass(frozen=True, eq=False)
class WaveField:
    """The waves in a chain. Each list has one vector per span.

    `leaving_start` and `leaving_stop` are the scattered waves that enter the span at its two ends.
    `arriving_start` and `arriving_stop` are the total waves that reach its ends, with the sources'
    direct waves. So scatterer i receives `arriving_stop[i]` and `arriving_start[i + 1]`.
    """

    chain: Chain
    sources: Sequence[Transducer]
    leaving_start: list[ArrayOrZero]
    leaving_stop: list[ArrayOrZero]
    arriving_start: list[ArrayOrZero]
    arriving_stop: list[ArrayOrZero]

    def compute_amplitudes(self, position: Position) -> tuple[ArrayOrZero, ArrayOrZero]:
        """The rightward and leftward amplitudes at `position`; at a source, just to its right."""
        chain, rightward, leftward = self.chain, None, None
        for index, in_span in chain.find_spans(position):
            span = chain.spans[index]
            if span.start is not None:
                wave = _advance_wave(
                    chain, self.leaving_start[index], position - span.start, in_span
                )
                rightward = _add_waves(rightward, wave)
            if span.stop is not None:
                wave = _advance_wave(chain, self.leaving_stop[index], span.stop - position, in_span)
                leftward = _add_waves(leftward, wave)
            for source in self.sources:
                mask = in_span & dict(chain.find_spans(source.position)).get(index, False)
                offset = position - source.position
                wave = _advance_wave(chain, source.rightward, offset, mask & (offset >= 0))
                rightward = _add_waves(rightward, wave)
                wave = _advance_wave(chain, source.leftward, -offset, mask & (offset < 0))
                leftward = _add_waves(leftward, wave)
        return rightward, leftward


def solve_amplitudes(chain: Chain, sources: Sequence[Transducer]) -> WaveField:
    """The waves in every span, when all `sources` act together."""
    spans, count = chain.spans, len(chain.spans)
    arriving_start, arriving_stop = _compute_direct_waves(chain, sources)
    direct_start = arriving_start.copy()

    # Right to left: the leftward waves if no rightward wave entered the span at its start.
    entering_stop: list[ArrayOrZero] = [None] * count
    entering_start: list[ArrayOrZero] = [None] * count
    for index, span in reversed(list(enumerate(spans))):
        if span.transfer is not None:
            echo = _transform_wave(span.stop_reflection, arriving_stop[index])
            echo = _scale_wave(span.transfer, _add_waves(echo, entering_stop[index]))
            arriving_start[index] = _add_waves(arriving_start[index], echo)
        entering_start[index] = _transform_wave(
            chain.get_left_reflector(index), arriving_start[index]
        )
        if index:
            echo = _transform_wave(span.reverberation, entering_start[index])
            echo = _add_waves(arriving_start[index], _transform_wave(span.start_reflection, echo))
            transmission = chain.scatterers[index - 1].scattering.leftward_transmission
            entering_stop[index - 1] = _transform_wave(transmission, echo)

    # Left to right: the rightward wave that enters each span determines all its other waves.
    leaving_start, leaving_stop = [], []
    for index, span in enumerate(spans):
        rightward = entering_start[index]
        if index:
            transmission = chain.scatterers[index - 1].scattering.rightward_transmission
            transmitted = _transform_wave(transmission, arriving_stop[index - 1])
            rightward = _add_waves(rightward, transmitted)
        if span.reverberation is not None:
            rightward = _transform_wave(span.reverberation, rightward)
        arriving = _add_waves(arriving_stop[index], _scale_wave(span.transfer, rightward))
        leftward = _add_waves(entering_stop[index], _transform_wave(span.stop_reflection, arriving))
        arriving_stop[index] = arriving
        arriving_start[index] = _add_waves(
            direct_start[index], _scale_wave(span.transfer, leftward)
        )
        leaving_start.append(rightward)
        leaving_stop.append(leftward)
    return WaveField(chain, sources, leaving_start, leaving_stop, arriving_start, arriving_stop)


def read_sensor(field: WaveField, sensor: Transducer) -> np.ndarray:
    """The sensor's spectrum, (cases, frequencies)."""
    rightward, leftward = field.compute_amplitudes(sensor.position)
    by_mode = _add_waves(
        _scale_wave(sensor.rightward, rightward), _scale_wave(sensor.leftward, leftward)
    )
    return np.zeros_like(field.chain.wavenumbers[0]) if by_mode is None else by_mode.sum(axis=0)


def compute_response(chain: Chain, source: Transducer, sensor: Transducer) -> np.ndarray:
    """The transfer function from `source` to `sensor`, (cases, frequencies)."""
    return read_sensor(solve_amplitudes(chain, [source]), sensor)


def _compute_direct_waves(
    chain: Chain, sources: Sequence[Transducer]
) -> tuple[list[ArrayOrZero], list[ArrayOrZero]]:
    """The unscattered waves that reach the start and the stop of each span from sources in it."""
    at_start: list[ArrayOrZero] = [None] * len(chain.spans)
    at_stop = at_start.copy()
    for source in sources:
        for index, mask in chain.find_spans(source.position):
            span = chain.spans[index]
            if span.start is not None:
                wave = _advance_wave(chain, source.leftward, source.position - span.start, mask)
                at_start[index] = _add_waves(at_start[index], wave)
            if span.stop is not None:
                wave = _advance_wave(chain, source.rightward, span.stop - source.position, mask)
                at_stop[index] = _add_waves(at_stop[index], wave)
    return at_start, at_stop


def _advance_wave(
    chain: Chain, amplitudes: ArrayOrZero, distance: Position, mask: np.ndarray
) -> ArrayOrZero:
    """`amplitudes` after travelling `distance`, and zero in the cases where `mask` is false."""
    if amplitudes is None or not mask.any():
        return None
    # With `*`, NumPy swaps the operands to reuse a temporary, unless a profiler such as Dask's
    # still refers to it. The complex product then rounds differently.
    if mask.all():
        return np.multiply(amplitudes, chain.compute_transfer(distance))
    return np.multiply(amplitudes, chain.compute_transfer(distance * mask)) * mask


def _add_waves(first: ArrayOrZero, second: ArrayOrZero) -> ArrayOrZero:
    if first is None or second is None:
        return second if first is None else first
    return first + second


def _scale_wave(factors: ArrayOrZero, amplitudes: ArrayOrZero) -> ArrayOrZero:
    return None if factors is None or amplitudes is None else factors * amplitudes


def _transform_wave(matrix: ArrayOrZero, amplitudes: ArrayOrZero) -> ArrayOrZero:
    return None if matrix is None or amplitudes is None else apply_matrix(matrix, amplitudes)
