from dataclasses import dataclass, replace

import numpy as np
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.boundaries import build_free_end
from crackecho.waves.burst import Burst
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.direct import simulate
from crackecho.waves.hobm import harmonic, stepper
from crackecho.waves.hobm.mesh import Meshing
from crackecho.waves.hobm.reflection import compute_fast_reflection, compute_hobm_reflection
from crackecho.waves.hobm.verification import get_comparison_band
from crackecho.waves.materials import METALS
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.specimens import Beam, Setup, Slot
from crackecho.waves.transducers import Transducer, build_force_source

STEEL = METALS["steel"].typical
SHORT = Setup(samples=1000)


def test_signals_are_compared_in_the_references_band():
    np.testing.assert_allclose(get_comparison_band(Setup()), [[35e3, 90e3], [25e3, 100e3]])


def test_signal_matches_the_converged_reference(ideal, misfit):
    beam, slots, reference = ideal
    signal, expected = simulate(beam, slots), reference.converged_m
    assert misfit(signal, expected) < 0.006
    if slots:
        assert misfit(signal, expected, scale=expected - simulate(beam)) < 0.06


def test_a_free_beam_with_two_slots_matches_a_refined_hobm(misfit):
    beam = Beam(STEEL, 8e-3, length=0.13)
    slots, setup = [Slot(0.1, 0.3), Slot(0.04, 0.3)], Setup(sensor=0.07, samples=700)
    signal = simulate(beam, slots, setup)
    coarse, fine = (
        misfit(signal, harmonic.simulate(beam, slots, setup, meshing), setup)
        for meshing in (Meshing(), Meshing(sublayers=2, corner_levels=2))
    )
    assert fine < 0.005 < 0.02 < coarse


def test_a_finite_width_matches_the_stepper(misfit):
    beam, setup = Beam(STEEL, 6e-3, width=20e-3, length=0.12), Setup(samples=600)
    signal = simulate(beam, setup=setup)
    assert misfit(signal, stepper.simulate(beam, setup=setup).signal, setup) < 0.01
    assert misfit(signal, simulate(replace(beam, width=None), setup=setup), setup) > 0.1


def test_the_width_changes_a_slots_echo_as_it_does_on_the_hobm():
    slot, frequencies, meshing = Slot(0.4, 0.4), np.array([40e3, 60e3]), Meshing(corner_levels=1)
    beams = Beam(STEEL, 8e-3, width=12e-3), Beam(STEEL, 8e-3)
    fast = np.subtract(
        *(compute_fast_reflection(beam, slot, frequencies, levels=1)[0] for beam in beams)
    )
    hobm = np.subtract(
        *(compute_hobm_reflection(beam, slot, Setup(), meshing, frequencies) for beam in beams)
    )
    assert np.linalg.norm(fast) > 0.005
    assert np.linalg.norm(fast - hobm) < 0.1 * np.linalg.norm(fast)


def test_a_narrow_beam_is_in_plane_stress(misfit):
    narrow = simulate(Beam(STEEL, 8e-3, width=1e-3), setup=SHORT)
    assert misfit(narrow, simulate(Beam(STEEL, 8e-3), setup=SHORT), SHORT) < 0.002


def test_first_end_echo_is_proportional_to_end_reflection(misfit):
    setup = Setup(sensor=0.3, samples=1200)  # the second echo arrives after the record ends
    none, half, full = (
        simulate(Beam(STEEL, 8e-3, length=0.45, end_reflection=gain), setup=setup)
        for gain in (0, 0.5, 1)
    )
    assert misfit(half, (none + full) / 2, setup) < 0.01
    assert misfit(half, none, setup) > 0.02


def test_signal_is_independent_of_record_duration():
    beam = Beam(STEEL, 8e-3, length=0.3)
    short, long = (simulate(beam, setup=Setup(samples=count)) for count in (4000, 8000))
    assert abs(long[:4000] - short).max() < 0.005 * abs(short).max()


