"""Paths of the default project files."""

from crackecho.runtime.files import PACKAGE_DIRECTORY

# A wheel contains copies of the repository's own project files; see pyproject.toml.
_PACKAGED_PROJECT = PACKAGE_DIRECTORY / "data" / "project"
_IS_PACKAGED = (_PACKAGED_PROJECT / "params.yaml").is_file()
DEFAULT_PROJECT = _PACKAGED_PROJECT if _IS_PACKAGED else PACKAGE_DIRECTORY.parents[1]
DEFAULT_PARAMS = DEFAULT_PROJECT / "params.yaml"
