"""Parse the column names, units and settings in the lines above a table."""

import re

from crackecho.signals.readers.channels import INDEX_NAMES, TIME_NAMES
from crackecho.signals.readers.metadata import parse_metadata
from crackecho.signals.readers.text.dialect import Dialect, parse_number
from crackecho.signals.readers.units import (
    normalize_name,
    parse_time_unit,
    parse_unit_cell,
    split_label,
)

_SETTING = re.compile(r"([^:=,]+?)(?:[:=]|[,\t](?=\s*[-+.\d]))(.+)")
_SPACED_SETTING = re.compile(r"(\D+) ([-+.\d].*)")
_SETTING_BOUNDARY = re.compile(r"[,;]\s+(?=[^\W\d][^:=,;]*[:=])")
_HEADING = re.compile(r'[(\[][^()\[\]]*[)\]]|"[^"]*"|[^\s"]+(?:\s*[(\[][^()\[\]]*[)\]])?')


def get_cell(row: list[str], column: int) -> str:
    return row[column] if column < len(row) else ""


def split_headings(line: str, dialect: Dialect, column_count: int) -> list[str]:
    """Return the line's cells, or [] if it does not split into one for each column."""
    if dialect.separator != " ":
        cells = dialect.split_cells(line)
        if len(cells) >= column_count:
            return cells
    # Headings over whitespace-separated data may contain spaces, or use another separator.
    candidates = (
        re.split(r"\s{2,}|\t", line.strip()),
        _HEADING.findall(line),
        re.split("[,;]", line),
    )
    cells = next((cells for cells in candidates if len(cells) == column_count), [])
    return [cell.strip(' "') for cell in cells]


def find_names_and_units(rows: list[list[str]], columns: list[int]) -> tuple[list[str], list[str]]:
    """Return the row of names and the row of units. Either may be empty."""
    rows = [row for row in rows if not _is_setting_row(row)]
    if not rows:
        return [], []
    last, previous = rows[-1], rows[-2] if len(rows) > 1 else []
    cells = [get_cell(last, column) for column in columns]
    follows_axis_heading = is_axis_heading(get_cell(previous, columns[0]))
    if all(parse_unit_cell(cell) or normalize_name(cell) in INDEX_NAMES for cell in cells) or (
        (parse_time_unit(cells[0]) or cells[0] == "Sequence") and follows_axis_heading
    ):
        # `A,V` could also be names, with a setting on the previous row.
        is_setting = any(_is_number(get_cell(previous, column)) for column in columns)
        has_names = previous and (follows_axis_heading or not is_setting)
        return (previous if has_names else last), last
    if len(cells) > 1 and _is_number(cells[1]):
        # A setting such as `Sample Rate,1e6`, unless the channels are numbered: `Time,1,2`.
        return (last, []) if is_axis_heading(cells[0]) else find_names_and_units(rows[:-1], columns)
    is_setting = len(cells) == 1 and bool(_is_number(cells[0]) or _SETTING.fullmatch(cells[0]))
    return ([], []) if is_setting else (last, [])


def is_axis_heading(cell: str) -> bool:
    name, unit = split_label(cell)
    return normalize_name(name) in TIME_NAMES | {"x", "source"} or bool(
        parse_time_unit(unit or name)
    )


def parse_row_settings(rows: list[list[str]]) -> dict[str, str]:
    """Parse rows such as `Sample Interval,1e-9`, `Rate:<tab>2<tab>MHz` or `fs = 2e6, gain = 4`."""
    settings = {}
    for row in rows:
        cells = [cell.replace('"', "") for cell in row if cell]
        for text in (*cells, *_SETTING_BOUNDARY.split(" ".join(cells))):
            if match := _SETTING.fullmatch(text) or _SPACED_SETTING.fullmatch(text):
                settings[match[1].strip()] = match[2].strip()
        if len(cells) > 1:
            is_repeated = cells[0] in cells[1:]  # Once for each channel.
            has_unit = len(cells) == 3 and _is_number(cells[1]) and not _is_number(cells[2])
            settings[cells[0]] = " ".join(cells[1 : 3 if has_unit and not is_repeated else 2])
    return settings


def parse_column_settings(names: list[str], units: list[str]) -> dict[str, str]:
    """Rigol oscilloscopes name two columns Start and Increment, with seconds in the units row."""
    return {
        name: f"{text} s"
        for name, text in zip(names, units, strict=False)
        if normalize_name(name) in ("start", "increment")
    }


def _is_setting_row(row: list[str]) -> bool:
    """Whether `row` is like `Time:,10:00:00` or `Time interval (s),5e-7`, and so not headings."""
    if len(row) < 2:
        return False
    has_key = row[0].endswith(":") and not row[1].endswith(":")
    return has_key or (
        _is_number(row[1]) and bool(parse_metadata(parse_row_settings([row])).interval)
    )


def _is_number(cell: str) -> bool:
    return parse_number(cell.replace(",", ".")) is not None
