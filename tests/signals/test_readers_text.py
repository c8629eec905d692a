"""Text tables: headings, units, rounded times, gaps and bad cells."""

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from crackecho.runtime.errors import InputError
from crackecho.signals.readers import read_recording, read_signal
from crackecho.signals.readers.units import split_label

VALUES = np.random.default_rng(0).normal(size=4000).round(4)


@pytest.fixture(scope="module")
def write_csv(tmp_path_factory):
    path = tmp_path_factory.mktemp("text") / "a.csv"

    def write_lines(lines, encoding="utf-8"):
        path.write_text("\n".join(lines) + "\n", encoding=encoding)
        return path

    return write_lines


def format_table(times, time_format="%.9g", header="time_s,y"):
    return [header, *(f"{time_format % t},{y}" for t, y in zip(times, VALUES, strict=False))]


@pytest.mark.parametrize("heading", ["Sample Number", "Point", "Nr.", "Row"])
def test_index_column_is_recognized_by_heading(write_csv, heading):
    rows = [f"{number + 1},{number * 1e-6},{VALUES[number]}" for number in range(50)]
    assert read_recording(write_csv([f"{heading},time_s,y", *rows])).names == ["y"]


@pytest.mark.parametrize(
    ("heading", "seconds"),
    {
        **{"time_us": 1e-6, "Time (ms)": 1e-3, "t [ s ]": 1, "t/µs": 1e-6, "Time(\u03bcs)": 1e-6},
        **{"TIME_NS": 1e-9, "Time in ms": 1e-3, "timeUs": 1e-6, "Durée (ms)": 1e-3},
        **{"time (microseconds)": 1e-6, "Time usec": 1e-6, "Seconds": 1, "ms": 1e-3},
        **{"Time (µs)".upper(): 1e-6, "Time\uff08ms\uff09": 1e-3},
    }.items(),
)
def test_time_unit_is_parsed_from_heading(write_csv, heading, seconds):
    signal = read_signal(write_csv(format_table(2 + 0.25 * np.arange(50), header=f"{heading},y")))
    assert (signal.t0, signal.dt) == pytest.approx((2 * seconds, 0.25 * seconds), abs=0)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize("row_count", [3, 4000])
@pytest.mark.parametrize("label", ["v (µm/s)", "20 °C", "Déplacement", "Meßgröße (m/s²)", "y"])
def test_encodings_give_equal_labels_and_values(write_csv, encoding, row_count, label):
    lines = format_table(range(row_count), header=f"Time (µs),{label}")
    recording = read_recording(write_csv(lines, encoding))
    signal = recording.extract_signal()
    assert (recording.names, signal.dt) == ([label], 1e-6)
    np.testing.assert_array_equal(signal.values, VALUES[:row_count])


@pytest.mark.parametrize(
    ("label", "unit"),
    {
        **{"displacement_m": "m", "velocity_m_s": "m/s", "velocity_mm_per_s": "mm/s"},
        **{"Velocity [ m/s ]": "m/s", "v / mm/s": "mm/s", "accel_m_s2": "m/s2", "CH1(Volt)": "V"},
        **{"Channel A": None, "sensor_a": None, "time_data": None, "Sensor (left)": "left"},
        **{
            "w (nm), Point: (0.1, 0)": "nm",
            "shots[2]": None,
            "amplitude_mV": "mV",
            "CH1 (MV)": "mV",
            "VELOCITY_M_S": "m/s",
            "Velocity M S": "m/s",
            "Sensor M": None,
            "m/s": None,
        },
    }.items(),
)
def test_amplitude_unit_is_parsed_from_label(label, unit):
    assert split_label(label)[1] == unit


def test_missing_and_contradictory_timing_options_raise(write_csv):
    with pytest.raises(InputError, match="give --sample-rate-hz"):
        read_signal(write_csv(map(str, VALUES)))
    path = write_csv(format_table(5 + 0.5 * np.arange(50), header="time,y"))
    with pytest.raises(InputError, match="give --time-unit"):
        read_signal(path)
    for signal in (read_signal(path, time_unit="µs"), read_signal(path, sample_rate=2e6)):
        assert (signal.t0, signal.dt) == (5e-6, 5e-7)
    path = write_csv(format_table(0.5 * np.arange(50), header="time_us,y"))
    with pytest.raises(InputError, match="in us, not ms"):
        read_signal(path, time_unit="ms")
    with pytest.raises(InputError, match="2000000 Hz, not 1000000 Hz"):
        read_signal(path, sample_rate=1e6)
    for rate in (0, -1, 2.5, np.nan):
        with pytest.raises(InputError, match="--sample-rate-hz is"):
            read_signal(path, sample_rate=rate)


