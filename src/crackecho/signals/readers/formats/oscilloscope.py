"""Binary oscilloscope waveforms: Tektronix .isf and .wfm, and LeCroy .trc.

RigolWFM's format parsers decode the files. Its `Wfm` class is bypassed because it reports every
channel in volts, concatenates LeCroy segments, reads unsigned ISF counts as signed, and strips
final ISF samples that equal a line break.
"""

import io
import re
from pathlib import Path
from typing import Any

import numpy as np
from kaitaistruct import KaitaiStream
from RigolWFM.lecroy_2_3_be_trc import Lecroy23BeTrc
from RigolWFM.lecroy_2_3_le_trc import Lecroy23LeTrc
from RigolWFM.tektronix_internal_isf import TektronixInternalIsf
from RigolWFM.tektronix_wfm_001_be_wfm import TektronixWfm001BeWfm
from RigolWFM.tektronix_wfm_001_le_wfm import TektronixWfm001LeWfm
from RigolWFM.tektronix_wfm_002_be_wfm import TektronixWfm002BeWfm
from RigolWFM.tektronix_wfm_002_le_wfm import TektronixWfm002LeWfm

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel, Column
from crackecho.signals.readers.metadata import Metadata
from crackecho.signals.readers.source import (
    check_channel_count,
    check_shapes,
    get_format_suffix,
    open_uncompressed_path,
)
from crackecho.signals.readers.units import normalize_unit, parse_time_unit

_HEADER_SIZE = 8192
# The first ten bytes give the byte order and version. WFM#003 shares its parser with WFM#002.
_WFM_PARSERS = {
    b"\x0f\x0f:WFM#001": TektronixWfm001LeWfm,
    b"\xf0\xf0:WFM#001": TektronixWfm001BeWfm,
    b"\x0f\x0f:WFM#002": TektronixWfm002LeWfm,
    b"\xf0\xf0:WFM#002": TektronixWfm002BeWfm,
    b"\x0f\x0f:WFM#003": TektronixWfm002LeWfm,
    b"\xf0\xf0:WFM#003": TektronixWfm002BeWfm,
}
_WFM_DTYPES = ("i2", "i4", "u4", "u8", "f4", "f8", "u1", "i1")  # By explicit format code.
_WFM_VECTOR_TYPE = 2
_TRC_SAMPLED_RECORD_TYPES = (0, 1, 7, 8)  # single sweep, interleaved, sequence, centred RIS
# An ISF key is any prefix of the long form that starts with this short form.
_ISF_FIELD = re.compile(
    r"(?:^|[;:])\s*(BYT_N|BN_F|BYT_O|NR_P|PT_F|PT_O|XUN|XIN|XZE|YUN|YMU|YOF|YZE)"
    r'[A-Z]* +"?([^;"]*)'
)
_NOT_SAMPLED = (
    "the waveform is an envelope, a decimated copy, or digital or I/Q data; "
    "save the analog channel in sample or average mode"
)


def read_channels(path: Path) -> list[Channel]:
    read_format = {".isf": _read_isf, ".wfm": _read_wfm, ".trc": _read_trc}[get_format_suffix(path)]
    with open_uncompressed_path(path) as plain_path, plain_path.open("rb") as file:
        header = file.read(_HEADER_SIZE)
        file.seek(0)
        return read_format(file, header)


def _read_isf(file: io.BufferedReader, header: bytes) -> list[Channel]:
    parsed = TektronixInternalIsf.from_bytes(header)
    fields = dict(_ISF_FIELD.findall(parsed.header_text))
    if fields.get("PT_F", "Y") != "Y":
        raise InputError(_NOT_SAMPLED)
    byte_order = "<" if fields.get("BYT_O") == "LSB" else ">"
    kind = {"RI": "i", "RP": "u", "FP": "f"}[fields.get("BN_F", "RI")]
    dtype = np.dtype(f"{byte_order}{kind}{fields['BYT_N']}")
    count = int(parsed.byte_count_str) // dtype.itemsize
    check_shapes([(count,)])
    file.seek(len(header) - len(parsed.curve_data))
    counts = np.frombuffer(file.read(count * dtype.itemsize), dtype, count)
    gain, step = float(fields["YMU"]), float(fields["XIN"])
    return _build_segment_channels(
        counts[None],
        gain=gain,
        offset=float(fields.get("YZE", 0)) - gain * float(fields.get("YOF", 0)),
        start=float(fields.get("XZE", 0)) - step * float(fields.get("PT_O", 0)),
        step=step,
        units=(fields.get("XUN", ""), fields.get("YUN", "")),
    )


