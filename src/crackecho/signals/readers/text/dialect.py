"""Detect a text table's cell separator, decimal mark and row quoting."""

import csv
import re
from collections import Counter
from dataclasses import dataclass

from crackecho.runtime.errors import InputError

SEPARATORS = ("\t", ";", "|", ",", " ")

_QUOTED_DECIMAL = re.compile(r'"([-+\d ]*),([-+\deE ]*)"')
_QUOTED_ROW = re.compile(r'^"((?:[^"\n]|"")*)"[,; \t]*$', re.MULTILINE)
_DECIMAL_COMMA_NUMBER = re.compile(r"[-+]?\d+(,\d+)?([eE][-+]?\d+)?")
_NOT_TWO_INTEGERS = re.compile(r"^-0,|,0\d|[eE]")


@dataclass(frozen=True)
class Dialect:
    """A `separator` of " " is any run of whitespace. `decimal` is "" if only integers were seen."""

    separator: str
    decimal: str = ""

    def split_cells(self, line: str) -> list[str]:
        if '"' in line:
            line = line.strip() if self.separator == " " else line
            cells = next(csv.reader([line], delimiter=self.separator, skipinitialspace=True))
        else:
            cells = line.split(None if self.separator == " " else self.separator)
        return [cell.strip() for cell in cells]

    def normalize_numbers(self, text: str) -> str:
        """Rewrite the numbers in `text` with decimal points and ASCII minus signs."""
        text = text.replace("\u2212", "-")
        if self.decimal == ".":
            return text
        if self.decimal == ",":  # A point would be a thousands separator: make the cell invalid.
            text = text.replace(".", "?")
        if self.separator == ",":
            return _QUOTED_DECIMAL.sub(r"\1.\2", text) if '"' in text else text
        return text.replace(",", ".")

    def parse_numbers(self, line: str) -> list[float | None]:
        return [parse_number(cell) for cell in self.split_cells(self.normalize_numbers(line))]

    def find_numeric_columns(self, lines: list[str]) -> list[int]:
        """Return the indices of the columns that hold a number on at least half of `lines`."""
        counts = Counter(
            column
            for line in lines
            for column, number in enumerate(self.parse_numbers(line))
            if number is not None
        )
        return sorted(column for column, count in counts.items() if 2 * count >= len(lines))


def parse_number(cell: str) -> float | None:
    try:
        return None if "_" in cell else float(cell)
    except ValueError:
        return None


def has_quoted_rows(probe: list[str]) -> bool:
    """Whether each row is one quoted cell that contains several, as in `"0,5;1,25"`."""
    rows = [match[1].strip() for line in probe if (match := _QUOTED_ROW.match(line))]
    return 2 * sum(parse_number(row.replace(",", ".")) is None for row in rows) > len(probe)


def unquote_rows(text: str) -> str:
    return _QUOTED_ROW.sub(lambda match: match[1].replace('""', '"'), text)


def detect_dialect(probe: list[str], lines: list[str]) -> Dialect:
    """Return the dialect of `probe`, a few data rows from among a file's first `lines`."""
    for separator in SEPARATORS:
        if 2 * sum(separator in line.strip(" ") for line in probe) < len(probe):
            continue
        if separator == "," and _has_decimal_commas(probe, lines):
            continue
        dialect = _detect_decimal_mark(separator, probe)
        if dialect.find_numeric_columns(probe):
            return dialect
    return _detect_decimal_mark(";", probe)  # One column.


def _detect_decimal_mark(separator: str, probe: list[str]) -> Dialect:
    cells = [cell for line in probe for cell in Dialect(separator).split_cells(line)]
    numbers = "".join(cell for cell in cells if parse_number(cell.replace(",", ".")) is not None)
    return Dialect(separator, max(("", ".", ","), key=lambda mark: numbers.count(mark or "\n")))


def _has_decimal_commas(probe: list[str], lines: list[str]) -> bool:
    """Whether `1,25` is one number and not two."""
    if not all(_DECIMAL_COMMA_NUMBER.fullmatch(word) for line in probe for word in line.split()):
        return False
    if any(len(line.split()) > 1 for line in probe):
        return True
    rows = [line.strip() for line in lines if _DECIMAL_COMMA_NUMBER.fullmatch(line.strip())]
    if any(_NOT_TWO_INTEGERS.search(row) for row in rows):
        return True
    first_parts = [int(line.partition(",")[0]) for line in probe]
    if first_parts == sorted(set(first_parts)):  # Sample numbers or times.
        return False
    headings = [line for line in lines[: lines.index(probe[0])] if re.search("[a-zA-Z]", line)]
    if not headings:
        raise InputError(
            f"{probe[0].strip()!r} may be one number or two; add a first row that names the columns"
        )
    return "," not in headings[-1]
