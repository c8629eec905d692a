"""Dispersion of a plate's Lamb modes, and of the modes of a beam, a rod or a tube.

Each frequency is one eigenproblem over the cross-section, which gives every real wavenumber at
once, so there is no root search to miss one. A mode's number is the count of its family's branches
that lie below it at its wavenumber. That needs no neighbouring frequency, so modes cannot swap.
"""

import math
import re
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np
from numpy.typing import ArrayLike

from crackecho.runtime.errors import InputError, require_within
from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.sections.assembly import WidthBasis
from crackecho.waves.sections.cylinder import CylinderGuide, select_converged_guides
from crackecho.waves.sections.modes import solve_squared_wavenumbers
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.specimens import Cylinder, Specimen

# Flexural, extensional, in-plane bending and torsional; a cylinder has longitudinal and flexural.
FAMILIES = "ASBLTF"
_MIN_OMEGA, _MAX_OMEGA, _MAX_UNKNOWNS = 1e-4, 110, 400
_MIN_CYLINDER_OMEGA = 1e-3  # below this, round-off changes F(1,1) by more than 1e-5
_MAX_BATCH_ENTRIES = 500_000

type Guide = Waveguide | CylinderGuide


@dataclass(frozen=True, eq=False)
class Wave:
    """One propagating mode at one frequency, in SI units.

    A backward wave, whose energy travels against its phase, has a `b` after its branch's name and
    a negative group velocity.
    """

    mode: str
    frequency: float
    wavenumber: float
    group_velocity: float
    guide: Guide
    coefficients: np.ndarray

    @property
    def phase_velocity(self) -> float:
        return 2 * math.pi * self.frequency / self.wavenumber

    @property
    def wavelength(self) -> float:
        return 2 * math.pi / self.wavenumber

    def sample_shape(self, z: ArrayLike, y: ArrayLike = (0.0,)) -> np.ndarray:
        """Return u, w and v (3, z, y), scaled to a peak of 1. u leads by a quarter period.

        `z` runs from -1 to 1 through the thickness, and `y` across the width. In a cylinder, `z`
        runs from the axis or the bore to the surface, `y` is the angle from the top over π, and the
        components are axial, radial and circumferential.
        """
        values = self.guide.sample_shape(self.coefficients, np.asarray(z), np.asarray(y))
        return values / (values.flat[abs(values).argmax()] or 1)


@limit_to_one_thread()
def propagating_waves(
    beam: Specimen, frequencies: ArrayLike, plane_stress: bool = False
) -> list[Wave]:
    """Return every propagating mode at each frequency in Hz, sorted by frequency, then mode.

    With no width the beam is a plate, or with `plane_stress` the narrow beam that is simulated.
    """
    frequencies_hz = np.unique(np.asarray(frequencies, float))
    omega_per_hz = _compute_omega_per_hz(beam, frequencies_hz)
    batches: dict[Guide, list[float]] = {}
    for frequency in frequencies_hz[::-1].tolist():  # the highest is the first to exceed a limit
        for guide in _select_waveguides(beam, frequency * omega_per_hz, plane_stress):
            batches.setdefault(guide, []).append(frequency)
    jobs = [
        (guide, chunk)
        for guide, batch in batches.items()
        for chunk in np.array_split(batch, _count_batches(guide, len(batch)))
    ]
    waves = [
        wave
        for guide, chunk in track_progress(jobs, "Solving")
        for family in _get_families(guide)
        for wave in _solve_family(beam, guide, family, chunk)
    ]
    return sorted(waves, key=lambda wave: (wave.frequency, get_mode_sort_key(wave.mode)))


def compute_cut_offs(
    beam: Specimen, max_frequency: float, plane_stress: bool = False
) -> dict[str, float]:
    """Return each branch's frequency at k = 0, in Hz, ascending and up to `max_frequency`."""
    from scipy.linalg import eigh

    omega_per_hz = _compute_omega_per_hz(beam, np.array([max_frequency]))
    cut_offs: dict[str, float] = {}
    for guide in _select_waveguides(beam, max_frequency * omega_per_hz, plane_stress):
        for family in _get_families(guide):
            block = np.ix_(family.mask, family.mask)
            with limit_to_one_thread():  # after the import, which loads SciPy's BLAS
                eigenvalues = eigh(
                    guide.section.e0[block], guide.section.mass[block], eigvals_only=True
                )
            if family.has_rigid_body_mode:
                eigenvalues[0] = 0
            cut_offs |= {
                family.format_name(n): math.sqrt(s) / omega_per_hz
                for n, s in enumerate(eigenvalues)
            }
    return {
        mode: cut_offs[mode]
        for mode in sorted(cut_offs, key=cut_offs.__getitem__)
        if cut_offs[mode] <= max_frequency
    }


@cache
def get_mode_sort_key(mode: str) -> tuple[int, ...]:
    """Return a key that sorts A0, S0, A1, S1, S1b, or L(0,1), T(0,1), L(0,2), F(1,1), and so on."""
    return *map(int, re.findall(r"\d+", mode)), FAMILIES.index(mode[0]), mode.endswith("b")


def _compute_omega_per_hz(beam: Specimen, frequencies_hz: np.ndarray) -> float:
    """Return the dimensionless omega of 1 Hz, after checking the sorted frequencies' range."""
    omega_per_hz = beam.omega_per_hertz
    min_omega = _MIN_CYLINDER_OMEGA if isinstance(beam, Cylinder) else _MIN_OMEGA
    for extreme in (*frequencies_hz[:1], *frequencies_hz[-1:]):
        low, high = (limit / omega_per_hz / 1e3 for limit in (min_omega, _MAX_OMEGA))
        require_within("the frequency", extreme / 1e3, low, high, "kHz")
    return omega_per_hz


