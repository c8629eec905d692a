"""Commands work when no cache directory can be created."""

import os
import subprocess
import sys

import pytest


@pytest.fixture
def unwritable_home(tmp_path, monkeypatch):
    """The home directory is below a regular file, so that even root cannot create it."""
    (tmp_path / "file").touch()
    monkeypatch.setenv("HOME", str(tmp_path / "file" / "home"))
    for name in list(os.environ):
        if name.startswith("XDG_") or name.endswith("_CACHE_DIR") or name == "MPLCONFIGDIR":
            monkeypatch.delenv(name)
    # As with a read-only installation, Numba may not cache beside the source files.
    monkeypatch.setenv("NUMBA_CACHE_LOCATOR_CLASSES", "UserWideCacheLocator")


def test_plot_is_written(unwritable_home, crackecho, tmp_path):
    arguments = "dispersion --material steel --thickness-mm 8 --at-khz 60 --plot d.png"
    result = crackecho(*arguments.split(), cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert (tmp_path / "d.png").read_bytes().startswith(b"\x89PNG")


def test_numba_kernels_are_defined(unwritable_home):
    """Numba chooses its cache directory when it decorates a function, before any compilation."""
    subprocess.run([sys.executable, "-c", "import crackecho.waves.hobm.stepper"], check=True)
