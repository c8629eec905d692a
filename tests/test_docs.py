"""The documentation's examples run and print what it shows, and its links resolve."""

import re
import shlex
from decimal import Decimal
from pathlib import Path

import pytest
from ruamel.yaml import YAML
from typer.main import get_command

from crackecho.cli.app import app
from crackecho.config import DEFAULT_PARAMS
from crackecho.datasets.beam.cases import draw_cases
from crackecho.datasets.beam.simulation import generate
from crackecho.datasets.splits import split_cases
from crackecho.pipeline.params import Params
from crackecho.runtime.validation import read_yaml

ROOT = Path(__file__).parents[1]
PAGES = {page.name: page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
NUMBER = r"(?<![\w.])-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
EXAMPLE = re.compile(r"```python\n(.*?)```\n(?:\s*```text\n(.*?)```)?", re.S)


def find_code_blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[name].read_text(encoding="utf-8"), re.S)


def matches_documented_output(actual, documented):
    """Compare text exactly, but numbers to one unit of the last documented digit.

    Runs of whitespace are equivalent, and `...` in `documented` matches any text.
    """
    parts = re.split(f"({NUMBER})", " ".join(documented.split()))
    texts = (".*?".join(map(re.escape, text.split("..."))) for text in parts[::2])
    match = re.fullmatch(f"({NUMBER})".join(texts), " ".join(actual.split()))
    return match is not None and all(
        abs(Decimal(value) - expected) <= Decimal(10) ** expected.as_tuple().exponent
        for value, expected in zip(match.groups(), map(Decimal, parts[1::2]), strict=True)
    )


@pytest.mark.parametrize(
    ("actual", "is_match"),
    [
        ("A0 at 1.4249 pm,\n  then 7 more", True),
        ("A0 at 1.44 pm, then", False),
        ("A0 at -1.42 pm, then", False),
        ("A1 at 1.42 pm, then", False),
        ("A0 at nan pm, then", False),
        ("", False),
    ],
)
def test_output_comparison(actual, is_match):
    assert matches_documented_output(actual, "A0 at 1.42 pm, then...") == is_match


@pytest.mark.parametrize("name", [name for name in PAGES if find_code_blocks(name, "python")])
def test_python_examples_print_the_documented_output(name, tmp_path, monkeypatch, capsys, one_core):
    """A `text` block directly after a `python` block is its standard output."""
    monkeypatch.chdir(tmp_path)
    examples, namespace = EXAMPLE.findall(PAGES[name].read_text(encoding="utf-8")), {}
    for code, documented in examples:
        exec(code, namespace)
        actual = capsys.readouterr().out
        assert matches_documented_output(actual, documented), f"{code}\nprinted\n{actual}"
    assert any(documented for _, documented in examples)


def test_shell_examples_use_real_commands_and_options():
    text = "\n".join(block for name in PAGES for block in find_code_blocks(name, "sh")).replace(
        "\\\n", ""
    )
    lines = re.findall(r"^(?:\.venv/bin/)?crackecho (.*)", text, re.M)
    assert len(lines) > 10
    for line in lines:
        name, *arguments = shlex.split(line, comments=True)
        get_command(app).commands[name].make_context(name, arguments)


@pytest.mark.parametrize("name", PAGES)
def test_links_resolve(name):
    page = PAGES[name]
    for file, anchor in re.findall(
        r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")
    ):
        target = page.parent / (file or page.name)
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.M)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]


def merge_mappings(base, changes):
    are_mappings = isinstance(base, dict) and isinstance(changes, dict)
    return (
        base | {key: merge_mappings(base.get(key), value) for key, value in changes.items()}
        if are_mappings
        else changes
    )


def test_a_new_beam_needs_only_parameters(tmp_path, one_core):
    (changes,) = (block for block in find_code_blocks("training.md", "yaml") if "titanium" in block)
    content = merge_mappings(read_yaml(DEFAULT_PARAMS), YAML(typ="safe").load(changes))
    params = Params.model_validate(content)
    cases = draw_cases(params.beams, 40, 0, True)
    rows = split_cases(cases, params.studies["unseen-titanium"], params.split, 0)
    test_cases = cases.iloc[rows["test"]]
    assert test_cases[["material", "thickness_mm"]].values.tolist() == [["titanium", 5]] * 2

    # Only the new beam is simulated, since each beam needs a table.
    new_beam = {
        "materials": {"titanium": params.beams.materials["titanium"]},
        "thicknesses_mm": [5.0],
    }
    signals = generate(params.beams.model_copy(update=new_beam), 2, 0, tmp_path).signals()
    assert (signals.shape, signals.std(axis=1).min() > 0) == ((2, 4000), True)