@pytest.mark.parametrize(
    ("slots", "length", "cause"),
    [
        ([Slot(0.052, 0.3)], None, "too near the sensor"),
        ([Slot(0.4, 0.3), Slot(0.405, 0.2)], None, "another defect"),
        ([Slot(0.6, 0.3)], 0.5, "beyond the beam's end"),
    ],
)
def test_an_impossible_layout_is_rejected(slots, length, cause):
    with pytest.raises(InputError, match=cause):
        simulate(Beam(STEEL, 8e-3, length=length), slots)


def test_bottom_slot_negates_only_the_converted_echo():
    """The A0 echo is the same from both faces, and the faster S0 echo is opposite."""
    beam, setup = Beam(STEEL, 4e-3), Setup(samples=3000)
    intact = simulate(beam, setup=setup)
    top, bottom = (
        simulate(beam, [Slot(0.8, 0.5, face=face)], setup) - intact for face in ("top", "bottom")
    )
    s0_echo, a0_echo = slice(1500, 1900), slice(2350, 2800)
    assert np.linalg.norm((top + bottom)[s0_echo]) < 0.02 * np.linalg.norm(top[s0_echo])
    assert np.linalg.norm((top - bottom)[a0_echo]) < 0.02 * np.linalg.norm(top[a0_echo])


def test_unknown_face_is_rejected():
    with pytest.raises(InputError, match="'side'"):
        Slot(0.4, 0.3, face="side")


@pytest.mark.parametrize("direction", ["transverse", "axial"])
def test_free_beam_with_slots_on_both_faces_is_reciprocal(direction):
    """A transverse force at A moves B as a force at B, in that direction, moves A transversely."""
    section = Beam(STEEL, 8e-3).solve_section(np.array([40e3, 90e3, 230e3]) - 200j, 230e3)
    slots = Slot(0.1, 0.5), Slot(0.115, 0.3, face="bottom")
    scatterers = [Scatterer(slot.location, slot.compute_scattering(section)) for slot in slots]
    ends = (build_free_end(section, x) for x in (0.0, 0.2))
    chain = Chain(section.wavenumbers, scatterers, *ends)

    def build_transducers(position, direction):
        """A force, and a sensor of the mean displacement on which that force does work."""
        component, sign = (0, -1) if direction == "axial" else (1, 1)
        weights = (section.guide.get_coefficient_row(component, 0) @ section.modes.shapes).T[
            :, None
        ]
        sensor = Transducer(position, weights, sign * weights)
        return build_force_source(section, position, direction), sensor

    source_a, sensor_a = build_transducers(0.03, "transverse")
    source_b, sensor_b = build_transducers(0.16, direction)
    expected = compute_response(chain, source_a, sensor_b)
    np.testing.assert_allclose(compute_response(chain, source_b, sensor_a), expected, rtol=1e-6)


class EulerBernoulliSection:
    """A propagating and an evanescent mode: the smallest complete `Section`."""

    parity = np.array([-1, -1])

    def __init__(self, beam, frequencies):
        material = beam.material
        rigidity = material.youngs * beam.thickness**3 / 12
        k = (material.density * beam.thickness * (2 * np.pi * frequencies) ** 2 / rigidity) ** 0.25
        self.wavenumbers = np.array([[k], [-1j * k]])
        self._compliance = material.shear_modulus / (rigidity * k**3)

    def compute_displacements(self, direction):
        return np.ones_like(self.wavenumbers)

    def compute_launch_amplitudes(self, direction, at_end):
        factors = [-(1 + 1j) / 2] * 2 if at_end else [-1j / 4, -1 / 4]
        return np.reshape(factors, (2, 1, 1)) * self._compliance

    def compute_free_reflection(self):
        return np.array([[-1j, 1 + 1j], [1 - 1j, 1j]])[..., None, None]


@dataclass(frozen=True)
class EulerBernoulliBeam(Beam):
    def solve_section(self, frequencies, max_frequency, defects=()):
        return EulerBernoulliSection(self, frequencies)


@pytest.mark.parametrize("length", [None, 0.15])
def test_slender_beam_matches_an_euler_bernoulli_section(length, misfit):
    setup = Setup(Burst(1e3), sensor=0.05, dt=20e-6, samples=500)
    signal, expected = (
        simulate(kind(STEEL, 0.3e-3, length=length), setup=setup)
        for kind in (Beam, EulerBernoulliBeam)
    )
    assert misfit(signal, expected, setup) < 0.005
