"""The output guard. tests/cli/test_overwriting.py tests it through the commands."""

import os

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from PIL import Image

from crackecho.reporting.figures import save_figure
from crackecho.reporting.pages import write_page
from crackecho.runtime.errors import InputError
from crackecho.runtime.files import write_csv
from crackecho.runtime.outputs import (
    ANIMATION,
    DIAGNOSIS_REPORT,
    PLOT,
    OutputKind,
    check_outputs,
    is_signal_csv,
)

ANY_FILE = OutputKind("any file", lambda path: True)
SIGNAL_CSV = OutputKind("a signal", lambda path: is_signal_csv(path, ["time_s", "x_m"], 9))
SIGNAL = pd.DataFrame({"time_s": 3e-7 * np.arange(50), "x_m": 1e-12 * np.sin(np.arange(50))})


def assert_needs_force(path, kind, cause="exists and is not"):
    with pytest.raises(InputError, match=f"{path.name} {cause}.*--force"):
        check_outputs((path, kind))
    check_outputs((path, kind), force=True)


@pytest.mark.parametrize("suffix", PLOT.suffixes)
def test_crackecho_plot_is_replaceable_but_another_matplotlib_plot_is_not(tmp_path, suffix):
    path, figure = tmp_path / f"plot{suffix}", Figure(figsize=(1, 1))
    figure.suptitle("crackecho")
    save_figure(figure, path)
    check_outputs((path, PLOT))
    figure.savefig(path, dpi=110)
    assert_needs_force(path, PLOT)


@pytest.mark.parametrize(("name", "kind"), [("a.png", PLOT), ("a.pdf", PLOT), ("a.gif", ANIMATION)])
def test_photograph_needs_force(tmp_path, name, kind):
    Image.effect_noise((20, 20), 50).save(tmp_path / name)
    assert_needs_force(tmp_path / name, kind)


def test_crackecho_report_is_replaceable_but_another_page_is_not(tmp_path):
    path = tmp_path / "report.html"
    write_page("diagnosis.html", path, entries=[])
    check_outputs((path, DIAGNOSIS_REPORT))
    path.write_text("<!doctype html>\n<title>crackecho diagnosis</title>\n<p>My notes")
    assert_needs_force(path, DIAGNOSIS_REPORT)


@pytest.mark.parametrize("scale", [1, 0])
def test_crackecho_signal_is_replaceable(tmp_path, scale):
    write_csv(tmp_path / "s.csv", SIGNAL.assign(x_m=scale * SIGNAL.x_m), "%.9g")
    check_outputs((tmp_path / "s.csv", SIGNAL_CSV))


@pytest.mark.parametrize(
    ("table", "csv_options"),
    [
        (SIGNAL, {}),
        (SIGNAL, {"float_format": "%.6g"}),
        (SIGNAL, {"float_format": "%.8e"}),
        (SIGNAL, {"float_format": "%.9g", "encoding": "utf-16"}),
        (SIGNAL.assign(time_s=SIGNAL.time_s - 3e-6), {"float_format": "%.9g"}),
        (SIGNAL.assign(x_m="overload"), {"float_format": "%.9g"}),
        (SIGNAL.assign(force_n=1), {"float_format": "%.9g"}),
    ],
)
def test_recording_with_the_same_header_needs_force(tmp_path, table, csv_options):
    table.to_csv(tmp_path / "s.csv", index=False, **csv_options)
    assert_needs_force(tmp_path / "s.csv", SIGNAL_CSV)


def test_empty_file_is_replaceable_unless_read_only(tmp_path):
    path = tmp_path / "a.png"
    path.touch()
    check_outputs((path, PLOT))
    path.chmod(0o444)
    assert_needs_force(path, PLOT, "is read-only")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("directory", "is a directory"),
        ("pipe", "not a regular file"),
        ("input", "both an input and an output"),
        ("hard_link", "both an input and an output"),
        ("input/a", "is a file, not a directory"),
        ("directory/../first", "same name"),
    ],
)
def test_force_does_not_allow_an_invalid_path(tmp_path, name, cause):
    input_path = tmp_path / "input"
    input_path.write_text("data")
    (tmp_path / "hard_link").hardlink_to(input_path)
    (tmp_path / "directory").mkdir()
    os.mkfifo(tmp_path / "pipe")
    outputs = [(tmp_path / "first", ANY_FILE), (None, ANY_FILE), (tmp_path / name, ANY_FILE)]
    with pytest.raises(InputError, match=cause):
        check_outputs(*outputs, force=True, inputs=[None, tmp_path / "missing", input_path])
