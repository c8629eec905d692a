import numpy as np
import pytest

from crackecho.waves.damage import notch_mesh
from crackecho.waves.damage.notch import MARGIN
from crackecho.waves.damage.notch_mesh import build_graded_mesh, solve_scattering
from crackecho.waves.sections.assembly import PLANE_STRESS, WidthBasis
from crackecho.waves.sections.rectangle import Waveguide


@pytest.fixture(
    scope="module",
    params=[(0.1, 0.5, PLANE_STRESS), (0.7, 0.05, PLANE_STRESS), (0.4, 0.25, WidthBasis(1.5, 2))],
    ids=["shallow", "deep and narrow", "finite width"],
)
def scattering(request):
    """At matrix frequency, the matrix between propagating modes of unit power on both sides."""
    depth, width, across = request.param
    guide = Waveguide(0.3, 4, across)
    modes = guide.solve_modes(np.array([0.2, 1.0, 2.5, 4.0]))
    results = solve_scattering(guide, modes, build_graded_mesh(depth, width, 1))
    matrices = []
    for index, wavenumbers in enumerate(modes.wavenumbers):
        is_propagating = abs(wavenumbers.imag) < 1e-6
        shapes = modes.shapes[index][:, is_propagating]
        # Reciprocity holds for a transverse motion of zero phase.
        peak = np.take_along_axis(
            shapes[modes.axial :], abs(shapes[modes.axial :]).argmax(0)[None], 0
        )[0]
        scale = np.sqrt(modes.power[index, is_propagating]) * peak / abs(peak)
        r, t = (
            matrix[index][np.ix_(is_propagating, is_propagating)] * np.outer(scale, 1 / scale)
            for matrix in results
        )
        matrices.append(np.block([[r, t], [t, r]]))
    assert len(matrices[0]) == 4 < len(matrices[-1])
    return matrices


def test_scattering_conserves_energy(scattering):
    for matrix in scattering:
        assert abs(matrix.conj().T @ matrix - np.eye(len(matrix))).max() < 1e-6


def test_scattering_is_reciprocal(scattering):
    assert abs(scattering[1][0, 1]) > 0.01
    for matrix in scattering:
        assert abs(matrix - matrix.T).max() < 1e-6


def test_vanishing_notch_transmits_the_whole_wave():
    guide = Waveguide(0.3)
    modes, mesh = guide.solve_modes(np.array([1.0])), build_graded_mesh(1e-3, 0.01)
    reflection, transmission = solve_scattering(guide, modes, mesh)
    assert abs(reflection[0, 0, 0]) < 1e-4
    assert abs(transmission[0, 0, 0] - np.exp(-2j * modes.wavenumbers[0, 0] * mesh.reach)) < 1e-4


@pytest.mark.parametrize("levels", range(4))
@pytest.mark.parametrize("width", [0.01, 0.25, 5])
def test_mesh_covers_the_domain_at_every_level(width, levels):
    mesh = build_graded_mesh(0.3, width, levels)
    spans = [(0, width / 2), (width / 2, width / 2 + MARGIN), (-0.5, 0.5)]
    for edges, span in zip((mesh.x_under, mesh.x_beside, mesh.z), spans, strict=True):
        assert (edges[0], edges[-1]) == pytest.approx(span)
        assert np.all(np.diff(edges) > 0)


@pytest.mark.parametrize(("depth", "width"), [(0.4, 4), (0.9, 10)])
def test_long_notch_has_a_converged_krylov_basis(depth, width, monkeypatch):
    guide = Waveguide(0.3)
    arguments = guide, guide.solve_modes(np.array([1.0, 1.8])), build_graded_mesh(depth, width, 1)
    reflection = solve_scattering(*arguments)[0][:, 0, 0]
    monkeypatch.setattr(notch_mesh, "_KRYLOV_TOLERANCE", 1e-7)
    assert abs(reflection - solve_scattering(*arguments)[0][:, 0, 0]).max() < 1e-3
