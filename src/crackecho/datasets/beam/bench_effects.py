"""Drawing each simulated recording's damage, ends, transducer and instrument."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from crackecho.waves.boundaries import Boundary, build_damped_end
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.damage.notch import TabulatedNotch
from crackecho.waves.damage.thinning import TabulatedThinning
from crackecho.waves.damage.through_tables import TabulatedHole, TabulatedSideCut
from crackecho.waves.instrument import Instrument, add_noise, compute_resonator_response
from crackecho.waves.matrices import multiply_matrices
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.specimens import END_CLEARANCE, Setup
from crackecho.waves.tables.storage import A0, A1, S0, load_shipped_tables
from crackecho.waves.transducers import Transducer, build_displacement_sensor, build_end_source

if TYPE_CHECKING:
    from crackecho.datasets.beam.bench import MeasurementConfig

_MAX_DEFECT_COUNT = 4
_MAX_CONVERSION_ANGLE = 0.4  # radians by which a transducer on one face mixes A0 and S0
_MASS_RESONANCE = (1.5, 3)  # of its backing mass, in carrier frequencies
_MAX_SPIKE = 3  # direct pulses


def list_defect_columns() -> list[tuple[str, str]]:
    """The location and depth column of each defect, nearest first."""
    suffixes = ["", *(f"_{number}" for number in range(2, _MAX_DEFECT_COUNT + 1))]
    return [(f"location{suffix}_mm", f"depth{suffix}_percent") for suffix in suffixes]


class BenchSampler:
    """Draws the bench effects of a batch of specimens. Arrays are (cases,) unless stated."""

    def __init__(
        self, specimens: pd.DataFrame, config: MeasurementConfig, rng: np.random.Generator
    ) -> None:
        self.config, self.count, self.rng = config, len(specimens), rng
        self.columns = {name: values.to_numpy() for name, values in specimens.items()}
        self.families = self.columns.get("family", np.full(self.count, "notch"))

    def draw_transfer_functions(self, frequencies: np.ndarray, setup: Setup) -> np.ndarray:
        """From the Hann burst to the recorded signal, as (cases, frequencies)."""
        burst, section = setup.burst, self._draw_section(frequencies)
        carrier = int(abs(frequencies - burst.frequency).argmin())
        length = self.columns["length_mm"] / 1e3
        left = self._draw_end(section, 0 * length, "near_end_echo", 0.7 * setup.sensor)
        right = self._draw_end(section, length, "far_end_echo", END_CLEARANCE)
        source, left = self._draw_transducer(section, left, frequencies / burst.frequency, carrier)
        position = setup.sensor + self._draw_error(self.config.sensor_error_mm / 1e3)
        sensor = build_displacement_sensor(section, position[:, None])
        chain = Chain(section.wavenumbers, list(self._draw_defects(section)), left, right)

        names = "resonance_khz", "high_pass_khz", "low_pass_khz", "resonance_q", "delay_us"
        resonance, high, low, quality, delay = (self._draw_range(name)[:, None] for name in names)
        is_ringing = self.families == "ringing"
        quality[is_ringing, 0] = self._draw_range("ringing_q")[is_ringing]
        trigger = burst.duration + delay / 1e6
        instrument = Instrument(1e3 * resonance, quality, 1e3 * high, 1e3 * low, trigger)
        gain = instrument.compute_transfer_function(frequencies)
        spectra = compute_response(chain, source, sensor) * gain

        direct = abs(source.rightward * sensor.rightward * gain)[A0, :, carrier]  # type: ignore[operator]
        coupling = self._draw_range("crosstalk") * self._draw_sign() * direct
        coupling *= self.families == "crosstalk"
        spectra += coupling[:, None] * np.exp(-2j * np.pi * frequencies * trigger)
        # A rectangular window's spectrum is Hann's times 2 (1 - x²), at x lobes from the carrier.
        pedestal = (self.rng.random(self.count) * (self.families == "window"))[:, None]
        lobes = (frequencies - burst.frequency) * burst.duration
        return spectra * (1 + pedestal * (1 - 2 * lobes**2))

    def digitize_signals(self, signals: np.ndarray) -> np.ndarray:
        """Add noise, a gain and an offset; in the "glitches" family also a spike, at 8 bits."""
        signals = add_noise(signals, self._draw_range("snr_db"), self.rng)
        signals /= abs(signals).max(axis=1, keepdims=True)
        rows = np.flatnonzero(self.families == "glitches")
        spikes = self._draw_error(_MAX_SPIKE)[rows]
        signals[rows, self.rng.integers(signals.shape[1], size=len(rows))] += spikes
        signals[rows] = np.round(signals[rows] * 100) / 100
        gain = self._draw_sign() * 10 ** self._draw_error(1)
        return (signals + self._draw_error(0.1)[:, None]) * gain[:, None]

    def _draw_section(self, frequencies: np.ndarray) -> TabulatedSection:
        thickness, poisson = self.columns["thickness_mm"] / 1e3, self.columns["poisson"]
        youngs = (
            self.columns["youngs_gpa"] * 1e9 * (1 + self._draw_error(self.config.modulus_error))
        )
        speed = np.sqrt(youngs / (2 * (1 + poisson) * self.columns["density_kg_m3"]))
        lowest, highest = np.log(self.config.loss_factor)
        loss = np.exp(self.rng.uniform(lowest, highest, self.count))
        omega = 2 * np.pi * np.outer(thickness / speed * (1 - 0.5j * loss), frequencies)
        return TabulatedSection.from_rectangles(
            load_shipped_tables(), omega, thickness, poisson, self.columns["width_mm"] / 1e3
        )

    def _draw_defects(self, section: TabulatedSection) -> Iterator[Scatterer]:
        """An absent defect is transparent, and lies at the far end."""
        for location, depth in list_defect_columns():
            sizes = self.columns.get(depth, np.zeros(self.count)) / 100
            if not sizes.any():
                return
            matrices = np.zeros((2, len(section.parity), *section.wavenumbers.shape), np.complex64)
            matrices[1, [A0, S0], [A0, S0]] = 1
            for family in np.unique(self.families[sizes > 0]):
                rows = np.flatnonzero((self.families == family) & (sizes > 0))
                scattering = self._draw_damage(section, family, rows, sizes[rows])
                modes = slice(len(scattering.left_reflection))
                gain = 1 + self._draw_error(self.config.echo_error)[rows, None]
                matrices[0, modes, modes][:, :, rows] = gain * scattering.left_reflection
                matrices[1, modes, modes][:, :, rows] = scattering.rightward_transmission
            positions = np.where(sizes > 0, self.columns[location], self.columns["length_mm"])
            yield Scatterer(positions[:, None] / 1e3, Scattering.from_symmetric(*matrices))

    def _draw_damage(
        self, section: TabulatedSection, family: str, rows: np.ndarray, sizes: np.ndarray
    ) -> Scattering:
        def select_rows(with_a1: bool) -> TabulatedSection:
            tables = section.tables if with_a1 else section.tables.drop_a1()
            coordinates = [values[rows] for values in section.coordinates]
            return TabulatedSection(
                tables, section.omega[rows], section.thickness[rows], coordinates
            )

        widths = self._draw_range("saw_cut_mm" if family == "saw-cut" else "slot_mm")[rows] / 1e3
        lengths = np.maximum(self._draw_range("thinning_mm") / 1e3, section.thickness)[rows]
        on_either_face = self.rng.random(len(rows)) < 0.5
        others = {
            "thinning": TabulatedThinning(sizes, lengths, on_either_face),
            "hole": TabulatedHole(sizes),
            "side-cut": TabulatedSideCut(sizes, widths),
        }
        if family in others:
            return others[family].compute_scattering(select_rows(with_a1=False))  # type: ignore[attr-defined]
        is_bottom = on_either_face if family == "multiple" else family == "underside"
        return TabulatedNotch(sizes, widths, is_bottom).compute_scattering(
            select_rows(with_a1=True)
        )

    def _draw_end(
        self, section: TabulatedSection, location: np.ndarray, name: str, max_clay: float
    ) -> Boundary:
        """In clay, the end face and the clay's front each reflect a part, at a random phase."""
        magnitudes = np.array([self._draw_range(key) for key in (name, "axial_end_echo", name)])
        front_share = self._draw_range("clay_echo_share")
        echoes = np.array([magnitudes * (1 - front_share), magnitudes * front_share])
        at_end, at_front = (echoes * np.exp(2j * np.pi * self.rng.random(echoes.shape)))[..., None]
        clay = np.minimum(self._draw_range("clay_mm") / 1e3, max_clay)[:, None]
        location = location[:, None]
        end = build_damped_end(section.wavenumbers, location, [(at_end, 0.0), (at_front, clay)])
        is_free = (self.families == "free-ends")[:, None]
        return Boundary(
            location, np.where(is_free, section.compute_free_reflection(), end.reflection)
        )

    def _draw_transducer(
        self, section: TabulatedSection, end: Boundary, relative: np.ndarray, carrier: int
    ) -> tuple[Transducer, Boundary]:
        """The source, and the near `end` with it on. On one face it launches and converts S0.

        `relative` is the frequency over the carrier's, whose index is `carrier`.
        """
        is_one_sided = self.rng.random(self.count) < self.config.one_sided_share
        tuning = self.rng.uniform(*_MASS_RESONANCE, (self.count, 1))
        loading = compute_resonator_response(relative / tuning, 2)
        loading = (loading / loading[:, carrier, None]).astype(np.complex64)
        ratio = is_one_sided * self._draw_range("launched_s0")
        ratio = ratio * np.exp(2j * np.pi * self.rng.random(self.count))
        launched = build_end_source(section).rightward.copy()  # type: ignore[union-attr]
        slope = relative ** self._draw_error(1)[:, None]
        launched[S0] = launched[A0] * ratio[:, None] * slope * loading

        angle = (is_one_sided * self._draw_error(_MAX_CONVERSION_ANGLE))[:, None] * relative
        rotation = np.zeros_like(end.reflection)
        rotation[A0, A0] = rotation[S0, S0] = np.cos(angle)
        rotation[A0, S0], rotation[S0, A0], rotation[A1, A1] = np.sin(angle), -np.sin(angle), 1
        mixed = multiply_matrices(
            multiply_matrices(rotation, end.reflection), rotation.swapaxes(0, 1)
        )
        return Transducer(0.0, launched), Boundary(end.location, mixed)

    def _draw_range(self, name: str) -> np.ndarray:
        low, high = getattr(self.config, name)
        return self.rng.uniform(low, high, self.count)

    def _draw_error(self, half_width: float) -> np.ndarray:
        return self.rng.uniform(-half_width, half_width, self.count)

    def _draw_sign(self) -> np.ndarray:
        return self.rng.choice([-1, 1], self.count)
