"""The propagation routine on random passive scatterers, which have no symmetry at all."""

from dataclasses import astuple, replace

import numpy as np
import pytest
from scipy.stats import unitary_group

from crackecho.waves.boundaries import Boundary
from crackecho.waves.damage.base import Scatterer, Scattering
from crackecho.waves.matrices import convert_to_batch
from crackecho.waves.propagation import Chain, compute_response, read_sensor, solve_amplitudes
from crackecho.waves.transducers import Transducer

FREQUENCY_COUNT = 5
LOCATIONS = (0.2, 0.5, 0.7)
POSITIONS = (0.1, 0.15, 0.4, 0.6, 0.9)  # at least one in every span

pytestmark = pytest.mark.parametrize("mode_count", [1, 2, 3, 7])


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def draw_lossless_matrix(size, rng):
    """Unitary and symmetric: lossless and reciprocal between modes of unit power."""
    unitary = unitary_group.rvs(size, FREQUENCY_COUNT, rng)
    return convert_to_batch(unitary @ unitary.mT)


def draw_scattering(mode_count, rng):
    matrix = draw_lossless_matrix(2 * mode_count, rng)
    left, right = slice(mode_count), slice(mode_count, None)
    blocks = matrix[left, left], matrix[right, right], matrix[right, left], matrix[left, right]
    return Scattering(*blocks, reach=0.01)


def draw_chain(mode_count, rng, has_ends=(True, True), attenuation=0.3):
    wavenumbers = rng.uniform(20, 200, (mode_count, 1, FREQUENCY_COUNT)) - 1j * attenuation
    scatterers = [Scatterer(x, draw_scattering(mode_count, rng)) for x in LOCATIONS]
    ends = [
        Boundary(x, draw_lossless_matrix(mode_count, rng)) if has_end else None
        for x, has_end in zip((0.0, 1.0), has_ends, strict=True)
    ]
    return Chain(wavenumbers, scatterers, *ends)


def draw_transducer(position, mode_count, rng):
    weights = rng.standard_normal((2, mode_count, 1, FREQUENCY_COUNT, 2)) @ [1, 1j]
    return Transducer(position, *weights)


def convert_chain(chain, convert):
    """`chain` with `convert` applied to its wavenumbers and to all its matrices."""
    scatterers = [
        replace(item, scattering=Scattering(*map(convert, astuple(item.scattering)[:4]), 0.01))
        for item in chain.scatterers
    ]
    ends = [replace(end, reflection=convert(end.reflection)) for end in (chain.left, chain.right)]
    return Chain(convert(chain.wavenumbers), scatterers, *ends)


def multiply_vector(matrix, vector):
    return np.einsum("ij...,j...->i...", matrix, vector)


@pytest.mark.parametrize("position", POSITIONS)
def test_amplitudes_satisfy_every_scattering_equation(mode_count, position, rng):
    chain = draw_chain(mode_count, rng)
    sources = [draw_transducer(x, mode_count, rng) for x in (position, 0.45)]
    field = solve_amplitudes(chain, sources)
    for index, scatterer in enumerate(chain.scatterers):
        from_left, to_left = field.compute_amplitudes(scatterer.start)
        to_right, from_right = field.compute_amplitudes(scatterer.stop)
        r_left, r_right, t_rightward, t_leftward, _ = astuple(scatterer.scattering)
        expected = multiply_vector(r_left, from_left) + multiply_vector(t_leftward, from_right)
        np.testing.assert_allclose(to_left, expected, atol=1e-10)
        expected = multiply_vector(r_right, from_right) + multiply_vector(t_rightward, from_left)
        np.testing.assert_allclose(to_right, expected, atol=1e-10)
        np.testing.assert_allclose(field.arriving_stop[index], from_left, atol=1e-10)
        np.testing.assert_allclose(field.arriving_start[index + 1], from_right, atol=1e-10)
    leaving, arriving = field.compute_amplitudes(0.0)
    np.testing.assert_allclose(
        leaving, multiply_vector(chain.left.reflection, arriving), atol=1e-10
    )
    arriving, leaving = field.compute_amplitudes(1.0)
    np.testing.assert_allclose(
        leaving, multiply_vector(chain.right.reflection, arriving), atol=1e-10
    )


