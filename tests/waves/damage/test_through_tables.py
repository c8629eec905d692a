import subprocess
import sys

import numpy as np
import pytest
from scipy.linalg import eigh

from crackecho.waves.burst import Burst
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.damage.building import sample_hole, sample_side_cut
from crackecho.waves.damage.thinning import TabulatedThinning
from crackecho.waves.damage.through import SideCut
from crackecho.waves.damage.through_tables import (
    TabulatedHole,
    TabulatedSideCut,
    estimate_cut_ons,
    get_ratio_nodes,
)
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.sections.assembly import WidthBasis
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.specimens import Beam, Setup
from crackecho.waves.synthesis import Synthesis
from crackecho.waves.tables.storage import load_shipped_tables
from crackecho.waves.transducers import build_displacement_sensor, build_force_source


@pytest.mark.parametrize("poisson", [0.2, 0.42])
@pytest.mark.parametrize("beam_width", [0.8, 1.3, 2, 4, 6])
def test_estimated_flexural_cut_on_is_near_the_eigenfrequency(poisson, beam_width):
    guide = Waveguide(poisson, 5, WidthBasis(beam_width, 6))
    family = np.ix_(guide.flexural, guide.flexural)
    squares = eigh(guide.section.e0[family], guide.section.mass[family], eigvals_only=True)
    estimate = estimate_cut_ons(np.array(poisson), np.array(beam_width))[0]
    assert estimate == pytest.approx(np.sqrt(squares[1]), rel=0.1)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", ["hole", "side cut"])
def test_table_matches_solve_between_nodes(kind, seed, build_unit_section):
    rng = np.random.default_rng(seed)
    area_loss, poisson, beam_width, width_ratio = rng.uniform(
        [0.05, 0.25, 1, 0.01], [0.7, 0.38, 4, 0.3]
    )
    point = 1 / beam_width, poisson, area_loss
    if kind == "hole":
        damage, rows = TabulatedHole(np.array([area_loss])), sample_hole(*point)
    else:
        damage = TabulatedSideCut(np.array([area_loss]), np.array([width_ratio * beam_width]))
        rows = sample_side_cut(*point, width_ratio)
    in_band = (get_ratio_nodes() > 0.05) & (get_ratio_nodes() < 0.75)
    for mode, cut_on in enumerate(estimate_cut_ons(np.array(poisson), np.array(beam_width))):
        section = build_unit_section(cut_on * get_ratio_nodes()[in_band], poisson, beam_width)
        scattering = damage.compute_scattering(section)
        matrices = np.array([scattering.left_reflection, scattering.rightward_transmission])
        assert matrices.dtype == np.complex64
        assert not matrices[:, mode, 1 - mode].any()
        expected = rows[2 * mode : 2 * mode + 2, in_band]
        errors = np.linalg.norm(matrices[:, mode, mode, 0] - expected, axis=1)
        assert (errors < 0.02 * np.linalg.norm(expected, axis=1)).all()


def test_tabulated_side_cut_reproduces_the_simulated_echo():
    material, thickness, width = METALS["steel"].typical, 8e-3, 12e-3
    beam, setup = Beam(material, thickness, width), Setup(Burst(60e3, 4), dt=2e-6, samples=120)
    expected = simulate(beam, [SideCut(0.15, 0.4, 1e-3)], setup) - simulate(beam, [], setup)

    synthesis, one = Synthesis(setup), np.ones(1)
    omega = beam.omega_per_hertz * synthesis.frequencies[None]
    section = TabulatedSection.from_rectangles(
        load_shipped_tables().drop_a1(), omega, thickness * one, material.poisson * one, width * one
    )
    cut = Scatterer(0.15, TabulatedSideCut(0.4 * one, 1e-3 * one).compute_scattering(section))
    transducers = build_force_source(section, 0.0), build_displacement_sensor(section, setup.sensor)
    damaged, intact = (
        compute_response(Chain(section.wavenumbers, scatterers), *transducers)
        for scatterers in ([cut], [])
    )
    actual = synthesis.compute_signals(damaged - intact)[0] / material.shear_modulus
    assert np.linalg.norm(actual - expected) < 0.05 * np.linalg.norm(expected)


KINDS = {
    "hole": TabulatedHole,
    "side cut": lambda size: TabulatedSideCut(size, np.full_like(size, 0.2)),
    "thinning": lambda size: TabulatedThinning(size, np.full_like(size, 4.0)),
}


@pytest.mark.parametrize("kind", KINDS)
def test_numerical_derivative_does_not_depend_on_step(kind, build_unit_section):
    sizes = np.linspace(0.1, 0.6, 24)
    section = build_unit_section(np.linspace(0.3, 1.3, 50), 0.3, 1.5, len(sizes))

    def compute_derivative(step):
        upper, lower = (KINDS[kind](sizes + sign * step) for sign in (1, -1))
        after, before = (
            item.compute_scattering(section).left_reflection for item in (upper, lower)
        )
        return (after - before)[0, 0] / (2 * step)

    fine, coarse = compute_derivative(2e-4), compute_derivative(2e-3)
    assert (np.linalg.norm(fine - coarse, axis=1) < 0.02 * np.linalg.norm(coarse, axis=1)).all()


@pytest.mark.parametrize("kind", ["hole", "side cut"])
def test_table_is_analytic_in_frequency(kind, build_unit_section):
    omega, step = np.linspace(0.3, 1.5, 100), 0.004
    centre, along_real, along_imaginary = (
        KINDS[kind](np.array([0.4]))
        .compute_scattering(build_unit_section(omega + offset, 0.3, 1.5))
        .left_reflection
        for offset in (0, step, -1j * step)
    )
    expected = -1j * (along_real - centre)
    assert np.linalg.norm(along_imaginary - centre - expected) < 0.03 * np.linalg.norm(expected)


def test_lookup_modules_do_not_import_scipy():
    script = (
        "import sys, crackecho.waves.damage.thinning, crackecho.waves.damage.through_tables;"
        "print({'scipy', 'skfem'} & set(sys.modules))"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.stdout == "set()\n"
