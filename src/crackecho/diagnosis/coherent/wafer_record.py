"""From a wafer rig's recording to baseband samples.

A wafer launches A0 and S0 both ways, so there is no lone direct pulse. Time counts from the first
arrival, which may be crosstalk, S0 or A0, and the samples start before the earliest trigger.
"""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from crackecho.diagnosis.coherent.model import build_beam, compute_max_flight, estimate_cut_on
from crackecho.diagnosis.decision.checks import require_modelled_beam
from crackecho.diagnosis.preprocessing.observation import Observation, demodulate_record
from crackecho.diagnosis.preprocessing.preparation import PreparedRecord, prepare_record
from crackecho.diagnosis.preprocessing.screening import locate_direct_pulse
from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.stated import Stated
from crackecho.signals.conditioning import compute_envelope
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst

_QUIET_SHARE = 0.05  # between free ends, a record is quiet only before its first arrival
_FIRST_ARRIVAL_LEVEL = 0.2  # of the envelope's peak
_MIN_END_WAFERS = 2  # wafer lengths from the sensor's centre to the far end
_BAND_LOBES = 2.4  # inverse durations from an analysis burst's carrier to its band's edge
_MAX_CUT_ON_SHARE = 0.92  # a wafer traps a resonance just below the next mode's cut-on


def prepare_wafer_record(
    shots: Iterable[Signal], stated: Stated, velocity: bool | None = None
) -> PreparedRecord:
    """As `prepare_record`, with the first arrival's peak at t = 0."""

    def locate_earliest_trigger(signal: Signal, burst: Burst) -> float:
        locate_direct_pulse(signal, burst, _QUIET_SHARE)
        envelope = compute_envelope(signal, burst)
        magnitude = abs(envelope.values)
        onset = int(np.argmax(magnitude > _FIRST_ARRIVAL_LEVEL * magnitude.max()))
        peak = onset + magnitude[onset:][: round(burst.duration / 3 / envelope.dt)].argmax()
        flight = compute_max_flight(replace(stated, frequency_khz=burst.frequency / 1e3))
        return envelope.t0 + peak * envelope.dt - flight

    record = prepare_record(shots, stated, velocity, locate_earliest_trigger)
    require_modelled_beam(record.stated)
    if (record.stated.length_mm or 0) - record.stated.sensor_mm < _MIN_END_WAFERS * stated.wafer_mm:
        raise InconclusiveError(
            "a sensor in the far end's near field is not modelled; keep it "
            f"{_MIN_END_WAFERS * stated.wafer_mm:g} mm from that end"
        )
    flight = compute_max_flight(record.stated)
    gaps = [(start - flight, stop - flight) for start, stop in record.gaps]
    return replace(record, signal=replace(record.signal, t0=record.signal.t0 - flight), gaps=gaps)


def demodulate_wafer_record(record: PreparedRecord) -> Observation:
    """In the part of the burst's band that only A0 and S0 carry, scaled to a peak of 1.

    The observation's `stated.burst` describes that band, and not the drive.
    """
    cut_on, burst = estimate_cut_on(build_beam(record.stated)), record.stated.analysis_burst
    half_width, highest = _BAND_LOBES / burst.duration, _MAX_CUT_ON_SHARE * cut_on
    if burst.frequency > highest:
        raise InconclusiveError(
            "in this section a wafer also excites a third mode, which its diagnosis does not "
            f"model; use a burst below {highest / 1e3:.0f} kHz"
        )
    low, high = burst.frequency - half_width, min(burst.frequency + half_width, highest)
    centre = (low + high) / 2
    band = replace(
        record.stated,
        frequency_khz=centre / 1e3,
        cycles=min(2 * _BAND_LOBES * centre / (high - low), 50),
    )
    observation = demodulate_record(replace(record, stated=band), compute_max_flight(record.stated))
    peak = float(abs(observation.values).max())
    return replace(
        observation, values=observation.values / peak, white_noise=observation.white_noise / peak
    )
