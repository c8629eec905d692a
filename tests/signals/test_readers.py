"""Every layout round-trips; corrupt and oversized files are refused."""

import gzip
import json
import sys
import zipfile

import h5py
import numpy as np
import pytest
import scipy.io
import soundfile

from crackecho.runtime.errors import InputError
from crackecho.signals.readers import read_recording, read_signal, source
from crackecho.signals.signal import Signal
from tests.signals import containers
from tests.signals.layouts import LAYOUTS, WITHOUT_ORIGIN, WITHOUT_UNIT


def make_signal(sample_count=300):
    values = np.random.default_rng(0).normal(0, 1e-3, sample_count)
    return Signal(values, 3.90625e-7, -1e-4, "m/s")


def read_with_options(path, options):
    values = dict(zip(options[::2], options[1::2], strict=True))
    rate = float(values["--sample-rate-hz"]) if "--sample-rate-hz" in values else None
    return read_signal(path, values.get("--channel"), rate, values.get("--time-unit"))


def write_any_format(name, directory, signal):
    """Write a layout, or the container with extension `name`. Return the path and options."""
    if name in LAYOUTS:
        return LAYOUTS[name](directory, signal)
    path = directory / f"a.{name}"
    if name == "wav":
        soundfile.write(path, signal.values, round(1 / signal.dt), "DOUBLE")
    elif name == "h5":
        with h5py.File(path, "w") as file:
            file.update(time=signal.times, y=signal.values)
    elif name == "xlsx":
        containers.write_xlsx(path, {"A": list(zip(signal.times, signal.values, strict=True))})
    else:
        getattr(containers, f"write_{name}")(path, (1e6 * signal.values).astype("<i2"))
    return path, []


CONTAINERS = ["wav", "h5", "xlsx", "isf", "trc", "wfm"]


def test_instrument_files_match_answers(shared):
    answers = json.loads((shared / "instruments/answers.json").read_text(encoding="utf-8"))
    files = {path.name for path in (shared / "instruments").iterdir() if path.is_file()}
    assert files == {*answers, "README.md", "answers.json"}
    for name, answer in answers.items():
        recording = read_recording(shared / "instruments" / name)
        signal = recording.extract_signal()
        actual = [len(signal.values), len(recording.names), signal.unit]
        assert actual == [answer[key] for key in ("n_samples", "n_channels", "units")], name
        expected = [answer[key] for key in ("dt_s", "t0_s", "first_value", "last_value")]
        actual = [signal.dt, signal.t0, signal.values[0], signal.values[-1]]
        assert actual == pytest.approx(expected, rel=1e-5, abs=0), name


def test_layout_files_match_answers(shared):
    directory = shared / "instruments/layouts"
    answers = json.loads((directory / "answers.json").read_text(encoding="utf-8"))
    assert {path.name for path in directory.iterdir()} - set(answers) == {
        "answers.json",
        "matlab_v73_two_signals.mat",
        "labview_triggered_segments.lvm",
    }
    for name, answer in answers.items():
        signal = read_with_options(directory / name, answer["options"])
        counts = len(signal.values), len(read_recording(directory / name).names)
        assert counts == (answer["n_samples"], answer["n_channels"]), name
        # The answers allow resampling error for the first, and full-scale units for the second.
        tolerance = 1e-3 if name == "abaqus_jitter.csv" else 1e-5
        scale = 32768 if name == "pcm16.wav" else 1
        expected = [answer[key] for key in ("dt_s", "t0_s", "first_value", "last_value")]
        actual = [signal.dt, signal.t0, *(scale * signal.values[[0, -1]])]
        assert actual == pytest.approx(expected, rel=tolerance, abs=0), name


def test_triggered_lvm_shots_are_selectable(shared):
    recording = read_recording(shared / "instruments/layouts/labview_triggered_segments.lvm")
    shots = [recording.extract_signal(name) for name in recording.names]
    assert [(shot.t0, shot.dt, len(shot.values)) for shot in shots] == [
        (start, 1e-6, 1500) for start in (0, 0.1, 0.2)
    ]


