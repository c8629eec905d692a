import h5py
import numpy as np
import pytest

from crackecho.datasets.strip.config import StripDatasetConfig, Variation
from crackecho.datasets.strip.simulation import build_dataset
from crackecho.datasets.strip.storage import load_dataset, save_dataset
from crackecho.runtime.errors import InputError

SMALL_CONFIG = StripDatasetConfig(
    shapes=("notch", "circle"),
    sizes=(6e-3,),
    angles=(0, np.pi / 2),
    variation=Variation(cases_per_class=12),
    duration=280e-6,
    noise_db=(200, 90),
    train_per_class=6,
    test_per_class=4,
    noise_seeds=2,
)


@pytest.fixture(scope="module")
def dataset():
    return build_dataset(SMALL_CONFIG)


def test_the_default_config_has_the_papers_states_and_tasks():
    config = StripDatasetConfig()
    assert len(config.states) == 17 + 1
    sizes = {task: len(states) for task, states in config.tasks.items()}
    assert sizes == {"size": 7, "type": 5, "orientation": 7, "mixed": 13}


def test_noise_is_relative_to_unit_power_and_independent_for_every_shot(dataset):
    assert np.abs(dataset.get_echo("notch 6 mm")).max() == pytest.approx(7.44e-5)
    noise = (dataset.noisy[1] - dataset.clean[:, None, 160:280, 0]).reshape(-1, 120)
    assert noise.std() == pytest.approx(10**-4.5, rel=0.03)
    assert np.abs(np.triu(np.corrcoef(noise), 1)).max() < 0.5
    power = np.mean(dataset.get_echo("notch 6 mm") ** 2)
    assert dataset.compute_true_snr_db(90) == pytest.approx(
        10 * np.log10(power / noise.var()), abs=0.3
    )


def test_the_baseline_is_an_independent_noisy_record(dataset):
    assert dataset.get_baseline(90).std() == pytest.approx(10**-4.5, rel=0.2)
    assert np.abs(np.corrcoef(dataset.get_baseline(90), dataset.noisy[1, 0, 0])[0, 1:]).max() < 0.5


def test_no_varied_case_is_in_both_training_and_test(dataset):
    train, test = (
        part.records[part.labels != "intact"] for part in dataset.split_task("varied", 200, 0)
    )
    assert (len(train), len(test)) == (6, 4)
    assert np.abs(train[:, None] - test).max(axis=2).min() > 1e-7


def test_the_file_round_trips_and_the_seed_is_reproducible(dataset, tmp_path):
    save_dataset(build_dataset(SMALL_CONFIG), tmp_path / "strip.h5")
    loaded = load_dataset(tmp_path / "strip.h5")
    assert loaded.tasks == dataset.tasks
    assert np.array_equal(loaded.noisy, dataset.noisy)
    assert np.array_equal(loaded.varied_noisy, dataset.varied_noisy)


def test_file_has_the_keys_of_format_version_1(dataset, tmp_path):
    save_dataset(dataset, tmp_path / "strip.h5")
    with h5py.File(tmp_path / "strip.h5") as file:
        assert set(file) == {"clean", "noisy", "varied_clean", "varied_noisy", "baselines"}
        assert file.attrs["format_version"] == 1
        assert set(file.attrs) == {
            *("format_version", "states", "tasks", "extents", "reference", "scale", "band"),
            *("noise_db", "train_per_class", "dt", "window"),
        }


@pytest.mark.parametrize(
    "change", [{"sizes": (2e-3,)}, {"window": (1e-4, 6e-4)}, {"test_per_class": 500}]
)
def test_an_invalid_config_is_refused(change):
    with pytest.raises(InputError):
        StripDatasetConfig(**change)
