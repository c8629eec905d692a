"""Manifests: tables that list recordings, with options and ground truth as columns."""

import csv
import difflib
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from crackecho.runtime.errors import InputError
from crackecho.signals.readers import Reading
from crackecho.signals.readers.source import (
    WORKBOOK_SUFFIXES,
    open_text,
    prefix_errors,
    translate_library_errors,
)
from crackecho.signals.readers.units import normalize_name, split_words

TEXT_COLUMNS = (
    *("file", "baseline", "channel", "time_unit", "quantity"),
    *("material", "source", "label", "group"),
)
NUMBER_COLUMNS = (
    *("density_kg_m3", "youngs_gpa", "poisson", "sample_rate_hz"),
    *("thickness_mm", "width_mm", "diameter_mm", "wall_mm", "length_mm"),
    *("frequency_khz", "cycles", "source_mm", "wafer_mm", "sensor_mm", "slot_mm"),
    *("from_mm", "to_mm", "location_mm", "depth_percent"),
)
COLUMNS = {normalize_name(column): column for column in TEXT_COLUMNS + NUMBER_COLUMNS}
IGNORED_PREFIXES = ("note", "true")
MAX_BYTES = 64 * 2**20

# Words that can surround a known name without changing its meaning, as in `beam_thickness_in`.
_UNIT_WORDS = "m|mm|cm|um|in|inch|inches|hz|khz|mhz|pa|mpa|gpa|kg|g|m3|cm3|kgm3|per|percent|pct|s"
_STOP_WORDS = "beam|crack|burst|centre|center|n|num|number|of|no|id|name|modulus|ratio|position"
_IGNORED_WORD = re.compile(f"{_UNIT_WORDS}|{_STOP_WORDS}")
_SYNONYMS = {
    synonym: column
    for column, synonyms in {
        "youngs_gpa": "e modulus",
        "poisson": "nu",
        "density_kg_m3": "rho",
        "frequency_khz": "freq",
        "sample_rate_hz": "fs samplingrate samplingfrequency",
        "slot_mm": "slotwidth",
        "thickness_mm": "thick",
        "diameter_mm": "od",
        "wall_mm": "wallthickness",
        "wafer_mm": "waferlength",
        "channel": "ch",
    }.items()
    for synonym in synonyms.split()
}
_SYMBOLS = {"tmm": "thickness_mm", "hmm": "thickness_mm", "wmm": "width_mm", "lmm": "length_mm"}
# A heading that contains a column's name, such as `Scope channel`, is taken to mean that column,
# except for these names, which are common in unrelated headings.
_GENERIC_COLUMNS = {"file", "label", "group", "quantity", "source"}
_GENERIC_COLUMNS |= {"from_mm", "to_mm", "location_mm", "depth_percent"}

_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_THOUSANDS_OR_DECIMAL = re.compile(r"[-+]?[1-9]\d{0,2}([.,])\d{3}")

type _Table = list[tuple[int, list[str]]]  # (row number, cells), starting with the header row.


