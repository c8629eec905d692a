import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings

from crackecho.runtime.threads import limit_to_one_thread
from crackecho.waves.burst import compute_band_weight

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

ROOT = Path(__file__).parents[1]
CACHE_VARIABLES = (
    "CRACKECHO_CACHE_DIR",
    "DVC_SITE_CACHE_DIR",
    "MPLCONFIGDIR",
    "NUMBA_CACHE_DIR",
    "TORCHINDUCTOR_CACHE_DIR",
)


def pytest_configure(config):
    """Redirect every cache to one temporary directory, which xdist workers and commands inherit.

    Set CRACKECHO_TEST_CACHE_DIR to keep the caches between runs.
    """
    if "CRACKECHO_TEST_CACHE_DIR" not in os.environ:
        directory = tempfile.TemporaryDirectory(prefix="crackecho-test-cache-")
        config.add_cleanup(directory.cleanup)
        os.environ["CRACKECHO_TEST_CACHE_DIR"] = directory.name
    # The two xdist workers inherit this. Their threads would busy-wait for each other's core.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    cache_root = Path(os.environ["CRACKECHO_TEST_CACHE_DIR"]).resolve()
    for name in CACHE_VARIABLES:
        os.environ[name] = str(cache_root / name.lower())


def pytest_collection_modifyitems(items):
    """Start the slowest test file first, so that no core is idle at the end."""
    items.sort(key=lambda item: item.path.name != "test_installed.py")


@pytest.fixture(scope="session")
def shared():
    """The directory of reference data beside the checkout."""
    directory = ROOT.parent / "shared"
    if not directory.is_dir():
        if os.environ.get("CI"):
            pytest.fail(f"the reference data is missing from {directory}")
        pytest.skip("the reference data is not in ../shared")
    return directory


@pytest.fixture(scope="session")
def crackecho():
    """A function that runs the installed command in a subprocess."""

    def run_command(*arguments, cwd=None):
        command = [Path(sys.executable).with_name("crackecho"), *map(str, arguments)]
        return subprocess.run(command, cwd=cwd, capture_output=True, text=True, check=False)

    return run_command


@pytest.fixture(scope="session")
def in_band():
    """A band-pass filter for comparing solvers, for signals of 4,000 samples 0.3 µs apart."""
    weight = compute_band_weight(np.fft.rfftfreq(8000, 0.3e-6), (35e3, 90e3), (25e3, 100e3))
    return lambda signal: np.fft.irfft(np.fft.rfft(signal, 8000) * weight)[..., :4000]


@pytest.fixture
def one_core(monkeypatch):
    """One thread and no worker processes, whose start-up would take longer than a small job."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    with limit_to_one_thread():
        yield


@pytest.fixture(scope="session")
def params():
    from crackecho.config import DEFAULT_PARAMS
    from crackecho.pipeline.params import load_params

    return load_params(DEFAULT_PARAMS)


@pytest.fixture(scope="session")
def noisy(params, tmp_path_factory):
    """Ten cases of each of the paper's beams, each with noise and a shifted copy."""
    from crackecho.datasets.beam.noise import write_noisy
    from crackecho.datasets.beam.simulation import generate

    directory = tmp_path_factory.mktemp("datasets")
    return write_noisy(
        generate(params.beams, 120, 0, directory / "clean"), params.noise, 0, directory / "noisy"
    )


@pytest.fixture(scope="session")
def calibrated_model(params, noisy, tmp_path_factory):
    """The directory of a narrow MC-SE-BiH, briefly trained on half of the `noisy` cases."""
    from crackecho.datasets.splits import Selection, SplitConfig, split_cases
    from crackecho.learning.networks import McSeBiH
    from crackecho.learning.studies import Job, train_study

    network = {"filters": [4, 4, 4], "fused": 8, "blocks": [8, 8], "recurrent": [8], "head": 16}
    training = {"epochs": 3, "signals_shown": 0, "augmented_to": 0, "batch_size": 20}
    choices = {f"network.{key}": value for key, value in network.items()}
    choices |= {f"training.{key}": value for key, value in training.items()}
    rows = split_cases(noisy.cases, Selection(), SplitConfig(validation=0.4, test=0.1), 0)
    directory = tmp_path_factory.mktemp("calibrated")
    job = Job(McSeBiH, params.active.settings.with_choices(choices), 0, directory / "model")
    train_study(noisy, rows, [job], directory)
    return job.output_directory
