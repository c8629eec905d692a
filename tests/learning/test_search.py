from crackecho.learning.search import open_storage, open_study


def test_changed_inputs_start_another_study(tmp_path):
    storage = open_storage(tmp_path / "tracking/optuna.db")
    names = {open_study(storage, "test", inputs).study_name for inputs in ([1, 2], [1, 3], [1, 2])}
    assert len(names) == 2
