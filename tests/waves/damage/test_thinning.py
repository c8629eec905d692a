import numpy as np
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.damage.notch import MARGIN, TabulatedNotch
from crackecho.waves.damage.step_mesh import build_thin_waveguide, solve_patch, solve_step
from crackecho.waves.damage.thinning import TabulatedThinning, Thinning
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.sections.assembly import WidthBasis
from crackecho.waves.sections.rectangle import Waveguide
from crackecho.waves.specimens import Beam, Setup, Slot
from crackecho.waves.tables.building import solve_scaled_modes

STEEL_BEAM = Beam(METALS["steel"].typical, 6e-3)
SHORT_RECORD = Setup(dt=1e-6, samples=400)


@pytest.mark.parametrize("beam_width", [0, 1.5])
def test_step_conserves_energy_and_is_reciprocal(beam_width):
    guide, depth, omega = Waveguide(0.3, 4, WidthBasis(beam_width, 2)), 0.4, np.array([0.3, 1.2])
    modes = guide.solve_modes(omega)
    thin_modes = build_thin_waveguide(guide, depth).solve_modes(omega * (1 - depth))
    step = solve_step(guide, modes, thin_modes, depth, levels=1)
    # The thin section's power is in its own unit of time.
    power = np.hstack([modes.power, thin_modes.power / (1 - depth)])
    ports = np.add.outer([0, len(guide.load)], [0, guide.flexural.sum()]).ravel()
    scale = np.sqrt(power[:, ports])
    matrix = scale[:, :, None] * step[:, ports][:, :, ports] / scale[:, None]
    np.testing.assert_allclose(matrix.conj().mT @ matrix, [np.eye(4)] * 2, atol=1e-5)
    np.testing.assert_allclose(abs(matrix), abs(matrix).mT, atol=1e-5)


def test_shallow_patch_reflects_s0_as_a_rod_with_an_area_change():
    guide, depth, length = Waveguide(0.3), 0.01, 60
    modes, s0 = guide.solve_modes(np.array([0.02, 0.035, 0.05])), guide.flexural.sum()
    reflection, _ = solve_patch(guide, modes, depth, length)
    expected = depth * abs(np.sin(modes.wavenumbers[:, s0].real * length))
    np.testing.assert_allclose(abs(reflection[:, s0, s0]), expected, rtol=0.03)


@pytest.mark.parametrize(("face", "length"), [("top", 18e-3), ("bottom", 12e-3), ("bottom", 4e-3)])
def test_simulated_patch_matches_a_wide_slot_on_one_mesh(face, length):
    intact, patch, slot = (
        simulate(STEEL_BEAM, defects, SHORT_RECORD)
        for defects in ([], [Thinning(0.2, 0.35, length, face)], [Slot(0.2, 0.35, length, face)])
    )
    assert np.linalg.norm(patch - slot) < 2e-3 * np.linalg.norm(slot - intact)


@pytest.mark.parametrize("seed", range(4))
def test_table_matches_3d_solve_at_complex_frequencies(seed, build_unit_section):
    rng = np.random.default_rng(seed)
    depth, length, poisson, beam_width = rng.uniform([0.02, 1.5, 0.25, 1], [0.6, 15, 0.38, 2])
    omega = np.linspace(0.2, min(4 * (1 - depth) / beam_width**2, 2.6), 200) - 0.002j
    section = build_unit_section(omega, poisson, beam_width)
    tabulated = TabulatedThinning(np.array([depth]), np.array([length])).compute_scattering(section)

    guide = Waveguide(poisson, 4, WidthBasis(beam_width))
    modes, columns = solve_scaled_modes(guide, omega[::20])
    solved = np.array(solve_patch(guide, modes, depth, length))[:, :, columns[:2]][..., columns[:2]]
    to_centre = np.exp(1j * modes.wavenumbers[:, columns[:2]] * (length / 2 + MARGIN))
    expected = np.moveaxis(solved * to_centre[:, :, None] * to_centre[:, None], 1, -1)
    actual = np.array([tabulated.left_reflection, tabulated.rightward_transmission])[..., 0, ::20]
    assert actual.dtype == np.complex64
    errors = np.linalg.norm(actual - expected, axis=-1) / np.linalg.norm(expected, axis=-1)
    assert errors[:, 0, 0].max() < 0.02
    assert errors.max() < 0.06


@pytest.mark.parametrize("beam_width", [0, 1.2, 2])
def test_table_joins_notch_table_at_one_thickness(beam_width, build_unit_section):
    depths = np.linspace(0.05, 0.5, 10)
    section = build_unit_section(np.linspace(0.2, 1.2, 30), 0.3, beam_width, len(depths))
    is_bottom = np.arange(len(depths)) % 2 == 0
    notch, patch = (
        kind(depths, np.ones_like(depths), is_bottom).compute_scattering(section)
        for kind in (TabulatedNotch, TabulatedThinning)
    )
    assert abs(patch.left_reflection - notch.left_reflection).max() < 0.02
    assert abs(patch.rightward_transmission - notch.rightward_transmission).max() < 0.02


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0.4, 30, 0.02), "depth is 3000 %"),
        ((0.4, 0.3, 25), "length is 25000 mm"),
        ((0.4, 0.3, 0.02, "side"), "face is 'side'"),
    ],
)
def test_invalid_patch_is_rejected(arguments, cause):
    with pytest.raises(InputError, match=cause):
        Thinning(*arguments)
