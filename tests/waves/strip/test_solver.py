import csv
import math
from dataclasses import astuple, replace

import numpy as np
import pytest
import skfem
from scipy.signal import hilbert
from scipy.sparse.linalg import spsolve
from skfem.helpers import dot
from skfem.models.elasticity import linear_elasticity

from crackecho.runtime.errors import InputError
from crackecho.waves.burst import Burst
from crackecho.waves.strip.solver import (
    AXIAL_MODE,
    TRACTION,
    StripSolver,
    build_piece,
    reflection,
    solve_strip_section,
)
from crackecho.waves.strip.specimen import Damage, Strip, Weld

STRIP = Strip()
TIMES = np.arange(500) * 1e-6
NOTCH = Damage("notch")
SLANTED = Damage("notch", angle=math.pi / 4)
LENGTHWISE = Damage("notch", angle=0)


@pytest.fixture(scope="module")
def solver():
    return StripSolver(STRIP, 500e-6)


def compute_relative_error(a, b):
    return np.linalg.norm(a - b) / np.linalg.norm(b)


@pytest.mark.parametrize("index", range(8))
def test_reflection_is_within_5_percent_of_mode_matching(shared, index):
    with (shared / "reference/strip_reflection.csv").open() as file:
        row = list(csv.DictReader(file))[index]
    angle = math.radians(float(row["angle_deg"] or 90))
    damage = Damage(row["damage"], float(row["size_mm"]) / 1e3, angle)
    assert reflection(STRIP, damage) == pytest.approx(float(row["reflection"]), rel=0.05)


def solve_reference_reflection(half_along, half_across):
    """A rectangular hole in half a strip with absorbing ends: no modes, no reduction."""
    steps = 2e-3 * 0.4 ** np.arange(8)

    def build_graded_axis(uniform, corners, low, high):
        near = [corner + side * steps for corner in corners for side in (-1, 0, 1)]
        points = np.unique(np.concatenate([uniform, *near]).round(9))
        return points[(points >= low) & (points <= high)]

    x = build_graded_axis(np.linspace(-0.6, 0.6, 201), [-half_along, half_along], -1, 1)
    y = build_graded_axis(np.linspace(0, 7e-3, 4), [half_across], 0, 7e-3)
    intact, metal = skfem.MeshQuad.init_tensor(x, y), STRIP.material
    lame = metal.youngs * metal.poisson / (1 - metal.poisson**2)

    @skfem.BilinearForm(dtype=complex)
    def inertia_form(u, v, w):
        damping = (np.maximum(np.abs(w.x[0]) - 0.2, 0) / 0.4) ** 3
        return metal.density * (2e5 * np.pi) ** 2 * (1 - 2j * damping) * dot(u, v)

    def solve_mean_motion(mesh):
        basis = skfem.Basis(mesh, skfem.ElementVector(skfem.ElementQuad2()))
        matrix = linear_elasticity(lame, metal.shear_modulus).assemble(
            basis
        ) - inertia_form.assemble(basis)
        source, sensor = (
            skfem.LinearForm(lambda v, w, at=at: v[0] * (np.abs(w.x[0] - at) < 6e-3)).assemble(
                basis
            )
            for at in (-0.18, -0.09)
        )
        free = basis.complement_dofs(basis.get_dofs(lambda p: p[1] == 0).all("u^2"))
        return sensor[free] @ spsolve(matrix[free][:, free], source[free])

    hole = intact.elements_satisfying(lambda p: (np.abs(p[0]) < half_along) & (p[1] < half_across))
    return abs(solve_mean_motion(intact.remove_elements(hole)) / solve_mean_motion(intact) - 1)


def test_lengthwise_notch_agrees_with_a_direct_solve():
    assert reflection(STRIP, LENGTHWISE) == pytest.approx(
        solve_reference_reflection(3e-3, 0.25e-3), rel=0.01
    )


@pytest.mark.parametrize("flaw", [SLANTED, Damage("circle"), Damage("diamond"), Weld()])
@pytest.mark.parametrize("khz", [60, 100, 150])
def test_scattering_conserves_energy(flaw, khz):
    modes = solve_strip_section(STRIP, np.array([khz * 1e3])).modes
    propagating = np.tile(np.abs(modes.wavenumbers[0].imag) < 1e-6, 2)
    power = np.tile(modes.power[0], 2)[propagating]
    *blocks, _ = astuple(build_piece(STRIP, flaw).compute_scattering(modes))
    r_left, r_right, t_rightward, t_leftward = (block[..., 0, 0] for block in blocks)
    scattering = np.block([[r_left, t_leftward], [t_rightward, r_right]])
    scattering = scattering[np.ix_(propagating, propagating)]
    assert len(power) == (6 if khz == 150 else 4)
    assert power @ np.abs(scattering) ** 2 == pytest.approx(power, rel=1e-6)


