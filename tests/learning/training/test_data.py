import numpy as np
import pytest

from crackecho.learning.training.data import SignalDataModule


@pytest.mark.parametrize("near_emphasis", [0, 1, 2])
def test_rows_are_drawn_by_a_power_of_the_location(
    near_emphasis, small_card, small_settings, small_examples, noisy, noisy_rows
):
    config = small_settings.training.model_copy(update={"near_emphasis": near_emphasis})
    data = SignalDataModule(small_card, config, *small_examples, seed=0)
    rows = data.draw_rows(small_examples[0], np.random.default_rng(0))
    weights = noisy.cases.location_mm.to_numpy()[noisy_rows["train"]] ** -near_emphasis
    counts = np.bincount(rows, minlength=len(weights))
    assert np.all(abs(counts - weights / weights.mean()) < 1)


def test_input_channels_are_standardised_on_the_training_rows(small_examples):
    inputs = small_examples[0].inputs.astype(float)
    assert inputs.mean(axis=(0, 2)) == pytest.approx(0, abs=1e-3)
    assert inputs.std(axis=(0, 2)) == pytest.approx(1, abs=1e-3)
