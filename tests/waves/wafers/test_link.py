"""The laws that a bonded wafer obeys, as a scatterer, a source and a sensor."""

from dataclasses import replace

import numpy as np
import pytest

from crackecho.waves.boundaries import build_free_end
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.materials import METALS
from crackecho.waves.propagation import Chain, read_sensor, solve_amplitudes
from crackecho.waves.specimens import Beam, Slot
from crackecho.waves.transducers import build_force_source, build_strain_sensor
from crackecho.waves.wafers.link import PZT, Wafer

ALUMINIUM = METALS["aluminium"].typical
PLANE_STRESS, FLAT_BAR = Beam(ALUMINIUM, 4e-3), Beam(ALUMINIUM, 4e-3, 20e-3)


def solve_section(beam, frequencies=(40e3, 90e3)):
    return beam.solve_section(np.array(frequencies), max(frequencies))


@pytest.mark.parametrize("beam", [PLANE_STRESS, FLAT_BAR])
def test_scattering_conserves_energy(beam):
    section = solve_section(beam)
    scattering = Wafer(0.1, thickness=1e-3).build_link(beam, section).scatterer.scattering
    power = section.modes.power.T
    leaving = abs(scattering.left_reflection) ** 2 + abs(scattering.rightward_transmission) ** 2
    is_propagating = abs(section.modes.wavenumbers.imag.T) < 1e-6
    assert is_propagating.sum() == (4 if beam.width is None else 5)
    scattered = np.einsum("laf,lf->af", leaving[:, :, 0], power * is_propagating)
    assert scattered[is_propagating] == pytest.approx(power[is_propagating], rel=1e-6)
    assert abs(scattering.left_reflection[0, 0]).max() > 0.03


@pytest.mark.parametrize("beam", [PLANE_STRESS, FLAT_BAR])
def test_drive_supplies_the_radiated_power(beam):
    section, wafer = solve_section(beam), Wafer(0.1)
    link = wafer.build_link(beam, section)
    elongation = wafer.length * link.read_strain(
        solve_amplitudes(Chain(section.wavenumbers, [link.scatterer]), link.sources)
    )
    radiated = 2 * (abs(link.launched[:, 0].T) ** 2 * section.modes.power).sum(1)
    assert -section.modes.omega * elongation[0].imag / 2 == pytest.approx(radiated, rel=1e-4)


def test_unlike_wafers_are_reciprocal_across_a_notch_between_free_ends():
    section, slot = solve_section(PLANE_STRESS), Slot(0.2, 0.4)
    wafers = Wafer(3.5e-3), Wafer(0.43, length=10e-3, thickness=1e-3)
    first, second = (wafer.build_link(PLANE_STRESS, section) for wafer in wafers)
    notch = Scatterer(slot.location, slot.compute_scattering(section))
    ends = (build_free_end(section, location) for location in (0, 0.5))
    chain = Chain(section.wavenumbers, [first.scatterer, notch, second.scatterer], *ends)
    forward = wafers[1].length * second.read_strain(solve_amplitudes(chain, first.sources))
    backward = wafers[0].length * first.read_strain(solve_amplitudes(chain, second.sources))
    assert forward == pytest.approx(backward, rel=1e-5)


def test_short_soft_wafer_reads_as_a_gauge():
    section = solve_section(PLANE_STRESS)
    wafer = Wafer(0.1, length=2e-3, thickness=1e-5, material=replace(PZT, youngs=1e9))
    link = wafer.build_link(PLANE_STRESS, section)
    source = [build_force_source(section, 0.0)]
    loaded = solve_amplitudes(Chain(section.wavenumbers, [link.scatterer]), source)
    unloaded = solve_amplitudes(Chain(section.wavenumbers), source)
    expected = read_sensor(unloaded, build_strain_sensor(section, 0.1))
    assert link.read_strain(loaded) == pytest.approx(expected, rel=0.03)


def test_long_waves_reflect_from_the_added_mass():
    """A point mass m on a slender beam reflects i μ / (1 + μ (1 - i)), with μ = m k / (4 ρ A)."""
    beam = replace(FLAT_BAR, width=12e-3)
    section = solve_section(beam, [200.0])
    wafer = Wafer(0.1, material=replace(PZT, youngs=1e9))
    mass = PZT.density * wafer.length * wafer.width * wafer.thickness
    line_density = ALUMINIUM.density * beam.thickness * beam.width
    expected = mass * section.wavenumbers[0].real / (4 * line_density)
    reflection = wafer.build_link(beam, section).scatterer.scattering.left_reflection[0, 0]
    assert abs(reflection) == pytest.approx(expected, rel=0.05)
