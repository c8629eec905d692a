import numpy as np
import pytest

from crackecho.waves.materials import METALS
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.tables.building import load_plane_tables, sample_notch, solve_wide_mode
from crackecho.waves.tables.interpolation import compute_frequency_terms
from crackecho.waves.tables.storage import A0, A1, S0, load_shipped_tables

BRASS, DEPTHS = METALS["brass"].typical, (0.1, 0.5)


def compute_table_error(tables, depth, width, poisson, omega):
    """The maximum over `omega` of the relative error of A0's scattering into A0 and S0."""
    point = [np.array([value]) for value in (depth, width, poisson, 0)]
    rows = (
        tables.slots.interpolate_values(point, compute_frequency_terms(omega[None])),
        sample_notch(depth, width, poisson, omega),
    )
    tabulated, solved = (values.reshape(3, 3, 2, -1)[:A1, 0] for values in rows)
    scattered = solved.copy()
    scattered[0, 1] -= 1  # the unscattered wave would hide the error
    return (
        np.linalg.norm(tabulated - solved, axis=(0, 1)) / np.linalg.norm(scattered, axis=(0, 1))
    ).max()


@pytest.mark.parametrize("seed", range(4))
def test_plane_table_matches_direct_solves(seed):
    rng = np.random.default_rng(seed)
    tables = load_plane_tables(BRASS.poisson, 0.2, DEPTHS)
    omega = rng.uniform(0.1, 2.8, 20)
    assert compute_table_error(tables, rng.uniform(*DEPTHS), 0.2, BRASS.poisson, omega) < 0.002


@pytest.mark.parametrize("seed", range(4))
def test_the_shipped_table_matches_direct_solves(seed):
    rng = np.random.default_rng(seed)
    point = rng.uniform([0.1, 0.1, 0.25], [0.6, 0.8, 0.4])
    assert compute_table_error(load_shipped_tables(), *point, rng.uniform(0.2, 2.2, 20)) < 0.005


@pytest.mark.parametrize("width", [0.6, 1.5, 2.4, 3.3, 4.4, 7])
@pytest.mark.parametrize("poisson", [0.29, 0.35])
def test_shipped_modes_match_a_wide_beams_group_velocity_and_displacement(width, poisson):
    """Through the width's resonance too, where S0 slows threefold."""
    omega = np.outer(np.linspace(0.8, min(4.8, 2.4 * width), 9) / width, [0.97, 1, 1.03])
    beams = [np.full(len(omega), value) for value in (1.0, poisson, width)]
    tabulated = TabulatedSection.from_rectangles(load_shipped_tables(), omega + 0j, *beams)
    for mode in (A0, S0):
        wavenumbers, top = solve_wide_mode(mode, poisson, width, omega.ravel()).reshape(2, -1, 3)
        slowness = np.ptp(tabulated.wavenumbers[mode].real, axis=1)
        assert slowness == pytest.approx(np.ptp(wavenumbers.real, axis=1), rel=0.005)
        assert (
            abs(tabulated.compute_displacements("transverse")[mode] - top).max()
            < 0.01 * abs(top).max()
        )
