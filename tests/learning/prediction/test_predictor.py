"""Abstention, resampling, and the stored files."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from scipy.signal import resample_poly

from crackecho import api
from crackecho.learning.model import Model
from crackecho.learning.prediction.coverage import compute_coverage_metrics
from crackecho.learning.prediction.resampling import resample_for_model

SETUP = api.Setup()
BEAM = api.Beam(api.METALS["steel"].typical, 8e-3)
SLOT = api.Slot(0.3, 0.3)


@pytest.fixture(scope="module")
def predictor(calibrated_model):
    return api.load_predictor(calibrated_model)


@pytest.fixture(scope="module")
def released(shared):
    return api.load_predictor(shared / "released/0.1.0/network")


@pytest.fixture(scope="module")
def cracked():
    values = api.simulate(BEAM, [SLOT])
    return values / abs(values).max()


@pytest.fixture(scope="module")
def novel_rows(cracked):
    """Rows by the text that their reason must contain."""
    noise = np.random.default_rng(0).normal(size=SETUP.samples)
    return {
        "flat line": 0 * cracked + 2,
        "no burst stands out": noise,
        "steady wave": np.sin(2 * np.pi * SETUP.burst.frequency * SETUP.times),
        "dominant frequency": api.simulate(BEAM, [SLOT], api.Setup(api.Burst(70e3))),
        "direct pulse's length": api.simulate(BEAM, [SLOT], api.Setup(api.Burst(60e3, 6.5))),
        "too noisy": cracked + 0.05 * noise,
        "clipped": cracked.clip(-0.6, 0.6),
        "trigger": np.roll(cracked, 100),
        "polarity": -cracked,
        "intact beam": api.simulate(BEAM, []),
        "second crack": api.simulate(BEAM, [SLOT, api.Slot(0.7, 0.3)]),
    }


@pytest.mark.parametrize("model", ["predictor", "released"])
def test_signal_unlike_the_training_set_gets_a_reason(model, request, cracked, novel_rows):
    rows = np.array([cracked, *novel_rows.values()])
    accepted, *refused = api.predict(rows, request.getfixturevalue(model))
    assert accepted.reason is None
    for expected, prediction in zip(novel_rows, refused, strict=True):
        assert prediction == api.Prediction(reason=prediction.reason)
        assert expected in prediction.reason


def test_estimates_equal_the_torch_model_and_lie_in_their_intervals(
    calibrated_model, predictor, noisy
):
    signals = noisy.signals()
    expected = Model.load(calibrated_model).predict(signals)
    accepted = {
        i: item for i, item in enumerate(api.predict(signals, predictor)) if not item.reason
    }
    assert len(accepted) > 0.95 * len(signals)
    for index, item in accepted.items():
        assert item.location_mm == pytest.approx(expected["location_mm"][index], abs=1e-2)
        assert item.depth_percent == pytest.approx(expected["depth_percent"][index], abs=1e-3)
        assert item.location_interval_mm[0] < item.location_mm < item.location_interval_mm[1]
        assert item.depth_interval_percent[0] < item.depth_percent < item.depth_interval_percent[1]


def test_coverage_counts_labels_inside_the_intervals(calibrated_model, noisy):
    rows = np.arange(len(noisy.cases))
    metrics = compute_coverage_metrics(calibrated_model, noisy, rows)
    assert metrics["location_coverage_percent"] > 90
    shifted = replace(noisy, cases=noisy.cases.assign(location_mm=5000))
    expected = metrics | {"location_coverage_percent": 0}
    assert compute_coverage_metrics(calibrated_model, shifted, rows) == expected


def test_released_network_gives_its_estimates_without_intervals(released, shared):
    directory = shared / "released/0.1.0"
    signals = api.open_dataset(directory / "dataset").signals()
    predictions, expected = api.predict(signals, released), Model.load(directory / "network")
    for name, values in expected.predict(signals).items():
        np.testing.assert_allclose([getattr(item, name) for item in predictions], values, 1e-5)
    assert {item.location_interval_mm for item in predictions} == {None}


def test_sample_rate_gain_offset_and_quantity_do_not_change_the_estimate(released, cracked):
    padded = np.pad(cracked, (375, 375))
    signals = [
        api.Signal(cracked, SETUP.dt),
        api.Signal(cracked + 0.5, SETUP.dt),
        api.Signal(3 + 1e3 * resample_poly(padded, 96, 125), SETUP.dt * 125 / 96, -375 * SETUP.dt),
        api.Signal(resample_poly(cracked, 3, 20), SETUP.dt * 20 / 3),
        api.Signal(np.gradient(cracked), SETUP.dt, unit="m/s"),
    ]
    expected, *others = api.predict(signals, released)
    for prediction in others:
        assert prediction.location_mm == pytest.approx(expected.location_mm, abs=1)
        assert prediction.depth_percent == pytest.approx(expected.depth_percent, abs=0.3)


def test_recording_is_aligned_on_its_direct_pulse(cracked):
    early, late = (
        resample_for_model(api.Signal(np.pad(cracked, (delay, 0)), SETUP.dt, t0), SETUP, False)
        for delay, t0 in ((0, 0.0), (3000, 5.0))
    )
    np.testing.assert_allclose(early, late, atol=0.01)
    assert SETUP.times[abs(early).argmax()] == pytest.approx(1.7 * SETUP.burst.duration, abs=1e-5)


def test_record_that_cannot_fill_the_input_gets_a_reason(predictor, cracked):
    signals = [
        api.Signal(cracked[:2000], SETUP.dt),
        api.Signal(cracked, SETUP.dt),
        api.Signal(cracked[::40], 40 * SETUP.dt),
        api.Signal(cracked, 1e-15),
    ]
    short, complete, slow, mislabelled = (item.reason for item in api.predict(signals, predictor))
    assert complete is None
    assert "spans 0 to 0.6 ms" in short
    assert "sampled at 83.33 kHz" in slow
    assert "spans" in mislabelled


@pytest.mark.parametrize("name", ["network.onnx", "calibration.json", "weights.safetensors"])
def test_damaged_file_is_refused_by_name(calibrated_model, tmp_path, name):
    path = shutil.copytree(calibrated_model, tmp_path / "model") / name
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(api.InputError, match=name):
        api.load_predictor(path.parent)


def test_calibration_of_replaced_weights_is_ignored(calibrated_model, noisy, tmp_path):
    directory = shutil.copytree(calibrated_model, tmp_path / "model")
    Model.build_untrained(Model.load(directory).card).save(directory)
    assert compute_coverage_metrics(directory, noisy, np.arange(4)) == {}
