"""What is specific to each container format."""

import h5py
import numpy as np
import pytest
import scipy.io
import soundfile
from nptdms import ChannelObject, TdmsWriter

from crackecho.runtime.errors import InputError
from crackecho.signals.readers import read_recording, read_signal
from crackecho.signals.signal import Signal
from tests.signals import containers
from tests.signals.layouts import LAYOUTS

Y = np.random.default_rng(0).normal(0, 0.1, 300).round(6)
T = np.arange(300) * 1e-6
COUNTS = np.r_[np.random.default_rng(1).integers(0, 128, 298), 13, 10]  # Ends in CR, LF.


def extract_all(path):
    recording = read_recording(path)
    return {name: recording.extract_signal(name) for name in recording.names}


def make_cell_array(shape, *items):
    cells = np.empty(len(items), object)
    for index, item in enumerate(items):
        cells[index] = item
    return cells.reshape(shape)


@pytest.mark.parametrize(
    ("variables", "names"),
    [
        ({"s": Y, "us": -Y, "fs": 1e6}, ["s", "us"]),
        ({"A": Y, "B": -Y, "Tstart": 0.0, "Tinterval": 1e-6, "Length": 300}, ["A", "B"]),
        ({"fs_khz": 1000, "shots": np.stack([Y, -Y])}, ["shots[1]", "shots[2]"]),
        ({"data": np.column_stack([T, Y])}, ["data[1]"]),
        ({"time_data": np.column_stack([T, Y, T, -Y])}, ["time_data[1]", "time_data[2]"]),
        ({"y": Y, "x": T, "positions": [1.0, 5, 2], "spectrum": Y + 1j}, ["y"]),
        ({"a": Y, "b": -Y, "x": T}, ["a", "b"]),
        (
            {"Channel_1": {"Data": Y, "XInc": 1e-6}, "Channel_2": {"Data": -Y, "XInc": 1e-6}},
            ["Channel_1.Data", "Channel_2.Data"],
        ),
        ({"shots": np.array([{"t": T, "y": Y}, {"t": T, "y": -Y}])}, ["shots[1].y", "shots[2].y"]),
        ({"y": Y, "setup": {"daq": {"SamplingPeriod": 1e-6}, "x_mm": np.arange(40)}}, ["y"]),
        ({"t": T, "data": {"a": Y, "b": -Y}}, ["a", "b"]),
        ({"burst": Y[:40], "a": Y, "b": Y[:200], "f": T[:151], "Ts": 1e-6}, ["a", "b", "burst"]),
        ({"long": np.r_[Y, Y], "y": Y, "t": T}, ["y", "long"]),
        ({"c": make_cell_array((2, 1), Y, Y[:200]), "fs": 1e6}, ["c[1]", "c[2]"]),
        ({"t": T, "y": np.tile(Y, (2, 2, 1))}, ["y[1,1]", "y[1,2]", "y[2,1]", "y[2,2]"]),
    ],
)
def test_matlab_channels_are_found(tmp_path, variables, names):
    scipy.io.savemat(tmp_path / "a.mat", variables)
    recording = read_recording(tmp_path / "a.mat")
    assert recording.names == names
    assert recording.extract_signal().dt == 1e-6
    np.testing.assert_array_equal(recording.extract_signal().values, Y)