@dataclass(frozen=True)
class ManifestRow:
    """One recording. `name` is its `file` cell as written; `row` is its row number, from 1."""

    file: Path
    name: str
    row: int
    manifest: Path
    cells: Mapping[str, str] = field(hash=False, repr=False)
    decimal_comma: bool = field(default=False, repr=False)

    def get_text(self, column: str) -> str | None:
        """Return the cell in Unicode NFC, or None if it is empty or the column is absent."""
        text = unicodedata.normalize("NFC", self.cells.get(normalize_name(column), ""))
        if "\ufffd" in text:
            raise self.make_error(column, f"{text!r} has an invalid character; save it as UTF-8")
        return text or None

    def get_number(self, column: str) -> float | None:
        """Return the cell as a number, in the unit that the column's name gives."""
        text = self.get_text(column)
        if text is None:
            return None
        is_percent = column.endswith("percent")
        digits = text.removesuffix("%").strip() if is_percent else text
        digits = re.sub(r"(?<=\d)\s(?=\d{3}\b)", "", digits).replace("\u2212", "-")  # `7 860`
        grouped = _THOUSANDS_OR_DECIMAL.fullmatch(digits)
        if grouped and (grouped[1] == ",") != self.decimal_comma:
            integer = digits.replace(grouped[1], "")
            raise self.make_error(
                column, f"{text!r} may be {integer} or a decimal; remove any thousands separator"
            )
        if not _NUMBER.fullmatch(digits) or math.isinf(number := float(digits.replace(",", "."))):
            raise self.make_error(
                column, f"{text!r} is not a number; write only digits, or nothing"
            )
        if is_percent and 0 < number < 1 and digits == text and _is_workbook(self.manifest):
            raise self.make_error(
                column,
                f"{text} may be a cell displayed as {100 * number:g}%; "
                "remove the percentage format, or enter the value as text that ends in %",
            )
        return number

    def get_path(self, column: str) -> Path | None:
        """Return a cell that names a file, such as `baseline`, relative to the manifest."""
        text = self.cells.get(normalize_name(column))
        return _resolve_path(self.manifest, text) if text else None

    def get_read_options(self, defaults: Reading) -> Reading:
        """Return `defaults`, overridden by this row's non-empty cells."""
        sample_rate = self.get_number("sample_rate_hz")
        return Reading(
            self.get_text("channel") or defaults.channel,
            defaults.sample_rate if sample_rate is None else sample_rate,
            self.get_text("time_unit") or defaults.time_unit,
        )

    def make_error(self, column: str, message: str) -> InputError:
        return InputError(f"{self.manifest}: row {self.row}, column {column}: {message}")


def read_manifest(path: Path) -> list[ManifestRow]:
    """Return the rows in order. Recordings are not opened, so a missing one fails only its row."""
    path = Path(path)
    with prefix_errors(path):
        _check_size(path.stat().st_size)
        table = _read_workbook_table(path) if _is_workbook(path) else _read_text_table(path)
        if not table:
            raise InputError("there is no column named `file`; add one that lists the recordings")
        (_, headings), *body = table
        body = [(row, cells) for row, cells in body if not cells[0].startswith("# ")]
        keys = [normalize_name(text.replace("%", "percent").replace("³", "3")) for text in headings]
        records = {row: _build_record(keys, cells, row) for row, cells in body}
        _check_headings(headings, keys, list(records.values()))
        if not records:
            raise InputError("the manifest lists no recordings; add a row for each")
    decimal_comma = any(map(_has_decimal_comma, records.values()))
    return [
        ManifestRow(
            _resolve_path(path, cells["file"]), cells["file"], row, path, cells, decimal_comma
        )
        for row, cells in records.items()
    ]


def _is_workbook(path: Path) -> bool:
    return path.suffix.lower() in WORKBOOK_SUFFIXES


def _check_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(f"the manifest exceeds the limit of {MAX_BYTES // 2**20} MiB; split it")


def _read_workbook_table(path: Path) -> _Table:
    from crackecho.signals.readers.formats.workbook import measure_uncompressed_size, read_sheets

    with translate_library_errors("spreadsheet"):
        _check_size(measure_uncompressed_size(path))
        sheets = read_sheets(path)
    tables = {name: table for name, rows in sheets.items() if (table := _extract_table(rows))}
    if len(tables) > 1:
        raise InputError(f"sheets {', '.join(tables)} each have a `file` column; keep one sheet")
    return next(iter(tables.values()), [])


def _read_text_table(path: Path) -> _Table:
    """Split the text by the separator that gives the widest header row with a `file` heading."""
    with translate_library_errors("text"), open_text(path, sample_size=MAX_BYTES) as file:
        text = file.read(MAX_BYTES + 1)
    _check_size(len(text))

    def count_headings(separator: str) -> int:
        rows = _iterate_csv_rows(text, separator, strict=False)
        return len(next(filter(_is_header_row, rows), []))

    return _extract_table(_iterate_csv_rows(text, max(",;\t|", key=count_headings), strict=True))


