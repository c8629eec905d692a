"""The chain of a rod or tube with one mode, and the priors of its parameters.

A reflector is any passive two-port; `sizing` finds the notches that match it afterwards. The
carrier's wavenumber is removed, so a position moves only an echo's envelope, and a complex
amplitude holds its phase. A reflector's position is in nominal metres: those at the prior's speed.
"""

import math
from enum import IntEnum
from functools import cached_property

import numpy as np

from crackecho.diagnosis.cylinder.observation import sample_record
from crackecho.diagnosis.cylinder.preparation import PulseRecord
from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.stated import MetalPrior, Stated
from crackecho.waves.boundaries import Boundary
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.matrices import compute_phasor
from crackecho.waves.propagation import Chain, compute_response, solve_amplitudes
from crackecho.waves.sections.base import Direction
from crackecho.waves.sections.cylinder_tabulated import TabulatedCylinderSection
from crackecho.waves.transducers import Transducer

Rig = IntEnum(
    "Rig",
    "LOG_SPEED SENSOR LENGTH LOSS DISPERSION "
    "NEAR_REAL NEAR_IMAG NEAR_SLOPE NEAR_DELAY FAR_REAL FAR_IMAG FAR_SLOPE",
    start=0,
)
Reflector = IntEnum("Reflector", "POSITION REAL IMAG EXPONENT CONVERSION LAG", start=0)

_SPEED_ERROR = 0.003  # of the wave speed: the shape of the section, temperature and the clock
_NOMINAL_EXPONENT = 0.8  # of frequency, in a reflection: a short notch has 1, and a step 0
_MAX_FLEXURAL_SPEED = 1.06  # shear speeds
_POSITION_ERROR = 1e-3  # metres, of a stated length or sensor position
# A second round trip tells the near end's reflection from the far end's, and is fitted within this
# many samples.
_SAMPLE_BUDGET = 100
_END_SEARCH_RATIO = 1.5  # with no length stated, the record is fitted to this multiple of the range


