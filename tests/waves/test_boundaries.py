import numpy as np

from crackecho.waves.boundaries import build_damped_end
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.transducers import Transducer


def test_damped_end_echoes_travel_from_their_offsets_without_mode_conversion():
    wavenumbers = np.array([[[150, 210]], [[40, 75]]]) - 0.2j
    at_end, at_front = np.reshape([[0.3j, 0.5], [0.1, -0.2j]], (2, 2, 1, 1))
    end = build_damped_end(wavenumbers, 1.0, [(at_end, 0.0), (at_front, 0.07)])
    launched, weights = np.reshape([[1, 2], [3, 5]], (2, 2, 1, 1))
    echo = compute_response(
        Chain(wavenumbers, right=end), Transducer(0.0, launched), Transducer(0.0, None, weights)
    )
    paths = at_end * np.exp(-2j * wavenumbers) + at_front * np.exp(-2j * 0.93 * wavenumbers)
    np.testing.assert_allclose(echo, (launched * weights * paths).sum(0))
