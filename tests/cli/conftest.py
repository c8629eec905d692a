import sys

import pytest

from crackecho.cli.app import main


@pytest.fixture
def in_process(tmp_path, monkeypatch, capsys):
    """A function that runs a command in this process and returns its exit status and output."""
    monkeypatch.chdir(tmp_path)

    def run_command(line):
        monkeypatch.setattr(sys, "argv", ["crackecho", *line.split()])
        with pytest.raises(SystemExit) as exit_info:
            main()
        return exit_info.value.code, capsys.readouterr()

    return run_command
