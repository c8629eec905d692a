"""What the rig does, as smooth functions of frequency: the pulse, crosstalk, the source, the ends.

Each is a sum of fixed basis functions, whose coefficients are parameters in `parameters.RIG`.
"""

import numpy as np

from crackecho.diagnosis.inference.parameters import (
    DEFECT_SIZE,
    FIRST_COMPLEX,
    INDEX,
    RIG_SIZE,
    SLICES,
)
from crackecho.diagnosis.preprocessing.observation import Observation
from crackecho.waves.matrices import compute_phasor
from crackecho.waves.tables.storage import A0, S0
from crackecho.waves.transducers import compute_bending_gain

# The end, and the leaving and arriving mode, of each reflection coefficient.
END_ENTRIES = {
    "near_a0": ("near", A0, A0),
    "near_a0_clay": ("near", A0, A0),
    "near_s0": ("near", S0, S0),
    "near_s0_to_a0": ("near", A0, S0),
    "near_a0_to_s0": ("near", S0, A0),
    "far_a0": ("far", A0, A0),
    "far_a0_shape": ("far", A0, A0),
    "far_a0_clay": ("far", A0, A0),
    "far_s0": ("far", S0, S0),
    "far_s0_clay": ("far", S0, S0),
    "far_s0_to_a0": ("far", A0, S0),
    "far_a0_to_s0": ("far", S0, A0),
}
_SMOOTH_DELAY = 0.15  # bursts; three taps this far apart span a quadratic, and stay bounded
CLAY_FRONTS = np.array([0.016, 0.032, 0.048, 0.064])  # metres before the far end
_TYPICAL_THICKNESS = 10e-3  # metres, for the wave speed in the slowest metal if none is stated
_FILTER_LAG = 0.03  # bursts by which crosstalk leads the pulse, beyond its time of flight
_WINDOW_TAPS = np.array([0.2, 0.4, 0.6])  # bursts from the pulse's centre
RECTANGULAR_WINDOW = np.array([-0.2, -0.124, 0.324, 0, 0, 0, 0])  # less Hann's, on those taps


