from unittest.mock import Mock

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from crackecho.waves.tables.building import load_plane_tables, solve_modes_at_nodes
from crackecho.waves.tables.cache import CACHE_DIRECTORY_VARIABLE, load_or_build_tables
from crackecho.waves.tables.interpolation import Axis, Table, compute_frequency_terms

TABLE = Table([Axis(0, 1, 2)], np.eye(2, dtype=np.float32), np.ones((2, 3, 50), np.complex64))


@pytest.fixture
def build(tmp_path, monkeypatch):
    """A mock table builder, with `tmp_path` as the cache directory."""
    monkeypatch.setenv(CACHE_DIRECTORY_VARIABLE, str(tmp_path))
    return Mock(return_value={"table": TABLE})


def test_tables_are_built_once_per_key(build, tmp_path):
    for key in ("first", "second", "first"):
        np.testing.assert_equal(vars(load_or_build_tables(key, build)["table"]), vars(TABLE))
    assert build.call_count == len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("size", [0, 3, 100, 1500, -1])
def test_truncated_file_is_rebuilt_and_replaced(build, tmp_path, size):
    load_or_build_tables("key", build)
    (path,) = tmp_path.iterdir()
    path.write_bytes(path.read_bytes()[:size])
    for _ in range(2):
        np.testing.assert_equal(vars(load_or_build_tables("key", build)["table"]), vars(TABLE))
    assert build.call_count == 2


def test_unwritable_home_only_disables_the_cache(build, tmp_path, monkeypatch):
    """A regular file as the home directory is unwritable even for root."""
    home = tmp_path / "home"
    home.touch()
    monkeypatch.setenv("HOME", str(home))
    for name in (CACHE_DIRECTORY_VARIABLE, "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    assert load_or_build_tables("key", build) == {"table": TABLE}
    assert list(tmp_path.iterdir()) == [home]


def test_tables_are_bit_identical_across_thread_counts_and_after_reloading(tmp_path, monkeypatch):
    terms, results = compute_frequency_terms(np.linspace(0.1, 4, 30)[None]), []
    for thread_count in (1, 2, 2):  # the third iteration reads the second one's file
        monkeypatch.setenv(CACHE_DIRECTORY_VARIABLE, str(tmp_path / str(thread_count)))
        solve_modes_at_nodes.cache_clear()
        with threadpool_limits(thread_count):
            table = load_plane_tables.__wrapped__(0.3, 0.25, (0.3, 0.32)).slots
        values = table.interpolate_values([np.array([0.31])] * 4, terms)
        results.append([array.tobytes() for array in (table.mixing, table.patterns, values)])
    assert results[0] == results[1] == results[2]
