"""`crackecho init`: creating a project from the default files."""

import subprocess
from contextlib import chdir
from pathlib import Path

from crackecho.config import DEFAULT_PROJECT
from crackecho.pipeline.graph.files import (
    NESTED_PIPELINES,
    ROOT_PIPELINE,
    update_pipeline_files,
)
from crackecho.pipeline.project import (
    DVC_COMMAND,
    load_project_params,
    prepare_project_directory,
    run_program,
)
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import write_text

_COPIED_FILES = ("params.yaml", "networks.py", ".gitignore", ".dvcignore")
_CREATED_PATHS = (*_COPIED_FILES, ROOT_PIPELINE.name, ".dvc")
# Written directly, because each `dvc config` call would start DVC again.
_DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
_FALLBACK_IDENTITY = ("-c", "user.name=crackecho", "-c", "user.email=crackecho@localhost")


def create_project(directory: Path) -> None:
    """Create a git and DVC project. No existing file is changed."""
    for name in (*_CREATED_PATHS, "dvc.lock", NESTED_PIPELINES):
        if (directory / name).exists(follow_symlinks=False):
            raise InputError(
                f"{directory / name} exists, and init overwrites nothing; choose another directory"
            )
    directory.mkdir(parents=True, exist_ok=True)
    with chdir(directory):
        create_missing_files()
        update_pipeline_files(load_project_params())
        _create_first_commit()


def create_missing_files() -> None:
    """Add the repositories, default files and directories that the current directory lacks."""
    has_repositories = Path(".dvc").exists()
    if not has_repositories:
        run_program("git", "init", "--quiet")
    for name in _COPIED_FILES:
        if not Path(name).exists():
            write_text(Path(name), (DEFAULT_PROJECT / name).read_text(encoding="utf-8"))
    if not has_repositories:
        run_program(*DVC_COMMAND, "init", "--quiet")
        write_text(Path(".dvc/config"), _DVC_CONFIG)
    prepare_project_directory()


def _create_first_commit() -> None:
    """`dvc exp run` needs a commit. An existing repository's history is left unchanged."""
    run_program("git", "add", "--", *_CREATED_PATHS)
    if _is_successful("git", "rev-parse", "--verify", "HEAD"):
        return
    identity = () if _is_successful("git", "var", "GIT_COMMITTER_IDENT") else _FALLBACK_IDENTITY
    message = "Create a crackecho project"
    run_program("git", *identity, "commit", "--message", message, "--", *_CREATED_PATHS)


def _is_successful(*command: str) -> bool:
    return subprocess.run(command, capture_output=True, check=False).returncode == 0
