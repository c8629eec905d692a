"""The modes A0, S0 and A1 of a batch of beams, interpolated from tables in complex64."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from crackecho.runtime.errors import InputError
from crackecho.waves.sections.base import Direction
from crackecho.waves.tables.axial import compute_axial_terms
from crackecho.waves.tables.interpolation import Table, compute_frequency_terms
from crackecho.waves.tables.storage import MODE_QUANTITY_COUNT, S0, Tables
from crackecho.waves.transducers import compute_bending_gain

_PARITY = np.array([-1, 1, -1])


class TabulatedSection:
    """A `Section` from `tables`, at the dimensionless `omega` (cases, frequencies).

    `omega` may be slightly complex, and must be evenly spaced. `thickness` (cases,) is in metres.
    `coordinates` has one array (cases,) for each axis of `tables.modes`.
    """

    def __init__(
        self,
        tables: Tables,
        omega: np.ndarray,
        thickness: np.ndarray,
        coordinates: Sequence[np.ndarray],
    ) -> None:
        self.tables, self.thickness, self.coordinates = tables, thickness, coordinates
        self.omega, self.parity = omega.astype(np.complex64), _PARITY[: tables.mode_count]
        self._terms = compute_frequency_terms(omega.real)
        self._taylor_step = 1j * (omega.imag / _compute_differences(omega.real)).astype(np.float32)

    @classmethod
    def from_rectangles(
        cls,
        tables: Tables,
        omega: np.ndarray,
        thickness: np.ndarray,
        poisson: np.ndarray,
        width: np.ndarray,
    ) -> TabulatedSection:
        """`poisson` and `width` are (cases,). `width` is in metres, and 0 is plane stress."""
        return cls(tables, omega, thickness, [poisson, width / thickness])

    @cached_property
    def wavenumbers(self) -> np.ndarray:
        return self._mode_values[:, 0] * (1 / self.thickness[:, None]).astype(np.float32)

    def compute_displacements(self, direction: Direction) -> np.ndarray:
        _require_transverse(direction)
        return self._mode_values[:, 1]

    def compute_launch_amplitudes(self, direction: Direction, at_end: bool) -> np.ndarray:
        _require_transverse(direction)
        return self._mode_values[:, 2 + at_end] * compute_bending_gain(self.omega)

    def compute_free_reflection(self) -> np.ndarray:
        """The plane-stress matrix, at any width."""
        if self.tables.ends is None:
            raise InputError("these tables do not include the reflection at a free end")
        values = self.interpolate_table(self.tables.ends, self.coordinates[:1])
        return values.reshape(len(self.parity), -1, *values.shape[1:])

    def interpolate_table(
        self, table: Table, point: Sequence[np.ndarray], terms: np.ndarray | None = None
    ) -> np.ndarray:
        """Any table's values (quantities, cases, frequencies) at this section's frequencies."""
        values = table.interpolate_values(point, self._terms if terms is None else terms)
        return self.continue_to_complex(values)

    def continue_to_complex(self, values: np.ndarray) -> np.ndarray:
        """Moves `values` (..., cases, frequencies) in place to complex `omega`: one Taylor term."""
        correction = _compute_differences(values)
        correction *= self._taylor_step
        values += correction
        return values

    @cached_property
    def _mode_values(self) -> np.ndarray:
        """(modes, the quantities of `Tables.modes`, cases, frequencies)."""
        values = self.interpolate_table(self.tables.modes, self.coordinates)
        values = values.reshape(-1, MODE_QUANTITY_COUNT, *values.shape[1:])
        if self.tables.axial is not None:
            terms = compute_axial_terms(self.omega.real, self.coordinates[1].astype(np.float32))
            axial = self.interpolate_table(self.tables.axial, self.coordinates, terms)
            values[S0, :2] = axial * self.omega
        return values


def _require_transverse(direction: Direction) -> None:
    if direction != "transverse":
        raise InputError(f"the tables hold only transverse sources and sensors, not {direction}")


def _compute_differences(values: np.ndarray) -> np.ndarray:
    """Twice `np.gradient` along the last axis, without its slow complex division."""
    differences = np.empty_like(values, order="C")
    flat = values.ravel()
    np.subtract(flat[2:], flat[:-2], out=differences.ravel()[1:-1])
    differences[..., [0, -1]] = 2 * (values[..., [1, -1]] - values[..., [0, -2]])
    return differences
