import numpy as np
import pytest

from crackecho.learning.card import Output
from crackecho.learning.model import Model
from crackecho.learning.networks import Cnn, McSeBiH
from crackecho.learning.record import JobRecord
from crackecho.learning.studies import Job, train_study
from crackecho.runtime.errors import InputError

pytestmark = pytest.mark.usefixtures("one_core")


@pytest.fixture
def initial_directory(small_card, tmp_path):
    """A model with a further output, as the field model has, and other layers than the job's."""
    outputs = {"cracked": Output.from_labels(np.array([0.0, 1.0]))} | small_card.outputs
    design = small_card.design.model_copy(update={"head": 12})
    card = small_card.model_copy(update={"outputs": outputs, "design": design})
    Model.build_untrained(card).save(tmp_path / "initial")
    return tmp_path / "initial"


def test_training_starts_from_the_initial_model(
    initial_directory, noisy, noisy_rows, small_settings, tmp_path
):
    settings = small_settings.with_choices({"training.learning_rate": 1e-12})
    job = Job(McSeBiH, settings, 1, tmp_path / "tuned", initial_directory)
    train_study(noisy, noisy_rows, [job], tmp_path)
    initial, tuned = Model.load(initial_directory), Model.load(tmp_path / "tuned")
    assert list(tuned.card.outputs) == ["location_mm", "depth_percent"]
    assert tuned.card.input_scaling == initial.card.input_scaling
    for before, after in zip(initial.network.parameters(), tuned.network.parameters(), strict=True):
        np.testing.assert_allclose(after.detach(), before.detach()[-len(after) :], atol=1e-8)
    parameters = JobRecord.load(tmp_path / "tuned").list_parameters()
    assert parameters["network.head"] == 12
    assert parameters["initial_weights_sha256"] in (initial_directory / "model.json").read_text()


def test_initial_model_of_another_architecture_is_refused(
    initial_directory, noisy, noisy_rows, small_settings, tmp_path
):
    job = Job(Cnn, small_settings, 0, tmp_path / "tuned", initial_directory)
    with pytest.raises(InputError, match="has a mc-se-bih, not a cnn"):
        train_study(noisy, noisy_rows, [job], tmp_path)


def test_debug_job_runs_one_batch_and_writes_nothing(
    noisy, noisy_rows, small_settings, tmp_path, capsys
):
    job = Job(McSeBiH, small_settings, 0, tmp_path / "model", debug=True)
    train_study(noisy, noisy_rows, [job], tmp_path)
    assert "one batch of shape (32, " in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
