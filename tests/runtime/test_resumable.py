import os
from contextlib import suppress

from crackecho.runtime import resumable
from crackecho.runtime.files import TEMP_PREFIX
from crackecho.runtime.resumable import remove_stale_temp_files, resumable_directory


def test_only_temp_files_of_exited_processes_are_removed(tmp_path):
    stale_name, live_name = f"{TEMP_PREFIX}{2**30}-a", f"{TEMP_PREFIX}{os.getpid()}-a"
    temp_directories = [
        tmp_path / stale_name,
        tmp_path / "inner" / stale_name,
        tmp_path / live_name,
    ]
    for directory in temp_directories:
        directory.mkdir(parents=True)
    remove_stale_temp_files(tmp_path)
    assert [directory.exists() for directory in temp_directories] == [False, False, True]


def test_work_is_resumed_only_with_same_inputs_and_code(tmp_path, monkeypatch):
    def interrupt_work(seed, fingerprint):
        """Returns whether earlier work was found."""
        monkeypatch.setattr(resumable, "compute_code_fingerprint", {__name__: fingerprint}.get)
        with suppress(KeyboardInterrupt), resumable_directory(tmp_path, "work", seed) as directory:
            is_resumed = (directory / "part").exists()
            (directory / "part").touch()
            raise KeyboardInterrupt
        return is_resumed

    attempts = [(0, "code"), (0, "code"), (1, "code"), (1, "edited code")]
    assert [interrupt_work(*attempt) for attempt in attempts] == [False, True, False, False]
    assert len(list(tmp_path.iterdir())) == 1