class CylinderModel:
    """A parameter vector has the entries of `Rig`, then those of `Reflector` for each reflector."""

    def __init__(self, record: PulseRecord) -> None:
        self.record, self.stated = record, record.stated
        self.metal = _combine_metal_priors(record.stated)
        self.direction: Direction = "axial" if self.stated.source == "axial" else "torsional"
        self.diameter = (self.stated.diameter_mm or 0) / 1e3
        self.wall_ratio = self.stated.wall_mm and self.stated.wall_mm / 1e3 / self.diameter
        self.omega_per_hertz = 2 * np.pi * self.diameter / self.metal.speed
        self._require_single_mode()
        bar_speed = self.metal.speed * math.sqrt(2 * (1 + self.metal.poisson))
        is_axial = self.direction == "axial"
        self.static_speed = bar_speed if is_axial else self.metal.speed
        around = self.compute_wavenumbers(record.frequency * np.array([0.99, 1, 1.01])).real
        self.carrier_wavenumber = float(around[1])
        self.group_velocity = 0.04 * np.pi * record.frequency / float(around[2] - around[0])
        # F(1,1) is at most a little faster than shear, and F(1,2) approaches the bar speed.
        flexural_speed = _MAX_FLEXURAL_SPEED * self.metal.speed if is_axial else bar_speed
        self.flexural_slowness = self.group_velocity / flexural_speed
        self.pulse_length = self.group_velocity * record.duration / 2  # metres, there and back

        length = self.stated.length_mm
        reach = length / 1e3 if length else _END_SEARCH_RATIO * self.stated.inspected_range[1]
        flight = 2 * reach / self.group_velocity * math.exp(2 * self.metal.deviation)
        flight = np.clip(_SAMPLE_BUDGET / record.bandwidth, flight, 2 * flight)
        self.observation = sample_record(record, flight + record.duration)
        frequencies = self.observation.frequencies
        self.wavenumbers = self.compute_wavenumbers(frequencies)
        self._relative = (frequencies / record.frequency).astype(np.complex64)
        self._log_relative = np.log(self._relative)

    def _require_single_mode(self) -> None:
        """L(0,2) and T(0,2) cut on above half a shear wavelength in the radius or the wall."""
        record = self.record
        highest = np.pi / (self.wall_ratio or 0.5) / self.omega_per_hertz
        if (top := record.frequency + record.bandwidth / 2) > highest:
            advice = f"a burst below {highest * record.frequency / top / 1e3:.0f} kHz"
            raise InconclusiveError(
                "in this section the pulse also excites higher modes, which diagnosis does not "
                f"model; use {'a softer impact' if record.is_impact else advice}"
            )

    def compute_wavenumbers(self, frequencies: np.ndarray) -> np.ndarray:
        """In rad per nominal metre, at `frequencies` in Hz."""
        return self.build_section(frequencies).wavenumbers[0, 0]

    def build_section(self, frequencies: np.ndarray) -> TabulatedCylinderSection:
        """Of the first mode, at the prior's speed."""
        omega = self.omega_per_hertz * frequencies[None]
        poisson, diameter = self.metal.poisson, np.array([self.diameter])
        return TabulatedCylinderSection(
            self.direction, poisson, self.wall_ratio, omega, diameter, 1
        )

    @cached_property
    def _rig_priors(self) -> dict[Rig, tuple[float, float]]:
        return {
            Rig.LOG_SPEED: (0, self.metal.deviation),
            Rig.SENSOR: (self.stated.sensor_mm / 1e3, _POSITION_ERROR),
            Rig.LENGTH: ((self.stated.length_mm or 0) / 1e3, _POSITION_ERROR),
            Rig.LOSS: (5e-4, 1e-3),  # the loss factor
            Rig.DISPERSION: (0, 0.15),  # its relative error, mostly from Poisson's ratio
            # The near end may be free, loaded by the transducer's mass, or damped.
            Rig.NEAR_REAL: (0.9, 0.4),
            Rig.NEAR_IMAG: (0, 0.4),
            Rig.NEAR_SLOPE: (0, 0.2),  # of the log amplitude, over the band
            Rig.NEAR_DELAY: (0, 0.3),  # radians over the band
            Rig.FAR_REAL: (0, 1),
            Rig.FAR_IMAG: (0, 1),
            Rig.FAR_SLOPE: (0, 0.2),
        }

    def get_priors(self, reflector_count: int) -> np.ndarray:
        """The means and standard deviations (2, parameters)."""
        reflector = {
            Reflector.POSITION: (0, 100),
            Reflector.REAL: (0, 1.5),
            Reflector.IMAG: (0, 1.5),
            Reflector.EXPONENT: (_NOMINAL_EXPONENT, 0.7),
            Reflector.CONVERSION: (0, 0.9),  # the log of the transmission loss over the reflection²
            Reflector.LAG: (1, 0.5),  # radians of transmission delay, over the reflection
        }
        return np.transpose([*self._rig_priors.values(), *[*reflector.values()] * reflector_count])

    def compute_transfer(self, parameters: np.ndarray) -> np.ndarray:
        """(cases, parameters) to the response (cases, frequencies) over the direct wave's."""
        return compute_response(*self._build_links(parameters))

    def compute_echo_spectra(
        self, parameters: np.ndarray, positions: np.ndarray, exponent: float = _NOMINAL_EXPONENT
    ) -> np.ndarray:
        """The response's slopes (positions, 2, frequencies) by a new reflector's complex amplitude.

        By reciprocity, each is the product of the forward and the adjoint wave at its position.
        """
        chain, source, sensor = self._build_links(parameters[None])
        forward = solve_amplitudes(chain, [source])
        adjoint = solve_amplitudes(chain.build_adjoint(), [sensor.swap_directions()])
        edges = [*split_reflectors(parameters)[:, Reflector.POSITION], np.ravel(sensor.position)[0]]
        stretches = np.searchsorted(np.sort(edges), positions)
        products = np.zeros((2, len(positions), chain.wavenumbers.shape[-1]), np.complex64)
        for stretch in np.unique(stretches):
            inside = positions[stretches == stretch]
            round_trip = chain.compute_transfer(2 * (inside - inside[0])[:, None])[0]
            waves = zip(
                *(item.compute_amplitudes(inside[0]) for item in (forward, adjoint)), strict=True
            )
            for side, (wave, adjoint_wave) in enumerate(waves):
                if wave is not None and adjoint_wave is not None:
                    advance = 1 / round_trip if side else round_trip
                    products[side, stretches == stretch] = (wave * adjoint_wave)[0] * advance
        from_left, from_right = products * self._relative**exponent
        return np.stack([from_left - from_right, 1j * (from_left + from_right)], axis=1)

    def _build_links(self, parameters: np.ndarray) -> tuple[Chain, Transducer, Transducer]:
        """In single precision, with the source and the sensor."""
        record, frequencies = self.record, self.observation.frequencies.astype(np.complex64)
        parameters = parameters.astype(np.float32)
        rig = parameters[:, : len(Rig)].T[..., None]
        scale = np.exp(-rig[Rig.LOG_SPEED])
        static = 2 * np.pi * frequencies / self.static_speed
        excess = self.wavenumbers - static
        carrier_excess = self.carrier_wavenumber - 2 * np.pi * record.frequency / self.static_speed
        wavenumbers = self.wavenumbers * (1 - 0.5j * rig[Rig.LOSS]) - self.carrier_wavenumber
        wavenumbers += (excess - carrier_excess) * ((1 + rig[Rig.DISPERSION]) * scale**2 - 1)
        offsets = (frequencies - record.frequency) / record.bandwidth

        def build_end(location: np.ndarray, amplitude: np.ndarray, slope: np.ndarray) -> Boundary:
            return Boundary(
                location,
                (amplitude * compute_phasor(1j * slope * offsets))[None, None],
            )

        near = build_end(
            0 * scale,
            rig[Rig.NEAR_REAL] + 1j * rig[Rig.NEAR_IMAG],
            rig[Rig.NEAR_SLOPE] + 1j * rig[Rig.NEAR_DELAY],
        )
        far_amplitude = rig[Rig.FAR_REAL] + 1j * rig[Rig.FAR_IMAG]
        far = build_end(rig[Rig.LENGTH] * scale, far_amplitude, rig[Rig.FAR_SLOPE])
        reflectors = split_reflectors(parameters)
        order = reflectors[..., Reflector.POSITION].argsort(axis=1)
        reflectors = np.take_along_axis(reflectors, order[..., None], axis=1)
        scatterers = [self._build_scatterer(entries) for entries in reflectors.transpose(1, 2, 0)]
        chain = Chain(wavenumbers[None], scatterers, near, far if self.stated.length_mm else None)

        sensor = np.maximum(rig[Rig.SENSOR] * scale, 2e-9)
        ones = np.ones_like(chain.wavenumbers)
        # Amplitudes are displacements, so a strain has the opposite sign in a returning wave.
        sign = -1 if self.stated.quantity == "strain" else 1
        returning = sign * np.exp(2j * self.carrier_wavenumber * sensor) * ones
        source = Transducer(1e-9, chain.compute_transfer(-sensor))
        return chain, source, Transducer(sensor, ones, returning)

    def _build_scatterer(self, entries: np.ndarray) -> Scatterer:
        position, real, imag, exponent, conversion, lag = entries[..., None]
        amplitude, shape = real + 1j * imag, compute_phasor(1j * exponent * self._log_relative)
        norm = 1 / np.sqrt(1 + (abs(amplitude) * shape) ** 2)
        reflection = abs(amplitude) * shape * norm
        delay = compute_phasor(lag * reflection)
        loss = compute_phasor(-1j * np.exp(conversion) * reflection**2)
        transmission = norm * delay * loss
        left, right = amplitude * shape * norm, -amplitude.conj() * shape * norm * delay**2
        matrices = (item[None, None] for item in (left, right, transmission, transmission))
        return Scatterer(position, Scattering(*matrices))


def split_reflectors(parameters: np.ndarray) -> np.ndarray:
    """A view (..., reflectors, entries) of `parameters` (..., parameters)."""
    count = (parameters.shape[-1] - len(Rig)) // len(Reflector)
    return parameters[..., len(Rig) :].reshape(*parameters.shape[:-1], count, len(Reflector))


def _combine_metal_priors(stated: Stated) -> MetalPrior:
    """One prior that spans every family of metals that is consistent with `stated`."""
    logs = [
        math.log(prior.speed) + sign * math.sqrt(3) * prior.deviation
        for prior in stated.metal_priors
        for sign in (-1, 1)
    ]
    deviation = math.hypot((max(logs) - min(logs)) / math.sqrt(12), _SPEED_ERROR)
    poisson = float(np.mean([prior.poisson for prior in stated.metal_priors]))
    return MetalPrior(math.exp((max(logs) + min(logs)) / 2), deviation, poisson)