@pytest.mark.parametrize(
    "variables",
    [
        {"near": np.column_stack([T, Y]), "far": np.stack([2 * T, -Y])},
        {"near": np.column_stack([T, Y]), "far": np.column_stack([2 * T, -Y])[:100]},
        {"t1": T, "a": Y, "t2": 2 * T, "b": -Y},
        {"a": Y, "t1": T, "b": -Y, "t2": 2 * T},
        {"t1": T, "t2": 2 * T, "y1": Y, "y2": -Y},
        {"near": Y, "far": -Y, "time_far": 2 * T, "time_near": T},
        {"t": T, "y": Y, "t2": 2 * T[:200], "y2": -Y[:200]},
        {"t": np.stack([T, 2 * T]), "y": np.stack([Y, -Y])},
        {"t": make_cell_array(2, T, 2 * T), "y": make_cell_array(2, Y, -Y)},
        {"a": {"y": Y, "setup": {"fs": 1e6}}, "b": {"y": -Y, "setup": {"fs": 5e5}}},
        {"fs": 1e6, "a": {"y": Y}, "b": {"y": -Y, "dt": 2e-6}},
    ],
)
def test_matlab_signals_are_paired_with_their_times(tmp_path, variables):
    scipy.io.savemat(tmp_path / "a.mat", variables)
    signals = extract_all(tmp_path / "a.mat").values()
    assert [(signal.dt, signal.values[0]) for signal in signals] == [(1e-6, Y[0]), (2e-6, -Y[0])]


@pytest.mark.parametrize(
    "others", [{"awg": {"fs": 1e8}, "scope": {"fs": 1e6}}, {"drive": {"y": Y, "fs": 1e8}}]
)
def test_ambiguous_sibling_rate_is_not_used(tmp_path, others):
    scipy.io.savemat(tmp_path / "a.mat", {"sensor": Y, **others})
    with pytest.raises(InputError, match="give --sample-rate-hz"):
        read_signal(tmp_path / "a.mat", "sensor")


@pytest.mark.parametrize(
    ("data", "calibration", "expected"),
    [
        (COUNTS.astype("i2"), {"YInc": 0.5, "YOrg": -2.0}, 0.5 * COUNTS - 2),
        (COUNTS.astype("f8"), {"YInc": 0.5, "YOrg": -2.0}, 0.5 * COUNTS - 2),
        (COUNTS.astype("u1"), {"yIncrement": 0.5, "yReference": 128}, 0.5 * COUNTS - 64),
        (Y, {"YInc": 0.5, "YOrg": -2.0}, Y),
    ],
)
def test_counts_are_calibrated(tmp_path, data, calibration, expected):
    settings = {"XInc": 1e-6, "XOrg": -1e-5, "YUnits": "Volt", **calibration}
    scipy.io.savemat(tmp_path / "a.mat", {"Channel_1": {"Data": data, **settings}})
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["Waveforms/Channel 1/Channel 1Data"] = data
        file["Waveforms/Channel 1"].attrs.update(settings)
    for name in ("a.mat", "a.h5"):
        signal = read_signal(tmp_path / name)
        assert (signal.t0, signal.dt, signal.unit) == (-1e-5, 1e-6, "V")
        np.testing.assert_array_equal(signal.values, expected)


def test_hdf5_attributes_and_shared_time_axis(tmp_path):
    with h5py.File(tmp_path / "a.hdf5", "w") as file:
        file.update({"axes/time": T * 1e6, "data/ch10": -Y, "data/ch2": Y, "info/operator": "Zoë"})
        file["axes/time"].attrs["units"] = "µs"
        file["data/ch2"].attrs["units"] = np.bytes_("mV")
        file["data/fast"] = Y[:200]
        file["data/fast"].attrs["sample_rate"] = [2e6]
        file["link"] = h5py.ExternalLink("absent.h5", "/")
    signals = extract_all(tmp_path / "a.hdf5")
    assert [(name, signal.dt, signal.unit) for name, signal in signals.items()] == [
        ("data.ch2", 1e-6, "mV"),
        ("data.ch10", 1e-6, None),
        ("data.fast", 5e-7, None),
    ]


def test_hdf5_compound_dataset(tmp_path):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["table"] = np.rec.fromarrays([T, Y], names="time,y")
    signal = extract_all(tmp_path / "a.h5")["y"]
    assert (signal.dt, signal.values.tolist()) == (1e-6, Y.tolist())


def test_hdf5_data_in_another_file_is_refused(tmp_path):
    Y.tofile(tmp_path / "other.bin")
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("y", Y.shape, "f8", external=[(tmp_path / "other.bin", 0, Y.nbytes)])
    with pytest.raises(InputError, match="refers to other files"):
        read_recording(tmp_path / "a.h5")