@pytest.mark.parametrize(
    "setting",
    [
        *("Sample Rate,2.5 MHz", "# fs = 2.5e6", "Sample rate (kHz),2500", "dt: 0.4 us"),
        *("Time interval,4e-7", "Sampling Period: 400 ns", "Δt (µs)\t0.4", "HResolution,4e-7"),
        *("Rate;2,5;MS/s", "Sampling rate: 2,500,000 samples/s", "# gain = 4, fs = 2.5 MHz"),
        "Sampling frequency 2.5 MHz",
        '"Sample Rate","2.5 MHz"',
        "Sample Rate,2.5 MHz\nRate,10 Hz\nPeriod,1 ms",
    ],
)
@pytest.mark.parametrize("heading", [[], ["amplitude"]])
def test_single_column_uses_rate_from_header(write_csv, setting, heading):
    signal = read_signal(write_csv([setting, *heading, *map(str, VALUES)]))
    assert (signal.dt, len(signal.values)) == (4e-7, 4000)


@pytest.mark.parametrize("header", [",time_s,y", "sample,time,y", "n,Time (s),y"])
def test_index_column_is_not_a_channel(write_csv, header):
    recording = read_recording(
        write_csv([header, *(f"{n},{n}e-7,{y}" for n, y in enumerate(VALUES))])
    )
    assert (recording.names, recording.extract_signal().dt) == (["y"], 1e-7)


@pytest.mark.parametrize("time_format", ["%.6f", "%.7f", "%.8f", "%.2E", "%.4g", "%.5g", "%.6g"])
@pytest.mark.parametrize("dt", [3e-7, 3.90625e-7, 1 / 3e6, 1.024e-6, 1 / 195e3])
@pytest.mark.parametrize("t0", [0, -1e-4])
def test_rounded_times_are_accepted_and_the_step_recovered(write_csv, time_format, dt, t0):
    signal = read_signal(write_csv(format_table(t0 + dt * np.arange(4000), time_format)))
    assert signal.dt == pytest.approx(dt, rel=2e-4, abs=0)
    assert signal.t0 == pytest.approx(t0, abs=dt / 2)
    np.testing.assert_array_equal(signal.values, VALUES)


def test_single_precision_times_are_accepted(write_csv):
    times = (1 + 3e-7 * np.arange(4000)).astype(np.float32)
    assert read_signal(write_csv(format_table(times, "%.17g"))).dt == pytest.approx(
        3e-7, rel=1e-4, abs=0
    )


@given(
    index=st.integers(1, 1999),
    shift=st.sampled_from([1, 2, 100, 1e5, -1, -500, 0.5]),
    time_format=st.sampled_from(
        [(1e-6, "%.9g"), (3e-7, "%.9e"), (3.90625e-7, "%.8f"), (1 / 3e6, "%.5g")]
    ),
)
def test_a_gap_or_jump_is_refused_with_its_row(write_csv, index, shift, time_format):
    positions = np.arange(2000.0)
    positions[index:] += shift
    with pytest.raises(InputError, match=f"gap or a jump at row {index + 2},"):
        read_signal(write_csv(format_table(positions * time_format[0], time_format[1])))


@pytest.mark.parametrize(
    ("missing", "row"), [([100, 130, 400, 410, 420, 430, 1500], 102), (range(5, 2000, 3), 7)]
)
def test_many_gaps_are_refused(write_csv, missing, row):
    indices = np.delete(np.arange(2000), missing)
    with pytest.raises(InputError, match=f"jump at row {row},"):
        read_signal(write_csv(format_table(indices * 1.23e-6)))


_INDEX = np.arange(2000.0)
_JITTER = np.r_[0, np.random.default_rng(2).uniform(-1, 1, 1999)]
UNEVEN_POSITIONS = {
    "3 % jitter": _INDEX + 0.03 * _JITTER,
    "20 % jitter": _INDEX + 0.2 * _JITTER,
    "multiples of the solver's increment": np.ceil(_INDEX * 3.7) / 3.7,
    "change of step": np.r_[_INDEX[:1000], 1000 + 1.05 * _INDEX[:1000]],
    "short last step": np.r_[_INDEX, 1999.05],
}


@pytest.mark.parametrize("name", UNEVEN_POSITIONS)
def test_uneven_times_are_resampled_but_a_gap_among_them_is_refused(write_csv, name):
    def compute_tone(times):
        return np.sin(2 * np.pi * 1e5 * times)

    times = (5e-7 * UNEVEN_POSITIONS[name]).astype(np.float32).astype(float)
    lines = [f"{time:.14E},{compute_tone(time):.6E}" for time in times]
    signal = read_signal(write_csv(lines))
    np.testing.assert_allclose(signal.values, compute_tone(signal.times), atol=1e-3)
    assert signal.times[-1] == pytest.approx(times[-1], abs=signal.dt / 2)
    del lines[700]
    with pytest.raises(InputError, match="gap or a jump at row 701,"):
        read_signal(write_csv(lines))


