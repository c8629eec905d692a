"""What the wafer and flat-bar benches share: errors in what is stated, and the instrument."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from crackecho.signals.signal import Signal
from crackecho.waves.burst import Burst
from crackecho.waves.instrument import Instrument, add_noise
from crackecho.waves.materials import Material
from crackecho.waves.specimens import Beam, Setup
from crackecho.waves.synthesis import Synthesis

type Specimen = Mapping[str, Any]  # the arguments of `Stated`, and the truth
type Recordings = tuple[Signal, Signal | None]  # a recording, and any baseline

_MIN_GROUP_VELOCITY = 1300  # m/s; the record includes the far end's echo at this speed
_PRETRIGGER = 1.5  # bursts


def draw_true_beam(specimen: Specimen, rng: np.random.Generator) -> Beam:
    """Within 3 % of the stated modulus, 0.5 % of the thickness and 1 mm of the length."""
    youngs = 1e9 * specimen["youngs_gpa"] * rng.uniform(0.97, 1.03)
    poisson = specimen["poisson"] + rng.uniform(-0.01, 0.01)
    return Beam(
        Material(specimen["density_kg_m3"], youngs, poisson),
        specimen["thickness_mm"] * rng.uniform(0.995, 1.005) / 1e3,
        specimen["width_mm"] / 1e3,
        (specimen["length_mm"] + rng.uniform(-1, 1)) / 1e3,
    )


def build_synthesis(specimen: Specimen) -> Synthesis:
    burst = Burst(1e3 * specimen["frequency_khz"], specimen["cycles"])
    duration = 2e-3 * specimen["length_mm"] / _MIN_GROUP_VELOCITY + 4 * burst.duration
    dt = 1 / (12 * burst.frequency)
    return Synthesis(Setup(burst, dt=dt, samples=round(duration / dt)), padding=1.3, fade=5.5)


def record_spectra(
    spectra: np.ndarray, synthesis: Synthesis, rng: np.random.Generator
) -> list[Signal]:
    """A recording of each row of `spectra` by one instrument, in arbitrary units.

    Between rows the trigger jitters, and the gain and the transducer's resonance drift.
    """
    burst, shape = synthesis.setup.burst, (len(spectra), 1)
    tuning = burst.frequency * rng.uniform(1, 3) * rng.uniform(0.99, 1.01, shape)
    high_pass, low_pass = burst.frequency * rng.uniform((0.1, 2), (0.5, 5))
    delay = _PRETRIGGER * burst.duration + rng.uniform(0, 5e-6, shape)
    instrument = Instrument(tuning, rng.uniform(0.7, 2.5), high_pass, low_pass, delay)
    signals = synthesis.compute_signals(
        spectra * instrument.compute_transfer_function(synthesis.frequencies)
    )
    crosstalk = (rng.random() < 0.3) * rng.uniform(-0.3, 0.3) * abs(signals).max()
    signals += crosstalk * burst.compute_waveform(synthesis.setup.times - delay)
    signals = add_noise(
        signals / abs(signals).max(), np.full(len(spectra), rng.uniform(25, 50)), rng
    )
    signals = (signals + rng.uniform(-0.1, 0.1)) * rng.choice([-1, 1]) * rng.uniform(0.5, 2, shape)
    return [Signal(row, synthesis.setup.dt, -_PRETRIGGER * burst.duration) for row in signals]
