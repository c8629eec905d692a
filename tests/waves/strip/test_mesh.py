import math

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from crackecho.waves.strip.mesh import build_hole_mesh
from crackecho.waves.strip.specimen import SHAPES, Damage


def compute_area(polygons):
    x, y = polygons
    return np.abs(np.sum(x * np.roll(y, -1, axis=0) - y * np.roll(x, -1, axis=0), axis=0)) / 2


@given(st.sampled_from(SHAPES), st.floats(0.2, 13.4), st.floats(0, math.pi), st.floats(0.05, 1))
def test_triangles_fill_the_metal_and_leave_the_hole(shape, size_mm, angle, notch_mm):
    outline = (
        Damage(shape, size_mm / 1e3, angle, notch_width=notch_mm / 1e3).compute_outline(96) / 14e-3
    )
    assume(outline[:, 1].max() < 0.48)
    half_length = outline[:, 0].max() + 0.35
    mesh = build_hole_mesh(half_length, outline, 1.0)
    areas = compute_area(mesh.p[:, mesh.t])
    assert areas.min() > 1e-12
    assert 2 * half_length - areas.sum() == pytest.approx(compute_area(outline.T), rel=1e-6)
    assert len(np.unique(mesh.t)) == mesh.p.shape[1]


@pytest.mark.parametrize(
    ("shape", "area_mm2", "along_mm"),
    [
        ("notch", 3, 0.5),
        ("square", 36, 6),
        ("diamond", 18, 6),
        ("circle", 9 * np.pi, 6),
        ("oval", 4.5 * np.pi, 3),
    ],
)
def test_outlines_are_the_true_shapes(shape, area_mm2, along_mm):
    outline = Damage(shape).compute_outline(96) * 1e3
    assert compute_area(outline.T) == pytest.approx(area_mm2, rel=1e-3)
    assert np.ptp(outline, axis=0) == pytest.approx([along_mm, 6])
