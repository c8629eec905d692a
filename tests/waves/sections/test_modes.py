import numpy as np
import pytest

from crackecho.waves.sections.rectangle import Waveguide


def test_a0_converges_linearly_to_euler_bernoulli():
    omega = np.array([0.002, 0.004, 0.008])
    wavenumbers = Waveguide(0.3).solve_modes(omega).wavenumbers[:, 0].real
    errors = wavenumbers / (12 * omega**2 / 2.6) ** 0.25 - 1
    assert 0 < errors[0] < 0.002
    assert np.polyfit(np.log(omega), np.log(errors), 1)[0] == pytest.approx(1, abs=0.02)


def test_wavenumbers_converge_exponentially_with_the_order():
    *approximations, exact = (
        Waveguide(0.3, n).solve_modes(np.array([2.5])).wavenumbers[0, 0] for n in (3, 5, 7, 13)
    )
    errors = abs(np.array(approximations) - exact)
    assert np.all(errors[1:] < errors[:-1] / 100)


def test_a_free_end_conserves_energy():
    modes = Waveguide(0.3).solve_modes(np.array([0.3, 2.0, 4.0]))
    reflected = (abs(modes.compute_reflection()[:, :, 0]) ** 2 * modes.power).sum(1)
    np.testing.assert_allclose(reflected, modes.power[:, 0], rtol=1e-6)


@pytest.mark.parametrize("component", [0, 1], ids=["axial", "transverse"])
@pytest.mark.parametrize(("at_end", "sides"), [(True, 1), (False, 2)])
def test_radiated_power_equals_the_power_input(at_end, sides, component):
    guide = Waveguide(0.3)
    modes = guide.solve_modes(np.array([0.3, 2.0, 4.0]))
    load = guide.get_coefficient_row(component, 0)
    launched = modes.compute_launch_amplitudes(load, at_end)
    work = -0.5 * modes.omega * (load @ modes.shapes * launched).sum(1).imag
    np.testing.assert_allclose(sides * (abs(launched) ** 2 * modes.power).sum(1), work, rtol=1e-6)
