"""Validation of output paths, so that a command replaces only its own kind of output."""

import json
import os
import stat
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crackecho.runtime.errors import InputError

CREATOR = "crackecho"  # written to the metadata of every plot and animation
_WRITE_PERMISSIONS = stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH


@dataclass(frozen=True)
class OutputKind:
    """A kind of output file.

    `description` completes "the file is not ...". `recognize` tells whether an existing file is of
    this kind; it may raise ValueError for content that it cannot parse. `suffixes` are the allowed
    file name suffixes; an empty tuple allows any.
    """

    description: str
    recognize: Callable[[Path], bool]
    suffixes: tuple[str, ...] = ()


def check_outputs(
    *outputs: tuple[Path | None, OutputKind],
    force: bool = False,
    inputs: Iterable[Path | None] = (),
) -> None:
    """Raise InputError unless every output can be written. Call it before any long computation.

    Without `force`, an existing file must be writable, and either empty or of the given kind. An
    output that is one of `inputs` is refused even with `force`. Paths that are None are skipped.
    """
    requested = [(path, kind) for path, kind in outputs if path is not None]
    if len({path.resolve() for path, _ in requested}) < len(requested):
        raise InputError("two outputs have the same name; give each a different path")
    existing_inputs = [path for path in inputs if path is not None and path.exists()]
    for path, kind in requested:
        if kind.suffixes and path.suffix.lower() not in kind.suffixes:
            raise InputError(f"{path}: the name must end in {' or '.join(kind.suffixes)}")
        _check_parent_directory(path)
        if not path.exists(follow_symlinks=False):
            continue
        if not path.is_file():
            file_type = "a directory" if path.is_dir() else "not a regular file"
            raise InputError(f"{path} is {file_type}; give a file name")
        if any(map(path.samefile, existing_inputs)):
            raise InputError(f"{path} is both an input and an output; give another output path")
        if not force:
            _check_replaceable(path, kind)


def _check_parent_directory(path: Path) -> None:
    ancestor = next(parent for parent in path.absolute().parents if parent.exists())
    if not ancestor.is_dir():
        raise InputError(f"{ancestor} is a file, not a directory; give another output path")
    if not os.access(ancestor, os.W_OK):
        raise InputError(f"the directory {ancestor} is not writable; give another output path")


def _check_replaceable(path: Path, kind: OutputKind) -> None:
    remedy = "give another output path, or replace it with --force"
    # The mode bits, because os.access reports every file as writable for root.
    if not path.stat().st_mode & _WRITE_PERMISSIONS:
        raise InputError(f"{path} is read-only; {remedy}")
    try:
        replaceable = path.lstat().st_size == 0 or kind.recognize(path)
    except ValueError:
        replaceable = False
    if not replaceable:
        raise InputError(f"{path} exists and is not {kind.description}; {remedy}")


def has_csv_header(path: Path, columns: Sequence[str]) -> bool:
    """Whether the first line of the file lists exactly `columns`."""
    header = ",".join(columns) + "\n"
    with path.open(encoding="utf-8") as file:
        return file.readline(len(header)) == header


def has_json_keys(path: Path, keys: Iterable[str]) -> bool:
    """Whether the file is a JSON object that has all of `keys`."""
    content = json.loads(path.read_bytes())
    return isinstance(content, dict) and content.keys() >= set(keys)


def is_signal_csv(path: Path, columns: Sequence[str], precision: int) -> bool:
    """Whether the file is a simulated signal table with `precision` significant digits.

    A recording can have the same header, so the rows are checked too: time starts at 0, every cell
    is in `%g` format, and the signal columns use all `precision` digits unless they are all zero.
    """
    if not has_csv_header(path, columns):
        return False
    has_signal = has_full_precision = False
    with path.open(encoding="utf-8") as file:
        next(file)
        for row_index, line in enumerate(file):
            cells = line.removesuffix("\n").split(",")
            time, *values = numbers = [float(cell) for cell in cells]
            if cells != [f"{x:.{precision}g}" for x in numbers] or (row_index == 0 and time != 0):
                return False
            has_signal |= any(values)
            has_full_precision |= any(float(f"{x:.{precision - 1}g}") != x for x in values)
    return has_full_precision or not has_signal


def _build_signature_matcher(*signatures: tuple[bytes, str]) -> Callable[[Path], bool]:
    """Each signature is the bytes that a file starts with, and a marker that it contains."""

    def match_signature(path: Path) -> bool:
        with path.open("rb") as file:
            start = file.read(64)
        return any(
            start.startswith(prefix) and marker.encode() in path.read_bytes()
            for prefix, marker in signatures
        )

    return match_signature


# The SVG and PDF prefixes are Matplotlib's: a document that embeds a plot also copies its metadata.
PLOT = OutputKind(
    "a plot written by crackecho",
    _build_signature_matcher(
        (b"\x89PNG", f"tEXtCreator\0{CREATOR}"),
        (b'<?xml version="1.0" encoding="utf-8"', f"<dc:title>{CREATOR}</dc:title>"),
        (b"%PDF-1.4\n%\xac\xdc \xab\xba", f"/Creator ({CREATOR})"),
    ),
    (".png", ".svg", ".pdf"),
)
ANIMATION = OutputKind(
    "an animation written by crackecho",
    _build_signature_matcher((b"GIF89a", f"{len(CREATOR):c}{CREATOR}\0")),  # a comment block
    (".gif",),
)
DIAGNOSIS_REPORT = OutputKind(
    "a crackecho diagnosis report",
    _build_signature_matcher(
        (b'<!doctype html>\n<html lang="en">', "<title>crackecho diagnosis</title>\n<style>")
    ),
    (".html", ".htm"),
)