@pytest.mark.parametrize("seed", ["1", "2", "3"])
def test_matlab_v73_order_is_independent_of_hash_seed(shared, crackecho, monkeypatch, seed):
    monkeypatch.setenv("PYTHONHASHSEED", seed)
    path = shared / "instruments/layouts/matlab_v73_two_signals.mat"
    assert json.loads(crackecho("inspect", path, "--json").stdout)["channels"] == [
        "after",
        "before",
    ]


@pytest.mark.parametrize("sample_count", [12, 3001])
@pytest.mark.parametrize("name", LAYOUTS)
def test_layout_round_trip(tmp_path, name, sample_count):
    expected = make_signal(sample_count)
    actual = read_with_options(*LAYOUTS[name](tmp_path, expected))
    np.testing.assert_allclose(actual.values, expected.values, rtol=1e-9)
    assert actual.dt == pytest.approx(expected.dt, rel=1e-8, abs=0)
    assert actual.t0 == pytest.approx(0 if name in WITHOUT_ORIGIN else expected.t0, abs=1e-12)
    assert actual.unit == (None if name in WITHOUT_UNIT else "m/s")


@pytest.mark.parametrize("name", CONTAINERS)
def test_gzipped_container_equals_uncompressed(tmp_path, name):
    path, _ = write_any_format(name, tmp_path, make_signal())
    gzip_path = tmp_path / f"B.{name.upper()}.gz"
    gzip_path.write_bytes(gzip.compress(path.read_bytes()))
    np.testing.assert_array_equal(read_signal(gzip_path).values, read_signal(path).values)


@pytest.mark.parametrize("name", [*LAYOUTS, "wav", "h5"])
def test_nan_is_refused_with_its_row(tmp_path, name):
    signal = make_signal()
    signal.values[150] = np.nan
    path, options = write_any_format(name, tmp_path, signal)
    row = 151
    if path.suffix.lower() in (".csv", ".txt", ".dat", ".lvm"):
        lines = path.read_bytes().splitlines()
        row = next(number for number, line in enumerate(lines, 1) if b"nan" in line)
    with pytest.raises(InputError, match=rf"NaN.* row {'' if '_gz' in name else f'{row};'}"):
        read_with_options(path, options)


@pytest.mark.parametrize("name", [*LAYOUTS, *CONTAINERS])
def test_corrupt_file_raises_only_input_error(tmp_path, name):
    path, options = write_any_format(name, tmp_path, make_signal(60))
    original = path.read_bytes()
    rng = np.random.default_rng(1)
    unreadable = [b"", b"\n\n", rng.bytes(3000), original[:9]]
    truncated = [original[:end] for end in rng.integers(len(original), size=6)]
    mutated = [
        original[:index] + rng.bytes(2) + original[index + 2 :]
        for index in rng.integers(len(original), size=6)
    ]
    for content in unreadable + truncated + mutated:
        path.write_bytes(content)
        try:
            signal = read_with_options(path, options)
        except InputError as error:
            assert str(error).startswith(f"{path}: ") and "\n" not in str(error)
        else:
            assert content not in unreadable
            assert np.isfinite(signal.values).all() and signal.dt > 0


@pytest.mark.parametrize(
    "name",
    ["plain_gz", "lvm", "uff58", "uff58b", "tdms", "matlab_v7", "matlab_v73", "npz", *CONTAINERS],
)
def test_truncated_file_is_refused(tmp_path, name):
    path, options = write_any_format(name, tmp_path, make_signal(2000))
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4])
    with pytest.raises(InputError, match="again"):
        read_with_options(path, options)