@pytest.mark.parametrize("rate", [1.024e6, 2.5e6, 3e6, 1e7, 51200])
def test_times_that_change_format_as_in_labview_are_accepted(write_csv, rate):
    times = np.arange(4000) / rate
    lines = [f"{t:{'.6E' if t < 1e-4 else '.6f'}},{y}" for t, y in zip(times, VALUES, strict=True)]
    signal = read_signal(write_csv(lines))
    assert signal.dt * rate == pytest.approx(1, rel=1e-4)
    np.testing.assert_array_equal(signal.values, VALUES)


@pytest.mark.parametrize("header", [[], ["X,Y,X,Y"], ["t1,y1,t2,y2"], ["Time (s),a,Time (s),b"]])
@pytest.mark.parametrize("lengths", [(300, 300), (300, 100), (295, 300)])
def test_signals_are_paired_with_their_time_columns(write_csv, header, lengths):
    first, second = (
        [f"{start + n * step:.9g},{VALUES[n]}" if n < length else "," for n in range(300)]
        for start, step, length in zip((0, 1e-3), (1e-6, 2e-6), lengths, strict=True)
    )
    recording = read_recording(
        write_csv([*header, *map("{},{}".format, first, second, strict=True)])
    )
    signals = [recording.extract_signal(number) for number in "12"]
    assert len(recording.names) == 2
    assert [(signal.t0, signal.dt) for signal in signals] == [(0, 1e-6), (1e-3, 2e-6)]
    assert tuple(len(signal.values) for signal in signals) == lengths


@pytest.mark.parametrize("header", ["time_s,a,temperature,b", "time_s,a,b,x"])
def test_increasing_signal_is_not_a_time_column(write_csv, header):
    rows = [f"{n}e-6,{VALUES[n]},{20 + n / 100},{n * n / 7}" for n in range(100)]
    assert len(read_recording(write_csv([header, *rows])).names) == 3


@pytest.mark.parametrize(
    ("header", "row_format"),
    [
        (["2\t1\t200\t1"], "{y}"),
        (["2 200 1", "1 0"], "{y}"),
        (["200"], "{y},{y}"),
        (["0,1"], "{y},{y}"),
        (["0,1"], "{t},{y}"),
        (["200,1e-6,1"], "{t},{y}"),
        (["200,1e-6", "time,y"], "{t},{y}"),
        (["Time interval (s)\t1e-6"], "{y}\t{y}"),
        (["Time:,10:00:00", "Points:,200"], "{y},{y}"),
        (["Points:,200", "Count:,1"], ",{y}"),
        (["Time:,10:00:00", "Since:,0", "Time Tags (Channel 1),Channel 1"], "{t},{y}"),
    ],
)
def test_numeric_header_is_not_a_sample(write_csv, header, row_format):
    rows = [row_format.format(t=f"{n}.0e-6", y=VALUES[n]) for n in range(200)]
    signal = read_signal(write_csv(header + rows), sample_rate=1e6)
    np.testing.assert_array_equal(signal.values, VALUES[:200])


@pytest.mark.parametrize("first_row", ["200", "2.000000e+06", "5"])
def test_ambiguous_first_row_is_refused_unless_under_a_heading(write_csv, first_row):
    lines = [first_row, *map(str, VALUES[:200])]
    with pytest.raises(InputError, match="row 1 holds"):
        read_signal(write_csv(lines), sample_rate=1e6)
    assert read_signal(write_csv(["y", *lines]), sample_rate=1e6).values[0] == float(first_row)


def test_first_row_of_zero_and_one_is_a_sample_if_it_fits_the_times(write_csv):
    lines = ["0,1", *(f"{n}e-6,{VALUES[n]}" for n in range(1, 50))]
    assert read_signal(write_csv(lines)).values[0] == 1


def test_time_with_a_unit_in_a_cell_is_not_a_heading(write_csv):
    lines = format_table(np.arange(50) * 1e-6)[1:]
    lines[5] = "5 us,0.1"
    with pytest.raises(InputError, match="at row 6;"):
        read_signal(write_csv(lines))


def test_contradictory_rates_are_not_used(write_csv):
    with pytest.raises(InputError, match="give --sample-rate-hz"):
        read_signal(write_csv(["Time interval,2 ms", "Sample rate,1 MHz", *map(str, VALUES)]))


