"""Writers for the file layouts that instruments and analysis tools produce.

`LAYOUTS[name](directory, signal)` writes a file and returns its path and the command-line options
that it needs. Values keep nine digits or more. Layouts with no field for the time origin
(`WITHOUT_ORIGIN`) or the unit (`WITHOUT_UNIT`) lose it; the others state `signal.unit`, or V.
"""

import gzip
from collections.abc import Callable
from pathlib import Path

import h5py
import numpy as np
import scipy.io
from nptdms import ChannelObject, TdmsWriter

from crackecho.signals.signal import Signal

WrittenFile = tuple[Path, list[str]]
LAYOUTS: dict[str, Callable[[Path, Signal], WrittenFile]] = {}
WITHOUT_ORIGIN = {"single_column", "npy_vector"}
WITHOUT_UNIT = {
    "single_column",
    "npy_vector",
    "npy_columns",
    "lecroy",
    "no_header_us",
    "matlab_v73",
}


def register_layout(write):
    LAYOUTS[write.__name__.removeprefix("write_")] = write
    return write


def get_unit(signal):
    return signal.unit or "V"


def format_rows(*columns, separator=",", decimal="."):
    cells = ((f"{x:.9e}".replace(".", decimal) for x in row) for row in zip(*columns, strict=True))
    return [separator.join(row) for row in cells]


def write_lines(path, lines, *options, end="\n", encoding="utf-8"):
    path.write_bytes((end.join(lines) + end).encode(encoding))
    return path, list(options)


def get_rate_option(signal):
    return "--sample-rate-hz", repr(1 / signal.dt)


def make_second_channel(signal):
    """Return values that differ from the signal's, to check which channel is read."""
    return np.cos(np.arange(len(signal.values)) / 7)


@register_layout
def write_plain(directory, signal):
    header = f"time_s,signal_{get_unit(signal).replace('/', '_')}"
    return write_lines(directory / "plain.csv", [header, *format_rows(signal.times, signal.values)])


@register_layout
def write_spreadsheet(directory, signal):
    lines = ["Beam 7, second try;", ";", f"Zeit (µs);Messwert ({get_unit(signal)})"]
    lines += [*format_rows(signal.times * 1e6, signal.values, separator=";", decimal=","), ";", ";"]
    return write_lines(directory / "Sheet 1.CSV", lines, end="\r\n", encoding="utf-8-sig")


@register_layout
def write_single_column(directory, signal):
    return write_lines(
        directory / "values.txt", format_rows(signal.values), *get_rate_option(signal)
    )


@register_layout
def write_no_header_us(directory, signal):
    lines = format_rows(signal.times * 1e6, signal.values, separator="  ")
    return write_lines(directory / "columns.dat", lines, "--time-unit", "us")


@register_layout
def write_picoscope(directory, signal):
    lines = ["Time,Channel A,Channel B", f"(ms),(V),({get_unit(signal)})", ""]
    lines += format_rows(signal.times * 1e3, make_second_channel(signal), signal.values)
    return write_lines(directory / "pico.csv", lines, "--channel", "Channel B", end="\r\n")


@register_layout
def write_picoscope_german(directory, signal):
    lines = ["Zeit;Kanal A;Kanal B", f"(us);({get_unit(signal)});(V)", ""]
    lines += format_rows(
        signal.times * 1e6, signal.values, make_second_channel(signal), separator=";", decimal=","
    )
    return write_lines(directory / "pico_de.csv", lines, "--channel", "1", end="\r\n")


@register_layout
def write_picoscope_tabs(directory, signal):
    lines = ["時間\tチャンネル A", f"(ms)\t({get_unit(signal)})", ""]
    return write_lines(
        directory / "pico.txt",
        lines + format_rows(signal.times * 1e3, signal.values, separator="\t"),
    )


@register_layout
def write_polytec(directory, signal):
    lines = ["Source File Name:\tbeam.pvd", "Point Index:\t1", "Signal:\tTime - Vib - Samples", ""]
    lines += ["Time\tTime Signal", f"[ s ]\t[ {get_unit(signal)} ]"]
    lines += format_rows(signal.times, signal.values, separator="\t")
    return write_lines(directory / "polytec.txt", lines, end="\r\n")


