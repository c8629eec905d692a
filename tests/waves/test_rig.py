"""Sources and sensors, against the closed forms of a slender rod."""

from dataclasses import replace

import numpy as np
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.burst import Burst, Impact
from crackecho.waves.damage.cylinder_notch import CylinderNotch
from crackecho.waves.direct import simulate
from crackecho.waves.hobm import harmonic
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Cylinder, Setup, Slot
from crackecho.waves.synthesis import Synthesis
from crackecho.waves.wafers.link import Wafer

STEEL = METALS["steel"].typical
BAR_SPEED = np.sqrt(STEEL.youngs / STEEL.density)
ROD, TUBE = Cylinder(STEEL, 4e-3), Cylinder(STEEL, 20e-3, 2e-3)
ROD_AREA = np.pi * ROD.diameter**2 / 4
IMPACT = Setup(Impact.from_duration(100e-6), sensor=0.3, dt=4e-6, samples=120)
BURST = Setup(Burst(40e3, 4), sensor=0.1, dt=2e-6, samples=120)


def assert_signals_close(signal, expected, tolerance):
    np.testing.assert_allclose(signal, expected, atol=tolerance * abs(expected).max())


def sample_pulse(setup, distance, speed):
    return setup.burst.compute_waveform(setup.times - distance / speed)


@pytest.mark.parametrize(
    ("specimen", "area"), [(ROD, ROD_AREA), (Beam(STEEL, 4e-3), 4e-3)], ids=["rod", "beam"]
)
def test_end_impact_is_compressive_and_returns_from_a_free_end_as_tension(specimen, area):
    setup = replace(IMPACT, source="axial", quantity="strain")
    pulses = sample_pulse(setup, 1.9, BAR_SPEED) - sample_pulse(setup, 0.3, BAR_SPEED)
    signal = simulate(replace(specimen, length=1.1), setup=setup)
    assert_signals_close(signal, pulses / (STEEL.youngs * area), 0.01)


def test_velocity_at_an_axial_source_is_the_force_over_the_impedance():
    setup = replace(IMPACT, source="axial", quantity="velocity", sensor=0)
    expected = sample_pulse(setup, 0, BAR_SPEED) / (STEEL.density * BAR_SPEED * ROD_AREA)
    assert_signals_close(simulate(replace(ROD, length=3), setup=setup), expected, 0.01)


@pytest.mark.parametrize(("sensor", "sign"), [(0.2, 1), (0.8, -1)])
def test_interior_torque_launches_opposite_shear_strains_in_each_direction(sensor, sign):
    setup = replace(IMPACT, source="torsional", quantity="strain", source_position=0.5)
    polar_moment = np.pi * (20e-3**4 - 16e-3**4) / 32
    expected = sign * sample_pulse(setup, 0.3, STEEL.shear_speed) / 2
    expected *= 10e-3 / (STEEL.shear_modulus * polar_moment)
    assert_signals_close(simulate(TUBE, setup=replace(setup, sensor=sensor)), expected, 0.01)


def test_slender_rod_bends_as_an_euler_bernoulli_beam():
    rod, setup = Cylinder(STEEL, 0.3e-3), Setup(Burst(1e3), sensor=0.05, dt=50e-6, samples=200)
    synthesis, rigidity = Synthesis(setup), STEEL.youngs * np.pi * rod.diameter**4 / 64
    inertia = STEEL.density * np.pi * rod.diameter**2 / 4 * (2 * np.pi * synthesis.frequencies) ** 2
    k = (inertia / rigidity) ** 0.25
    response = -(1j * np.exp(-1j * k * 0.05) + np.exp(-k * 0.05)) / (4 * rigidity * k**3)
    expected = synthesis.compute_signals(response[None])[0]
    assert_signals_close(simulate(rod, setup=setup), expected, 0.005)


def test_wafers_on_a_free_notched_beam_are_reciprocal():
    beam, setup = Beam(STEEL, 3e-3, length=0.2), replace(BURST, source="wafer", quantity="strain")
    forward, backward, without_passive = (
        simulate(beam, parts, replace(setup, source_position=source, sensor=sensor))
        for parts, source, sensor in (
            ([Slot(0.1, 0.4), Wafer(0.06)], 0, 0.15),
            ([Slot(0.1, 0.4), Wafer(0.06)], 0.15, 0),
            ([Slot(0.1, 0.4)], 0, 0.15),
        )
    )
    assert_signals_close(forward, backward, 1e-6)
    assert abs(forward - without_passive).max() > 0.02 * abs(forward).max()


@pytest.mark.parametrize(
    ("specimen", "parts", "changes", "cause"),
    [
        (ROD, [], {"source": "wafer"}, "wafer is not modelled on a rod"),
        (TUBE, [Slot(0.4, 0.3)], {}, "crack is not modelled on a tube"),
        (TUBE, [CylinderNotch(0.4, 0.3)], {}, "flat-bottomed notch is not modelled in a tube"),
        (ROD, [CylinderNotch(0.4, 0.3, arc=0.5)], {}, "arc is not modelled in a rod"),
        (Beam(STEEL, 8e-3), [CylinderNotch(0.4, 0.3)], {}, "not modelled on a beam"),
        (Beam(STEEL, 8e-3), [], {"source": "torsional"}, "torsional source is not modelled"),
        (ROD, [CylinderNotch(0.4, 0.3)], {"source_position": 0.401}, "too near the source"),
        (replace(ROD, length=1), [], {"source_position": 2}, "source at 2000 mm is beyond"),
        (ROD, [], {"quantity": "stress"}, "the quantity is 'stress'"),
    ],
)
def test_unmodelled_combination_is_refused_by_name(specimen, parts, changes, cause):
    with pytest.raises(InputError, match=cause):
        simulate(specimen, parts, replace(BURST, **changes))


@pytest.mark.parametrize(
    ("specimen", "setup", "cause"),
    [
        (ROD, BURST, "a rod"),
        (Beam(STEEL, 8e-3), IMPACT, "an impact"),
        (Beam(STEEL, 8e-3), replace(BURST, source="axial"), "the axial source"),
    ],
)
def test_paper_mesh_refuses_other_rigs(specimen, setup, cause):
    with pytest.raises(InputError, match=f"does not model {cause}"):
        harmonic.simulate(specimen, setup=setup)