@pytest.mark.parametrize(("separator", "decimal"), [",.", ";,", "\t.", " ."])
def test_quoted_rows_are_unquoted(write_csv, separator, decimal):
    lines = format_table(0.5 * np.arange(50), header="time_us,y")
    marks = str.maketrans({",": separator, ".": decimal})
    quoted = [f'"{line.translate(marks)}"' for line in lines]
    signal = read_signal(write_csv(quoted))
    assert (signal.dt, list(signal.values)) == (5e-7, list(VALUES[:50]))


@given(
    index=st.integers(1, 2499),
    cell=st.sampled_from(["", "NaN", "inf", "#N/A", "∞", "9.9e37", "1.2.3", "1_0"]),
    column=st.integers(0, 1),
)
def test_a_bad_cell_is_refused_with_its_row(write_csv, index, cell, column):
    assume((index, cell, column) != (1, "", 1))  # That is a channel which starts late.
    lines = format_table(np.arange(2500) * 1e-6)
    cells = lines[index].split(",")
    cells[column] = cell
    lines[index] = ",".join(cells)
    lines.insert(1, "")
    with pytest.raises(InputError, match=f"at row {index + 2};"):
        read_signal(write_csv(lines))


@pytest.mark.parametrize("header", ["time_us,a,b", "time_us,a_mV,b_mV"])
@pytest.mark.parametrize("cell", ["", "∞", "0.5 mV"])
def test_an_unreadable_channel_is_not_replaced_by_the_next(write_csv, header, cell):
    path = write_csv([header, *(f"{n},{cell},{VALUES[n]}" for n in range(50))])
    with pytest.raises(InputError, match=r"channel a.* row 2;"):
        read_signal(path)
    assert read_signal(path, "b").values[7] == VALUES[7]


def test_empty_row_in_single_column_is_refused(write_csv):
    with pytest.raises(InputError, match="row 4 is empty"):
        read_signal(write_csv(["0.1", "0.5", "0.2", "", "0.3", "0.1"]), sample_rate=1e6)


def test_rows_are_counted_across_blocks(write_csv):
    lines = ["time_us,y", *(f"{n},0.123456789" for n in range(90_000)), "End of data"]
    assert len(read_signal(write_csv(lines)).values) == 90_000
    lines[80_000] = "79999,"
    with pytest.raises(InputError, match="row 80001;"):
        read_signal(write_csv(lines))


@given(
    separator=st.sampled_from([",", ";", "\t", " ", "|", " ; "]),
    decimal=st.sampled_from(".,"),
    quoted=st.booleans(),
    row_count=st.integers(3, 60),
    title=st.sampled_from([[], ["Beam 3"], ["2024", ""], ["# run 4, 20 °C", "# gain: 40"]]),
    end=st.sampled_from(["", "\r"]),
)
def test_all_dialects_give_equal_signals(
    write_csv, separator, decimal, quoted, row_count, title, end
):
    quote = '"' if quoted or separator == decimal else ""
    rows = [("time_us", "y"), *((0.25 * n, VALUES[n]) for n in range(row_count))]
    cells = [[f"{quote}{cell}{quote}".replace(".", decimal) for cell in row] for row in rows]
    signal = read_signal(write_csv([*title, *(separator.join(row) + end for row in cells)]))
    assert (signal.dt, list(signal.values)) == (2.5e-7, list(VALUES[:row_count]))


def test_single_comma_is_disambiguated_by_content(write_csv):
    decimals = [str(value).replace(".", ",") for value in [0] * 3000 + list(VALUES)]
    assert list(read_signal(write_csv(decimals), sample_rate=1e6).values[3000:]) == list(VALUES)
    assert list(read_signal(write_csv(decimals[3000:]), sample_rate=1e6).values) == list(VALUES)
    counts = [f"{n},{100 + n * n % 7}" for n in range(50)]
    assert read_signal(write_csv(counts), sample_rate=1e6).values[8] == 101
    with pytest.raises(InputError, match="one number or two"):
        read_signal(write_csv(["3,14", "2,71", "1,41", "5,12", "1,73", "1,5"]), sample_rate=1e6)


def test_unquoted_decimal_commas_between_commas_are_refused(write_csv):
    lines = [line.replace(".", ",") for line in format_table(np.arange(100.0), "%.1f", "time_us,y")]
    with pytest.raises(InputError, match="more cells than"):
        read_signal(write_csv(lines))


def test_a_row_with_an_extra_cell_is_refused(write_csv):
    lines = format_table(np.arange(100) * 1e-6)
    lines[40] = lines[40].rpartition(",")[0] + ",1,25"
    with pytest.raises(InputError, match="row 41"):
        read_signal(write_csv(lines))
