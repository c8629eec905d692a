import numpy as np
import pandas as pd
import pytest

from crackecho.waves.hobm.verification import filter_to_band
from crackecho.waves.materials import Material
from crackecho.waves.specimens import Beam, Setup, Slot


@pytest.fixture(scope="session", params=range(7), ids="case{}".format)
def ideal(request, shared):
    """A reference beam, its slots, and its signals from an independent solver."""
    directory = shared / "reference" / "ideal"
    row = pd.read_csv(directory / "manifest.csv").iloc[request.param]
    material = Material(row.density_kg_m3, row.youngs_gpa * 1e9, row.poisson)
    slots = [Slot(row.location_mm / 1e3, row.depth_percent / 100)] if row.depth_percent else []
    return Beam(material, row.thickness_mm / 1e3), slots, pd.read_csv(directory / row.file)


@pytest.fixture(scope="session")
def misfit():
    """The in-band L2 error of a signal, relative to the norm of `expected` or of `scale`.

    With a `setup`, the record's end is tapered first. A beam that still rings there would otherwise
    leak the stepper's out-of-band motion into the band.
    """

    def compute_misfit(signal, expected, setup=None, scale=None):
        window = (
            np.sin(np.pi / 2 * np.linspace(4, 0, len(expected)).clip(max=1)) ** 2 if setup else 1
        )
        difference, reference = (
            np.linalg.norm(filter_to_band(np.asarray(values) * window, setup or Setup()))
            for values in (signal - expected, expected if scale is None else scale)
        )
        return difference / reference

    return compute_misfit
