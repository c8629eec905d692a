"""Chebyshev tables over frequency and a few shape parameters.

Frequency is dimensionless, as in `sections.modes`. Tabulated values have square-root branch points
at zero and at A1's cut-on, omega = π. In the coordinate used here they are smooth on each side.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.polynomial import chebyshev

MIN_OMEGA = 0.01
MAX_OMEGA = 4.2  # beyond this, S1 and its backward wave are significant
_COUNT_BELOW, _COUNT_ABOVE = 36, 14  # frequency nodes on each side of the cut-on
_MIN_ANGLE = np.arcsin(np.sqrt(MIN_OMEGA / np.pi))
_MAX_ANGLE = np.arccosh(np.sqrt(MAX_OMEGA / np.pi))

_Map = Callable[[Any], Any]
_SCALES: dict[str, tuple[_Map, _Map]] = {
    "linear": (lambda x: x, lambda s: s),
    "root": (np.sqrt, np.square),
    "odds": (lambda x: np.log(x / (1 - x)), lambda s: 1 / (1 + np.exp(-s))),
    "saturating": (lambda x: x**2 / (x**2 + 4), lambda s: 2 * np.sqrt(abs(s) / (1 - s))),
}


@dataclass(frozen=True)
class Axis:
    """`count` nodes from `low` to `high`, ends included. Values outside are clipped.

    By default one polynomial passes through Chebyshev nodes. With a `stencil`, nodes are evenly
    spaced and each value uses that many neighbours, so that a resonance's error stays local.
    """

    low: float
    high: float
    count: int
    scale: Literal["linear", "root", "odds", "saturating"] = "linear"
    stencil: int | None = None

    @classmethod
    def from_value(cls, value: float) -> Axis:
        return cls(value, value, 1)

    @classmethod
    def from_depths(
        cls, low: float, high: float, min_count: int, nodes_per_log_odds: float
    ) -> Axis:
        """An axis over depth fractions. A wider range gets more nodes."""
        log_odds_range = np.log(high / (1 - high) * (1 - low) / low)
        count = min_count + round(nodes_per_log_odds * log_odds_range)
        return cls(low, high, count, "odds") if log_odds_range else cls.from_value(low)

    @cached_property
    def _unit_nodes(self) -> np.ndarray:
        even = np.linspace(0, 1, self.count)
        return even if self.stencil else np.sin(np.pi / 2 * even) ** 2

    @property
    def nodes(self) -> np.ndarray:
        forward, inverse = _SCALES[self.scale]
        low, high = forward(self.low), forward(self.high)
        return inverse(low + (high - low) * self._unit_nodes)

    def compute_weights(self, values: np.ndarray) -> np.ndarray:
        """The interpolation weights (values, nodes), by the barycentric formula."""
        if self.count == 1:
            return np.ones((len(values), 1))
        forward, _ = _SCALES[self.scale]
        low, high = forward(self.low), forward(self.high)
        unit = (forward(np.minimum(np.maximum(values, self.low), self.high)) - low) / (high - low)
        cell = np.minimum(np.searchsorted(self._unit_nodes, unit), self.count - 1)
        weights = self._barycentric[cell] / (unit[:, None] - self._unit_nodes + 1e-30)
        return weights / weights.sum(axis=1, keepdims=True)

    @cached_property
    def _barycentric(self) -> np.ndarray:
        """A row of weights for the cell that ends at each node."""
        size = self.stencil or self.count
        rows = np.zeros((self.count, self.count))
        for cell, row in enumerate(rows):
            first = min(max(cell - size // 2, 0), self.count - size)
            stencil = self._unit_nodes[first : first + size]
            row[first : first + size] = 1 / (stencil[:, None] - stencil + np.eye(size)).prod(axis=1)
        return rows


def get_omega_nodes() -> np.ndarray:
    below, above = ((chebyshev.chebpts1(count) + 1) / 2 for count in (_COUNT_BELOW, _COUNT_ABOVE))
    return (
        np.pi
        * np.append(
            np.sin(_MIN_ANGLE + (np.pi / 2 - _MIN_ANGLE) * below), np.cosh(_MAX_ANGLE * above)
        )
        ** 2
    )


def compute_frequency_terms(omega: np.ndarray) -> np.ndarray:
    """The Chebyshev terms (cases, terms, frequencies) at real `omega` (cases, frequencies).

    The terms above the cut-on are omitted if every `omega` is below it.
    """
    root = np.sqrt(np.minimum(omega, MAX_OMEGA) / np.pi)
    angle = np.arcsin(np.minimum(root, 1))
    terms = compute_chebyshev_terms((angle - _MIN_ANGLE) / (np.pi / 2 - _MIN_ANGLE), _COUNT_BELOW)
    if root.max() > 1:
        above = compute_chebyshev_terms(np.arccosh(np.maximum(root, 1)) / _MAX_ANGLE, _COUNT_ABOVE)
        terms = np.concatenate([terms * (root <= 1), above * (root > 1)])
    return terms.swapaxes(0, 1)


def compute_chebyshev_terms(unit: np.ndarray, count: int) -> np.ndarray:
    """Row n is T_n(2 `unit` - 1). T_(n+m) = 2 T_n T_m - T_(n-m) doubles the rows each time."""
    rows = np.empty((count, *unit.shape), np.float32)
    rows[0], rows[1], n = 1, np.clip(2 * unit - 1, -1, 1), 1
    while len(new := rows[n + 1 : 2 * n + 1]):
        np.multiply(2 * rows[n], rows[1 : len(new) + 1], out=new)
        new -= rows[n - 1 :: -1][: len(new)]
        n *= 2
    return rows


@dataclass(frozen=True, eq=False)
class Table:
    """Complex quantities, stored as a low-rank product for size and speed.

    `mixing` is (nodes of all axes, rank) and `patterns` is (rank, quantities, frequency terms).
    """

    axes: Sequence[Axis]
    mixing: np.ndarray
    patterns: np.ndarray

    @classmethod
    def fit(
        cls,
        axes: Sequence[Axis],
        samples: np.ndarray,
        rank: int | None = None,
        importance: np.ndarray | float = 1.0,
        terms: np.ndarray | None = None,
    ) -> Table:
        """From `samples` (nodes of all axes, quantities, `get_omega_nodes`), the last axis fastest.

        A lower `rank` truncates the SVD of the samples weighted by `importance`. For samples at
        other frequencies, `terms` (1, terms, nodes) holds the Chebyshev terms there.
        """
        weighted = np.ascontiguousarray(samples * importance).reshape(len(samples), -1)
        mixing = np.linalg.svd(weighted.view(float), full_matrices=False)[0][:, :rank]
        terms = compute_frequency_terms(get_omega_nodes()[None]) if terms is None else terms
        series = samples @ np.linalg.inv(terms[0].astype(float))
        patterns = np.tensordot(mixing.T, series, 1)
        return cls(axes, mixing.astype(np.float32), patterns.astype(np.complex64))

    def interpolate_values(self, point: Sequence[np.ndarray], terms: np.ndarray) -> np.ndarray:
        """Values (quantities, cases, frequencies); `point` has one array (cases,) for each axis."""
        weights = np.ones((len(point[0]), 1), np.float32)
        for axis, values in zip(self.axes, point, strict=True):
            axis_weights = axis.compute_weights(values).astype(np.float32)
            weights = (weights[:, :, None] * axis_weights[:, None]).reshape(len(values), -1)
        series = (weights @ self.mixing @ self._real_patterns).reshape(
            len(weights), self.patterns.shape[2], -1
        )[:, : terms.shape[1]]
        return (terms.transpose(0, 2, 1) @ series).view(np.complex64).transpose(2, 0, 1).copy()

    @cached_property
    def _real_patterns(self) -> np.ndarray:
        by_term = np.ascontiguousarray(self.patterns.transpose(0, 2, 1))
        return by_term.view(np.float32).reshape(len(by_term), -1)
