import pandas as pd
import pytest

from crackecho.runtime.errors import InputError
from crackecho.runtime.files import atomic_write_all, write_csv


def test_formulas_are_quoted_and_signed_numbers_are_not(tmp_path):
    cells = ["=1+1", "-1+1", "@a", "+cmd", "-1", "+0.5", "plain"]
    write_csv(tmp_path / "a.csv", pd.DataFrame({"label": cells}))
    expected = ["label", "'=1+1", "'-1+1", "'@a", "'+cmd", "-1", "+0.5", "plain"]
    assert (tmp_path / "a.csv").read_text().splitlines() == expected


def test_failure_of_one_output_replaces_none(tmp_path):
    first, directory = tmp_path / "a", tmp_path / "directory"
    first.write_text("old")
    directory.mkdir()
    with pytest.raises(InputError, match="is a directory"), atomic_write_all(first, directory):
        pass
    with pytest.raises(KeyError), atomic_write_all(first, tmp_path / "b") as temp_paths:
        temp_paths[first].write_text("new")
        raise KeyError
    assert first.read_text() == "old"
    assert sorted(tmp_path.iterdir()) == [first, directory]
