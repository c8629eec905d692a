import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from tests.pipeline.projects import create_tiny_project, run_command


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project that has run once. Test processes share it, so no test may change it.

    Beside it are the run's output, finished.log, and the functions that each stage called, traces/.
    """
    base_directory = tmp_path_factory.getbasetemp()
    if "PYTEST_XDIST_WORKER" in os.environ:
        base_directory = base_directory.parent
    with FileLock(base_directory / "finished.lock"):
        if not (base_directory / "finished").exists():
            project = create_tiny_project(tmp_path_factory.mktemp("first") / "project")
            (trace_directory := base_directory / "traces").mkdir(exist_ok=True)
            variables = {
                "LOKY_MAX_CPU_COUNT": "2",
                "PYTHONPATH": str(Path(__file__).with_name("tracing")),
                "TRACE_DIRECTORY": str(trace_directory),
            }
            result = run_command(project, "crackecho", "run", **variables)
            (base_directory / "finished.log").write_text(result.stdout)
            run_command(project, "git", "add", ".")
            run_command(project, "git", "commit", "--message", "Run")
            project.rename(base_directory / "finished")
    return base_directory / "finished"


@pytest.fixture
def project(finished, tmp_path):
    """A copy of that project, in a directory whose name has a space and an accent."""
    return shutil.copytree(finished, tmp_path / "a projéct")
