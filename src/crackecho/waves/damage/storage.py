"""The shipped tables of thinning, holes and side cuts. `building` writes them."""

from functools import cache

from crackecho.waves.tables.interpolation import Table
from crackecho.waves.tables.storage import SHIPPED_PATH, load_tables

DAMAGE_TABLES_PATH = SHIPPED_PATH.with_name("damage_tables.npz")


@cache
def load_damage_tables() -> dict[str, Table]:
    """The tables `step`, `hole` and `side_cut`."""
    return load_tables(DAMAGE_TABLES_PATH)
