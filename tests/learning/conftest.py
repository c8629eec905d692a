import pytest

from crackecho.datasets.splits import split_cases
from crackecho.learning.networks import McSeBiH
from crackecho.learning.studies import build_examples, build_model_card


@pytest.fixture(scope="session")
def small_settings(params):
    """A narrow network with dropout, trained for one epoch."""
    network = {"filters": [4, 4, 4], "fused": 8, "blocks": [8, 8, 8], "recurrent": [8], "head": 16}
    training = {"epochs": 1, "signals_shown": 0, "augmented_to": 220, "batch_size": 32}
    choices = {f"network.{key}": value for key, value in network.items()}
    choices |= {f"training.{key}": value for key, value in training.items()}
    return params.profiles["quick"].settings.with_choices(choices | {"network.dropout": 0.1})


@pytest.fixture(scope="session")
def noisy_rows(noisy, params):
    return split_cases(noisy.cases, params.studies["noisy"], params.split, 0)


@pytest.fixture(scope="session")
def small_card(noisy, noisy_rows, small_settings):
    return build_model_card(noisy, noisy_rows, McSeBiH, small_settings.network)


@pytest.fixture(scope="session")
def small_examples(noisy, noisy_rows, small_card):
    """The training and the validation examples."""
    return [build_examples(noisy, noisy_rows[part], small_card) for part in ("train", "validation")]
