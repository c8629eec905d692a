"""Spreadsheets. Each worksheet is converted to tab-separated text for the text reader."""

import io
import re
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel
from crackecho.signals.readers.source import (
    check_byte_count,
    check_shapes,
    open_uncompressed_path,
    run_in_subprocess,
)
from crackecho.signals.readers.text import parse_channels
from crackecho.signals.readers.variables import MIN_WAVEFORM_LENGTH

# A cell whose comma cannot be a thousands separator.
_DECIMAL_COMMA_CELL = re.compile(r"(^|\t)-?(0,\d+|\d+,(\d\d?|\d{4,}))(\t|$)", re.MULTILINE)


def read_channels(path: Path) -> list[Channel]:
    """Return the channels of every sheet, except sheets of notes or a few parameters."""
    sheets = read_sheets(path)
    row_counts = {name: sum(map(_has_digit, rows)) for name, rows in sheets.items()}
    min_row_count = min(MIN_WAVEFORM_LENGTH, max(row_counts.values(), default=0))
    channels, errors = {}, []
    for name, rows in sheets.items():
        if row_counts[name] >= min_row_count:
            try:
                channels[name] = parse_channels(io.StringIO(_format_as_text(rows)))
            except InputError as error:
                errors.append((row_counts[name], f"sheet {name!r}: {error}"))
    # An unreadable sheet may be a list of settings, unless it is as long as the waveforms.
    if errors and 2 * max(errors)[0] > max((row_counts[name] for name in channels), default=-1):
        raise InputError(max(errors)[1])
    max_row_count = max(row_counts.values(), default=0)
    return [
        replace(channel, name=f"{name}/{channel.name}") if len(channels) > 1 else channel
        for name in sorted(channels, key=lambda name: 2 * row_counts[name] <= max_row_count)
        for channel in channels[name]
    ]


def read_sheets(path: Path) -> dict[str, list[list[str]]]:
    """Return the visible worksheets by name, each as rows of text starting at cell A1."""
    with open_uncompressed_path(path) as plain_path:
        check_byte_count(measure_uncompressed_size(plain_path))
        return run_in_subprocess(_load_sheets, plain_path)


def measure_uncompressed_size(path: Path) -> int:
    if not zipfile.is_zipfile(path):
        return path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return sum(member.file_size for member in archive.infolist())


def _load_sheets(path: Path) -> dict[str, list[list[str]]]:
    sheets, shapes = {}, []
    with CalamineWorkbook.from_path(path) as workbook:
        for info in workbook.sheets_metadata:
            if info.typ == SheetTypeEnum.WorkSheet and info.visible == SheetVisibleEnum.Visible:
                sheet = workbook.get_sheet_by_name(info.name)
                if sheet.end:
                    shapes.append((sheet.end[0] + 1, sheet.end[1] + 1))
                    check_shapes(shapes)
                    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
                    sheets[info.name] = [list(map(_format_cell, row)) for row in rows]
    return sheets


def _format_cell(cell: Any) -> str:
    if isinstance(cell, float):
        return repr(cell).removesuffix(".0")
    return " ".join(str(getattr(cell, "value", cell)).split())  # An error's value is like `#N/A`.


def _format_as_text(rows: list[list[str]]) -> str:
    text = "\n".join(map("\t".join, rows)).replace('"', "'")
    # Numbers pasted as text may have decimal commas, beside true numbers, which have points.
    return re.sub(r"(?<=\d),(?=\d)", ".", text) if _DECIMAL_COMMA_CELL.search(text) else text


def _has_digit(row: list[str]) -> bool:
    return any(cell[-1:].isdigit() for cell in row)
