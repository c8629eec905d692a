from dataclasses import replace

import numpy as np
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.hobm import harmonic, tabulated
from crackecho.waves.hobm.elements import Element, Layering
from crackecho.waves.hobm.mesh import Layer, Meshing, build_mesh
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot

STEEL, BRASS = METALS["steel"].typical, METALS["brass"].typical


def test_signal_matches_the_reference_on_the_papers_mesh(ideal, misfit):
    """Cracked cases go through the tables, and the intact one through the whole mesh."""
    beam, slots, reference = ideal
    if slots:
        (signal,) = tabulated.simulate_many([beam], slots, Setup(), (slots[0].depth,) * 2)
    else:
        signal = harmonic.simulate(beam)
    assert misfit(signal, reference.paper_mesh_m) < 0.01


def test_tables_match_the_whole_mesh_and_keep_the_order(misfit):
    soft, stiff = (Beam(replace(BRASS, youngs=youngs), 10e-3) for youngs in (90e9, 93e9))
    cases = [(soft, Slot(0.1055, 0.47)), (soft, Slot(0.3, 0.7)), (stiff, Slot(0.894, 0.13))]
    signals = tabulated.simulate_many(*zip(*cases, strict=True), Setup(), (0.1, 0.5))
    assert (signals.shape, signals.dtype) == ((3, 4000), np.float32)
    for signal, (beam, slot) in zip(signals, cases, strict=True):
        assert misfit(signal, harmonic.simulate(beam, [slot])) < 0.002


def test_scattering_conserves_energy_and_is_reciprocal():
    layering = Layering(np.array([-0.5, 0.1, 0.5]), 0.3)
    chain, modes = harmonic.Chain(layering), layering.solve_modes(np.array([0.3, 1.0, 2.0]))
    elements = [Element(0.5), Element(0.25, 0.4), Element(0.5), Element(0.3, 0.4), Element(0.5)]
    forward, backward = (
        chain.solve_scattering(order, modes) for order in (elements, elements[::-1])
    )
    outgoing_power = sum((abs(matrix[:, :, 0]) ** 2 * modes.power).sum(1) for matrix in forward)
    np.testing.assert_allclose(outgoing_power, modes.power[:, 0], rtol=1e-6)
    np.testing.assert_allclose(forward[1][:, 0, 0], backward[1][:, 0, 0], rtol=1e-6)
    assert abs(forward[0][:, 0, 0] - backward[0][:, 0, 0]).max() > 1e-3


def test_the_default_mesh_is_the_papers():
    mesh = build_mesh(Beam(STEEL, 8e-3), [Slot(0.4, 0.375)], Setup())
    assert len(mesh.elements) == 121  # the paper's 120, and one for the slot
    assert mesh.edges[[0, mesh.sensor, -1]] == pytest.approx([-0.1, 0.05, 1.1])
    assert mesh.layering.z == pytest.approx([-0.5, 0.125, 0.5])
    assert mesh.elements[0].damping / mesh.time_unit == pytest.approx(4e5)


@pytest.mark.parametrize(
    ("beam", "meshing", "cause"),
    [
        (Beam(STEEL, 8e-3), Meshing((Layer(BRASS, 9e-3),)), "thicker than the beam"),
        (Beam(STEEL, 8e-3), Meshing(element_length=0.05e-3), "number of elements"),
        (Beam(STEEL, 8e-3, 12e-3), Meshing(sublayers=16), "unknowns in a section"),
        (Beam(STEEL, 8e-3, length=1, end_reflection=0.5), None, "free ends or absorbers"),
    ],
)
def test_invalid_mesh_is_refused(beam, meshing, cause):
    with pytest.raises(InputError, match=cause):
        build_mesh(beam, [], Setup(), meshing)


def test_bottom_slot_is_refused():
    with pytest.raises(InputError, match="only top-face notches"):
        harmonic.simulate(Beam(STEEL, 8e-3), [Slot(0.4, 0.3, face="bottom")])
