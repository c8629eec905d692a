"""What a rig gives to the fit: its modes, its smooth terms, and its elements' matrices.

An element is a transducer, a further wafer or a defect. Its matrix is over the ports of
`waves.wafers.two_mode`, for any number of modes. Modes are scaled so that it is symmetric.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from crackecho.diagnosis.coherent.hypothesis import (
    EXTENT,
    SIZE,
    Hypothesis,
    Kind,
    Sensor,
    Target,
    Term,
)
from crackecho.diagnosis.inference.damage_kinds import DamageKind, build_section
from crackecho.diagnosis.inference.linearization import LinearizedTables
from crackecho.diagnosis.inference.rig import RigBases
from crackecho.diagnosis.preprocessing.observation import Observation
from crackecho.diagnosis.result import InconclusiveError
from crackecho.diagnosis.stated import Stated
from crackecho.waves.damage.through_tables import estimate_cut_ons
from crackecho.waves.materials import Material, get_metal
from crackecho.waves.specimens import Beam
from crackecho.waves.tables.storage import A0, S0

_END_TAPS = np.array([0.025, 0.05])  # metres in front of an end
_FREE_END = (0.12, 0.06, 0.02)
_DAMPED_END = {A0: (0.15, 0.1, 0.1), S0: (0.5, 0.3, 0.3)}
_SHAPE_NODE_COUNT = 16  # frequencies at which a grid of shapes is looked up


def list_missing_options(stated: Stated) -> list[str]:
    names = [
        f"--{name}-mm"
        for name in ("thickness", "width", "length")
        if getattr(stated, f"{name}_mm") is None
    ]
    has_metal = stated.material or (stated.density_kg_m3 and stated.youngs_gpa)
    return names if has_metal else ["--material", *names]


def build_beam(stated: Stated) -> Beam:
    """The stated beam, in the median alloy. Raises `InconclusiveError` if too little is stated."""
    if missing := list_missing_options(stated):
        raise InconclusiveError(
            f"this rig's echoes overlap, so state the whole beam; give {', '.join(missing)}"
        )
    speed, _, poisson = stated.metal_priors[0]
    density = stated.density_kg_m3 or get_metal(stated.material or "").typical.density
    sizes = stated.thickness_mm, stated.width_mm, stated.length_mm
    material = Material(density, 2 * (1 + poisson) * density * speed**2, poisson)
    return Beam(material, *((size or 0) / 1e3 for size in sizes))


def estimate_cut_on(beam: Beam) -> float:
    """The lowest frequency in Hz at which a third mode travels."""
    aspect = np.array((beam.width or 0) / beam.thickness)
    return (
        float(estimate_cut_ons(np.array(beam.material.poisson), aspect).min())
        / beam.omega_per_hertz
    )


def compute_max_flight(stated: Stated) -> float:
    """Seconds from the burst's centre to A0's direct pulse, at most."""
    distance = abs(stated.sensor_mm - stated.source_mm) / 1e3
    return distance / stated.estimate_group_velocity(build_beam(stated).thickness)


class Model(ABC):
    """For one record. `wavenumbers` and their `slopes` by log frequency are (modes, frequencies).

    `transducers` are the source's position and, unless it is the source, the sensor's. A subclass
    sets `norms`, which scale the tables' A0 and S0, and may add a third mode.
    """

    has_wafers: bool
    sensor: Sensor
    max_evaluation_count: int  # of one hypothesis in one search, which bounds its time
    max_step_count: int  # of one fit
    max_error: float  # the misfit beyond the noise's that a credible fit may leave
    norms: np.ndarray

    def __init__(self, stated: Stated, observation: Observation) -> None:
        self.stated, self.observation, self.beam = stated, observation, build_beam(stated)
        self.length, self.transducer_length = self.beam.length or 0, stated.wafer_mm / 1e3
        source = max(stated.source_mm / 1e3, self.transducer_length / 2)
        is_separate = abs(stated.sensor_mm / 1e3 - source) >= self.transducer_length
        self.transducers = np.array([source, stated.sensor_mm / 1e3][: 1 + is_separate])
        self.min_location = self.transducer_length  # of a reflector

        frequencies, burst, beam = observation.frequencies, stated.burst, self.beam
        self.tables = LinearizedTables(RigBases(observation))
        self.carrier = int(abs(frequencies - burst.frequency).argmin())
        transit = beam.omega_per_hertz / (2 * np.pi)
        self.coordinates = transit, (beam.width or 0) / beam.thickness, beam.material.poisson
        self.section = build_section(frequencies, *np.array(self.coordinates)[:, None])
        self.wavenumbers = self.section.wavenumbers[:, 0] / np.float32(beam.thickness)
        self.slopes = self.tables.bases.differentiate_spectra(self.wavenumbers)
        self.offsets = (2 * np.pi * (frequencies - burst.frequency) * burst.duration).astype("c8")
        self.powers = np.vander(self.offsets / (4 * np.pi), 4, increasing=True).T
        centred = np.exp(1j * np.pi * frequencies * burst.duration) * 4 / burst.duration
        self.drive = (burst.compute_spectrum(frequencies) * centred).astype(np.complex64)

    @abstractmethod
    def list_terms(self) -> list[Term]:
        """Those of the crosstalk, the transducers and the ends."""

    @abstractmethod
    def interpolate_transducers(
        self, name: str, log_thickness: np.ndarray, stiffness: np.ndarray
    ) -> np.ndarray:
        """(cases, 3, ports, ports, frequencies): the matrix, and its slope by each argument.

        `name` is a `Sensor`, "source" or, beside a free end, "source at end".
        """

    def extend_modes(
        self, matrices: np.ndarray, kinds: Sequence[Kind], sizes: np.ndarray
    ) -> np.ndarray:
        """Add any third mode to A0's and S0's `matrices`, which are as `scale_matrices` takes."""
        return matrices

    @cached_property
    def terms(self) -> list[Term]:
        pulse = Term("pulse", (), self.powers, (1e-7, 0.5, 0.3, 0.15), 1)
        return [
            term._replace(basis=term.basis.astype(np.complex64))
            for term in (pulse, *self.list_terms())
        ]

    @cached_property
    def wavenumber_bases(self) -> np.ndarray:
        """(entries, modes, frequencies): the derivatives by the entries before "length"."""
        relative = self.observation.frequencies / self.stated.burst.frequency - 1
        wavenumbers, slopes = self.wavenumbers, self.slopes
        is_a0, is_s0, is_third = np.eye(3)[:, : len(slopes), None]
        # Bending across the width scales with the thickness over the width squared.
        bases = [-slopes, -slopes, (slopes - wavenumbers) * (1 - is_third) - slopes * is_third]
        for shape in (1, 4 * relative**2):
            bases += [is_a0 * wavenumbers * shape, is_s0 * wavenumbers * shape]
        bases += [-0.5j * slopes * (1 - is_s0), -0.5j * slopes * is_s0, -slopes * is_third]
        return np.array(bases, np.complex64)

    def build_root(self, free_ends: tuple[bool, bool]) -> Hypothesis:
        deviation = self.stated.metal_priors[0].deviation
        return Hypothesis.from_prior(free_ends, self.sensor, deviation, self.terms)

    def build_end_term(self, end: Target, mode: int, free_reflection: np.ndarray) -> Term:
        """A0's or S0's reflection, from the end itself and from two distances in front of it."""
        envelope = self.wavenumbers[mode] - self.wavenumbers[mode, self.carrier].real
        taps = np.vstack([self.powers[0], np.exp(2j * np.outer(_END_TAPS, envelope)) - 1])
        return Term(end, (mode, mode), taps * free_reflection, _FREE_END, 1, _DAMPED_END[mode])

    def build_ports(self, matrices: np.ndarray) -> np.ndarray:
        """From (..., reflection or transmission, leaving, arriving, frequencies)."""
        count = len(self.wavenumbers)
        ports = np.zeros(
            (*matrices.shape[:-4], *[2 * count + 1] * 2, len(self.drive)), np.complex64
        )
        left, right = slice(count), slice(count, -1)
        ports[..., left, left, :] = ports[..., right, right, :] = matrices[..., 0, :, :, :]
        ports[..., left, right, :] = ports[..., right, left, :] = matrices[..., 1, :, :, :]
        return ports

    def build_point_transducer(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """The ports of one that scatters nothing, from its weights (modes, frequencies)."""
        identity = np.eye(len(self.wavenumbers))[..., None]
        ports = self.build_ports(np.array([0 * identity, identity]))
        ports[-1, :-1] = ports[:-1, -1] = np.vstack([left, right]) / np.linalg.norm(
            right[:2, self.carrier]
        )
        return ports

    def look_up_shapes(
        self, damage: DamageKind, sizes: np.ndarray, extents: np.ndarray
    ) -> np.ndarray:
        """(shapes, 2, 2, 2, frequencies): the tables' reflection and transmission, for logits."""
        frequencies, (transit, width, poisson) = self.observation.frequencies, self.coordinates
        nodes = np.linspace(frequencies[0], frequencies[-1], _SHAPE_NODE_COUNT)
        section = build_section(nodes, np.full(len(sizes), transit), width, poisson)
        lengths = np.exp([damage.decode_extent(logit, self.beam.thickness)[0] for logit in extents])
        scattering = damage.model(section, damage.decode_size(sizes), lengths)
        matrices = np.array([scattering.left_reflection, scattering.rightward_transmission])
        positions = np.linspace(0, _SHAPE_NODE_COUNT - 1, len(frequencies))
        interpolation = np.maximum(1 - abs(positions - np.arange(_SHAPE_NODE_COUNT)[:, None]), 0)
        return np.moveaxis(matrices, 3, 0) @ interpolation.astype(np.complex64)

    def tabulate_shapes(self, kind: Kind, sizes: np.ndarray, extents: np.ndarray) -> np.ndarray:
        """`look_up_shapes` between this model's modes."""
        assert kind.damage is not None
        matrices = self.look_up_shapes(kind.damage, sizes, extents)[:, None]
        return self._convert_matrices(matrices, [kind] * len(sizes), sizes)[:, 0]

    def interpolate_defects(
        self, kinds: Sequence[Kind], blocks: np.ndarray, speeds: np.ndarray
    ) -> np.ndarray:
        """As `interpolate_transducers`, with the slopes by the size and the extent."""
        damage = [kind.damage for kind in kinds if kind.damage]
        extents, slopes, _ = np.transpose(
            [
                kind.decode_extent(logit, self.beam.thickness)
                for kind, logit in zip(damage, blocks[:, EXTENT], strict=True)
            ]
        )
        transit, width, poisson = self.coordinates
        beams = np.column_stack(
            np.broadcast_arrays(np.log(transit) - speeds, np.log(width), poisson)
        )
        values = self.tables.interpolate_defects(beams, damage, blocks[:, SIZE], extents)[:3]
        values[2] *= slopes[:, None].astype(np.float32)
        return self.build_ports(
            self._convert_matrices(np.moveaxis(values, 4, 0), kinds, blocks[:, SIZE])
        )

    def scale_matrices(self, matrices: np.ndarray) -> np.ndarray:
        """The tables' (defects, value and slopes, 2, 2, 2, frequencies), made symmetric."""
        scaled = matrices * (self.norms[:, None] / self.norms).astype(np.complex64)
        return (scaled + scaled.swapaxes(-2, -3)) / 2

    def _convert_matrices(
        self, matrices: np.ndarray, kinds: Sequence[Kind], sizes: np.ndarray
    ) -> np.ndarray:
        converted = self.extend_modes(self.scale_matrices(matrices), kinds, sizes)
        is_bottom = np.array([kind.is_bottom for kind in kinds])
        converted[is_bottom, ..., S0, :] *= -1
        converted[is_bottom, ..., S0, :, :] *= -1
        return converted
