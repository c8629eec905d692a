"""The thinning, hole and side-cut tables against direct 3-D solves, and their lookup times.

Usage: python benchmarks/damage.py [CASE_COUNT]
"""

import sys
import time
import timeit
from dataclasses import replace

import numpy as np

from crackecho.runtime.progress import track_progress
from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.damage.base import Defect, Scattering
from crackecho.waves.damage.notch import TabulatedNotch
from crackecho.waves.damage.plan_mesh import build_hole_mesh, solve_through_scattering
from crackecho.waves.damage.thinning import TabulatedThinning, Thinning
from crackecho.waves.damage.through import Hole, SideCut
from crackecho.waves.damage.through_tables import TabulatedHole, TabulatedSideCut, estimate_cut_ons
from crackecho.waves.sections.assembly import FullWidthBasis, WidthBasis
from crackecho.waves.sections.rectangle import RectangleSection, Waveguide
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.tables.storage import load_shipped_tables

type Tabulated = TabulatedNotch | TabulatedThinning | TabulatedHole | TabulatedSideCut

THICKNESS = 6e-3
FREQUENCY_COUNT = 40
BANDS = ((0.0, 0.75), (0.75, 1.0))  # omega over the flexural cut-on


def build_section(
    omega: np.ndarray, poisson: float, width: float, count: int = 1
) -> TabulatedSection:
    ones, tables = np.ones(count), load_shipped_tables().drop_a1()
    return TabulatedSection(
        tables, np.outer(ones, omega), THICKNESS * ones, [poisson * ones, width * ones]
    )


def extract_mode(
    scattering: Scattering, wavenumbers: np.ndarray, columns: np.ndarray
) -> np.ndarray:
    """Reflection and transmission (2, frequencies) about the centre, of the mode in `columns`."""
    indices = np.arange(len(columns))
    both = np.array([scattering.left_reflection, scattering.rightward_transmission])
    to_centre = np.exp(2j * wavenumbers[columns, 0, indices] * scattering.reach)
    return both[:, columns, columns, 0, indices] * to_centre


def compare_case(
    defect: Defect, tabulated: Tabulated, omega: np.ndarray, poisson: float, width: float
) -> tuple[np.ndarray, np.ndarray]:
    """The solved and the tabulated values, each (A0 or S0, reflection or transmission, omega)."""
    guide = defect.adapt_waveguide(Waveguide(poisson, 5, WidthBasis(width)), omega.max())
    section, lookup = (
        RectangleSection(guide, omega, THICKNESS),
        build_section(omega, poisson, width),
    )
    solution, interpolated = (
        defect.compute_scattering(section),
        tabulated.compute_scattering(lookup),
    )
    solved, shape_norms = [], np.linalg.norm(section.modes.shapes, axis=1)
    for component in (1, 0):
        mean_motion = guide.get_coefficient_row(component, 0) @ section.modes.shapes
        columns = np.argmax(abs(mean_motion) > 1e-4 * shape_norms, axis=1)
        solved.append(extract_mode(solution, section.wavenumbers, columns))
    looked_up = [
        extract_mode(interpolated, lookup.wavenumbers, np.full(len(omega), mode)) for mode in (0, 1)
    ]
    return np.array(solved), np.array(looked_up)


def draw_case(kind: str, rng: np.random.Generator) -> tuple[Defect, Tabulated, float]:
    """A defect, its tabulated form, and the fraction of the thickness that remains at it."""
    size, length = rng.uniform(0.05, 0.7, 1), THICKNESS * 15 ** rng.uniform(0, 1, 1)
    cut_width = rng.uniform(0.2e-3, 2.4e-3, 1)
    if kind == "thinning":
        return Thinning(1, size[0], length[0]), TabulatedThinning(size, length), 1 - size[0]
    if kind == "hole":
        return Hole(1, size[0]), TabulatedHole(size), 1
    return SideCut(1, size[0], cut_width[0]), TabulatedSideCut(size, cut_width), 1


