import numpy as np
import pandas as pd
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.dispersion import compute_cut_offs, propagating_waves
from crackecho.waves.materials import METALS, Material
from crackecho.waves.specimens import Beam

STEEL = METALS["steel"].typical
LONGITUDINAL, SHEAR = 6420.0, 3040.0
POISSON = (LONGITUDINAL**2 - 2 * SHEAR**2) / (2 * (LONGITUDINAL**2 - SHEAR**2))
PLATE = Beam(Material(2700, 2 * 2700 * SHEAR**2 * (1 + POISSON), POISSON), 1e-3)


def solve_waves_by_mode(beam, frequency_hz, **options):
    return {wave.mode: wave for wave in propagating_waves(beam, [frequency_hz], **options)}


@pytest.mark.parametrize("mode", ["A0", "S0"])
@pytest.mark.parametrize(("kind", "tolerance"), [("phase", 1e-6), ("group", 5e-4)])
def test_velocities_match_the_reference(shared, mode, kind, tolerance):
    table = pd.read_csv(shared / "reference" / "dispersion" / "vallen_aluminium_A0_S0.csv")
    rows = table.query("mode == @mode and velocity_kind == @kind and 0.1 <= fd_MHz_mm <= 1.5")
    frequency_hz = rows.fd_MHz_mm * 1e6
    waves = {w.frequency: w for w in propagating_waves(PLATE, frequency_hz) if w.mode == mode}
    assert len(waves) > 50
    velocities = [getattr(waves[frequency], f"{kind}_velocity") for frequency in frequency_hz]
    np.testing.assert_allclose(velocities, rows.velocity_m_per_ms * 1e3, rtol=tolerance)


@pytest.mark.parametrize("family", "AS")
def test_wavenumbers_are_exactly_the_rayleigh_lamb_roots(family):
    for frequency_hz in [*np.linspace(0.3e6, 10e6, 15), 2.95e6]:  # the last has a backward wave
        omega = 2 * np.pi * frequency_hz
        k, spacing = np.linspace(1, 2.2 * omega / SHEAR, 20_000, retstep=True)
        p, q = (np.emath.sqrt((omega / speed) ** 2 - k**2) for speed in (LONGITUDINAL, SHEAR))
        a, b = (q, p) if family == "S" else (p, q)
        half = PLATE.thickness / 2
        first = (q**2 - k**2) ** 2 * np.sin(a * half) / a * np.cos(b * half)
        residual = (first + 4 * k**2 * b * np.cos(a * half) * np.sin(b * half)).real
        roots = k[np.flatnonzero(np.diff(np.sign(residual)))]
        wavenumbers = [
            w.wavenumber for w in propagating_waves(PLATE, [frequency_hz]) if w.mode[0] == family
        ]
        np.testing.assert_allclose(sorted(wavenumbers), roots, atol=spacing)


def test_labels_are_the_same_from_20_frequencies_as_from_2000():
    frequency_hz = np.linspace(5e3, 10e6, 2000)
    coarse, fine = (
        propagating_waves(PLATE, frequency_hz[99::100]),
        propagating_waves(PLATE, frequency_hz),
    )
    matching = [wave for wave in fine if wave.frequency in frequency_hz[99::100]]
    assert [w.mode for w in coarse] == [w.mode for w in matching]
    assert [w.wavenumber for w in coarse] == pytest.approx([w.wavenumber for w in matching], 1e-10)

    # Under one label, the wavenumber follows the group velocity: no curve jumps to another.
    curves = pd.DataFrame([(w.mode, w.frequency, w.wavenumber, w.group_velocity) for w in fine])
    assert {"A0", "S0", "A4", "S4", "S1b"} <= set(curves[0])
    for _, curve in curves.groupby(0):
        frequency, wavenumber, group = curve[[1, 2, 3]].to_numpy().T
        slopes = 2 * np.pi * np.diff(frequency) / np.diff(wavenumber)
        assert abs(slopes - (group[1:] + group[:-1]) / 2).max(initial=0) < 0.03 * SHEAR