class RigBases:
    """The basis functions (terms, frequencies) for one observation."""

    def __init__(self, observation: Observation) -> None:
        burst, frequencies = observation.stated.burst, observation.frequencies
        self.frequencies, self.offsets = frequencies, observation.offsets
        self.centre, self.burst_duration = len(frequencies) // 2, observation.burst_duration
        self.angular_frequency = 2 * np.pi * burst.frequency
        self.relative = (frequencies / burst.frequency).astype(np.complex64)
        self._log_step = (frequencies / (frequencies[2] - frequencies[0])).astype(np.complex64)
        velocity = observation.stated.estimate_group_velocity(_TYPICAL_THICKNESS)
        burst_length = velocity * self.burst_duration
        flight = observation.stated.sensor_mm / 1e3 / burst_length
        self._flight_phases = (flight + _FILTER_LAG) * self.offsets
        self._bending_gain = compute_bending_gain(self.relative)

        # The drive is centred on t = 0, where any symmetric window has a real spectrum.
        lobes = self.offsets * (burst.duration / self.burst_duration)
        drive = burst.compute_spectrum(frequencies) * np.exp(0.5j * lobes) * 4j / burst.duration
        self._lobes = lobes / np.float32(2 * np.pi)
        self._negative_frequency_part = (drive - _compute_hann_spectrum(self._lobes)[0]).astype(
            "c8"
        )
        taps = np.outer(_WINDOW_TAPS, lobes)
        self._window = np.vstack([np.ones_like(lobes), np.cos(taps), np.sin(taps)], dtype="c8")

        angle = _SMOOTH_DELAY * self.offsets
        smooth = np.array([np.ones_like(angle), np.sin(angle), 2 * (1 - np.cos(angle))])
        powers = np.vander(self.offsets / (4 * np.pi), 4, increasing=True).T
        fronts = np.exp(1j * np.outer(2 * CLAY_FRONTS / burst_length, self.offsets))
        bases = (
            dict.fromkeys(["launched_s0", *END_ENTRIES], smooth)
            | {
                "far_a0_shape": smooth[1:],
                "far_a0_clay": fronts,
                "near_a0_clay": fronts,
                "far_s0_clay": fronts[
                    1:
                ],  # S0 is about twice as fast, so this front is twice as far
                "pulse_gain": powers,
                "pulse_shape": powers[1:],
                "crosstalk": powers,
            }
        )
        self._bases, self._columns = {}, {}
        for name, basis in bases.items():
            start = self.get_column(name)
            self._columns[name] = slice(start, (SLICES[name].stop + FIRST_COMPLEX) // 2)
            self._bases[name] = basis[: self._columns[name].stop - start].astype(np.complex64)

    @staticmethod
    def get_column(name: str) -> int:
        """The complex Jacobian's first column for the complex parameter `name`."""
        return (SLICES[name].start + FIRST_COMPLEX) // 2

    @staticmethod
    def count_columns(defect_count: int) -> int:
        """A complex parameter has one column in the complex Jacobian."""
        return (RIG_SIZE + FIRST_COMPLEX) // 2 + DEFECT_SIZE * defect_count

    def expand_coefficients(self, rig: np.ndarray, name: str) -> np.ndarray:
        """A function of frequency, from its coefficients in the float32 parameter rows `rig`."""
        return rig[:, SLICES[name]].view(np.complex64) @ self._bases[name]

    def fill_columns(self, columns: np.ndarray, name: str, sensitivity: np.ndarray) -> None:
        """Write the derivatives by one function's coefficients, given that by its value."""
        np.multiply(self._bases[name][:, None], sensitivity, out=columns[self._columns[name]])

    def differentiate_spectra(self, values: np.ndarray) -> np.ndarray:
        """The derivative by log frequency, along the last axis."""
        differences = np.empty_like(values)
        np.subtract(values[..., 2:], values[..., :-2], out=differences[..., 1:-1])
        differences[..., 0], differences[..., -1] = differences[..., 1], differences[..., -2]
        return differences * self._log_step

    def differentiate_at_carrier(self, around: np.ndarray) -> np.ndarray:
        """`differentiate_spectra` at the carrier alone, from the three values `around` it."""
        return (around[..., 2] - around[..., 0]) * self._log_step[self.centre]

    def remove_carrier(self, wavenumbers: np.ndarray) -> np.ndarray:
        return wavenumbers - wavenumbers.real[..., self.centre, None]

    def compute_resonance(self, quality: np.ndarray, tuning: np.ndarray) -> np.ndarray:
        """A band-pass that peaks at 1. `tuning` is the log of its frequency over the carrier's."""
        ratio = self.relative * np.exp(-tuning)
        return 1 / (1 + 1j * quality * (ratio - 1 / ratio))

    def apply_pulse(
        self, rig: np.ndarray, transfer: np.ndarray, columns: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The recorded spectrum for a beam's `transfer` function, and the launched pulse's.

        `columns` holds the derivatives of `transfer`, and is updated to those of the spectrum.
        """
        quality, tuning = (
            rig[:, INDEX[name], None] for name in ("resonance_q", "resonance_tuning")
        )
        resonance, ratio = self.compute_resonance(quality, tuning), self.relative * np.exp(-tuning)
        detuning, inverse_ratio = 1j * ratio, 1j / ratio
        log_duration, carrier_offset = rig[:, SLICES["burst"]].T[..., None]
        lobes = (self._lobes - carrier_offset) * np.exp(log_duration)
        hann, hann_slope = _compute_hann_spectrum(lobes)
        drive = hann + self._negative_frequency_part + rig[:, SLICES["window"]] @ self._window
        delay = compute_phasor(rig[:, INDEX["pulse_delay"], None] * self.offsets)
        gain = self.expand_coefficients(rig, "pulse_gain") + self.expand_coefficients(
            rig, "pulse_shape"
        )
        chain = self._bending_gain * resonance * delay
        pulse = drive * gain * chain
        lead = compute_phasor(-rig[:, INDEX["crosstalk_lead"], None] * self._flight_phases) * delay
        coupling = self.expand_coefficients(rig, "crosstalk") * lead
        acoustic, crosstalk = pulse * transfer, drive * coupling

        columns *= pulse
        columns[INDEX["pulse_delay"]] = -1j * self.offsets * (acoustic + crosstalk)
        columns[INDEX["crosstalk_lead"]] = 1j * self._flight_phases * crosstalk
        columns[INDEX["resonance_q"]] = acoustic * resonance * (inverse_ratio - detuning)
        columns[INDEX["resonance_tuning"]] = (
            acoustic * resonance * quality * (detuning + inverse_ratio)
        )
        chain *= transfer
        by_drive = gain * chain + coupling
        columns[SLICES["window"]] = self._window[:, None] * by_drive
        columns[INDEX["burst"]] = by_drive * hann_slope * lobes
        columns[INDEX["burst"] + 1] = by_drive * hann_slope * -np.exp(log_duration)
        self.fill_columns(columns, "pulse_gain", drive * chain)
        self.fill_columns(columns, "pulse_shape", drive * chain)
        self.fill_columns(columns, "crosstalk", drive * lead)
        return acoustic + crosstalk, pulse


def _compute_hann_spectrum(lobes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A centred Hann window's spectrum and its slope, at multiples of its inverse length."""
    phasor = compute_phasor(np.float32(np.pi) * lobes)
    inverse, squared = 1 / phasor, lobes * lobes
    scale = 1 / (lobes * (1 - squared))
    spectrum = (inverse - phasor) * scale * np.complex64(0.5 / (1j * np.pi))
    return spectrum, ((inverse + phasor) * 0.5 - spectrum * (1 - 3 * squared)) * scale
