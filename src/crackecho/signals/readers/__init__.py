"""Read recordings in the formats that instruments save. docs/formats.md lists them."""

import importlib
import re
from dataclasses import dataclass
from pathlib import Path

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel
from crackecho.signals.readers.recording import Recording
from crackecho.signals.readers.source import (
    WORKBOOK_SUFFIXES,
    get_format_suffix,
    open_bytes,
    prefix_errors,
    translate_library_errors,
)
from crackecho.signals.signal import Signal

__all__ = ["Channel", "Reading", "Recording", "read_recording", "read_signal"]

# Format name: (module, suffixes). A module, and so its library, is imported on first use.
FORMATS = {
    "MATLAB": ("formats.matlab", (".mat",)),
    "NumPy": ("formats.npy", (".npy", ".npz")),
    "HDF5": ("formats.hdf5", (".h5", ".hdf5", ".hdf", ".he5")),
    "TDMS": ("formats.tdms", (".tdms",)),
    "LVM": ("formats.lvm", (".lvm",)),
    "UFF58": ("formats.uff", (".uff", ".unv", ".uff58", ".uff58b", ".uf", ".ufb", ".bunv")),
    "WAV": ("formats.wav", (".wav", ".wave")),
    "oscilloscope waveform": ("formats.oscilloscope", (".isf", ".wfm", ".trc")),
    "spreadsheet": ("formats.workbook", WORKBOOK_SUFFIXES),
    "text": ("text", ()),
}
# The delimiter and number of a first data set. UFF has no standard extension.
_UFF_SIGNATURE = re.compile(rb"\s*^    -1 *\r?\n {2,5}\d{1,4}(b|\s*$)", re.MULTILINE)


@dataclass(frozen=True)
class Reading:
    """The arguments of `Recording.extract_signal`, for reuse on several files."""

    channel: str | None = None
    sample_rate: float | None = None
    time_unit: str | None = None

    def read_signal(self, path: Path) -> Signal:
        return self.extract_signal(read_recording(path))

    def extract_signal(self, recording: Recording) -> Signal:
        return recording.extract_signal(self.channel, self.sample_rate, self.time_unit)


def read_signal(
    path: Path,
    channel: str | None = None,
    sample_rate: float | None = None,
    time_unit: str | None = None,
) -> Signal:
    """Read one channel of a file. The arguments are those of `Recording.extract_signal`."""
    return read_recording(path).extract_signal(channel, sample_rate, time_unit)


def read_recording(path: Path) -> Recording:
    """Read every channel of a file. Any fault in the file raises InputError."""
    path = Path(path)
    with prefix_errors(path):
        if path.is_dir():
            raise InputError("the path is a directory; give the files in it")
        if not path.is_file():
            raise InputError("there is no such file; check the name")
        if path.stat().st_size == 0:
            raise InputError("the file is empty; export it again")
        with translate_library_errors("gzip"):
            format_name = _identify_format(path)
        reader = importlib.import_module(f"{__name__}.{FORMATS[format_name][0]}")
        with translate_library_errors(format_name):
            channels = reader.read_channels(path)
        if not channels:
            raise InputError("the file contains no signal; export a waveform against time")
    return Recording(path, tuple(channels))


def _identify_format(path: Path) -> str:
    suffix = get_format_suffix(path)
    for format_name, (_, suffixes) in FORMATS.items():
        if suffix in suffixes:
            return format_name
    with open_bytes(path) as file:
        start = file.read(200)
    # A column of integers can start like UFF, but has no text line after its second row.
    return "UFF58" if _UFF_SIGNATURE.match(start) and re.search(b"[A-Za-z]", start) else "text"
