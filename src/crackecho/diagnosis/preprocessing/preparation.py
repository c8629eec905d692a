"""From recordings as read to the short, conditioned signal that the network and the fit share."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

from crackecho.diagnosis.preprocessing.burst_estimation import complete_burst
from crackecho.diagnosis.preprocessing.repair import Gaps, estimate_rounding_error, repair_signal
from crackecho.diagnosis.preprocessing.screening import (
    locate_direct_pulse,
    require_repeats,
    validate_signal,
)
from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.stated import Stated
from crackecho.diagnosis.thresholds import THRESHOLDS
from crackecho.runtime.errors import InputError
from crackecho.signals.conditioning import align_shots, condition_signal, is_velocity
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst

type PulseLocator = Callable[[Signal, Burst], float]

_END_SEARCH_RATIO = 1.5  # the far end is sought up to this multiple of the inspected range
_THINNEST = 3e-3  # metres; assumed for the slowest wave when no thickness is stated


@dataclass(frozen=True, eq=False)
class PreparedRecord:
    """`signal` has the direct pulse's peak at t = 0, and `gaps` are its drop-outs on that axis.

    `stated` includes the burst, whether it was stated or estimated. `rounding_error` is the
    digitiser's RMS error in quiet stretches, as a fraction of the signal's amplitude.
    """

    signal: Signal
    gaps: Gaps
    stated: Stated
    rounding_error: float


def prepare_record(
    shots: Iterable[Signal],
    stated: Stated,
    velocity: bool | None = None,
    locate_pulse: PulseLocator = locate_direct_pulse,
) -> PreparedRecord:
    """The mean of repeated `shots`. With `velocity` omitted, each one's unit decides."""
    unread = map(validate_signal, shots)
    try:
        return _average_records(_prepare_shots(unread, stated, velocity, locate_pulse))
    except InconclusiveError:
        deque(unread, maxlen=0)  # An unreadable file is an error, which takes precedence.
        raise


def _prepare_shots(
    shots: Iterator[Signal], stated: Stated, velocity: bool | None, locate_pulse: PulseLocator
) -> list[PreparedRecord]:
    records = []
    for number, shot in enumerate(shots, 1):
        try:
            records.append(_prepare_shot(shot, stated, velocity, locate_pulse))
        except InconclusiveError as error:
            if number == 1 and next(shots, None) is None:
                raise
            raise InconclusiveError(f"in shot {number}, {error}") from None
        stated = records[0].stated
    return records


def _prepare_shot(
    shot: Signal, stated: Stated, velocity: bool | None, locate_pulse: PulseLocator
) -> PreparedRecord:
    stated = complete_burst(stated, shot)
    burst = stated.analysis_burst
    repaired, gaps = repair_signal(shot, stated.burst)
    pulse_time = locate_pulse(repaired, stated.burst)
    if repaired.t0 + repaired.duration - pulse_time < THRESHOLDS.min_record * burst.duration:
        raise InconclusiveError("the record is too short: it ends soon after the direct pulse")
    gaps = [(start - pulse_time, stop - pulse_time) for start, stop in gaps]
    if any(start < burst.duration / 2 and stop > -burst.duration / 2 for start, stop in gaps):
        raise InconclusiveError("the signal drops out during the direct pulse; record it again")
    if any(
        start < burst.duration and stop > THRESHOLDS.min_record * burst.duration
        for start, stop in gaps
    ):
        raise InconclusiveError("the signal drops out soon after the direct pulse; record it again")
    integrate = is_velocity(shot.unit) if velocity is None else velocity
    duration = _compute_needed_duration(stated)
    conditioned = condition_signal(repaired, burst, pulse_time, duration, integrate)
    amplitude = float(repaired.values.max() - repaired.values.min()) / 2
    return PreparedRecord(
        conditioned, gaps, stated, estimate_rounding_error(shot, stated.burst) / amplitude
    )


def _average_records(records: list[PreparedRecord]) -> PreparedRecord:
    if not records:
        raise InputError("there are no shots to diagnose; give at least one signal")
    first = records[0]
    if len(records) == 1:
        return first
    burst = first.stated.analysis_burst
    rows = align_shots([record.signal for record in records], burst)
    require_repeats(rows, first.signal.dt, burst)
    gaps = [gap for record in records for gap in record.gaps]
    return replace(first, signal=replace(first.signal, values=rows.mean(axis=0)), gaps=gaps)


def _compute_needed_duration(stated: Stated) -> float:
    """Seconds after the direct pulse until the far end's echo has passed, in the slowest beam."""
    burst = stated.analysis_burst
    length = (stated.length_mm or 1e3 * _END_SEARCH_RATIO * stated.inspected_range[1]) / 1e3
    flight = 2 * length / stated.estimate_group_velocity(_THINNEST)
    return min(flight + 3 * burst.duration, THRESHOLDS.max_record * burst.duration)
