import re

import numpy as np
import pandas as pd
import pytest

from crackecho.reporting.verification import write_verification
from crackecho.waves.hobm.verification import verify_solvers
from crackecho.waves.materials import METALS
from crackecho.waves.specimens import Beam, Setup, Slot


@pytest.fixture(scope="module")
def report_directory(tmp_path_factory):
    beam = Beam(METALS["steel"].typical, 8e-3, length=0.6)
    result = verify_solvers(beam, Slot(0.1, 0.375), Setup(samples=600), [50, 10, 40])
    report_directory = tmp_path_factory.mktemp("verification")
    write_verification(result, report_directory)
    return report_directory


def test_convergence_order_matches_the_corner_singularity(report_directory):
    halved, _, fast = (
        pd.read_csv(report_directory / "convergence.csv").error_percent.to_numpy().reshape(3, 4)
    )
    # Stress at a re-entrant right angle goes as r^(0.5445 - 1), so the order is twice 0.5445.
    assert -np.polyfit(range(4), np.log2(halved), 1)[0] == pytest.approx(1.089, abs=0.05)
    assert np.all(np.diff(fast) < 0)
    assert fast[2] < 0.2


def test_the_echo_peaks_before_half_depth(report_directory):
    table = pd.read_csv(report_directory / "reflection.csv")
    shallow, middle, deep = table.converged
    assert shallow < deep < middle
    assert table.energy_error.max() < 1e-6


def test_page_shows_the_table_values_and_links_every_file(report_directory):
    page = (report_directory / "index.html").read_text(encoding="utf-8")
    assert (
        f"<td>{pd.read_csv(report_directory / 'convergence.csv').error_percent[0]:.2f}</td>" in page
    )
    linked = set(re.findall(r'(?:src|href)="(\w[^"]*)"', page))
    assert linked == {path.name for path in report_directory.iterdir()} - {"index.html"}
