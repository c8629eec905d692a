"""File access shared by all formats: gzip, text decoding, size limits and error messages."""

import gzip
import io
import shutil
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from math import prod
from pathlib import Path

from crackecho.runtime.errors import InputError

MAX_SAMPLES = 25_000_000  # Per channel: a deep-memory oscilloscope saves 24 million.
MAX_VALUES = 125_000_000  # Over all columns: time and four such channels.
MAX_CHANNELS = 100_000
MAX_BYTES = 2 * 2**30  # After decompression.
MAX_HEADER_ROWS = 1000
BLOCK_SIZE = 2**20

TEXT_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")

_SIZE_ADVICE = "save only the part around the burst, or fewer channels"


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Re-raise InputError and OSError as an InputError whose message starts with `path`."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: the file cannot be opened ({error.strerror})") from error


@contextmanager
def translate_library_errors(format_name: str) -> Iterator[None]:
    """Convert a parser's exception to InputError, and silence its warnings."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError, PermissionError:
        raise
    except Exception as error:  # On a corrupt file the libraries raise any type, even Exception.
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(
            f"the file is corrupt, truncated or not in {format_name} format ({cause}); "
            "export it again"
        ) from error


def run_in_subprocess[T](parse: Callable[[Path], T], path: Path) -> T:
    """Call a native parser that a corrupt file can crash, in a child process where fork exists."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return parse(path)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as executor:
        return executor.submit(parse, path).result()


def get_format_suffix(path: Path) -> str:
    """Return the lower-case extension, ignoring a final `.gz`."""
    return Path(path.name.lower().removesuffix(".gz")).suffix


def check_shapes(shapes: Iterable[tuple[int, ...]]) -> None:
    """Enforce MAX_SAMPLES and MAX_VALUES. Pass the shapes that headers declare, before loading."""
    value_count = 0
    for shape in shapes:
        value_count += prod(shape)
        if max(shape, default=0) > MAX_SAMPLES:
            raise InputError(
                f"the file exceeds the limit of {MAX_SAMPLES:,} samples; {_SIZE_ADVICE}"
            )
        if value_count > MAX_VALUES:
            raise InputError(f"the file exceeds the limit of {MAX_VALUES:,} values; {_SIZE_ADVICE}")


def check_channel_count(channel_count: int) -> None:
    if channel_count > MAX_CHANNELS:
        raise InputError(f"the file exceeds the limit of {MAX_CHANNELS:,} channels; save fewer")


def check_byte_count(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(
            f"the file exceeds the limit of {MAX_BYTES / 2**30:g} GiB uncompressed; {_SIZE_ADVICE}"
        )


def check_row_count(path: Path, column_count: int = 1) -> None:
    """Count a text file's lines without decoding them, stopping at the first exceeded limit."""
    row_count = -MAX_HEADER_ROWS
    for block in _iterate_blocks(path):
        line_count = block.count(b"\n") or block.count(b"\r")
        if not line_count and len(block) == BLOCK_SIZE:
            raise InputError("a line is longer than 1 MiB; save one sample on each line")
        row_count += line_count
        check_shapes([(max(row_count, 0), column_count)])


def open_bytes(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.GzipFile(path) if _is_gzipped(path) else path.open("rb")


def open_text(path: Path, sample_size: int = 2**16) -> io.TextIOWrapper:
    """Open a file in whichever of TEXT_ENCODINGS its first `sample_size` bytes are in."""
    import chardet

    with open_bytes(path) as file:
        sample = file.read(sample_size + 1)
    detected = chardet.detect(sample, max_bytes=sample_size, include_encodings=TEXT_ENCODINGS)
    if detected["encoding"] is None:
        raise InputError(
            "the file is not text, and its extension names no supported format; save it as CSV"
        )
    return io.TextIOWrapper(open_bytes(path), encoding=detected["encoding"], errors="replace")


@contextmanager
def open_uncompressed_path(path: Path) -> Iterator[Path]:
    """Yield `path`, or a gunzipped temporary copy, for libraries that need a real file."""
    if not _is_gzipped(path):
        check_byte_count(path.stat().st_size)
        yield path
        return
    for _ in _iterate_blocks(path):  # Enforces MAX_BYTES before anything is written to disk.
        pass
    with tempfile.TemporaryDirectory() as temp_directory:
        temp_path = Path(temp_directory) / f"uncompressed{get_format_suffix(path)}"
        with open_bytes(path) as source, temp_path.open("wb") as target:
            shutil.copyfileobj(source, target, BLOCK_SIZE)
        yield temp_path


def _iterate_blocks(path: Path) -> Iterator[bytes]:
    check_byte_count(path.stat().st_size)
    with open_bytes(path) as file:
        while block := file.read(BLOCK_SIZE):
            check_byte_count(file.tell())
            yield block


def _is_gzipped(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(2) == b"\x1f\x8b"
