"""Find the line on which a text table's data start, and the columns that hold them."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.source import MAX_HEADER_ROWS
from crackecho.signals.readers.text.dialect import Dialect, detect_dialect, parse_number
from crackecho.signals.readers.text.headings import (
    find_names_and_units,
    get_cell,
    is_axis_heading,
    parse_column_settings,
    parse_row_settings,
    split_headings,
)
from crackecho.signals.readers.units import normalize_name, parse_unit_cell, split_label

PROBE_LINE_COUNT = 9
_LOOKAHEAD_LINE_COUNT = 20
_COMMENT_PREFIX = re.compile(r"^\s*(%|#|//)\s*")
_WORD = re.compile(r"[^\W\deE]{2}")  # Two letters that cannot belong to a number.


@dataclass(frozen=True)
class Header:
    """The data start after `line_count` lines. `labels` and `units` align with `columns`."""

    dialect: Dialect
    line_count: int
    columns: list[int]
    labels: list[str]
    units: list[str | None]
    settings: dict[str, str]


def parse_header(lines: list[str]) -> Header:
    """`lines` are the file's first lines, and must extend well into the data."""
    probe = select_probe_lines(lines)
    dialect = detect_dialect(probe, lines)
    columns = dialect.find_numeric_columns(probe)
    if not columns:
        raise InputError(
            "the file has no numeric columns; export the waveform as CSV, with plain numbers"
        )
    start = _find_data_start(lines, probe, dialect, columns)
    header_lines = [_COMMENT_PREFIX.sub("", line) for line in lines[:start]]
    _check_heading_count(header_lines, dialect, columns)
    first_cells = dialect.split_cells(dialect.normalize_numbers(lines[start]))
    rows = (split_headings(line, dialect, columns[-1] + 1) for line in header_lines)
    names, units = find_names_and_units([row for row in rows if any(row)], columns)
    columns = _add_incomplete_columns(columns, first_cells, names, units)

    # Older Tektronix oscilloscopes put their settings to the left of the data.
    side_lines = lines[start : start + 30] if columns[0] >= 2 else []
    setting_rows = [dialect.split_cells(line) for line in header_lines]
    setting_rows += [dialect.split_cells(line)[:2] for line in side_lines]
    rows_by_key = {normalize_name(row[0]): row for row in setting_rows if row}
    labels = [get_cell(names, column) for column in columns]
    if side_lines and len(columns) == 2:
        labels[1] = labels[1] or get_cell(rows_by_key.get("source", []), 1)
    vertical_units = rows_by_key.get("verticalunits", [])
    stated_units = [
        parse_unit_cell(get_cell(units, column))
        or parse_unit_cell(get_cell(vertical_units, column).rpartition(":")[2])
        for column in columns
    ]
    settings = parse_row_settings(setting_rows) | parse_column_settings(names, units)
    return Header(dialect, start, columns, labels, stated_units, settings)


