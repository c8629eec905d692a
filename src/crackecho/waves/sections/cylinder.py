"""The circular section of a rod or tube, solved for all its modes.

The unit of length is the outer diameter. θ runs from the top, so z = r cos θ and y = r sin θ. Each
circumferential harmonic n is a separate eigenproblem over polynomials in r, with the displacement

- symmetric about the plane y = 0: (u, u_r, u_θ) = (U cos nθ, A cos nθ, B sin nθ);
- antisymmetric: (U sin nθ, A sin nθ, -B cos nθ).

For n = 0 these are the L modes and the T modes; for n > 0, the two orientations of the F modes.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import count, takewhile

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.sections.assembly import SectionMatrices, integrate_fields
from crackecho.waves.sections.base import Direction
from crackecho.waves.sections.basis import evaluate_legendre, get_gauss_rule
from crackecho.waves.sections.modes import Modes, solve_families

RADIUS = 0.5
_MAX_HARMONIC = 100
# A branch with a backward wave dips below its frequency at k = 0, by less than this factor.
_CUT_OFF_MARGIN = 1.2


@dataclass(frozen=True)
class CylinderGuide:
    """A rod (`wall_ratio` None) or a tube of unit diameter, with polynomials up to `degree` in r.

    A tube has Legendre polynomials across its wall. A rod has Zernike polynomials, which are
    regular on the axis, and its `harmonics` must be below `degree`.
    """

    poisson: float
    wall_ratio: float | None
    degree: int
    harmonics: tuple[int, ...]
    is_symmetric: bool = True

    @property
    def inner_radius(self) -> float:
        return 0.0 if self.wall_ratio is None else RADIUS - self.wall_ratio

    @property
    def entry_harmonics(self) -> np.ndarray:
        """The harmonic of each entry of U."""
        return self._entries[:, 1]

    @cached_property
    def section(self) -> SectionMatrices:
        radii, weights = self._radial_rule
        functions, axial_count = self.sample_radial_functions(radii), sum(self._entries[:, 0] == 0)
        return assemble_harmonics(
            functions, self.entry_harmonics, radii, weights, self.poisson, axial_count
        )

    def evaluate_harmonics(self, phase: np.ndarray) -> np.ndarray:
        """The factors (3, ...) of U, A and B at `phase` = nθ."""
        cosine, sine = np.cos(phase), np.sin(phase)
        return np.array([cosine, cosine, sine] if self.is_symmetric else [sine, sine, -cosine])

    def sample_basis(self, radii: np.ndarray, angles: np.ndarray) -> np.ndarray:
        """u, u_r and u_θ (3, points, U) of each entry, at the points (`radii`, `angles`)."""
        factors = self.evaluate_harmonics(np.outer(angles, self.entry_harmonics))
        return self.sample_radial_functions(radii)[0] * factors

    def sample_shape(self, shape: np.ndarray, z: np.ndarray, y: np.ndarray) -> np.ndarray:
        """u, u_r and u_θ (3, z, y) of a column U. `z` is -1 to 1 outwards, and `y` is θ / π."""
        radii, angles = np.meshgrid(self._scale_radii(z), np.pi * y, indexing="ij")
        return (self.sample_basis(radii.ravel(), angles.ravel()) @ shape).reshape(3, *radii.shape)

    def compute_load(self, direction: Direction) -> np.ndarray:
        """A unit force, uniform over the section, or a unit torque from a shear stress ∝ r.

        As a row, it gives the section's mean displacement or rotation.
        """
        radii, weights = self._radial_rule
        u, a, b = self.sample_radial_functions(radii)[0]
        if direction == "torsional":
            row = -(weights * radii) @ b / (weights @ radii**2)
        else:
            row = weights @ (u if direction == "axial" else (a - b) / 2) / weights.sum()
        return row * (self.entry_harmonics == get_driven_harmonic(direction))

    def compute_tilt_row(self) -> np.ndarray:
        """The row that gives the slope of the plane that best fits u over the section."""
        radii, weights = self._radial_rule
        u = self.sample_radial_functions(radii)[0, 0]
        return (weights * radii) @ u / (weights @ radii**2) * (self.entry_harmonics == 1)

    def compute_sensor_row(self, component: Direction, is_ring: bool) -> np.ndarray:
        """The row that evaluates u, u_r or u_θ at the top of the surface, or its mean round it."""
        index = ("axial", "transverse", "torsional").index(component)
        row = self.sample_basis(np.array([RADIUS]), np.zeros(1))[index, 0]
        return row * (self.entry_harmonics == 0) if is_ring else row

    def solve_modes(self, omega: np.ndarray) -> Modes:
        """All modes, grouped by harmonic in the order of `harmonics`."""
        masks = [self.entry_harmonics == n for n in self.harmonics]
        return solve_families(self.section, omega, masks)

    @cached_property
    def _entries(self) -> np.ndarray:
        """One row per entry of U: its component, harmonic, leading power of r and index.

        Component 0 is U. In a tube and for n = 0, 1 is A and 2 is B. In a rod's other harmonics
        they are A = B and A = -B, whose Cartesian components have the harmonics n + 1 and n - 1.
        """
        rows = []
        for component in range(3):
            for n in self.harmonics:
                if n == 0 and (component == 2) == self.is_symmetric:
                    continue
                power = abs(n + (0, 1, -1)[component])
                size = self.degree + 1 if self.wall_ratio else (self.degree - power) // 2 + 1
                rows += [(component, n, power, index) for index in range(size)]
        return np.array(rows)

    @cached_property
    def _radial_rule(self) -> tuple[np.ndarray, np.ndarray]:
        """Radii, and the weights of the integral over r dr. A tube's 1 / r needs extra points."""
        points, weights = get_gauss_rule(self.degree + (8 if self.wall_ratio else 2))
        radii = self._scale_radii(points)
        return radii, weights * radii * (RADIUS - self.inner_radius) / 2

    def _scale_radii(self, points: np.ndarray) -> np.ndarray:
        return self.inner_radius + (RADIUS - self.inner_radius) * (points + 1) / 2

    def sample_radial_functions(self, radii: np.ndarray) -> np.ndarray:
        """The values and the slopes of U, A and B: (2, 3, radii, entries)."""
        component, harmonic, power, index = self._entries.T
        mixing = np.eye(3)[:, component]
        if self.wall_ratio is None:
            values, slopes = _evaluate_zernike(power, index, radii[:, None] / RADIUS)
            functions = np.array([values, slopes / RADIUS])
            paired = np.array([[1, 0, 0], [0, 1, 1], [0, 1, -1]])[:, component]
            mixing = np.where(harmonic > 0, paired, mixing)
        else:
            points = 2 * (radii - self.inner_radius) / self.wall_ratio - 1
            values, slopes = evaluate_legendre(points, self.degree)
            functions = np.array([values, slopes * 2 / self.wall_ratio])[..., index]
        return functions[:, None] * mixing[:, None]


