import numpy as np
import pytest

from crackecho.waves.damage.cylinder_notch import (
    CylinderNotch,
    add_scattered_harmonics,
    compute_area_loss,
    solve_notch,
)
from crackecho.waves.materials import METALS
from crackecho.waves.sections.cylinder import select_cylinder_guide
from crackecho.waves.specimens import Cylinder

POISSON = 0.3


def solve_case(wall_ratio, direction, omega, depth, width, arc=None):
    """The modes, the reflection, the transmission and the reach."""
    guide = select_cylinder_guide(POISSON, wall_ratio, max(omega), direction)
    guide = add_scattered_harmonics(guide, max(omega))
    modes = guide.solve_modes(np.array(omega))
    return modes, *solve_notch(guide, modes, depth, width, arc)


@pytest.mark.parametrize(
    ("wall_ratio", "direction", "omega", "depth", "arc", "propagating_count"),
    [
        (None, "axial", 4.0, 0.4, None, 3),
        (None, "torsional", 4.0, 0.6, None, 3),
        (0.15, "torsional", 2.8, 0.6, 0.3, 5),
        (0.15, "axial", 2.8, 1.0, 0.2, 5),
    ],
)
def test_notch_converts_modes_conserves_energy_and_is_reciprocal(
    wall_ratio, direction, omega, depth, arc, propagating_count
):
    modes, *matrices, _ = solve_case(wall_ratio, direction, [omega], depth, 0.1, arc)
    is_propagating = abs(modes.wavenumbers[0].imag) < 1e-6
    assert is_propagating.sum() == propagating_count
    # In this scaling each mode carries unit power, and its phase is that of reciprocity.
    scales = np.sqrt((modes.mirror * modes.shapes * modes.forces).sum(1)[0, is_propagating])
    np.testing.assert_allclose(abs(scales) ** 2 * omega / 2, modes.power[0, is_propagating], 1e-6)
    reflection, transmission = (
        scales[:, None] * matrix[0][np.ix_(is_propagating, is_propagating)] / scales
        for matrix in matrices
    )
    scattering = np.block([[reflection, transmission], [transmission, reflection]])
    np.testing.assert_allclose(scattering.conj().T @ scattering, np.eye(len(scattering)), atol=1e-6)
    np.testing.assert_allclose(scattering, scattering.T, atol=1e-6)
    assert abs(reflection[1, 0]) > 0.01  # into F(1,1)


def test_full_groove_in_torsion_has_the_compliance_of_an_antiplane_notch():
    """A thin wall is a strip in antiplane shear, in which an edge crack has a closed form."""
    wall, depth, omega = 0.01, 0.5, 0.05
    _, reflection, *_ = solve_case(wall, "torsional", [omega], depth, 1e-5, 1.0)
    added_length = -4 * wall / np.pi * np.log(np.cos(np.pi * depth / 2))
    assert 2 * abs(reflection[0, 0, 0]) / omega == pytest.approx(added_length, rel=0.05)


@pytest.mark.parametrize("direction", ["axial", "torsional"])
def test_long_groove_reflects_as_two_impedance_steps(direction):
    wall, depth, width, omega = 0.04, 0.5, 3, 0.1
    modes, reflection, *_ = solve_case(wall, direction, [omega], depth, width, 1.0)
    power, radii = 2 if direction == "axial" else 4, np.array([0.5, 0.5 - depth * wall])
    intact, thinned = radii**power - (0.5 - wall) ** power
    phase, ratio = modes.wavenumbers[0, 0].real * width, thinned / intact
    expected = (ratio - 1 / ratio) / (ratio + 1 / ratio - 2j / np.tan(phase))
    assert abs(reflection[0, 0, 0]) == pytest.approx(abs(expected), rel=0.015)


def test_narrow_rod_notch_has_the_compliance_of_a_straight_fronted_crack():
    """The mean stress intensity of a shallow one nears an edge crack's, 1.12 σ sqrt(π a)."""
    depth, omega = 0.05, 0.05
    modes, reflection, *_ = solve_case(None, "axial", [omega], depth, 0.002)
    added_length = 2 * abs(reflection[0, 0, 0]) / modes.wavenumbers[0, 0].real
    y = np.linspace(-1, 1, 2001) * np.sqrt(depth * (1 - depth))
    local_depths = np.sqrt(0.25 - y**2) - (0.5 - depth)
    strips = np.trapezoid(1.12**2 * np.pi * local_depths**2 * (1 - POISSON**2), y) / (np.pi / 4)
    assert 0.8 * strips < added_length < strips  # the crack's shallow ends restrain its centre


def test_bottom_notch_negates_conversion_into_odd_harmonics():
    rod = Cylinder(METALS["steel"].typical, 10e-3)
    top, bottom = (CylinderNotch(0.4, 0.5, face=face) for face in ("top", "bottom"))
    section = rod.solve_section(np.array([40e3]), 40e3, [top], "axial")
    flexural = (section.guide.entry_harmonics == 0).sum()
    first, second = (
        notch.compute_scattering(section).left_reflection[[0, flexural], 0, 0, 0]
        for notch in (top, bottom)
    )
    np.testing.assert_allclose(second, first * [1, -1])


def test_area_loss_matches_a_count_of_grid_points():
    y, z = np.meshgrid(*[np.linspace(-0.5, 0.5, 1000)] * 2)
    radius, angle = np.hypot(y, z), abs(np.arctan2(y, z))
    in_rod, in_tube = radius < 0.5, (radius < 0.5) & (radius > 0.3)
    in_arc = (radius > 0.5 - 0.6 * 0.2) & (angle < 0.4 * np.pi)
    assert compute_area_loss(0.3, None, None) == pytest.approx((z > 0.2)[in_rod].mean(), abs=1e-3)
    assert compute_area_loss(0.6, 0.4, 0.2) == pytest.approx(in_arc[in_tube].mean(), abs=1e-3)
