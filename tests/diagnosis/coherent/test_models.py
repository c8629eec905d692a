"""Both coherent models: their derivatives, and their verdicts on their simulated benches."""

from dataclasses import fields

import numpy as np
import pytest

from crackecho.datasets import flat_bar_bench, wafer_bench
from crackecho.diagnosis.coherent.flat_bar_model import FlatBarModel, is_flat_bar
from crackecho.diagnosis.coherent.hypothesis import Kind, get_entry
from crackecho.diagnosis.coherent.response import compute_response
from crackecho.diagnosis.coherent.wafer_model import WaferModel
from crackecho.diagnosis.coherent.wafer_record import prepare_wafer_record
from crackecho.diagnosis.inference.damage_kinds import list_damage_kinds
from crackecho.diagnosis.preprocessing.preparation import prepare_record
from crackecho.diagnosis.stated import Stated

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.mark.parametrize(
    ("bench", "prepare", "build_model"),
    [
        (wafer_bench, prepare_wafer_record, WaferModel),
        (flat_bar_bench, prepare_record, FlatBarModel),
    ],
)
def test_jacobian_matches_finite_differences(bench, prepare, build_model):
    rng = np.random.default_rng(0)
    specimens, [(signal, _)] = bench.draw_recordings(1, rng)
    (row,) = specimens.filter([item.name for item in fields(Stated)]).to_dict("records")
    model = build_model(prepare([signal], Stated(**row)))
    notch = Kind(list_damage_kinds(None)[1], is_bottom=True)
    hypothesis = model.build_root((True, True)).add_reflector(notch, 0.4, -0.48, 0, model.length)
    if model.has_wafers:
        hypothesis = hypothesis.add_reflector(Kind(), 0.3, 0, 0, model.length)
    values = hypothesis.values.copy()
    terms = slice(get_entry(len(hypothesis.kinds)), None)
    values[terms] += rng.normal(0, 0.1, len(values[terms]))
    steps = np.clip(0.02 * hypothesis.deviations, 1e-4, 5e-3)
    steps[get_entry(0) : terms.start : 3] = 5e-5  # locations, in metres
    trials = values + np.vstack([0 * steps, np.diag(steps), -np.diag(steps)])
    response = compute_response(model, [hypothesis] * len(trials), trials)
    above, below = np.split(response.samples[1:], 2)
    errors = np.linalg.norm((above - below) / 2 - steps[:, None] * response.jacobian[0], axis=1)
    rounding = 2e-5 * np.linalg.norm(response.samples[0])
    assert (errors < 0.02 * np.linalg.norm(above - below, axis=1) + rounding).all()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, True),
        ({"frequency_khz": 25}, False),
        ({"width_mm": 12}, False),
        ({"length_mm": None}, False),
    ],
)
def test_flat_bar_model_is_chosen_where_the_third_mode_travels(changes, expected):
    stated = {"material": "steel", "thickness_mm": 4, "width_mm": 20, "length_mm": 1000}
    assert is_flat_bar(Stated(**stated | changes)) == expected