@pytest.mark.skipif(sys.platform != "linux", reason="the parser runs in a subprocess only on Linux")
def test_matlab_file_that_crashes_scipy_is_refused(tmp_path, crackecho):
    path = tmp_path / "a.mat"
    scipy.io.savemat(path, {"y": np.ones(9)})
    content = bytearray(path.read_bytes())
    content[-80] = 8  # The data's type code; 8 is reserved.
    path.write_bytes(content)
    result = crackecho("inspect", path)
    assert result.returncode == 2 and "a.mat: the file is corrupt" in result.stderr


def test_directory_and_missing_file_are_refused(tmp_path):
    with pytest.raises(InputError, match="is a directory"):
        read_signal(tmp_path)
    with pytest.raises(InputError, match=r"absent\.csv: there is no such file"):
        read_signal(tmp_path / "absent.csv")


def test_gzipped_text_over_the_limit_is_refused(tmp_path):
    path = tmp_path / "long.csv.gz"
    path.write_bytes(gzip.compress(b"1\n" * 10**6) * 26)
    with pytest.raises(InputError, match="limit of 25,000,000 samples"):
        read_signal(path, sample_rate=1e6)


def test_arrays_over_the_limit_are_refused_from_their_headers(tmp_path):
    with (tmp_path / "long.npy").open("wb") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (25_000_001,)}
        np.lib.format.write_array_header_1_0(file, header)
    with zipfile.ZipFile(tmp_path / "long.npz", "w") as archive:
        archive.write(tmp_path / "long.npy", "signal.npy")
    with h5py.File(tmp_path / "long.h5", "w") as file:
        file.create_dataset("y", (10**12,), "f8", chunks=True)
    (tmp_path / "long.isf").write_bytes(b":WFMP:BYT_N 1;:CURV #825000001")
    for name in ("long.npy", "long.npz", "long.h5", "long.isf"):
        with pytest.raises(InputError, match="limit of 25,000,000 samples"):
            read_signal(tmp_path / name)


@pytest.mark.parametrize("name", [*LAYOUTS, *CONTAINERS])
@pytest.mark.parametrize(("limit", "value"), [("MAX_SAMPLES", 299), ("MAX_BYTES", 600)])
def test_every_format_enforces_the_limits(tmp_path, monkeypatch, name, limit, value):
    path, options = write_any_format(name, tmp_path, make_signal())
    monkeypatch.setattr(source, limit, value)
    with pytest.raises(InputError, match="exceeds the limit"):
        read_with_options(path, options)


def test_compressed_content_is_measured_before_loading(tmp_path, monkeypatch):
    scipy.io.savemat(tmp_path / "a.mat", {"s": {"y": np.arange(10**5) % 2.0}}, do_compression=True)
    containers.write_xlsx(tmp_path / "a.xlsx", {"A": [["a" * 10**5]]})
    monkeypatch.setattr(source, "MAX_BYTES", 10**5)
    for name in ("a.mat", "a.xlsx"):
        with pytest.raises(InputError, match="GiB uncompressed"):
            read_recording(tmp_path / name)


def test_pickles_are_neither_loaded_nor_written(tmp_path):
    np.save(tmp_path / "objects.npy", np.array([{}, {}]), allow_pickle=True)
    with pytest.raises(InputError, match="pickled"):
        read_signal(tmp_path / "objects.npy")
    path, _ = LAYOUTS["lvm"](tmp_path, make_signal())
    read_signal(path)
    assert not list(tmp_path.glob("*.pkl"))


def test_channels_are_selected_by_name_or_number(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("t_us,Drive (V),Sensor (mV),x,x\n0,1,2,3,nan\n1,5,6,7,8\n2,1,2,3,4\n")
    recording = read_recording(path)
    assert recording.names == ["Drive (V)", "Sensor (mV)", "x", "x"]
    for selector, expected in {None: 1, "SENSOR": 2, "sensor (mv)": 2, "3": 3}.items():
        assert recording.extract_signal(selector).values[0] == expected
    for selector in ("x", "0", "5", "probe"):
        with pytest.raises(InputError, match=r"--channel a number from 1 to 4 or one of: Drive"):
            recording.extract_signal(selector)
