import re
from collections import defaultdict

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.special import jn_zeros, jnp_zeros

from crackecho.runtime.errors import InputError
from crackecho.waves.dispersion import compute_cut_offs, propagating_waves
from crackecho.waves.materials import Material
from crackecho.waves.specimens import Cylinder
from tests.waves.cylinder_equations import find_roots

STEEL = Material(7850, 200e9, 0.3)
ROD, TUBE = Cylinder(STEEL, 10e-3), Cylinder(STEEL, 25e-3, 2.5e-3)


def solve_waves(cylinder, *omega):
    return propagating_waves(cylinder, np.array(omega) / cylinder.omega_per_hertz)


def get_wave(cylinder, mode, omega):
    (wave,) = (wave for wave in solve_waves(cylinder, omega) if wave.mode == mode)
    return wave


@pytest.mark.parametrize(
    ("poisson", "wall_ratio", "omega"),
    [
        (0.3, None, 0.02),
        (0.3, None, 3.99),
        (0.3, None, 7.45),  # L(0,2) has a backward wave here
        (0.45, None, 15.9),
        (0.3, 0.1, 0.05),
        (0.3, 0.1, 7.9),
        (0.33, 0.45, 7.9),
        (0.2, 0.01, 1.9),
    ],
)
def test_wavenumbers_are_all_the_roots_of_the_exact_equations(poisson, wall_ratio, omega):
    cylinder = Cylinder(Material(7850, 200e9, poisson), 1.0, wall_ratio)
    families = defaultdict(list)
    for wave in solve_waves(cylinder, omega):
        families[wave.mode[0], int(re.findall(r"\d+", wave.mode)[0])].append(wave.wavenumber)
    max_wavenumber = 2 * max(map(max, families.values()))
    harmonics = range(1, max(n for _, n in families) + 2)
    for family in [("L", 0), ("T", 0), *(("F", n) for n in harmonics)]:
        expected = find_roots(omega, poisson, wall_ratio, *family, max_wavenumber, 120)
        np.testing.assert_allclose(sorted(families[family]), expected, rtol=1e-5, err_msg=family)


@pytest.mark.parametrize(
    ("diameter_in_wavelengths", "expected"),
    [(0.2, 0.99054), (0.5, 0.91854), (1, 0.68814), (2, 0.58524)],
)
def test_rod_velocity_matches_bancroft(diameter_in_wavelengths, expected):
    def compute_mismatch(omega):
        return ROD.diameter / get_wave(ROD, "L(0,1)", omega).wavelength - diameter_in_wavelengths

    omega = brentq(compute_mismatch, 1, 13, xtol=1e-7)
    velocity = get_wave(ROD, "L(0,1)", omega).phase_velocity
    assert velocity / np.sqrt(STEEL.youngs / STEEL.density) == pytest.approx(expected, abs=1e-5)


def test_rod_cut_offs_are_bessel_zeros():
    cut_offs = compute_cut_offs(ROD, 11 / ROD.omega_per_hertz)
    omega = {mode: frequency * ROD.omega_per_hertz for mode, frequency in cut_offs.items()}
    assert [mode for mode in omega if omega[mode] == 0] == ["T(0,1)", "L(0,1)", "F(1,1)"]
    assert omega["F(1,2)"] == pytest.approx(2 * jnp_zeros(1, 1)[0], rel=1e-6)
    assert omega["F(2,2)"] == pytest.approx(2 * jnp_zeros(2, 1)[0], rel=1e-6)
    assert omega["L(0,2)"] == pytest.approx(2 * jn_zeros(1, 1)[0], rel=1e-6)
    assert omega["T(0,2)"] == pytest.approx(2 * jn_zeros(2, 1)[0], rel=1e-6)


def test_tube_modes_appear_at_their_cut_offs():
    cut_offs = compute_cut_offs(TUBE, 120e3)
    assert {"F(2,1)", "F(1,2)", "L(0,2)", "F(1,3)"} < set(cut_offs)
    for frequency in (20e3, 60e3, 120e3):
        modes = {wave.mode for wave in propagating_waves(TUBE, [frequency])}
        assert modes == {mode for mode, cut_off in cut_offs.items() if cut_off < frequency}


@pytest.mark.parametrize(("cylinder", "omega"), [(ROD, 7.45), (TUBE, 6.0)])
def test_group_velocity_is_the_slope_of_the_curve(cylinder, omega):
    below, waves, above = (solve_waves(cylinder, omega + step) for step in (-1e-4, 0, 1e-4))
    assert (cylinder is ROD) == any(wave.mode == "L(0,2)b" for wave in waves)
    for low, wave, high in zip(below, waves, above, strict=True):
        slope = 2 * np.pi * (high.frequency - low.frequency) / (high.wavenumber - low.wavenumber)
        assert wave.group_velocity == pytest.approx(slope, rel=1e-4)


def test_torsional_shape_is_a_rigid_rotation():
    axial, radial, hoop = get_wave(ROD, "T(0,1)", 5).sample_shape([-1, 0, 1], [0, 0.3])
    np.testing.assert_allclose(hoop, [[0, 0], [0.5, 0.5], [1, 1]], atol=1e-9)
    assert not axial.any() and not radial.any()


def test_tube_with_too_many_harmonics_is_refused():
    with pytest.raises(InputError, match="circumferential order above 100"):
        solve_waves(Cylinder(STEEL, 1.0, 0.005), 100)