def assemble_harmonics(
    functions: np.ndarray,
    harmonics: np.ndarray,
    radii: np.ndarray,
    weights: np.ndarray,
    poisson: float,
    axial_count: int,
) -> SectionMatrices:
    """The matrices of any radial basis. `harmonics` is (entries,), and `weights` integrate r dr.

    `functions` holds the values and the slopes of U, A and B: (2, 3, `radii`, entries).
    """
    (u, a, b), (u_r, a_r, b_r) = functions
    n, r = harmonics, radii[:, None]
    fields = (u, u_r, -n * u / r), (a, a_r, -(n * a + b) / r), (b, b_r, (n * b + a) / r)
    lame = 2 * poisson / (1 - 2 * poisson)
    radial = integrate_fields(fields, lame * weights, weights, weights, axial_count)
    angular = np.pi * (n == n[:, None]) * (1 + (n == 0))
    e2, e1, e0, mass = (angular * part for part in (radial.e2, radial.e1, radial.e0, radial.mass))
    return SectionMatrices(e2, e1, e0, mass, axial_count)


def _evaluate_zernike(
    power: np.ndarray, index: np.ndarray, radii: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """r^`power` P_`index`^(0, `power`)(2 r² - 1) on the unit disc, and its slope."""
    from scipy.special import eval_jacobi

    argument = 2 * radii**2 - 1
    jacobi = eval_jacobi(index, 0, power, argument)
    derivative = eval_jacobi(np.maximum(index - 1, 0), 1, power + 1, argument)
    derivative *= (index > 0) * (index + power + 1) / 2
    leading_slope = power * radii ** np.maximum(power - 1, 0)
    return radii**power * jacobi, leading_slope * jacobi + 4 * radii ** (power + 1) * derivative


def get_driven_harmonic(direction: Direction) -> int:
    return int(direction == "transverse")


def select_converged_guides(
    poisson: float, wall_ratio: float | None, omega: float
) -> tuple[CylinderGuide, ...]:
    """One guide for each family that may propagate at `omega`, with velocities good to 1e-6."""
    # Rounding up to a quarter octave lets neighbouring frequencies share their guides.
    rounded_omega = 2 ** (math.ceil(4 * math.log2(max(omega, 1))) / 4)
    return _build_family_guides(poisson, wall_ratio, rounded_omega)


def _select_degree(wall_ratio: float | None, omega: float) -> int:
    """The degree at which velocities have converged to 1e-6 up to `omega`."""
    if wall_ratio is None:
        return 4 + math.ceil(0.7 * omega + 1.4 * math.sqrt(omega))
    # Convergence is geometric, at a rate that the singularity on the axis sets.
    root = math.sqrt(1 - 2 * wall_ratio)
    phase = omega * wall_ratio
    geometric_degree = 7.5 / math.log((1 + root) / (1 - root))
    return 2 + math.ceil(geometric_degree + 0.55 * phase + 1.6 * math.sqrt(phase))


@lru_cache(maxsize=64)
def _build_family_guides(
    poisson: float, wall_ratio: float | None, omega: float
) -> tuple[CylinderGuide, ...]:
    guide = CylinderGuide(poisson, wall_ratio, _select_degree(wall_ratio, omega), (0,))
    harmonics = range(count_harmonics(guide, _CUT_OFF_MARGIN * omega))
    families = (replace(guide, harmonics=(n,)) for n in harmonics)
    return replace(guide, is_symmetric=False), *families


def count_harmonics(guide: CylinderGuide, omega: float) -> int:
    """The number of harmonics, from n = 0, whose lowest branch cuts on below `omega`."""

    def is_propagating(harmonic: int) -> bool:
        return _compute_lowest_cut_off(guide.poisson, guide.wall_ratio, harmonic) < omega

    if is_propagating(_MAX_HARMONIC + 1):
        raise InputError(
            f"modes of circumferential order above {_MAX_HARMONIC} propagate in this tube; "
            "lower the frequency, or treat its wall as a plate"
        )
    return 2 + len(list(takewhile(is_propagating, count(2))))


@lru_cache(maxsize=1024)
def _compute_lowest_cut_off(poisson: float, wall_ratio: float | None, harmonic: int) -> float:
    """The omega of F(`harmonic`,1) at k = 0, to about 1 %."""
    degree = (
        harmonic + 12 if wall_ratio is None else 3 + math.ceil(3 * math.sqrt(harmonic * wall_ratio))
    )
    section = CylinderGuide(poisson, wall_ratio, degree, (harmonic,)).section
    return math.sqrt(np.linalg.eigvals(np.linalg.solve(section.mass, section.e0)).real.min())


def select_cylinder_guide(
    poisson: float, wall_ratio: float | None, omega: float, direction: Direction
) -> CylinderGuide:
    """The one harmonic that a source in `direction` drives, resolved up to `omega`."""
    name = "the diameter" if wall_ratio is None else "the wall"
    wavelength_count = omega * (wall_ratio or 1) / (2 * np.pi)
    require_within(f"{name} in shear wavelengths at the top of the band", wavelength_count, 0, 4)
    # Three degrees fewer than for dispersion curves leave errors in velocity of about 1e-4 at most.
    degree = max(_select_degree(wall_ratio, omega) - 3, 3 if wall_ratio else 5)
    harmonics = (get_driven_harmonic(direction),)
    return CylinderGuide(poisson, wall_ratio, degree, harmonics, direction != "torsional")


class CylinderSection:
    """The `Section` of one rod or tube, for a source in `direction`. `diameter` is in metres.

    Sources are a force of 1 N or a torque of 1 N·m. With an axial or torsional source, a sensor is
    a ring round the outer surface; with a transverse one, a point at the top.
    """

    def __init__(
        self, guide: CylinderGuide, omega: np.ndarray, diameter: float, direction: Direction
    ) -> None:
        self.guide, self.diameter, self.direction = guide, diameter, direction
        self.modes = guide.solve_modes(omega)
        self.wavenumbers = convert_to_batch(self.modes.wavenumbers / diameter)
        self.parity = (-1) ** np.sort(guide.entry_harmonics)

    def compute_displacements(self, direction: Direction) -> np.ndarray:
        row = self.guide.compute_sensor_row(direction, is_ring=self.direction != "transverse")
        return convert_to_batch(row @ self.modes.shapes)

    def compute_launch_amplitudes(self, direction: Direction, at_end: bool) -> np.ndarray:
        require_direction(direction, self.direction)
        load = self.guide.compute_load(direction) / self.diameter ** get_load_exponent(direction)
        return convert_to_batch(self.modes.compute_launch_amplitudes(load, at_end))

    def compute_free_reflection(self) -> np.ndarray:
        return convert_to_batch(self.modes.compute_reflection())


def get_load_exponent(direction: Direction) -> int:
    """The power of the diameter by which a displacement per force, or per torque, falls."""
    return 2 if direction == "torsional" else 1


def require_direction(requested: Direction, solved: Direction) -> None:
    if requested != solved:
        raise InputError(f"this section was solved for direction={solved!r}, not {requested!r}")