@pytest.mark.parametrize(("subtype", "bit_count"), [("PCM_U8", 8), ("PCM_24", 24), ("FLOAT", 24)])
def test_wav_samples_are_relative_to_full_scale(tmp_path, subtype, bit_count):
    soundfile.write(tmp_path / "a.wav", np.column_stack([Y, -Y]), 2_000_000, subtype)
    signal = read_signal(tmp_path / "a.wav", "2")
    assert signal.dt == 5e-7
    np.testing.assert_allclose(signal.values, -Y, rtol=0, atol=2.0 ** (1 - bit_count))


@pytest.mark.parametrize(
    ("suffix", "dtype"),
    [
        *(("isf", dtype) for dtype in ("i1", "u1", ">i2", "<i2", ">f4")),
        *(("trc", dtype) for dtype in ("i1", ">i2", "<i2")),
        *(("wfm", dtype) for dtype in ("i1", "u1", ">i2", "<i2", "<f4")),
    ],
)
def test_oscilloscope_waveform_round_trip(tmp_path, suffix, dtype):
    counts = COUNTS.astype(dtype)
    counts[0] = 200 if counts.dtype.kind == "u" else -100
    signal = read_signal(
        getattr(containers, f"write_{suffix}")(tmp_path / f"a.{suffix}", counts, "A")
    )
    assert (signal.t0, signal.dt, signal.unit) == (containers.T0, containers.DT, "A")
    np.testing.assert_array_equal(signal.values, containers.GAIN * counts + containers.OFFSET)


@pytest.mark.parametrize("suffix", ["trc", "wfm"])
def test_oscilloscope_segments_are_separate_channels(tmp_path, suffix):
    counts = COUNTS.astype("<i2").reshape(3, -1)
    signals = extract_all(getattr(containers, f"write_{suffix}")(tmp_path / f"a.{suffix}", counts))
    actual = [signal.values for signal in signals.values()]
    np.testing.assert_array_equal(actual, containers.GAIN * counts + containers.OFFSET)


@pytest.mark.parametrize(
    ("suffix", "options", "message"),
    [
        *((suffix, {"x_unit": "Hz"}, "axis is in 'Hz'") for suffix in ("isf", "trc", "wfm")),
        ("isf", {"point_format": "ENV"}, "envelope"),
    ],
)
def test_spectrum_or_envelope_is_refused(tmp_path, suffix, options, message):
    write = getattr(containers, f"write_{suffix}")
    with pytest.raises(InputError, match=message):
        read_signal(write(tmp_path / f"a.{suffix}", COUNTS.astype("i1"), **options))


def test_workbook_sheets_are_read_and_notes_are_skipped(tmp_path):
    rows = [["Time\n(µs)", "Sensor (mV)"], *([n / 2, y] for n, y in enumerate(Y))]
    offset_rows = [["Beam 3"], [], *(["", "", *row] for row in rows)]
    offset_rows[3] += ["", "peak", 0.4]
    sheets = {"Info": [["gain", 40], ["length", 1000]], "Empty": [], "A": rows, "B": offset_rows}
    signals = extract_all(containers.write_xlsx(tmp_path / "a.xlsx", sheets))
    assert list(signals) == ["A/Sensor (mV)", "B/Sensor (mV)"]
    for signal in signals.values():
        assert (signal.dt, signal.unit, signal.values.tolist()) == (5e-7, "mV", Y.tolist())
    text_rows = [rows[0], *([time, str(y).replace(".", ",")] for time, y in rows[1:])]
    path = containers.write_xlsx(tmp_path / "a.xlsx", {"A": text_rows})
    np.testing.assert_array_equal(read_signal(path).values, Y)
    rows[1][1] = "#DIV/0!"
    with pytest.raises(InputError, match="not a number at row 2;"):
        read_signal(containers.write_xlsx(tmp_path / "a.xlsx", {"A": rows}))