def select_probe_lines(lines: list[str]) -> list[str]:
    """Return a few lines that are likely to be data, spread over the second half of `lines`."""
    candidates = [line for line in lines[len(lines) // 2 :] if line.strip(' \t,;|"')]
    if len(lines) < MAX_HEADER_ROWS:  # The whole file, so a header or footer may reach this far.
        numeric = [line for line in lines if re.search(r"\w", line) and not _WORD.search(line)]
        candidates = numeric or candidates
        candidates = candidates[len(candidates) // 2 :]
    return candidates[:: max(1, len(candidates) // PROBE_LINE_COUNT)]


def _find_data_start(
    lines: list[str], probe: list[str], dialect: Dialect, columns: list[int]
) -> int:
    def find_numbers(line: str) -> list[bool]:
        numbers = dialect.parse_numbers(line)
        return [column < len(numbers) and numbers[column] is not None for column in columns]

    def has_key(line: str) -> bool:
        """Whether a word precedes the numbers, as in `Points:,200` above `,0.25`."""
        return columns[0] == 1 and bool(_WORD.search(get_cell(dialect.split_cells(line), 0)))

    data_rows_have_keys = any(map(has_key, probe))
    follows_headings = False
    for index, line in enumerate(lines):
        if not line.strip():
            continue
        is_number = find_numbers(line)
        first_cell = get_cell(dialect.split_cells(line), columns[0])
        later_lines = list(islice(filter(str.strip, lines[index + 1 :]), _LOOKAHEAD_LINE_COUNT))
        # A first row that lacks a value, or whose time is invalid, is still data.
        lacks_value = is_number[0] and find_numbers(get_cell(later_lines, 0))[0]
        lacks_time = follows_headings and len(columns) > 1 and all(is_number[1:])
        is_data = all(is_number) or lacks_value or (lacks_time and not is_axis_heading(first_cell))
        if (
            is_data
            and (data_rows_have_keys or not has_key(line))
            and (follows_headings or not _is_numeric_header(line, later_lines, dialect, columns))
        ):
            return index
        follows_headings = (
            is_axis_heading(first_cell)
            and not any(is_number)
            and normalize_name(first_cell) != "source"
            and not first_cell.endswith(":")  # `Time:,10:00:00` is a setting.
        )
    raise InputError("the file has no complete row of numbers; export the waveform as CSV")


def _is_numeric_header(
    line: str, later_lines: list[str], dialect: Dialect, columns: list[int]
) -> bool:
    """Whether `line`, though numeric, holds parameters or column numbers and not samples."""

    def count_numbers(line: str) -> int:
        """Count the consecutive numeric cells from the first data column."""
        return [*dialect.parse_numbers(line)[columns[0] :], None].index(None)

    if len(later_lines) < 2:
        return False
    later_rows = [dialect.split_cells(later) for later in later_lines]
    first_cells = [get_cell(row, columns[0]) for row in later_rows[:-2]]
    if any(cell[:1].isalpha() and is_axis_heading(cell) for cell in first_cells):
        return True
    cells = dialect.split_cells(line)
    if count_numbers(line) > max(_find_mode(map(count_numbers, later_lines)), len(columns)):
        return True
    if len(cells) <= columns[-1] < _find_mode(map(len, later_rows)):
        return True
    # pandas names unnamed columns 0, 1, 2 …
    numbering = [[str(first + index) for index in range(len(cells))] for first in (0, 1)]
    has_decimals = all(
        re.search(r"\d[.eE]", dialect.normalize_numbers(later)) for later in later_lines
    )
    return (
        len(cells) > 1
        and cells in numbering
        and has_decimals
        and not _starts_time_column(cells, later_lines, dialect)
    )


def _find_mode(values: Iterable[int]) -> int:
    return Counter(values).most_common(1)[0][0]


def _starts_time_column(cells: list[str], later_lines: list[str], dialect: Dialect) -> bool:
    """Whether the first cell is one step before the two that follow it."""
    second, third = (dialect.parse_numbers(line)[0] or 0.0 for line in later_lines[:2])
    return abs(2 * second - third - float(cells[0])) < 0.1 * (third - second)


def _check_heading_count(header_lines: list[str], dialect: Dialect, columns: list[int]) -> None:
    """`0,5,1,25` under two headings is two numbers with decimal commas."""
    headings = dialect.split_cells(header_lines[-1]) if header_lines else []
    if (
        dialect == Dialect(",")
        and 1 < len(headings) <= columns[-1]
        and is_axis_heading(headings[0])
    ):
        raise InputError(
            "the rows have more cells than the header; "
            "save the file with decimal points, or with semicolons between the cells"
        )


def _add_incomplete_columns(
    columns: list[int], first_cells: list[str], names: list[str], units: list[str]
) -> list[int]:
    """Add the channels that are short, empty or invalid, so that no other takes their number."""

    def is_channel(column: int) -> bool:
        cell, name = get_cell(first_cells, column), get_cell(names, column)
        if parse_unit_cell(get_cell(units, column)) or parse_unit_cell(split_label(name)[1] or ""):
            return True
        if parse_number(cell) is not None:  # Unless it is part of a note beside the table.
            return column > columns[0] and (
                bool(name) or parse_number(first_cells[column - 1]) is not None
            )
        return columns[0] < column < columns[-1] and bool(name) and not cell.isalpha()

    column_count = max(len(first_cells), columns[-1] + 1)
    return [column for column in range(column_count) if column in columns or is_channel(column)]
