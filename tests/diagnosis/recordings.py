"""Simulated recordings whose truth is known."""

from dataclasses import replace
from functools import cache

import numpy as np

from crackecho.diagnosis.stated import Stated
from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot

STEEL = Stated("steel", thickness_mm=8)
DT, PRETRIGGER = 0.4e-6, 250


@cache
def simulate_recording(
    *defects,
    thickness_mm=8,
    width_mm=None,
    length_mm=None,
    frequency_khz=60,
    cycles=6,
    sensor_mm=50,
    seed=0,
):
    """A steel beam by the direct solver, with a resonance, a pre-trigger and noise.

    Each defect is a notch as (location in mm, depth in percent), or any defect of the solver.
    """
    sizes = (size and size / 1e3 for size in (thickness_mm, width_mm, length_mm))
    setup = Setup(Burst(frequency_khz * 1e3, cycles), sensor_mm / 1e3, DT, 3200)
    defects = [
        Slot(item[0] / 1e3, item[1] / 100) if type(item) is tuple else item for item in defects
    ]
    values = simulate(Beam(METALS["steel"].typical, *sizes, 0.08), defects, setup)
    relative = 1j * np.fft.rfftfreq(8192, DT) / (1.1 * setup.burst.frequency)
    values = np.fft.irfft(np.fft.rfft(values, 8192) / (1 + relative / 1.5 + relative**2))[:3200]
    values = np.pad(values / abs(values).max(), (PRETRIGGER, 0))
    noise = np.random.default_rng(seed).normal(0, 2e-3, len(values))
    return Signal(values + noise, DT, -PRETRIGGER * DT)


def replace_values(signal, values):
    return replace(signal, values=values)


def is_covered(result, location_mm, depth_percent):
    """Whether both intervals of a diagnosis or a defect contain the truth."""
    (near, far), (shallow, deep) = result.location_interval_mm, result.depth_interval_percent
    return near <= location_mm <= far and shallow <= depth_percent <= deep