def test_cut_offs_are_the_thickness_resonances():
    shear, pressure = SHEAR / 2e-3, LONGITUDINAL / 2e-3
    expected = {"A0": 0, "S0": 0, "A1": shear, "S1": 2 * shear, "S2": pressure, "A2": 3 * shear}
    assert compute_cut_offs(PLATE, 5e6) == pytest.approx(expected, rel=1e-9)
    assert "A1" not in solve_waves_by_mode(PLATE, 0.99999 * shear)
    assert "A1" in solve_waves_by_mode(PLATE, 1.00001 * shear)


def test_round_off_at_a_cut_off_adds_no_wave():
    frequency_hz = [frequency for frequency in compute_cut_offs(PLATE, 45e6).values() if frequency]
    assert max(wave.phase_velocity for wave in propagating_waves(PLATE, frequency_hz)) < 1e3 * SHEAR


def test_backward_wave_has_negative_group_velocity():
    waves = solve_waves_by_mode(PLATE, 2.95e6)
    assert waves["S1b"].group_velocity < 0 < waves["S1"].group_velocity
    assert waves["S1b"].wavelength > waves["S1"].wavelength


@pytest.mark.parametrize("mode", ["A0", "S0", "A1", "S1", "S1b"])
def test_mode_shape_is_symmetric_and_traction_free(mode):
    wave, z = solve_waves_by_mode(PLATE, 2.95e6)[mode], np.linspace(-1, 1, 4001)
    u, w, _ = wave.sample_shape(z)[:, :, 0]
    sign = 1 if mode[0] == "S" else -1
    np.testing.assert_allclose([u, w], [sign * u[::-1], -sign * w[::-1]], atol=1e-12)
    u_z, w_z = (
        np.gradient(component, z * PLATE.thickness / 2, edge_order=2)[-1] for component in (u, w)
    )
    k, ratio = wave.wavenumber, POISSON / (1 - POISSON)
    assert abs(np.array([u_z - k * w[-1], w_z + ratio * k * u[-1]])).max() * PLATE.thickness < 1e-3


def test_a_rectangular_beam_has_the_four_classical_waves():
    thickness, width, frequency_hz = 8e-3, 16e-3, 50
    waves, bar_speed = (
        solve_waves_by_mode(Beam(STEEL, thickness, width), frequency_hz),
        (STEEL.youngs / STEEL.density) ** 0.5,
    )
    torsion_constant, polar_moment = (
        0.2287 * width * thickness**3,
        width * thickness * (width**2 + thickness**2) / 12,
    )
    expected = {
        "A0": (2 * np.pi * frequency_hz * bar_speed * thickness / 12**0.5) ** 0.5,
        "B0": (2 * np.pi * frequency_hz * bar_speed * width / 12**0.5) ** 0.5,
        "S0": bar_speed,
        "T0": STEEL.shear_speed * (torsion_constant / polar_moment) ** 0.5,
    }
    assert {m: w.phase_velocity for m, w in waves.items()} == pytest.approx(expected, rel=1e-3)
    assert waves["A0"].group_velocity == pytest.approx(2 * expected["A0"], rel=1e-3)


def test_swapping_width_and_thickness_swaps_the_bending_families():
    flat, upright = (
        solve_waves_by_mode(Beam(STEEL, *sides), 250e3) for sides in ((8e-3, 12e-3), (12e-3, 8e-3))
    )
    swapped = {m.translate(str.maketrans("AB", "BA")): w.wavenumber for m, w in upright.items()}
    assert len(flat) > 8
    assert {mode: wave.wavenumber for mode, wave in flat.items()} == pytest.approx(swapped, 1e-5)


def test_a_beams_speed_lies_between_plane_stress_and_the_plate():
    narrow = solve_waves_by_mode(Beam(STEEL, 8e-3), 60e3, plane_stress=True)["A0"].phase_velocity
    beams = (
        solve_waves_by_mode(Beam(STEEL, 8e-3, width), 60e3)["A0"] for width in (1e-3, 12e-3, None)
    )
    thin, medium, plate = (wave.phase_velocity for wave in beams)
    assert thin == pytest.approx(narrow, rel=1e-4)
    assert 1.001 * narrow < medium < plate


@pytest.mark.parametrize(
    ("width", "frequency_hz"), [(None, 0), (None, np.nan), (None, 1e9), (0.2, 2e6)]
)
def test_frequencies_past_the_limits_are_refused(width, frequency_hz):
    with pytest.raises(InputError, match="kHz"):
        propagating_waves(Beam(STEEL, 8e-3, width), [60e3, frequency_hz])
