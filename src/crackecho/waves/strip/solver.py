"""Signals and reflection coefficients of a strip, in SI units."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.boundaries import build_free_end
from crackecho.waves.burst import compute_band_weight
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.propagation import Chain, solve_amplitudes
from crackecho.waves.sections.basis import get_gauss_rule
from crackecho.waves.sections.rectangle import RectangleSection, Waveguide
from crackecho.waves.strip.field import compute_axial_displacement
from crackecho.waves.strip.piece import Piece, build_damage_piece, build_weld_piece
from crackecho.waves.strip.specimen import Damage, Strip, Weld
from crackecho.waves.transducers import build_force_source

TRACTION = 1e6  # Pa at each edge of the actuator, times the burst
ORDER = 8
AXIAL_MODE = ORDER + 1  # the index of the lowest axial mode, which follows the flexural family
# Signals repeat after twice their duration, attenuated by exp(-_WRAP_DECAY).
_WRAP_DECAY = 8.0
_MAX_FREQUENCY_COUNT = 4000

type Flaw = Damage | Weld


def build_piece(strip: Strip, flaw: Flaw, refinement: float = 1.0) -> Piece:
    if isinstance(flaw, Weld):
        return build_weld_piece(strip, flaw, ORDER, refinement)
    return build_damage_piece(strip, flaw, ORDER, refinement)


def solve_strip_section(strip: Strip, frequencies: np.ndarray) -> RectangleSection:
    """All modes at `frequencies` in Hz, with the strip's width as the unit of length."""
    omega = 2 * np.pi * frequencies * strip.width / strip.material.shear_speed
    return RectangleSection(Waveguide(strip.material.poisson, ORDER), omega, thickness=1.0)


@limit_to_one_thread()
def reflection(strip: Strip, flaw: Flaw, refinement: float = 1.0) -> float:
    """The magnitude of the lowest axial mode's reflection coefficient, at the centre frequency."""
    section = solve_strip_section(strip, np.array([strip.burst.frequency]))
    scattering = build_piece(strip, flaw, refinement).compute_scattering(section.modes)
    return float(abs(scattering.left_reflection[AXIAL_MODE, AXIAL_MODE, 0, 0]))


