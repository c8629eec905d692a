"""A simulated split Hopkinson bar: a striker's pulse, and the echo of a specimen that yields."""

import numpy as np

from crackecho.diagnosis.stated import Stated
from crackecho.signals.signal import Signal

DIAMETER, GAUGE, JOINT, POISSON, BAR_SPEED = 12e-3, 1.0, 2.1, 0.3, 5000.0
STATED = Stated(
    None, 8000, 200, POISSON, diameter_mm=1e3 * DIAMETER, source="axial", quantity="strain",
    sensor_mm=1e3 * GAUGE, from_mm=1500, to_mm=2700,
)  # fmt: skip
DT, _SIZE = 1e-6, 4096


def propagate_pulse(values, distance):
    """With Love's correction for lateral inertia."""
    wavenumbers = 2 * np.pi * np.fft.rfftfreq(_SIZE, DT) / BAR_SPEED
    wavenumbers *= 1 + (POISSON * DIAMETER / 4 * wavenumbers) ** 2
    return np.fft.irfft(np.fft.rfft(values) * np.exp(-1j * wavenumbers * distance))


def reflect_pulse(incident, yield_force, hardening):
    """The strain reflected by an elastic-plastic spring between two bars, in the pulse's units."""
    stiffness = 0.15  # per sample: a specimen of a third of the bar's rigidity, 6 mm long
    force, reflected = 0.0, np.zeros_like(incident)
    for index, value in enumerate(incident):
        is_plastic = force >= yield_force and value > force
        force = max(force + (hardening if is_plastic else stiffness) * 2 * (value - force), 0)
        yield_force = max(yield_force, force)
        reflected[index] = force - value
    return reflected


def simulate_hopkinson_bar(
    yield_force, rise=12e-6, duration=150e-6, hardening=1e-3, near_end=1.0, seed=0
):
    """With a `yield_force` of None there is no specimen, and the joint is transparent.

    `near_end` is that end's reflection: 1 once the striker has left it.
    """
    times = DT * np.arange(_SIZE) - 1e-4
    pulse = (np.tanh(2.2 * times / rise) - np.tanh(2.2 * (times - duration) / rise)) / 2
    pulse += 0.03 * (times > duration) * np.exp(-abs(times - duration) / duration)  # the striker
    pulse -= 0.25 * np.exp(-((times / rise + 1.2) ** 2) * 4)  # an amplifier's precursor
    values = propagate_pulse(pulse, GAUGE)
    if yield_force is not None:
        echo = reflect_pulse(propagate_pulse(pulse, JOINT), yield_force, hardening)
        values += propagate_pulse(echo, JOINT - GAUGE) - near_end * propagate_pulse(
            echo, JOINT + GAUGE
        )
    # Bending waves and the supports leave clutter after the pulse.
    noise, clutter = np.random.default_rng(seed).normal(0, 1, (2, _SIZE))
    clutter = np.convolve(clutter, np.hanning(25) / 3, "same") * (times > GAUGE / BAR_SPEED)
    noise = 0.003 * noise + 0.025 * clutter
    return Signal((0.2 - values + noise)[:1700], DT)