def test_lossless_scatterers_conserve_energy(mode_count, rng):
    chain = draw_chain(mode_count, rng, has_ends=(False, False), attenuation=0)
    source = replace(draw_transducer(0.1, mode_count, rng), leftward=None)
    field = solve_amplitudes(chain, [source])
    reflected, transmitted = field.compute_amplitudes(-1.0)[1], field.compute_amplitudes(2.0)[0]
    power = (abs(reflected) ** 2 + abs(transmitted) ** 2).sum(0)
    np.testing.assert_allclose(power, (abs(source.rightward) ** 2).sum(0), rtol=1e-10)


@pytest.mark.parametrize("has_ends", [(False, False), (True, False), (False, True), (True, True)])
def test_swapping_source_and_sensor_preserves_the_response(mode_count, has_ends, rng):
    chain = draw_chain(mode_count, rng, has_ends)
    first, *others = (draw_transducer(x, mode_count, rng) for x in POSITIONS)
    for other in others:
        swapped = compute_response(chain, other.swap_directions(), first.swap_directions())
        np.testing.assert_allclose(compute_response(chain, first, other), swapped, rtol=1e-9)


def test_transducer_spans_may_differ_between_cases(mode_count, rng):
    chain = draw_chain(mode_count, rng)
    source, sensor = (draw_transducer(0.0, mode_count, rng) for _ in range(2))
    pairs = [(first, second) for first in POSITIONS for second in POSITIONS]
    expected = [
        compute_response(chain, replace(source, position=first), replace(sensor, position=second))
        for first, second in pairs
    ]
    first, second = np.transpose(pairs)[..., None]
    batch = compute_response(
        chain, replace(source, position=first), replace(sensor, position=second)
    )
    np.testing.assert_allclose(batch, np.concatenate(expected), rtol=1e-9)


def test_single_precision_is_preserved(mode_count, rng):
    chain = draw_chain(mode_count, rng)
    source, sensor = (draw_transducer(x, mode_count, rng) for x in (0.4, 0.9))
    expected = compute_response(chain, source, sensor)
    source, sensor = (
        Transducer(item.position, *np.complex64([item.rightward, item.leftward]))
        for item in (source, sensor)
    )
    response = compute_response(convert_chain(chain, np.complex64), source, sensor)
    assert response.dtype == np.complex64
    assert abs(response - expected).max() < 1e-4 * abs(expected).max()


def test_adjoint_waves_give_the_derivative_of_the_response(mode_count, rng):
    """With complex noise on every array, so that the chain is not its own transpose."""
    chain = convert_chain(
        draw_chain(mode_count, rng), lambda array: array + 0.05j * rng.standard_normal(array.shape)
    )
    source, sensor = (draw_transducer(x, mode_count, rng) for x in (0.1, 0.6))
    field = solve_amplitudes(chain, [source])
    adjoint = solve_amplitudes(chain.build_adjoint(), [sensor.swap_directions()])

    scatterers, scattering = list(chain.scatterers), chain.scatterers[1].scattering
    change = 1e-7 * rng.standard_normal(scattering.left_reflection.shape)
    changed = replace(scattering, rightward_transmission=scattering.rightward_transmission + change)
    scatterers[1] = replace(scatterers[1], scattering=changed)
    perturbed = Chain(chain.wavenumbers, scatterers, chain.left, chain.right)
    difference = compute_response(perturbed, source, sensor) - read_sensor(field, sensor)
    expected = (adjoint.arriving_start[2] * multiply_vector(change, field.arriving_stop[1])).sum(0)
    np.testing.assert_allclose(difference, expected, rtol=1e-4)
