"""Fingerprints of a small package that stands in for crackecho."""

import pytest

from crackecho.runtime import fingerprint

FILES = {
    "__init__.py": "",
    "stage.py": '''"""A docstring."""
from typing import TYPE_CHECKING
from crackecho.tools import direct
if TYPE_CHECKING:
    import crackecho.annotation
def run(kind):
    """A docstring."""
    from .late import VALUE  # A comment.
    importlib.import_module(f"crackecho.plugins.{kind}")
    return render("page.html"), ROOT / "data" / "model", load("table.npz")
''',
    "tools/__init__.py": "VALUE = 1",
    "tools/direct.py": "from ..transitive import VALUE",
    "transitive.py": "VALUE = 1",
    "late.py": "VALUE = 1",
    "plugins/first.py": "VALUE = 1",
    "annotation.py": "VALUE = 1",
    "unrelated.py": "import crackecho.stage",
    "templates/page.html": '{% extends "base.html" %}<a href="linked.html">',
    "templates/base.html": "1",
    "templates/linked.html": "1",
    "data/model/weights.bin": "1",
    "data/table.npz": "1",
    "data/other.npz": "1",
}
UNUSED_FILES = {"annotation.py", "unrelated.py", "templates/linked.html", "data/other.npz"}


@pytest.fixture
def compute_fingerprint(tmp_path, monkeypatch):
    """Returns the fingerprint of stage.py in a package of FILES with some of them replaced."""
    package_directory = tmp_path / "crackecho"
    monkeypatch.setattr(fingerprint, "PACKAGE_DIRECTORY", package_directory)

    def clear_caches():
        for function in vars(fingerprint).values():
            if hasattr(function, "cache_clear"):
                function.cache_clear()

    def compute_fingerprint_with(replacements):
        for name, text in (FILES | replacements).items():
            (package_directory / name).parent.mkdir(parents=True, exist_ok=True)
            (package_directory / name).write_bytes(text.encode())
        clear_caches()
        return fingerprint.compute_code_fingerprint("crackecho.stage")

    yield compute_fingerprint_with
    clear_caches()


@pytest.mark.parametrize("name", FILES)
def test_fingerprint_changes_only_with_files_in_closure(compute_fingerprint, name):
    edited = compute_fingerprint({name: FILES[name] + "\nVALUE = 2\n"})
    assert (edited == compute_fingerprint({})) == (name in UNUSED_FILES)


def test_fingerprint_ignores_comments_docstrings_and_layout(compute_fingerprint):
    text = FILES["stage.py"].replace("A docstring", "Other text").replace("A comment", "Other")
    text = text.replace('"page.html"', "\n'page.html',\n").replace("\n", "\r\n")
    assert compute_fingerprint({"stage.py": text}) == compute_fingerprint({})
