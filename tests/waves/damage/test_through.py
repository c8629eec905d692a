from dataclasses import replace

import numpy as np
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.burst import Burst
from crackecho.waves.damage.notch_mesh import build_graded_mesh, solve_scattering
from crackecho.waves.damage.plan_mesh import (
    build_hole_mesh,
    build_side_cut_mesh,
    solve_through_scattering,
)
from crackecho.waves.damage.through import Hole, SideCut
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.sections.assembly import FullWidthBasis, WidthBasis
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.specimens import Beam, Setup

BEAM = Beam(METALS["steel"].typical, 8e-3, 12e-3)
GUIDE = Waveguide(0.3, 3, FullWidthBasis(1.5, 3))
MESHES = {"hole": build_hole_mesh(0.5, 1.5, 4), "side cut": build_side_cut_mesh(0.4, 0.2, 1.5, 4)}


@pytest.fixture(scope="module")
def modes():
    return GUIDE.solve_modes(np.array([0.4, 1.0, 1.8]))


@pytest.fixture(scope="module")
def solutions(modes):
    return {
        name: np.array(solve_through_scattering(GUIDE, modes, mesh))
        for name, mesh in MESHES.items()
    }


def compute_power_fractions(matrices, modes):
    """(reflection or transmission, frequencies, leaving, arriving) for the four lowest modes."""
    columns = np.add.outer([0, GUIDE.flexural.sum()], [0, 1]).ravel()
    power = modes.power[:, columns]
    return abs(matrices[:, :, columns][..., columns]) ** 2 * power[:, :, None] / power[:, None]


@pytest.mark.parametrize("name", MESHES)
def test_scattering_conserves_energy_and_is_reciprocal(name, solutions, modes):
    fractions = compute_power_fractions(solutions[name], modes)
    np.testing.assert_allclose(fractions.sum(axis=(0, 2)), 1, atol=1e-5)
    np.testing.assert_allclose(fractions, fractions.mT, atol=1e-5)


def test_only_the_side_cut_converts_to_torsion_and_lateral_bending(solutions, modes):
    hole, side_cut = (compute_power_fractions(solutions[name], modes).sum(0) for name in MESHES)
    np.testing.assert_allclose(hole, [np.eye(4)] * 3, atol=1e-5)
    assert side_cut[:, [0, 2], [1, 3]].min() > 0.01
    assert side_cut[:, :2, 2:].max() < 1e-12


def test_side_cut_matches_the_notch_solver_on_the_rotated_beam(solutions, modes):
    """A0 of the beam is lateral bending of a beam whose thickness is this one's width."""
    width, indices = GUIDE.across.width, np.arange(3)
    guide = Waveguide(0.3, 4, WidthBasis(1 / width, 2, symmetric=False))
    rotated_modes, mesh = (
        guide.solve_modes(modes.omega * width),
        build_graded_mesh(0.4, 0.2 / width),
    )
    reflection, _ = solve_scattering(guide, rotated_modes, mesh)
    wavenumbers = modes.wavenumbers[:, 0]
    columns = abs(rotated_modes.wavenumbers / width - wavenumbers[:, None]).argmin(axis=1)
    expected = reflection[indices, columns, columns] * np.exp(2j * wavenumbers * mesh.reach * width)
    actual = solutions["side cut"][0, :, 0, 0] * np.exp(2j * wavenumbers * MESHES["side cut"].reach)
    np.testing.assert_allclose(actual, expected, rtol=0.015)


@pytest.mark.parametrize("area_loss", [0.05, 0.1])
def test_small_hole_reflects_s0_as_kirsch_solution_predicts(area_loss):
    """A hole of area A adds the compliance of 3 A of plate and removes the mass of A."""
    width = 4
    guide = Waveguide(0.1, 3, WidthBasis(width))
    modes, s0 = guide.solve_modes(np.array([0.02, 0.05])), guide.flexural.sum()
    mesh = build_hole_mesh(area_loss, width, 4)
    reflection, _ = solve_through_scattering(guide, modes, mesh, flexural=(False,))
    area = np.pi * (area_loss * width / 2) ** 2
    expected = modes.wavenumbers[:, s0].real / 2 * 4 * area / width
    np.testing.assert_allclose(abs(reflection[:, s0, s0]), expected, rtol=0.02)


def test_simulated_echo_of_a_small_hole_scales_with_its_area():
    setup = Setup(Burst(40e3, 4), dt=2e-6, samples=150)
    intact = simulate(BEAM, [], setup)
    small, large = (simulate(BEAM, [Hole(0.12, size)], setup) - intact for size in (0.04, 0.08))
    assert np.linalg.norm(large - 4 * small) < 0.1 * np.linalg.norm(large)
    assert np.linalg.norm(large) > 1e-4 * np.linalg.norm(intact)


@pytest.mark.parametrize(
    ("beam", "defect", "cause"),
    [
        (replace(BEAM, width=None), Hole(0.4, 0.3), "a hole needs the beam's width"),
        (replace(BEAM, width=None), SideCut(0.4, 0.3), "a side cut needs the beam's width"),
        (BEAM, SideCut(0.4, 0.3, 15e-3), "1.25 beam widths"),
        (BEAM, Hole(0.055, 0.3), "too near the sensor"),
        (replace(BEAM, thickness=1e-3, width=60e-3), Hole(0.4, 0.3), "A0 wavelengths"),
    ],
)
def test_unmodelled_combination_is_rejected(beam, defect, cause):
    with pytest.raises(InputError, match=cause):
        simulate(beam, [defect])