def _iterate_csv_rows(text: str, separator: str, strict: bool) -> Iterator[list[str]]:
    reader = csv.reader(
        io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=strict
    )
    row_count = 0
    try:
        for cells in reader:
            row_count += 1
            yield [cell.strip() for cell in cells]
    except csv.Error as error:
        if strict:
            raise InputError(
                f"row {row_count + 1} is not CSV ({error}); check its quotes"
            ) from error


def _is_header_row(cells: list[str]) -> bool:
    return "file" in map(normalize_name, cells)


def _extract_table(rows: Iterable[list[str]]) -> _Table:
    """Number the rows, and drop the empty ones and those above the header row."""
    table: _Table = []
    for row, cells in enumerate(rows, 1):
        if any(cells) and (table or _is_header_row(cells)):
            table.append((row, cells))
    return table


def _build_record(keys: list[str], cells: list[str], row: int) -> dict[str, str]:
    column_count = max(number for number, key in enumerate(keys, 1) if key)
    if any(cells[column_count:]):
        raise InputError(
            f"row {row} has more cells than the header; name every column, "
            "and put quotes around cells that contain the separator"
        )
    record = dict(zip(keys, cells, strict=False))
    if not record.get("file"):
        raise InputError(f"row {row}, column file is empty; name a recording or delete the row")
    return record


def _check_headings(headings: list[str], keys: list[str], records: list[dict[str, str]]) -> None:
    """Refuse duplicates, and near matches whose values would otherwise be silently ignored."""
    for heading, key in zip(headings, keys, strict=True):
        if key in COLUMNS and keys.count(key) > 1:
            raise InputError(f"there are two columns named {COLUMNS[key]}; keep one")
        if key in COLUMNS or key.startswith(IGNORED_PREFIXES):
            continue
        if (column := _find_near_match(heading)) is None:
            continue
        # A depth_mm column is harmless on rows that also give depth_percent.
        known_key = normalize_name(column)
        if known_key not in keys or any(row.get(key) and not row.get(known_key) for row in records):
            raise InputError(
                f"the column {heading!r} is unknown; name it {column} and convert to that unit, "
                "or start its name with note_ to have it ignored"
            )


def _find_near_match(heading: str) -> str | None:
    """Return the known column that `heading` misspells, or gives in another unit or in none."""
    stems = {_extract_stem(column): column for column in COLUMNS.values()} | _SYNONYMS
    key, stem = normalize_name(heading), _extract_stem(heading)
    matches = difflib.get_close_matches(stem, stems, n=1, cutoff=0.82 if len(stem) > 3 else 1)
    matches += [known for known in stems if len(stem) > 4 and sorted(known) == sorted(stem)]
    if matches:
        is_identifier = key.endswith(("id", "name")) and stems[matches[0]] in NUMBER_COLUMNS
        return None if is_identifier else stems[matches[0]]
    for column in COLUMNS.values():
        if column not in _GENERIC_COLUMNS and set(split_words(heading)) >= set(split_words(column)):
            return column
    spellings = COLUMNS | _SYMBOLS
    matches = difflib.get_close_matches(key, spellings, n=1, cutoff=0.85)
    return spellings[matches[0]] if matches else None


def _extract_stem(heading: str) -> str:
    """Return the heading without its unit and stop words."""
    words = split_words(re.sub(r"[(\[].*", "", heading))
    return "".join([word for word in words if not _IGNORED_WORD.fullmatch(word)] or words[:1])


def _has_decimal_comma(record: Mapping[str, str]) -> bool:
    texts = (record.get(normalize_name(column), "") for column in NUMBER_COLUMNS)
    return any(
        "," in text and _NUMBER.fullmatch(text) and not _THOUSANDS_OR_DECIMAL.fullmatch(text)
        for text in texts
    )


def _resolve_path(manifest: Path, name: str) -> Path:
    return manifest.parent / name.replace("\\", "/")