def report_accuracy(kind: str, case_count: int) -> None:
    rng, errors = np.random.default_rng(0), {band: [] for band in BANDS}
    for _ in track_progress(range(case_count), kind):
        poisson, width = rng.uniform(0.25, 0.38), 4 ** rng.uniform(0, 1)
        defect, tabulated, remaining = draw_case(kind, rng)
        cut_on = estimate_cut_ons(np.array(poisson), np.array(width / remaining))[0] / remaining
        omega = np.linspace(0.1 * min(cut_on, 2), min(cut_on, 2.6), FREQUENCY_COUNT)
        solved, looked_up = compare_case(defect, tabulated, omega, poisson, width)
        for (low, high), rows in errors.items():
            if (in_band := (low < omega / cut_on) & (omega / cut_on <= high)).any():
                error, norm = (
                    np.linalg.norm(values[..., in_band], axis=-1)
                    for values in (looked_up - solved, solved)
                )
                rows.append((error / norm).ravel())
    for band, rows in errors.items():
        median, largest = (np.round(100 * f(rows, axis=0), 1) for f in (np.median, np.max))
        print(f"{kind}, {len(rows)} cases, band {band}: median {median} %, largest {largest} %")


def report_notch_join() -> None:
    """A0's reflection from the notch's and the patch's tables, at a length of one thickness."""
    for max_depth, max_omega in ((0.5, 1.2), (0.7, 2.6)):
        depths, errors = np.linspace(0.05, max_depth, 20), []
        for width in (1, 1.5, 2, 3):
            top = min(max_omega, estimate_cut_ons(np.array(0.3), np.array(width))[0])
            section = build_section(np.linspace(0.2, top, FREQUENCY_COUNT), 0.3, width, len(depths))
            notch, patch = (
                kind(depths, section.thickness).compute_scattering(section).left_reflection[0, 0]
                for kind in (TabulatedNotch, TabulatedThinning)
            )
            errors += [np.linalg.norm(patch - notch, axis=1) / np.linalg.norm(notch, axis=1)]
        print(
            f"notch against thinning, depth to {max_depth} and omega to {max_omega}: "
            f"median {np.median(errors):.1%}, largest {np.max(errors):.1%}"
        )


def report_hole_offset() -> None:
    """The change in A0's reflection when a hole of 40 % is moved off the centre line."""
    guide = Waveguide(0.3, 3, FullWidthBasis(1.5, 3))
    modes, mesh = guide.solve_modes(np.linspace(0.2, 1.8, 17)), build_hole_mesh(0.4, 1.5, 4)
    centre_line = mesh.x[:, [mesh.x.shape[1] // 2]]
    shift = guide.across.width * (mesh.reach - centre_line) / np.ptp(centre_line)
    centred = solve_through_scattering(guide, modes, mesh, (True,))[0][:, 0, 0]
    for offset in (0.02, 0.05, 0.1):
        shifted = replace(mesh, y=mesh.y + offset * shift)
        reflection = solve_through_scattering(guide, modes, shifted, (True,))[0][:, 0, 0]
        change = np.linalg.norm(reflection - centred) / np.linalg.norm(centred)
        print(f"hole {offset:.0%} of the width off centre: {change:.1%}")


def report_lookup_times() -> None:
    section = build_section(np.linspace(0.3, 1.5, 150) - 0.002j, 0.3, 1.5, count=3)
    size, width = np.array([0.2, 0.3, 0.4]), np.full(3, 2e-3)
    for item in (
        TabulatedNotch(size, width),
        TabulatedThinning(size, 15 * width),
        TabulatedHole(size),
        TabulatedSideCut(size, width),
    ):
        timer = timeit.Timer(
            lambda item=item: item.compute_scattering(section), timer=time.process_time
        )
        print(f"{type(item).__name__}: {min(timer.repeat(5, 100)) * 10:.2f} ms of CPU")


if __name__ == "__main__":
    with limit_to_one_thread():
        print("Relative L2 errors of [R(A0), T(A0), R(S0), T(S0)]")
        for kind in ("thinning", "hole", "side cut"):
            report_accuracy(kind, int(sys.argv[1]) if sys.argv[1:] else 12)
        report_notch_join()
        report_hole_offset()
        report_lookup_times()