@register_layout
def write_siglent(directory, signal):
    lines = [f"Record Length,{len(signal.values)}", f"Sample Interval,{signal.dt:.6E}"]
    lines += [f"Vertical Units,CH1:{get_unit(signal)}", "Vertical Scale,0.5", "Horizontal Units,us"]
    lines += ["Horizontal Scale,100", "Software Version,6.1", "Source,CH1", "Second,Value"]
    return write_lines(directory / "SDS00001.csv", lines + format_rows(signal.times, signal.values))


@register_layout
def write_tektronix_mso(directory, signal):
    lines = ["Model,MSO54", "Channel,CH1", "Horizontal Units,s", f"Sample Interval,{signal.dt:.8e}"]
    lines += [
        f"Record Length,{len(signal.values)}",
        "Zero Index,12.5",
        f"Vertical Units,{get_unit(signal)}",
    ]
    lines += ["", "TIME,CH1", *format_rows(signal.times, signal.values), ""]
    return write_lines(directory / "Tek000.csv", lines, end="\r\n")


@register_layout
def write_tektronix_tds(directory, signal):
    settings = [
        f"Record Length,{len(signal.values):e}",
        f"Sample Interval,{signal.dt:e}",
        ",",
        "Source,CH1",
    ]
    settings += [f"Vertical Units,{get_unit(signal)}", "Horizontal Units,s"] + [","] * len(
        signal.values
    )
    lines = [
        f"{a},,{b},"
        for a, b in zip(settings, format_rows(signal.times, signal.values), strict=False)
    ]
    return write_lines(directory / "F0000CH1.CSV", lines)


@register_layout
def write_keysight(directory, signal):
    lines = [
        "x-axis,1",
        f"second,{get_unit(signal)}",
        f"{signal.t0 - signal.dt:.9e},",
        *format_rows(signal.times, signal.values),
    ]
    return write_lines(directory / "scope_0.csv", [*lines, f"{signal.t0 + signal.duration:.9e},"])


@register_layout
def write_rigol(directory, signal):
    lines = [
        "X,CH1,Start,Increment,",
        f"Sequence,{get_unit(signal)},{signal.t0 - 5 * signal.dt:.9e},{signal.dt:.9e},",
    ]
    lines += [f"{index},{row}," for index, row in enumerate(format_rows(signal.values), 5)]
    return write_lines(directory / "NewFile1.csv", lines, end="\r\n")


@register_layout
def write_lecroy(directory, signal):
    lines = ["LECROYWS3024,1234,Waveform", f"Segments,1,SegmentSize,{len(signal.values)}"]
    lines += ["Segment,TrigTime,TimeSinceSegment1", "#1,01-Jan-2024 10:00:00,0", "Time,Ampl"]
    return write_lines(directory / "C1Trace.csv", lines + format_rows(signal.times, signal.values))


@register_layout
def write_comsol(directory, signal):
    lines = ["% Model,beam.mph", "% Version,COMSOL 6.1", '% Date,"Jan 1 2024, 10:00"']
    lines += [f'% "Time (ms)","Field, Y component ({get_unit(signal)}), Point: (0.05, 0)"']
    return write_lines(
        directory / "probe.csv", lines + format_rows(signal.times * 1e3, signal.values)
    )


@register_layout
def write_comsol_text(directory, signal):
    lines = ["% Model:     beam.mph", "% Table:     Probe Table 1"]
    lines += [f"% Time (ms)          Field, Y component ({get_unit(signal)}), Point: (0.05, 0)"]
    return write_lines(
        directory / "probe.txt",
        lines + format_rows(signal.times * 1e3, signal.values, separator="    "),
    )


