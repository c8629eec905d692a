from dataclasses import replace

import numpy as np
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.boundaries import build_free_end
from crackecho.waves.burst import Burst, Impact
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.damage.cylinder.building import list_jobs, sample_notches
from crackecho.waves.damage.cylinder.tables import (
    ROD_AXES,
    TabulatedCylinderNotch,
    get_table_limits,
    load_cylinder_tables,
)
from crackecho.waves.damage.cylinder_notch import CylinderNotch
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.sections.cylinder_tabulated import TabulatedCylinderSection
from crackecho.waves.specimens import Cylinder, Setup
from crackecho.waves.synthesis import Synthesis
from crackecho.waves.transducers import build_displacement_sensor, build_end_source

STEEL = METALS["steel"].typical
ROD, TUBE = Cylinder(STEEL, 12e-3, length=0.7), Cylinder(STEEL, 22e-3, 3e-3, length=0.7)
SETUP = Setup(Burst(40e3, 5), sensor=0.1, dt=3e-6, samples=110)


def simulate_from_tables(cylinder, notches, setup):
    synthesis = Synthesis(setup)
    section = TabulatedCylinderSection(
        setup.direction,
        cylinder.material.poisson,
        cylinder.wall_ratio,
        cylinder.omega_per_hertz * synthesis.frequencies[None],
        np.array([cylinder.diameter]),
    )
    scatterers = []
    for notch in notches:
        arc = None if notch.arc is None else np.array([notch.arc])
        tabulated = TabulatedCylinderNotch(np.array([notch.depth]), np.array([notch.width]), arc)
        scatterers.append(Scatterer(notch.location, tabulated.compute_scattering(section)))
    ends = (build_free_end(section, x) for x in (0, cylinder.length))
    response = compute_response(
        Chain(section.wavenumbers, scatterers, *ends),
        build_end_source(section, setup.direction),
        build_displacement_sensor(section, setup.sensor, setup.direction),
    )
    return synthesis.compute_signals(response)[0] / cylinder.material.shear_modulus


@pytest.mark.parametrize(
    ("cylinder", "notch", "setup"),
    [
        (ROD, CylinderNotch(0.3, 0.35, 1.5e-3), replace(SETUP, source="axial")),
        (ROD, CylinderNotch(0.3, 0.35, 1.5e-3), replace(SETUP, source="torsional")),
        (ROD, CylinderNotch(0.2, 0.35, 1.5e-3), SETUP),
        (TUBE, CylinderNotch(0.3, 0.55, 2e-3, 0.45), replace(SETUP, source="torsional")),
        (TUBE, CylinderNotch(0.3, 0.55, 2e-3, 0.45), replace(SETUP, source="axial")),
    ],
    ids=["rod-axial", "rod-torsional", "rod-transverse", "tube-torsional", "tube-axial"],
)
def test_tabulated_signal_matches_the_solved_one(cylinder, notch, setup):
    intact, damaged = (simulate(cylinder, notches, setup) for notches in ([], [notch]))
    tabulated_intact = simulate_from_tables(cylinder, [], setup)
    assert np.linalg.norm(tabulated_intact - intact) < 0.002 * np.linalg.norm(intact)
    echo = simulate_from_tables(cylinder, [notch], setup) - tabulated_intact
    assert np.linalg.norm(echo - (damaged - intact)) < 0.05 * np.linalg.norm(damaged - intact)


def test_tabulated_modes_reach_zero_frequency():
    setup = replace(SETUP, burst=Impact.from_duration(100e-6), source="axial")
    expected = simulate(ROD, setup=setup)
    signal = simulate_from_tables(ROD, [], setup)
    np.testing.assert_allclose(signal, expected, atol=1e-3 * abs(expected).max())


def test_shipped_table_is_what_the_solver_builds():
    guide, omega, shapes = list_jobs("rod_symmetric")[ROD_AXES["depth"].count // 2]
    (expected,) = sample_notches(guide, omega, shapes[1:2])
    point = [np.array([value]) for value in (guide.poisson, *shapes[1][:2])]
    nodes = np.eye(len(omega), dtype=np.float32)[None]
    values = load_cylinder_tables()["rod_symmetric"].interpolate_values(point, nodes)[:, 0]
    assert np.linalg.norm(values - expected) < 0.002 * np.linalg.norm(expected)


def test_untabulated_wall_is_refused_by_name():
    with pytest.raises(InputError, match=r"the tube's wall is 0\.02"):
        get_table_limits("torsional", 0.02)
