from dataclasses import replace

import numpy as np
import pytest

from crackecho.datasets.beam.augmentation import draw_moves, generate_moved_blocks
from crackecho.datasets.beam.cases import build_specimens
from crackecho.datasets.beam.wavenumbers import compute_wavenumbers
from crackecho.datasets.storage import open_dataset
from crackecho.waves.direct import simulate


@pytest.fixture(scope="module")
def clean(noisy):
    return open_dataset(noisy.directory.parent / "clean")


def draw_extra(dataset, count):
    return draw_moves(dataset, np.arange(len(dataset.cases)), len(dataset.cases) + count, 0)


def test_moved_signal_matches_a_direct_solve_at_the_new_location(clean, in_band):
    rows, locations_mm = draw_extra(clean, 8)
    moved = np.concatenate(list(generate_moved_blocks(clean, rows, locations_mm)))
    specimens = build_specimens(clean.cases.iloc[rows].assign(location_mm=locations_mm))
    assert locations_mm.min() < 200
    for copy, beam, slot in zip(moved, *specimens, strict=True):
        expected = simulate(beam, [slot])
        echo = in_band(expected - simulate(beam))
        assert np.linalg.norm(in_band(copy - expected)) < 0.03 * np.linalg.norm(echo)


def test_sources_are_distant_and_new_locations_stay_in_range(clean):
    rows, locations_mm = draw_extra(clean, 500)
    locations = clean.cases.location_mm
    assert len(rows) == 500
    assert locations[rows].min() > 250
    assert locations.min() <= locations_mm.min() < locations_mm.max() <= locations.max()


@pytest.mark.parametrize(
    "change", [{"location_mm": 150}, {"location_mm": 3000}, {"thickness_mm": 25}]
)
def test_overlapping_truncated_or_a1_echoes_are_ineligible(clean, change):
    ineligible = replace(clean, cases=clean.cases.assign(**change))
    rows, locations_mm = draw_extra(ineligible, 10)
    assert len(rows) == 0
    assert list(generate_moved_blocks(ineligible, rows, locations_mm)) == []


def test_copies_are_limited_to_ten_and_exclude_shifted_signals(noisy):
    rows, _ = draw_extra(noisy, 100_000)
    assert np.bincount(rows).max() == 10
    assert (noisy.cases.shift_mm[rows] == 0).all()


def replace_setup(dataset, **changes):
    setup = dataset.config.setup.model_copy(update=changes)
    return replace(dataset, config=dataset.config.model_copy(update={"setup": setup}))


def test_a_very_short_burst_is_not_moved(clean):
    assert len(draw_extra(replace_setup(clean, cycles=3), 10)[0]) == 0


def test_an_echo_is_never_moved_past_the_end_of_the_record(clean):
    rows, locations_mm = draw_extra(replace_setup(clean, samples=2000), 500)
    slowness = compute_wavenumbers(clean.cases.iloc[rows], np.array([60e3])).slownesses[0, :, 0]
    assert 300e-6 < ((2 * locations_mm - 50) / 1e3 * slowness).max() < 600e-6 - 100e-6


def test_long_waves_follow_the_bar_and_beam_theories(clean):
    cases, frequency = clean.cases.iloc[[0, 119]], 50
    wavenumbers = compute_wavenumbers(cases, np.array([frequency]))
    bar_speed = np.sqrt(cases.youngs_gpa * 1e9 / cases.density_kg_m3)
    omega, radius = 2 * np.pi * frequency, cases.thickness_mm / 1e3 / np.sqrt(12)
    bending, axial = np.sqrt(omega / (bar_speed * radius)), omega / bar_speed
    np.testing.assert_allclose(wavenumbers.values[..., 0], [bending, axial], rtol=2e-3)
    np.testing.assert_allclose(
        wavenumbers.slownesses[..., 0] * omega, [bending / 2, axial], rtol=2e-3
    )