def test_only_a_slanted_notch_converts_to_flexural_waves():
    modes = solve_strip_section(STRIP, np.array([100e3])).modes
    gain = np.sqrt(modes.power[0, 0] / modes.power[0, AXIAL_MODE])
    slanted, perpendicular = (
        gain
        * abs(
            build_piece(STRIP, flaw).compute_scattering(modes).left_reflection[0, AXIAL_MODE, 0, 0]
        )
        for flaw in (SLANTED, NOTCH)
    )
    assert slanted > 0.05
    assert perpendicular < 1e-3


@pytest.mark.parametrize("damage", [SLANTED, Damage("circle")])
def test_the_mesh_converges(damage):
    *coarser, finest = (reflection(STRIP, damage, refinement) for refinement in (0.5, 1, 2, 3))
    errors = np.abs(np.array(coarser) / finest - 1)
    assert errors[1] < 0.01
    assert (errors[1:] < errors[:-1] / 3).all()


def test_a_weld_reflects_as_a_rod_does_at_low_frequency():
    weld, host = Weld(), STRIP.material
    impedances = [math.sqrt(metal.youngs * metal.density) for metal in (weld.material, host)]
    ratio = impedances[0] / impedances[1]
    phase = 2 * np.pi * 10e3 * weld.length * weld.material.density / impedances[0]
    rod = (ratio - 1 / ratio) / math.hypot(2 / math.tan(phase), ratio + 1 / ratio)
    slow = replace(STRIP, burst=Burst(10e3, 5))
    assert reflection(slow, weld) == pytest.approx(rod, rel=0.03)


def test_weld_of_the_host_material_does_not_scatter(solver):
    welded = solver.strain([Weld(STRIP.material), SLANTED], TIMES)
    assert compute_relative_error(welded, solver.strain([SLANTED], TIMES)) < 2e-3


def test_echoes_arrive_near_200_and_400_microseconds(solver):
    intact, damaged = (solver.strain(flaws, TIMES)[:, 0] for flaws in ([], [NOTCH]))
    envelope = np.abs(hilbert(damaged))
    assert TIMES[100 + envelope[100:320].argmax()] == pytest.approx(0.2e-3, abs=25e-6)
    assert TIMES[320 + envelope[320:].argmax()] == pytest.approx(0.4e-3, abs=25e-6)
    assert np.abs(intact[160:280]).max() < 0.01 * np.abs(damaged[160:280]).max()


def test_response_is_causal(solver):
    far = solver.strain([], TIMES)[:, -1]
    assert np.abs(far[TIMES < 0.79 / 5400]).max() < 1e-3 * np.abs(far).max()


def test_quasi_static_strain_follows_hookes_law():
    slow = replace(STRIP, length=20.0, sensors=(10.0,), patch=0.05, burst=Burst(1e3, 5))
    times = np.linspace(0, 3.5e-3, 200)
    static = TRACTION / slow.material.youngs * slow.burst.compute_waveform(times)
    assert compute_relative_error(StripSolver(slow, 3.5e-3).strain([], times)[:, 0], static) < 0.05


def test_reciprocity_through_a_weld_and_a_slanted_notch(solver):
    forward = solver.strain([Weld(), SLANTED], TIMES)[:, 4]
    backward = solver.strain([Weld(position=STRIP.length - 0.257), SLANTED], TIMES)[:, 4]
    assert compute_relative_error(forward, backward) < 2e-3


def test_signal_is_independent_of_record_duration(solver):
    longer = StripSolver(STRIP, 1.1e-3).strain([NOTCH], TIMES)
    assert compute_relative_error(solver.strain([NOTCH], TIMES), longer) < 1e-3


def test_rescaling_the_modulus_equals_solving_again(solver):
    stiffer = replace(STRIP, material=replace(STRIP.material, youngs=1.05 * STRIP.material.youngs))
    rescaled = solver.compute_signals(
        TIMES[:300], solver.compute_sensor_spectra([NOTCH], STRIP.sensors), 1.05
    )
    assert (
        compute_relative_error(rescaled, StripSolver(stiffer, 300e-6).strain([NOTCH], TIMES[:300]))
        < 1e-3
    )


def test_the_field_is_continuous_across_the_piece_and_absent_in_the_hole(solver):
    half = build_piece(STRIP, SLANTED).half_length * STRIP.width
    x = SLANTED.position + np.array([-half - 1e-7, -half + 1e-7, half - 1e-7, half + 1e-7, 0])
    field = solver.compute_displacement([SLANTED], TIMES, x, np.array([-5e-3, 0, 3e-3]))
    assert compute_relative_error(field[:, [0, 2]], field[:, [1, 3]]) < 1e-3
    assert np.isnan(field[0, 4]).tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("flaws", "message"),
    [
        ([Damage("square", 10e-3, math.pi / 4)], "spans 14.1 mm"),
        ([replace(NOTCH, position=0.26), Weld()], "clear of the other"),
        ([replace(NOTCH, position=0.913)], "to 914 mm"),
    ],
)
def test_damage_that_does_not_fit_is_rejected(solver, flaws, message):
    with pytest.raises(InputError, match=message):
        solver.strain(flaws, TIMES)