def _select_waveguides(beam: Specimen, omega: float, plane_stress: bool) -> tuple[Guide, ...]:
    """Choose basis orders from `omega` alone, so that results do not depend on the range."""
    poisson = beam.material.poisson
    if isinstance(beam, Cylinder):
        if plane_stress:
            raise InputError(f"plane stress describes a narrow beam, not a {beam.name}")
        return select_converged_guides(poisson, beam.wall_ratio, omega)
    if beam.width is None:
        # Plane strain is plane stress with an effective Poisson's ratio.
        effective_poisson = poisson if plane_stress else poisson / (1 - poisson)
        return _build_waveguides(
            effective_poisson, 5 + 2 * math.ceil(0.33 * omega + 0.6 * math.sqrt(omega)), 0, 0
        )
    if plane_stress:
        raise InputError("a beam in plane stress has no width; give one or the other")
    width = beam.width / beam.thickness
    thickness_order, width_order = (
        4 + 2 * math.ceil(0.3 * omega * side + 0.7 * math.sqrt(side / min(1, width)))
        for side in (1, width)
    )
    if 3 * (thickness_order + 2) * (width_order + 2) / 4 > _MAX_UNKNOWNS:
        frequency_khz = omega * beam.material.shear_speed / beam.thickness / (2e3 * math.pi)
        raise InputError(
            f"this section has too many modes at {frequency_khz:g} kHz; "
            "lower the frequency, or omit the width for a plate"
        )
    return _build_waveguides(poisson, thickness_order + 1, width, width_order)


@lru_cache(maxsize=64)
def _build_waveguides(
    poisson: float, thickness_order: int, width: float, width_order: int
) -> tuple[Waveguide, ...]:
    return tuple(
        Waveguide(poisson, thickness_order, WidthBasis(width, width_order, symmetric=symmetric))
        for symmetric in ((True, False) if width else (True,))
    )


def _count_batches(guide: Guide, count: int) -> int:
    return min(count, 1 + count * guide.section.mass.size // _MAX_BATCH_ENTRIES)


@dataclass(frozen=True, eq=False)
class _Family:
    """Modes of one symmetry: the `mask` of their entries of U, and a cylinder's `harmonic`."""

    letter: str
    mask: np.ndarray
    harmonic: int | None = None

    @property
    def has_rigid_body_mode(self) -> bool:
        return self.harmonic in (None, 0, 1)

    def format_name(self, branch_index: int) -> str:
        if self.harmonic is None:
            return f"{self.letter}{branch_index}"
        return f"{self.letter}({self.harmonic},{branch_index + 1})"


def _get_families(guide: Guide) -> list[_Family]:
    if isinstance(guide, CylinderGuide):
        return [
            _Family("F" if n else "L" if guide.is_symmetric else "T", guide.entry_harmonics == n, n)
            for n in guide.harmonics
        ]
    letters = "AS" if guide.across.symmetric else "TB"
    return [_Family(letters[0], guide.flexural), _Family(letters[1], ~guide.flexural)]


def _solve_family(
    beam: Specimen, guide: Guide, family: _Family, frequencies_hz: np.ndarray
) -> list[Wave]:
    section, speed = guide.section, beam.material.shear_speed
    omega = 2 * np.pi * frequencies_hz * beam.thickness / speed
    eigenvalues, vectors = solve_squared_wavenumbers(section, omega, family.mask)
    # At a cut-off itself k² is round-off of either sign, and no wave travels.
    travelling = eigenvalues.real > 1e-9 * omega[:, None] ** 2
    frequency_index, root_index = np.nonzero(
        travelling & (eigenvalues.real > 1e8 * abs(eigenvalues.imag))
    )
    shortest_first = np.lexsort((-eigenvalues[frequency_index, root_index].real, frequency_index))
    frequency_index, root_index = frequency_index[shortest_first], root_index[shortest_first]
    wavenumbers = np.sqrt(eigenvalues[frequency_index, root_index].real)
    shapes = np.zeros((len(frequency_index), len(family.mask)))
    shapes[:, family.mask] = vectors[frequency_index, :, root_index].real
    shapes[:, : section.axial] *= wavenumbers[:, None]

    # The group velocity is the power over the energy per length.
    motion = shapes * np.where(np.arange(len(family.mask)) < section.axial, 1j, 1)
    forces = motion @ section.e1.T - 1j * wavenumbers[:, None] * (motion @ section.e2)
    inertia = (shapes * (shapes @ section.mass)).sum(1)
    group_velocities = -(motion.conj() * forces).sum(1).imag / (omega[frequency_index] * inertia)

    # Coming from k = ∞, one more branch is below omega after a forward root, one fewer after a
    # backward one.
    branch_counts = np.append(0, np.cumsum(np.where(group_velocities < 0, -1, 1)))
    branch_numbers = (
        np.minimum(branch_counts[:-1], branch_counts[1:])
        - branch_counts[np.searchsorted(frequency_index, frequency_index)]
    )
    names = [
        family.format_name(n) + "b" * (g < 0)
        for n, g in zip(branch_numbers.tolist(), group_velocities.tolist(), strict=True)
    ]
    columns = (
        frequencies_hz[frequency_index],
        wavenumbers / beam.thickness,
        group_velocities * speed,
    )
    return [
        Wave(name, frequency, wavenumber, velocity, guide, shape)
        for name, shape, (frequency, wavenumber, velocity) in zip(
            names, shapes, np.transpose(columns).tolist(), strict=True
        )
    ]