class StripSolver:
    """Solves any state of one strip for the first `duration` seconds. Each shape is meshed once."""

    @limit_to_one_thread()
    def __init__(self, strip: Strip, duration: float, refinement: float = 1.0) -> None:
        burst = strip.burst
        self.strip, self.duration, self.refinement = strip, duration, refinement
        self._frequency_step = step = 1 / (2 * max(duration, burst.duration))
        ramp_start, self.highest = burst.frequency + np.array([5, 8]) / burst.duration
        max_duration = _MAX_FREQUENCY_COUNT / self.highest / 2
        require_within("the record's duration", duration * 1e3, 0.001, max_duration * 1e3, "ms")
        frequencies = np.arange(step / 2, self.highest, step)
        self._frequencies = frequencies - 1j * _WRAP_DECAY * step / (2 * np.pi)
        self._taper = compute_band_weight(frequencies, (0, ramp_start), (-1, self.highest))
        self._section = solve_strip_section(strip, self._frequencies)
        self._left_end = build_free_end(self._section, 0.0)
        self._right_end = replace(self._left_end, location=strip.length / strip.width)
        # The actuator pushes outwards at both of its edges.
        self._sources = [
            build_force_source(self._section, edge, "axial", force)
            for edge, force in zip(
                self._locate_patch_edges(strip.sensors[:1]), (-1, 1), strict=True
            )
        ]
        self._solved_flaws: dict[Flaw, tuple[Piece, Scattering]] = {}

    def strain(self, flaws: Sequence[Flaw], times: np.ndarray) -> np.ndarray:
        """Axial strain (times, sensors) at `times` in seconds."""
        return self.compute_signals(times, self.compute_sensor_spectra(flaws, self.strip.sensors))

    @limit_to_one_thread()
    def compute_displacement(
        self, flaws: Sequence[Flaw], times: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        """Axial displacement (times, x, y) in metres; NaN in a hole."""
        width = self.strip.width
        return width * self.compute_signals(times, self._solve_field(flaws, x / width, y / width))

    @limit_to_one_thread()
    def compute_sensor_spectra(self, flaws: Sequence[Flaw], sensors: Sequence[float]) -> np.ndarray:
        """Spectra (frequencies, sensors) of each patch's mean strain, averaged across the metal."""
        points, weights = get_gauss_rule(12)
        values = self._solve_field(flaws, self._locate_patch_edges(sensors), points / 2)
        means = np.nansum(values * weights, axis=2) / (np.isfinite(values) @ weights)
        return (means[:, 1::2] - means[:, ::2]) * self.strip.width / self.strip.patch

    @limit_to_one_thread()
    def compute_signals(
        self, times: np.ndarray, spectra: np.ndarray, modulus_ratio: float = 1.0
    ) -> np.ndarray:
        """Convert `spectra` (frequencies, …) to the response to the burst, (times, …).

        Scaling every modulus by `modulus_ratio` only rescales frequency, so it needs no new solve.
        """
        speed_ratio = np.sqrt(modulus_ratio)
        if times.max() * speed_ratio > self.duration * (1 + 1e-9):
            raise ValueError(f"times reach {times.max():g} s, but duration is {self.duration:g} s")
        frequencies = self._frequencies * speed_ratio
        load = TRACTION / (self.strip.material.shear_modulus * modulus_ratio)
        drive = load * self.strip.burst.compute_spectrum(frequencies) * self._taper
        harmonics = np.exp(2j * np.pi * np.outer(times, frequencies)) * drive
        return 2 * self._frequency_step * speed_ratio * np.tensordot(harmonics, spectra, 1).real

    def _locate_patch_edges(self, centres: Sequence[float]) -> np.ndarray:
        half_length = self.strip.patch / 2
        return np.add.outer(centres, [-half_length, half_length]).ravel() / self.strip.width

    def _solve_field(self, flaws: Sequence[Flaw], x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The axial displacement (frequencies, x, y), with lengths in strip widths."""
        pieces, scatterers = [], []
        for flaw in sorted(flaws, key=lambda flaw: flaw.position):
            piece, scattering = self._solve_flaw(flaw)
            pieces.append(piece)
            scatterers.append(Scatterer(flaw.position / self.strip.width, scattering))
        self._check_layout(scatterers)
        chain = Chain(self._section.wavenumbers, scatterers, self._left_end, self._right_end)
        field = solve_amplitudes(chain, self._sources)
        return compute_axial_displacement(field, self._section.modes, pieces, x, y)

    def _solve_flaw(self, flaw: Flaw) -> tuple[Piece, Scattering]:
        key = replace(flaw, position=self.strip.length / 2)
        if key not in self._solved_flaws:
            piece = build_piece(self.strip, flaw, self.refinement)
            self._solved_flaws[key] = piece, piece.compute_scattering(self._section.modes)
        return self._solved_flaws[key]

    def _check_layout(self, scatterers: Sequence[Scatterer]) -> None:
        to_mm = self.strip.width * 1e3
        extents_mm = to_mm * np.array([(item.start, item.stop) for item in scatterers])
        start_mm, stop_mm = self._sources[1].position * to_mm, self.strip.length * 1e3
        if (np.diff([start_mm, *extents_mm.flat, stop_mm]) < 0).any():
            extents = " and ".join(f"{start:.1f} to {stop:.1f}" for start, stop in extents_mm)
            raise InputError(
                f"the damage or weld, with its margins, occupies {extents} mm; keep each clear of "
                f"the other, and from {start_mm:g} to {stop_mm:g} mm"
            )
