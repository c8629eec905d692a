import json

import numpy as np
import pytest

from crackecho.datasets.beam.augmentation import move_cracks
from crackecho.datasets.beam.cases import build_specimens, draw_cases
from crackecho.datasets.beam.simulation import generate
from crackecho.datasets.splits import BeamFilter, Selection, SplitConfig, split_cases
from crackecho.runtime.errors import InputError
from crackecho.waves.batch import simulate_many
from crackecho.waves.damage.cylinder_notch import CylinderNotch
from crackecho.waves.direct import simulate

pytestmark = pytest.mark.usefixtures("one_core")
RODS = (BeamFilter(section="rod"),)


@pytest.fixture(scope="module")
def config(params):
    materials = {"steel": params.beams.materials["steel"]}
    changes = {"materials": materials, "thicknesses_mm": [8.0]}
    return params.beams.model_copy(update=changes).add_default_rods()


@pytest.fixture(scope="module")
def dataset(config, tmp_path_factory):
    return generate(config, 40, 0, tmp_path_factory.mktemp("rods"))


def test_rod_echo_matches_a_direct_solve(dataset, config):
    (rod,), (slot,) = build_specimens(dataset.cases.iloc[[-1]])
    assert (rod.name, dataset.config) == ("rod", config)
    expected = simulate(rod, [CylinderNotch.from_slot(slot)])
    error = np.linalg.norm(dataset.signals([-1])[0] - expected)
    assert error < 0.02 * np.linalg.norm(expected - simulate(rod))


def test_moved_rod_signal_matches_a_simulation_at_the_new_location(dataset, config, in_band):
    cases, setup = dataset.cases.iloc[[-1]], config.setup.build_setup()
    original, expected = (
        simulate_many(*build_specimens(cases.assign(location_mm=mm)), setup, config.cracks.depths)
        for mm in (600, 250)
    )
    moved = move_cracks(original, cases.assign(location_mm=600), setup, np.array([250]))
    error, change = (np.linalg.norm(in_band((x - expected)[0])) for x in (moved, original))
    assert error < 0.03 * change


def test_adding_rods_leaves_the_rectangles_cases(dataset, config):
    with_rods = draw_cases(config, 40, 0, True)
    without_rods = draw_cases(config.drop_rods(), 20, 0, True)
    assert with_rods.iloc[:20].drop(columns="section").equals(without_rods)
    assert not np.isin(with_rods.location_mm[20:], without_rods.location_mm).any()
    assert "rod_diameters_mm" not in json.loads(config.drop_rods().model_dump_json())


def test_held_out_rods_are_only_tested_on(dataset):
    split = SplitConfig(validation=0.1, test=0.1)
    rows = split_cases(dataset.cases, Selection(held_out=RODS), split, 0)
    sections = {name: set(dataset.cases.section[indices]) for name, indices in rows.items()}
    assert sections == {"train": {"rectangle"}, "validation": {"rectangle"}, "test": {"rod"}}
    assert not RODS[0].match_cases(dataset.cases.drop(columns="section")).any()


def test_paper_mesh_refuses_rods(config, tmp_path):
    with pytest.raises(InputError, match="does not model a rod"):
        generate(config, 40, 0, tmp_path, mesh="paper")
