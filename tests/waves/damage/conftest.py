import numpy as np
import pytest

from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.tables.storage import load_shipped_tables


@pytest.fixture(scope="session")
def build_unit_section():
    """A function that builds the tabulated A0 and S0 of identical beams of unit thickness."""
    tables = load_shipped_tables().drop_a1()

    def build_section(omega, poisson, beam_width, case_count=1):
        ones = np.ones(case_count)
        coordinates = [poisson * ones, beam_width * ones]
        return TabulatedSection(tables, np.outer(ones, omega), ones, coordinates)

    return build_section