@register_layout
def write_lvm(directory, signal):
    lines = ["LabVIEW Measurement\t", "Separator\tTab", "Decimal_Separator\t,", "X_Columns\tNo"]
    lines += ["***End_of_Header***\t", "\t", "Channels\t1\t", f"Samples\t{len(signal.values)}\t"]
    start, step = format_rows([signal.t0, signal.dt], decimal=",")
    lines += [f"Y_Unit_Label\t{get_unit(signal)}\t", f"X0\t{start}\t", f"Delta_X\t{step}\t"]
    lines += ["***End_of_Header***\t\t", "X_Value\tSensor\tComment"]
    lines += [f"\t{row}" for row in format_rows(signal.values, decimal=",")]
    return write_lines(directory / "test.lvm", lines, end="\r\n")


def format_uff_header(signal, kind):
    axis = "{:10d}    0    0    0 {:20s} {:20s}".format
    return [
        *("    -1", kind, "Sensor", "NONE", "NONE", "NONE", "NONE"),
        f"{1:5d}{0:10d}{0:5d}{0:10d} {'NONE':10s}{1:10d}{3:4d} {'NONE':10s}{0:10d}{0:4d}",
        f"{4:10d}{len(signal.values):10d}{1:10d}{signal.t0:13.5E}{signal.dt:13.5E}{0:13.5E}",
        *(
            axis(17, "Time", "s"),
            axis(1, "Sensor", get_unit(signal)),
            *[axis(0, "NONE", "NONE")] * 2,
        ),
    ]


@register_layout
def write_uff58(directory, signal):
    cells = [f"{value:20.12E}" for value in signal.values]
    data = ["".join(cells[start : start + 4]) for start in range(0, len(cells), 4)]
    return write_lines(
        directory / "response.uff", [*format_uff_header(signal, "    58"), *data, "    -1"]
    )


@register_layout
def write_uff58b(directory, signal):
    data = signal.values.astype("<f8").tobytes()
    kind = f"    58b{1:6d}{2:6d}{11:12d}{len(data):12d}{0:6d}{0:6d}{0:12d}{0:12d}"
    path, _ = write_lines(directory / "response.UNV", format_uff_header(signal, kind))
    path.write_bytes(path.read_bytes() + data + b"    -1\n")
    return path, []


@register_layout
def write_tdms(directory, signal):
    properties = {
        "wf_increment": signal.dt,
        "wf_start_offset": signal.t0,
        "unit_string": get_unit(signal),
    }
    with TdmsWriter(directory / "run.tdms") as file:
        file.write_segment([ChannelObject("Untitled", "Dev1/ai0", signal.values, properties)])
    return directory / "run.tdms", []


@register_layout
def write_matlab_v7(directory, signal):
    shot = {"data": signal.values, "time": signal.times, "verticalUnits": get_unit(signal)}
    scipy.io.savemat(directory / "shot.mat", {"shot": shot}, do_compression=True)
    return directory / "shot.mat", []


@register_layout
def write_matlab_v73(directory, signal):
    path = directory / "shot73.MAT"
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in {"y": signal.values, "Fs": 1 / signal.dt, "t0": signal.t0}.items():
            file[name] = np.atleast_2d(value)
            file[name].attrs["MATLAB_class"] = np.bytes_("double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path, []


@register_layout
def write_npy_vector(directory, signal):
    np.save(directory / "values.npy", signal.values)
    return directory / "values.npy", list(get_rate_option(signal))


@register_layout
def write_npy_columns(directory, signal):
    np.save(directory / "columns.npy", np.column_stack([signal.times, signal.values]))
    return directory / "columns.npy", []


@register_layout
def write_npz(directory, signal):
    np.savez_compressed(
        directory / "named.npz",
        signal=signal.values,
        time_us=signal.times * 1e6,
        unit=get_unit(signal),
    )
    return directory / "named.npz", []


def wrap_with_gzip(write):
    def write_gzipped(directory, signal):
        path, options = write(directory, signal)
        gzip_path = path.with_name(path.name + ".gz")
        gzip_path.write_bytes(gzip.compress(path.read_bytes(), 1))
        return gzip_path, options

    return write_gzipped


for _name in ("plain", "lvm", "uff58b", "tdms", "matlab_v7", "matlab_v73", "npy_columns", "npz"):
    LAYOUTS[f"{_name}_gz"] = wrap_with_gzip(LAYOUTS[_name])
WITHOUT_UNIT |= {"npy_columns_gz", "matlab_v73_gz"}
