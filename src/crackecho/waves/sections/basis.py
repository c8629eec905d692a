"""One-dimensional polynomial bases, sampled at quadrature points."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.polynomial import legendre


@dataclass(frozen=True, eq=False)
class Basis:
    """`values` and `slopes` are (points, functions); `points` and `weights` are the quadrature."""

    points: np.ndarray
    weights: np.ndarray
    values: np.ndarray
    slopes: np.ndarray


@cache
def get_gauss_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Legendre points and weights on [-1, 1]."""
    return legendre.leggauss(count)


@cache
def get_lobatto_rule(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Gauss-Lobatto-Legendre (GLL) points and weights on [-1, 1]."""
    highest = legendre.Legendre.basis(count - 1)
    points = np.concatenate([[-1], highest.deriv().roots().real, [1]])
    return points, 2 / (count * (count - 1) * highest(points) ** 2)


def evaluate_legendre(points: np.ndarray, order: int) -> tuple[np.ndarray, np.ndarray]:
    """Values and slopes (points, degrees 0 to `order`) at `points` in [-1, 1]."""
    slopes = legendre.legval(points, legendre.legder(np.eye(order + 1))).T
    return legendre.legvander(points, order), slopes


def build_legendre_basis(length: float, degrees: Sequence[int], count: int) -> Basis:
    """Legendre polynomials of the given degrees on [-length/2, length/2], at `count` points."""
    points, weights = get_gauss_rule(count)
    values, slopes = evaluate_legendre(points, max(degrees, default=0))
    half_length = length / 2
    return Basis(
        half_length * points,
        half_length * weights,
        values[:, degrees],
        slopes[:, degrees] / half_length,
    )


def compute_element_nodes(edges: np.ndarray, order: int) -> np.ndarray:
    """The GLL nodes of elements that meet at `edges`; shared nodes appear once."""
    inner = (
        edges[:-1, None] + np.diff(edges)[:, None] * (get_lobatto_rule(order + 1)[0][:-1] + 1) / 2
    )
    return np.append(inner, edges[-1])


def build_element_basis(
    edges: np.ndarray, order: int, rule: tuple[np.ndarray, np.ndarray]
) -> Basis:
    """Continuous Lagrange polynomials on the GLL nodes, at `rule`'s points in each element."""
    points, weights = rule
    to_nodal = np.linalg.inv(legendre.legvander(get_lobatto_rule(order + 1)[0], order))
    local_values, local_slopes = (table @ to_nodal for table in evaluate_legendre(points, order))
    half_lengths = np.diff(edges) / 2
    values, slopes = np.zeros((2, len(half_lengths), len(points), order * len(half_lengths) + 1))
    for element, half_length in enumerate(half_lengths):
        columns = slice(order * element, order * (element + 1) + 1)
        values[element, :, columns] = local_values
        slopes[element, :, columns] = local_slopes / half_length
    return Basis(
        (edges[:-1, None] + half_lengths[:, None] * (points + 1)).ravel(),
        np.outer(half_lengths, weights).ravel(),
        np.concatenate(values),
        np.concatenate(slopes),
    )