def _read_wfm(file: io.BufferedReader, header: bytes) -> list[Channel]:
    parser = _WFM_PARSERS.get(header[:10])
    if parser is None:
        raise InputError("the file is not in Tektronix format WFM#001 to WFM#003; export it as CSV")
    stream = KaitaiStream(file)
    parsed = parser(stream)
    info = parsed.wfm_header
    x, y, curve = info.imp_dim1, info.exp_dim1, info.curve
    frame_count = parsed.static_file_info.n_fast_frames_minus_1 + 1
    check_shapes([(frame_count, curve.num_valid_samples)])
    stream.seek(parsed.static_file_info.byte_offset_to_curve_buffer)
    buffer = stream.read_bytes(frame_count * curve.end_of_curve_buffer_offset)
    is_iq = b"IQ_" in file.read(_HEADER_SIZE)  # Only the trailing metadata marks I/Q pairs.
    if info.data_type != _WFM_VECTOR_TYPE or y.storage_type != 0 or is_iq:
        raise InputError(_NOT_SAMPLED)
    dtype = ("<" if header[0] == 0x0F else ">") + _WFM_DTYPES[y.format]
    frames = np.frombuffer(buffer, dtype).reshape(frame_count, -1)
    return _build_segment_channels(
        frames[:, curve.first_valid_sample :][:, : curve.num_valid_samples],
        gain=y.dim_scale,
        offset=y.dim_offset,
        start=x.dim_offset,
        step=x.dim_scale,
        units=(_decode_field(x.units), _decode_field(y.units)),
    )


def _read_trc(file: io.BufferedReader, header: bytes) -> list[Channel]:
    position = header.find(b"WAVEDESC")  # A transfer prefix such as `#9000000746` may precede it.
    if position < 0 or not header.startswith(b"LECROY_2", position + 16):
        raise InputError("the file has no LECROY_2 waveform descriptor; export it as CSV")
    is_little_endian = header[position + 34] == 1
    parser: Any = Lecroy23LeTrc if is_little_endian else Lecroy23BeTrc
    info = parser.from_bytes(header[position:]).wavedesc
    if info.record_type not in _TRC_SAMPLED_RECORD_TYPES or info.sparsing_factor > 1:
        raise InputError(_NOT_SAMPLED)
    segment_count = max(info.subarray_count, 1)
    check_shapes([(segment_count, info.wave_array_count // segment_count)])
    file.seek(position)
    dtype = ("<" if is_little_endian else ">") + ("i2" if info.is_16bit else "i1")
    counts = np.frombuffer(
        parser.from_bytes(file.read()).wave_array_1, dtype, info.wave_array_count
    )
    return _build_segment_channels(
        counts.reshape(segment_count, -1),
        gain=info.vertical_gain,
        offset=-info.vertical_offset,
        start=info.horiz_offset,
        step=float(str(np.float32(info.horiz_interval))),  # 5e-7, not 4.99999999e-7.
        units=(_decode_field(info.hor_unit), _decode_field(info.vert_unit)),
    )


def _decode_field(field: bytes) -> str:
    return field.partition(b"\0")[0].decode("latin-1")


def _build_segment_channels(
    counts: np.ndarray,
    gain: float,
    offset: float,
    start: float,
    step: float,
    units: tuple[str, str],
) -> list[Channel]:
    """Return a channel per row of `counts` (segments, samples). `units` are those of (x, y)."""
    x_unit, y_unit = units
    scale = parse_time_unit(x_unit or "s")
    if scale is None:
        raise InputError(f"the horizontal axis is in {x_unit!r}; save a waveform against time")
    if not (step > 0 and np.isfinite([start, step]).all()):
        raise InputError(f"the header gives a sample interval of {step:g}; export the file again")
    check_channel_count(len(counts))
    metadata = Metadata(interval=step * scale, start=start * scale, unit=normalize_unit(y_unit))
    return [
        Channel(str(number), Column("", segment.astype(float) * gain + offset), metadata=metadata)
        for number, segment in enumerate(counts, 1)
    ]
