import re
from dataclasses import replace

import numpy as np
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves import direct
from crackecho.waves.burst import Burst
from crackecho.waves.hobm import harmonic, stepper
from crackecho.waves.hobm.mesh import Layer, Meshing, build_mesh
from crackecho.waves.materials import METALS, Material
from crackecho.waves.specimens import Beam, Setup, Slot

STEEL, ALUMINIUM, COPPER = (METALS[name].typical for name in ("steel", "aluminium", "copper"))
THIN, SHALLOW = Beam(ALUMINIUM, 4e-3, length=0.05), [Slot(0.021, 0.1)]
NEAR = Setup(sensor=0.01, samples=700)


def test_signal_matches_the_reference_on_the_papers_mesh(ideal, misfit):
    beam, slots, reference = ideal
    assert misfit(stepper.simulate(beam, slots).signal, reference.paper_mesh_m) < 0.01


def test_the_derived_step_stays_bounded():
    """Free ends leave nothing to damp a growing mode. The benchmark runs for 24 ms."""
    signal = stepper.simulate(THIN, SHALLOW, replace(NEAR, samples=10_000)).signal
    first, *later = abs(signal).reshape(5, -1).max(axis=1)
    assert max(later) < 1.2 * first


def test_step_one_percent_above_the_limit_is_unstable(monkeypatch):
    limit = stepper.compute_stable_step(build_mesh(THIN, SHALLOW, NEAR))
    assert limit == pytest.approx(2.0e-8, rel=0.03)
    assert abs(stepper.simulate(THIN, SHALLOW, NEAR, step=limit).signal).max() < 1e-9
    monkeypatch.setattr(stepper, "compute_stable_step", lambda mesh: 1.0)
    with np.errstate(all="ignore"):
        unstable = stepper.simulate(THIN, SHALLOW, NEAR, step=1.01 * limit)
    assert not abs(unstable.signal).max() < 1


def test_unstable_step_is_refused_and_the_reported_limit_is_accepted(monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(stepper, "advance_field")
        with pytest.raises(InputError, match=r"30 ns.*up to 20\.\d+ ns") as error_info:
            stepper.simulate(THIN, SHALLOW, NEAR, step=3e-8)
    reported_limit = float(re.search(r"up to (\S+)", str(error_info.value))[1]) / 1e9
    assert stepper.simulate(THIN, SHALLOW, NEAR, step=reported_limit).step == reported_limit


def test_convergence_is_second_order_in_time():
    beam = Beam(STEEL, 8e-3, length=0.06)
    a, b, c = (stepper.simulate(beam, setup=NEAR, step=s).signal for s in (6e-8, 3e-8, 1.5e-8))
    assert np.log2(np.linalg.norm(a - b) / np.linalg.norm(b - c)) == pytest.approx(2, abs=0.05)


def test_layers_and_several_slots_match_the_frequency_domain(misfit):
    beam, slots = Beam(STEEL, 8e-3, length=0.15), [Slot(0.03, 0.2), Slot(0.1, 0.5, 3e-3)]
    setup, meshing = Setup(samples=1000), Meshing((Layer(COPPER, 1e-3), Layer(ALUMINIUM, 2e-3)))
    signal = stepper.simulate(beam, slots, setup, meshing).signal
    assert misfit(signal, harmonic.simulate(beam, slots, setup, meshing), setup) < 0.01
    assert misfit(signal, harmonic.simulate(beam, slots, setup), setup) > 0.2


def test_a_free_beam_with_two_slots_matches_the_fast_solver(misfit):
    beam, slots = Beam(STEEL, 8e-3, length=0.14), [Slot(0.08, 0.3, 5e-3), Slot(0.11, 0.3, 5e-3)]
    setup = Setup(samples=700)
    signal = stepper.simulate(beam, slots, setup, Meshing(sublayers=2, corner_levels=1)).signal
    assert misfit(signal, direct.simulate(beam, slots, setup), setup) < 0.02


def test_a_layer_through_the_whole_thickness_is_that_material():
    copper = stepper.simulate(Beam(COPPER, 4e-3, length=0.06), setup=NEAR, step=3e-8).signal
    meshing = Meshing((Layer(COPPER, 2e-3),) * 2)
    clad = stepper.simulate(Beam(STEEL, 4e-3, length=0.06), [], NEAR, meshing, 3e-8).signal
    assert abs(clad - copper).max() < 1e-8 * abs(copper).max()


def test_sandwich_wavenumber_matches_lamination_theory():
    core, face, omega = Material(500, 7e9, 0.3), 1e-3, 0.001
    meshing = Meshing((Layer(STEEL, face), Layer(core, 2e-3)))
    mesh = build_mesh(Beam(STEEL, 4e-3), [], Setup(), meshing)
    rigidity = (STEEL.youngs * (4e-3**3 - 2e-3**3) + core.youngs * 2e-3**3) / 12
    mass = 2 * face * STEEL.density + 2e-3 * core.density
    expected = (mass * (omega / mesh.time_unit) ** 2 / rigidity) ** 0.25 * 4e-3
    assert mesh.layering.solve_modes(np.array([omega])).wavenumbers[0, 0] == pytest.approx(
        expected, 0.005
    )


def test_recorded_frames_match_the_sensor_signal():
    field = stepper.simulate(THIN, SHALLOW, NEAR, record_frames=True)
    assert (field.x[0], field.x[-1], field.z[-1]) == pytest.approx((0, 0.05, 2e-3))
    from_frames = field.motion[:-1, 1, -1, np.argmin(abs(field.x - NEAR.sensor))]
    from_sensor = np.interp(field.times[:-1], NEAR.times, field.signal)
    assert abs(from_frames - from_sensor).max() < 0.005 * abs(from_sensor).max()


@pytest.mark.parametrize(("frequency_khz", "thickness"), [(20, 8e-3), (250, 2e-3)])
def test_mesh_and_absorbers_scale_with_the_burst(frequency_khz, thickness, misfit):
    beam, setup = (
        Beam(STEEL, thickness),
        Setup(Burst(frequency_khz * 1e3), dt=0.06 / frequency_khz / 1e3, samples=600),
    )
    assert (
        misfit(harmonic.simulate(beam, [], setup), direct.simulate(beam, [], setup), setup) < 0.04
    )