@pytest.mark.parametrize("layout", ["uff58", "uff58b"])
@pytest.mark.parametrize("suffix", [".uff58b", ".UF", ".ufb", ".asc", ".58"])
def test_uff_is_read_under_any_extension(tmp_path, layout, suffix):
    path, _ = LAYOUTS[layout](tmp_path, Signal(Y, 1e-6))
    np.testing.assert_array_equal(read_signal(path.rename(path.with_suffix(suffix))).values, Y)


def test_tdms_channels_have_independent_timing(tmp_path):
    with TdmsWriter(tmp_path / "a.tdms") as writer:
        timed = [ChannelObject("a", "Time (ms)", T * 1e3), ChannelObject("a", "y", Y)]
        timed += [ChannelObject("a", "Time 2 (ms)", T * 2e3), ChannelObject("a", "z", Y)]
        writer.write_segment([*timed, ChannelObject("b", "y", Y[:50], {"wf_increment": 1.0})])
    recording = read_recording(tmp_path / "a.tdms")
    assert recording.names == ["a/y", "a/z", "b/y"]
    assert [recording.extract_signal(name).dt for name in ("a/y", "a/z")] == [1e-6, 2e-6]
    with pytest.raises(InputError, match="--sample-rate-hz"):
        recording.extract_signal("b/y")


def write_lvm(path, starts, dt, x_columns, has_multiple_headers):
    """Write a block of Y from each of `starts`, with times in LabVIEW's number format."""

    def format_time(time):
        return f"{time:.6E}" if 0 < abs(time) < 1e-4 else f"{time:.6f}"

    lines = ["LabVIEW Measurement\t", "Separator\tTab", f"X_Columns\t{x_columns}"]
    lines += ["***End_of_Header***\t"]
    for start in starts:
        if has_multiple_headers or len(lines) == 4:
            lines += ["\t", "Channels\t1\t", f"Samples\t{len(Y)}\t", f"X0\t{start:.16E}\t"]
            lines += [f"Delta_X\t{format_time(dt)}\t", "***End_of_Header***\t\t"]
            lines += ["X_Value\tSensor\tComment"]
        for index, value in enumerate(Y):
            lines.append(
                f"{format_time(start + index * dt) if x_columns == 'One' else ''}\t{value}"
            )
    path.write_text("\n".join(lines) + "\n")
    return path


@pytest.mark.parametrize("rate", [51200, 1e6, 1.024e6, 2.5e6, 3e6, 1e8])
@pytest.mark.parametrize(("x_columns", "multiple"), [("No", True), ("One", True), ("One", False)])
def test_lvm_blocks_are_joined_only_if_contiguous(tmp_path, rate, x_columns, multiple):
    for starts, expected in {
        (0, 300 / rate, 600 / rate): [(0, 900)],
        (0.25, 0.25 + 300 / rate): [(0.25, 600)],
        (0, 0): [(0, 300), (0, 300)],
        (0, 0.1, 0.1 + 300 / rate): [(0, 300), (0.1, 600)],
    }.items():
        path = write_lvm(tmp_path / "a.lvm", starts, 1 / rate, x_columns, multiple)
        signals = extract_all(path).values()
        assert [len(signal.values) for signal in signals] == [length for _, length in expected]
        for signal, (start, length) in zip(signals, expected, strict=True):
            assert (signal.t0, signal.dt * rate) == pytest.approx((start, 1), rel=1e-6, abs=1e-9)
            np.testing.assert_array_equal(signal.values, np.resize(Y, length))


def test_lvm_gap_within_a_block_is_refused(tmp_path):
    path = write_lvm(tmp_path / "a.lvm", (0, 6e-4), 2e-6, "One", False)
    lines = path.read_text().splitlines()
    path.write_text("\n".join(lines[:100] + lines[103:]))
    with pytest.raises(InputError, match="gap or a jump at row 101,"):
        read_signal(path)
