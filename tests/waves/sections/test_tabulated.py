import numpy as np
import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.boundaries import build_free_end
from crackecho.waves.damage.base import Scatterer
from crackecho.waves.damage.notch import TabulatedNotch
from crackecho.waves.direct import simulate
from crackecho.waves.materials import METALS
from crackecho.waves.propagation import Chain, compute_response
from crackecho.waves.sections.tabulated import TabulatedSection
from crackecho.waves.specimens import Beam, Setup, Slot
from crackecho.waves.synthesis import Synthesis
from crackecho.waves.tables.storage import load_shipped_tables
from crackecho.waves.transducers import (
    build_displacement_sensor,
    build_end_source,
    build_force_source,
)

BEAM = Beam(METALS["steel"].typical, 7e-3, length=0.4)
SETUP = Setup(sensor=0.22, samples=2000)


def build_section(tables):
    omega = BEAM.omega_per_hertz * Synthesis(SETUP).frequencies[None]
    shape = np.array([[BEAM.thickness], [BEAM.material.poisson], [0]])
    return TabulatedSection.from_rectangles(tables, omega, *shape)


@pytest.mark.parametrize("has_a1", [True, False])
def test_free_beam_with_two_notches_matches_the_direct_solver(has_a1, misfit):
    tables = load_shipped_tables()
    section = build_section(tables if has_a1 else tables.drop_a1())
    slots, scatterers = [Slot(0.15, 0.3), Slot(0.3, 0.45, face="bottom")], []
    for slot in slots:
        notch = TabulatedNotch(np.array([slot.depth]), np.array([slot.width]), slot.is_bottom)
        scatterers.append(Scatterer(slot.location, notch.compute_scattering(section)))
    ends = (build_free_end(section, x) for x in (0.0, BEAM.length))
    response = compute_response(
        Chain(section.wavenumbers, scatterers, *ends),
        build_end_source(section),
        build_displacement_sensor(section, SETUP.sensor),
    )
    assert response.dtype == np.complex64
    (signal,) = Synthesis(SETUP).compute_signals(response) / BEAM.material.shear_modulus
    assert misfit(signal, simulate(BEAM, slots, SETUP), SETUP) < 0.002


def test_axial_source_is_rejected_by_name():
    with pytest.raises(InputError, match="not axial"):
        build_force_source(build_section(load_shipped_tables()), 0.0, "axial")
