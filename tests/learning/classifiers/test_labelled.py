from dataclasses import replace

import numpy as np
import pytest

from crackecho.learning.classifiers.labelled import read_labelled
from crackecho.learning.classifiers.window import Window
from crackecho.runtime.errors import InputError
from crackecho.signals.readers import Reading
from crackecho.signals.signal import Signal

INDICES = np.arange(128)


def draw_noise(seed):
    return np.random.default_rng(seed).normal(size=128)


def write_record(path, values, dt_us=1.0, unit="V"):
    table = np.column_stack([dt_us * np.arange(len(values)), values])
    np.savetxt(path, table, delimiter=",", header=f"Time (us),Amplitude ({unit})", comments="")


def write_manifest(directory, pairs="a 1,a 2,a 3,b 4,b 5,b 6"):
    """Write one recording for each `label group` pair, and return the manifest's path."""
    lines = ["file,label,group"]
    for index, pair in enumerate(pairs.split(",")):
        write_record(directory / f"{index}.csv", draw_noise(index))
        lines.append(f"{index}.csv,{pair.replace(' ', ',')}")
    (directory / "m.csv").write_text("\n".join(lines))
    return directory / "m.csv"


@pytest.mark.parametrize(
    ("first_channel", "is_stored"), [("probe", True), ("2", True), ("other", False)]
)
def test_window_never_defaults_to_the_first_channel(tmp_path, first_channel, is_stored):
    lines, rng = ["file,label,channel"], np.random.default_rng(0)
    for index in range(6):
        table = np.column_stack([INDICES, rng.normal(size=(128, 3))])
        file = tmp_path / f"{index}.csv"
        np.savetxt(file, table, delimiter=",", header="time_us,drive,probe,other", comments="")
        lines.append(f"{file.name},{'ab'[index % 2]},{'probe' if index else first_channel}")
    (tmp_path / "m.csv").write_text("\n".join(lines))
    data = read_labelled(tmp_path / "m.csv", Reading())
    assert data.window.read_record(file, Reading("probe")) == pytest.approx(data.records[-1])
    if is_stored:
        assert data.window.read_record(file, Reading()) == pytest.approx(data.records[-1])
    else:
        with pytest.raises(InputError, match="different channels"):
            data.window.read_record(file, Reading())


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ("a 1,a 2,a 3", "only one class, 'a'"),
        ("a 1,a 2,a 3,b mon,b mon,b Mon", "'b' has only 1 group;"),
        ("a 1,a 2,a 3,b 4,b 5, 6", "row 7, column label"),
        ("a 1,a 2,A 3,b 4,b 5,b 6", "only in case"),
    ],
)
def test_unusable_labels_are_refused(tmp_path, pairs, message):
    with pytest.raises(InputError, match=message):
        read_labelled(write_manifest(tmp_path, pairs), Reading())


@pytest.mark.parametrize(
    ("record", "message"),
    [
        (
            {"values": draw_noise(9), "dt_us": 2},
            r"0\.csv has a sample rate of 500,000 Hz.*1,000,000 Hz",
        ),
        ({"values": draw_noise(9)[:60]}, r"0\.csv covers 0 to 0.059 ms"),
        ({"values": draw_noise(9), "unit": "m/s"}, r"0\.csv is in m/s"),
        ({"values": np.ones(128)}, r"0\.csv: the signal is constant"),
        ({"values": draw_noise(5)}, "duplicate of 0.csv.*labelled 'a'"),
        ({"values": draw_noise(1)}, "2 groups once duplicates"),
    ],
)
def test_error_names_the_inconsistent_recording(tmp_path, record, message):
    manifest = write_manifest(tmp_path)
    write_record(tmp_path / "0.csv", **record)
    with pytest.raises(InputError, match=message):
        read_labelled(manifest, Reading())


def test_retained_duplicate_and_unit_are_independent_of_row_order(tmp_path):
    manifest = write_manifest(tmp_path, "a 1,a 1,a 2,a 2,a 3,b 4,b 5,b 6")
    write_record(tmp_path / "2.csv", draw_noise(0))
    for index in range(4, 8):
        write_record(tmp_path / f"{index}.csv", draw_noise(index), unit="mV")
    forward = read_labelled(manifest, Reading())
    header, *lines = manifest.read_text().splitlines()
    manifest.write_text("\n".join([header, *reversed(lines)]))
    backward = read_labelled(manifest, Reading())
    assert len(forward.duplicates) == 1
    assert (backward.duplicates, backward.window) == (forward.duplicates, forward.window)
    assert backward.group_names == forward.group_names[::-1]


def test_unit_prefix_offset_and_extra_samples_have_no_effect(tmp_path):
    manifest = write_manifest(tmp_path)
    expected = read_labelled(manifest, Reading()).records
    write_record(tmp_path / "0.csv", np.append(1e3 * expected[0] + 40, [1, 2]), unit="mV")
    assert read_labelled(manifest, Reading()).records == pytest.approx(expected)


def test_interval_sets_the_window(tmp_path):
    window = read_labelled(write_manifest(tmp_path), Reading(), (20e-6, 80e-6)).window
    assert (window.t0, window.samples) == (pytest.approx(20e-6), 61)


def test_records_are_aligned_by_time_not_by_index():
    window, times = Window(1e-6, 10e-6, 64), -3.4e-6 + 1e-6 * INDICES
    signal = Signal(np.sin(2e5 * np.pi * times), 1e-6, times[0])
    expected = np.sin(0.2 * np.pi * INDICES[:64])
    assert window.extract_record(signal, "f") == pytest.approx(expected, abs=2e-3)
    with pytest.raises(InputError, match="record that whole interval"):
        window.extract_record(replace(signal, t0=20e-6), "f")
