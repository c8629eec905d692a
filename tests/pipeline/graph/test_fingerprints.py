"""Each stage depends on all the code that it runs, and on little else."""

import ast
from pathlib import Path

import pytest

from crackecho.pipeline.dispatch import ENTRY_POINTS, get_stage_module
from crackecho.pipeline.graph.fingerprints import list_stage_digests, select_project_code

NETWORKS = '''
WIDTH = 8

class Base(Network, name="base"):
    """A docstring."""

class Derived(Base, name="derived"):
    depth = 2

class Other(Network, name="other"):
    depth = 3
'''


def list_covering_labels(trace_line):
    """The fingerprint entries that would cover a traced function or data file."""
    path, _, function_name = trace_line.partition(" ")
    module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
    parts = function_name.split(".")
    # Of Params and Profile, only the listed members are fingerprinted.
    definition = ".".join(parts[: 2 if parts[0] in ("Params", "Profile") else 1])
    return {path, module, f"{module}:{definition}"}


def test_fingerprints_cover_all_executed_code_and_opened_data(finished):
    paths = list((finished / "tracking/pipeline/quick/fingerprints").iterdir())
    # The last three run only for a series, or for a study of recordings.
    untraced = {"check", "register", "summarize", "simulate-bench", "import-recordings"}
    assert {path.name.split("@")[0] for path in paths} == set(ENTRY_POINTS) - untraced
    traces = {}
    for path in paths:
        labels = {line.split()[0] for line in path.read_text().splitlines()}
        traces[path.name] = (finished.with_name("traces") / path.name).read_text().splitlines()
        missing = [line for line in traces[path.name] if not list_covering_labels(line) & labels]
        assert missing == [], path.name
    # The traces reach the code and the data at the far end of the import chains.
    assert any("waves/burst.py" in line for line in traces["train@noisy"])
    assert any("templates/page.html" in line for line in traces["verification"])


@pytest.mark.parametrize(
    ("command", "unrelated_parts"),
    [
        (command, "reporting diagnosis evaluation classifiers strip readers data/field")
        for command in ("simulate", "add-noise", "search", "train", "train-field")
    ]
    + [
        ("simulate", "training networks"),
        ("evaluate", "diagnosis classifiers strip templates"),
        ("simulate-strip", "reporting diagnosis"),
    ],
)
def test_stage_does_not_depend_on_unrelated_code(command, unrelated_parts):
    labels = {label.partition(":")[0] for label in list_stage_digests(get_stage_module(command))}
    assert [label for label in labels for part in unrelated_parts.split() if part in label] == []


def test_study_depends_only_on_network_classes_it_uses(tmp_path):
    Path(path := tmp_path / "networks.py").write_text(NETWORKS)
    code = ast.unparse(select_project_code(path, ["Derived"], ["Base", "Derived", "Other"]))
    assert all(text in code for text in ("WIDTH = 8", "class Base", "depth = 2"))
    assert not any(text in code for text in ("Other", "docstring"))
