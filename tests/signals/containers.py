"""Minimal writers for binary formats that no dependency can write, from their specifications."""

import struct
import zipfile
from xml.sax.saxutils import escape

import numpy as np

_OFFICE = "http://schemas.openxmlformats.org"


def write_xlsx(path, sheets):
    """`sheets` maps a name to rows of at most 26 cells. Text that starts with # is an error."""

    def format_cell(reference, value):
        if not isinstance(value, str):
            return f'<c r="{reference}"><v>{value}</v></c>'
        if value.startswith("#"):
            return f'<c r="{reference}" t="e"><v>{value}</v></c>'
        return f'<c r="{reference}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'

    def format_relationships(kind, targets):
        links = "".join(
            f'<Relationship Id="r{index}" Target="{target}" '
            f'Type="{_OFFICE}/officeDocument/2006/relationships/{kind}"/>'
            for index, target in enumerate(targets)
        )
        return (
            f'<Relationships xmlns="{_OFFICE}/package/2006/relationships">{links}</Relationships>'
        )

    targets = [f"worksheets/sheet{index}.xml" for index in range(len(sheets))]
    entries = "".join(
        f'<sheet name="{name}" r:id="r{index}"/>' for index, name in enumerate(sheets)
    )
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("_rels/.rels", format_relationships("officeDocument", ["xl/workbook.xml"]))
        archive.writestr("xl/_rels/workbook.xml.rels", format_relationships("worksheet", targets))
        archive.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{_OFFICE}/officeDocument/2006/relationships">'
            f"<sheets>{entries}</sheets></workbook>",
        )
        for target, rows in zip(targets, sheets.values(), strict=True):
            content = "".join(
                f'<row r="{number}">'
                + "".join(
                    format_cell(f"{chr(ord('A') + column)}{number}", value)
                    for column, value in enumerate(row)
                    if value != ""
                )
                + "</row>"
                for number, row in enumerate(rows, 1)
            )
            archive.writestr(
                f"xl/{target}", f"<worksheet><sheetData>{content}</sheetData></worksheet>"
            )
    return path


# In these files value = 0.5 * count - 2, t0 = -10 µs and dt = 0.5 µs.
GAIN, OFFSET, T0, DT = 0.5, -2.0, -1e-5, 5e-7


def write_isf(path, counts, unit="V", x_unit="s", point_format="Y"):
    data = counts.tobytes()
    number_format = {"i": "RI", "u": "RP", "f": "FP"}[counts.dtype.kind]
    header = (
        f":WFMPRE:BYT_NR {counts.itemsize};ENCDG BINARY;BN_FMT {number_format};"
        f'BYT_OR {"MSB" if counts.dtype.byteorder == ">" else "LSB"};WFID "Ch1, DC coupling";'
        f'NR_PT {counts.size};PT_FMT {point_format};XUNIT "{x_unit}";XINCR {DT};XZERO 0.0;'
        f'PT_OFF 20;YUNIT "{unit}";YMULT {GAIN};YOFF 6.0;YZERO 1.0;'
        f":CURVE #{len(str(len(data)))}{len(data)}"
    )
    path.write_bytes(header.encode() + data + b"\n")
    return path


def write_trc(path, counts, unit="V", x_unit="S"):
    """`counts` has shape (samples,) or (segments, samples)."""
    order = ">" if counts.dtype.byteorder == ">" else "<"
    segment_count = len(np.atleast_2d(counts))
    trigger_times = bytes(16 * segment_count if segment_count > 1 else 0)
    header = _pack_fields(
        346,
        order,
        (0, "16s16sHHi", b"WAVEDESC", b"LECROY_2_3", counts.itemsize - 1, order == "<", 346),
        (48, "i", len(trigger_times)),
        (60, "i", counts.nbytes),
        (116, "i", counts.size),
        (144, "i", segment_count),
        (156, "ff", GAIN, -OFFSET),
        (176, "fd", DT, T0),
        (196, "48s48s", unit.encode(), x_unit.encode()),
    )
    path.write_bytes(b"#9000000000" + header + trigger_times + counts.tobytes())
    return path


def write_wfm(path, counts, unit="V", x_unit="s"):
    """WFM#003. `counts` has shape (samples,) or (frames, samples)."""
    order = ">" if counts.dtype.byteorder == ">" else "<"
    frames = np.pad(np.atleast_2d(counts), ((0, 0), (16, 16))).astype(counts.dtype)
    size, frame_size = counts.itemsize, frames[0].nbytes
    header_size = 838 + 54 * (len(frames) - 1)
    header = _pack_fields(
        header_size,
        order,
        (0, "2s8s", b"\x0f\x0f" if order == "<" else b"\xf0\xf0", b":WFM#003"),
        (15, "Bi", size, header_size),
        (72, "I", len(frames) - 1),
        (122, "i", 2),
        (168, "ddI20s", GAIN, OFFSET, 0, unit.encode()),
        (240, "i", {"i2": 0, "f4": 4, "u1": 6, "i1": 7}[counts.dtype.str[1:]]),
        (488, "ddI20s", DT, T0, frames.shape[1], x_unit.encode()),
        (822, "4I", 16 * size, frame_size - 16 * size, frame_size, frame_size),
    )
    path.write_bytes(header + frames.tobytes() + bytes(8))
    return path


def _pack_fields(size, byte_order, *fields):
    """Each field is (offset, struct format, *values)."""
    buffer = bytearray(size)
    for offset, field_format, *values in fields:
        struct.pack_into(byte_order + field_format, buffer, offset, *values)
    return bytes(buffer)
