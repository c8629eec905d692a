"""One reader for every text table, whichever instrument or spreadsheet wrote it."""

from collections.abc import Callable, Iterator
from itertools import chain
from pathlib import Path
from typing import NamedTuple, TextIO

import numpy as np

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel, Column, build_channels
from crackecho.signals.readers.metadata import parse_metadata
from crackecho.signals.readers.source import BLOCK_SIZE, MAX_HEADER_ROWS, check_row_count, open_text
from crackecho.signals.readers.text.dialect import has_quoted_rows, parse_number, unquote_rows
from crackecho.signals.readers.text.header import Header, parse_header, select_probe_lines

MAX_FOOTER_ROWS = 10
_MAX_PARAMETER_ROWS = 4


class _Cells(NamedTuple):
    """Shapes are (n, columns), and (n,) for `rows`. A non-numeric cell has the value NaN."""

    values: np.ndarray
    is_filled: np.ndarray
    is_numeric: np.ndarray
    rows: np.ndarray


def read_channels(path: Path) -> list[Channel]:
    with open_text(path) as file:
        return parse_channels(file, lambda column_count: check_row_count(path, column_count))


def parse_channels(file: TextIO, check_size: Callable[[int], None] | None = None) -> list[Channel]:
    """Parse a table. `check_size` is given the column count before the body is parsed."""
    blocks = _iterate_blocks(file)
    first_block = next(blocks, "")
    if has_quoted_rows(select_probe_lines(_split_first_lines(first_block))):
        first_block, blocks = unquote_rows(first_block), map(unquote_rows, blocks)
    header = parse_header(_split_first_lines(first_block))
    if check_size:
        check_size(len(header.columns))
    body = chain([first_block.split("\n", header.line_count)[-1]], blocks)
    cells = _Cells(*map(np.concatenate, zip(*_parse_blocks(body, header), strict=True)))
    cells = _drop_footer(cells)
    columns = [
        Column(label, cells.values[:, index], unit, _find_span(cells.is_filled[:, index]))
        for index, (label, unit) in enumerate(zip(header.labels, header.units, strict=True))
    ]
    channels = build_channels(columns, parse_metadata(header.settings), cells.rows)
    if not any(header.labels) and not any(channel.axis for channel in channels):
        _check_first_rows_are_samples(cells)
    return channels


def _split_first_lines(text: str) -> list[str]:
    return text.split("\n", 2 * MAX_HEADER_ROWS)[: 2 * MAX_HEADER_ROWS]


def _iterate_blocks(file: TextIO) -> Iterator[str]:
    """Yield blocks of whole lines, so that the full text is never in memory."""
    while text := file.read(BLOCK_SIZE):
        yield text + file.readline(BLOCK_SIZE)


def _parse_blocks(blocks: Iterator[str], header: Header) -> Iterator[_Cells]:
    first_row = header.line_count + 1
    separator = header.dialect.separator
    for text in blocks:
        text = header.dialect.normalize_numbers(text)
        lines = text.removesuffix("\n").split("\n")
        rows = np.arange(first_row, first_row + len(lines), dtype=np.int32)
        first_row += len(lines)
        cells = _parse_numeric_lines(lines, rows, header)
        # loadtxt ignores extra cells after the requested columns.
        if cells and separator != " ":
            expected_count = len(cells.rows) * max(lines[:3]).count(separator)
            cells = cells if text.count(separator) == expected_count else None
        yield cells or _parse_cell_by_cell(lines, rows, header)


def _parse_numeric_lines(lines: list[str], rows: np.ndarray, header: Header) -> _Cells | None:
    """Fast path. Return None unless every line is entirely numeric or empty."""
    try:
        values = np.loadtxt(
            lines,
            delimiter=header.dialect.separator.strip(" ") or None,
            usecols=header.columns,
            comments=None,
            quotechar='"',
            ndmin=2,
        )
    except ValueError:
        return None
    if len(values) < len(lines):
        rows = rows[[bool(line) for line in lines]]
    all_true = np.ones(values.shape, bool)
    return _Cells(values, all_true, all_true, rows) if len(rows) == len(values) else None


def _parse_cell_by_cell(lines: list[str], rows: np.ndarray, header: Header) -> _Cells:
    width = header.columns[-1] + 1
    padding = [""] * (width + 1)
    texts = []
    for row, line in zip(rows, lines, strict=True):
        cells = header.dialect.split_cells(line) + padding
        if cells[width] and parse_number(cells[width]) is not None:
            raise InputError(f"row {row} has more numbers than the others; correct that row")
        texts += [cells[column] for column in header.columns]
    numbers = [parse_number(text) for text in texts]
    shape = len(lines), len(header.columns)
    is_filled = np.reshape([text != "" for text in texts], shape)
    is_numeric = np.reshape([number is not None for number in numbers], shape)
    values = np.array(numbers, float).reshape(shape)
    is_kept = is_filled.any(axis=1)
    return _Cells(values[is_kept], is_filled[is_kept], is_numeric[is_kept], rows[is_kept])


def _drop_footer(cells: _Cells) -> _Cells:
    """Drop final rows, such as `End of data` or `Mean`, with no number in a leading column.

    The first column leads, and so does any increasing one: in X,Y,X,Y one pair may be longer.
    """
    is_numeric = cells.is_numeric[::-1][: MAX_FOOTER_ROWS + 1]
    if is_numeric[0, 0]:
        return cells
    is_leading = [Column("", values).is_increasing for values in cells.values.T]
    is_data = is_numeric[:, 0] | is_numeric[:, is_leading].any(axis=1)
    row_count = len(cells.rows) - int(np.argmax(is_data))
    return _Cells(*(array[:row_count] for array in cells))


def _find_span(is_filled: np.ndarray) -> slice:
    """Oscilloscopes leave a channel's cells empty before it starts and after it ends."""
    return slice(int(np.argmax(is_filled)), len(is_filled) - int(np.argmax(is_filled[::-1])))


def _check_first_rows_are_samples(cells: _Cells) -> None:
    """Refuse a likely numeric header, such as a rate or a count, in a table with no headings.

    A header value lies outside the range of the later rows: by ten times that range, or at all if
    it is an integer and they are not.
    """
    head, body = np.split(cells.values, [_MAX_PARAMETER_ROWS])
    if len(body) < 4 * _MAX_PARAMETER_ROWS:
        return
    low, high = body.min(axis=0), body.max(axis=0)
    excess = np.maximum(head - high, low - head)
    is_integer = (
        (head == np.rint(head)) & (head != 0) & (body[:1000] != np.rint(body[:1000])).any(0)
    )
    is_header = (
        np.isfinite(head) & (high > low) & (excess > np.where(is_integer, 0, 10) * (high - low))
    )
    for index, column in np.argwhere(is_header)[:1]:
        raise InputError(
            f"row {cells.rows[index]} holds {head[index, column]:g}, but the later rows range from "
            f"{low[column]:g} to {high[column]:g}; delete the row if it is a header, "
            "or add a first row that names the columns if it is a sample"
        )
