"""Tabulated modes and notch scattering for A0, S0 and A1, which suffice up to `MAX_OMEGA`."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import cache
from importlib.resources import files
from pathlib import Path

import numpy as np

from crackecho.runtime.files import atomic_write
from crackecho.waves.tables.interpolation import Axis, Table

A0, S0, A1 = range(3)
MODE_QUANTITY_COUNT = 4
SHIPPED_PATH = Path(str(files("crackecho") / "data" / "tables.npz"))


@dataclass(frozen=True, eq=False)
class Tables:
    """Dimensionless tables. Widths are in thicknesses; a beam width of 0 is plane stress.

    - `modes`, over (Poisson's ratio, beam width): for each mode its wavenumber, its transverse
      displacement on the top face, and its launch amplitudes in an endless beam and at a free end,
      both divided by `compute_bending_gain`.
    - `slots`, over (depth, notch width, Poisson's ratio, beam width): scattering about the notch's
      centre, as (leaving mode, arriving mode, reflection or transmission).
    - `axial`, over the axes of `modes` and `compute_axial_terms`: S0's wavenumber and displacement,
      divided by omega. It overrides `modes` in tables that cover several beam widths.
    - `ends`, over Poisson's ratio: a free end's reflection, as (leaving mode, arriving mode).
    """

    modes: Table
    slots: Table
    axial: Table | None = None
    ends: Table | None = None

    @property
    def mode_count(self) -> int:
        return self.modes.patterns.shape[1] // MODE_QUANTITY_COUNT

    def drop_a1(self) -> Tables:
        """For bands well below A1's cut-on, where it decays within a few thicknesses."""
        return Tables(
            replace(self.modes, patterns=self.modes.patterns[:, : MODE_QUANTITY_COUNT * A1]),
            drop_a1_from_matrices(self.slots),
            self.axial,
            drop_a1_from_matrices(self.ends) if self.ends else None,
        )


def drop_a1_from_matrices(table: Table) -> Table:
    """For a table whose quantities are (leaving mode, arriving mode, ...) over all three modes."""
    rank, _, term_count = table.patterns.shape
    patterns = table.patterns.reshape(rank, 3, 3, -1)[:, :A1, :A1]
    return replace(table, patterns=patterns.reshape(rank, -1, term_count))


def save_tables(path: Path, tables: Mapping[str, Table | None]) -> None:
    """Write named tables to an `.npz` file. Entries that are None are omitted."""
    arrays = {}
    for name, table in tables.items():
        if table is not None:
            arrays[f"{name}_axes"] = np.array(json.dumps([asdict(axis) for axis in table.axes]))
            arrays[f"{name}_mixing"], arrays[f"{name}_patterns"] = table.mixing, table.patterns
    with atomic_write(path) as temp_path:
        np.savez(temp_path, allow_pickle=False, **arrays)


def load_tables(path: Path) -> dict[str, Table]:
    with path.open("rb") as file, np.load(file) as arrays:
        names = [key.removesuffix("_axes") for key in arrays if key.endswith("_axes")]
        return {
            name: Table(
                [Axis(**axis) for axis in json.loads(str(arrays[f"{name}_axes"]))],
                arrays[f"{name}_mixing"],
                arrays[f"{name}_patterns"],
            )
            for name in names
        }


@cache
def load_shipped_tables() -> Tables:
    """The tables over all beams and notches that diagnosis covers. `make tables` rebuilds them."""
    return Tables(**load_tables(SHIPPED_PATH))
