"""MATLAB files up to v7, and v7.3, which is HDF5."""

import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import pymatreader
import scipy.io

from crackecho.signals.readers.channels import Channel
from crackecho.signals.readers.source import (
    check_byte_count,
    check_shapes,
    open_uncompressed_path,
    run_in_subprocess,
)
from crackecho.signals.readers.variables import (
    find_channels,
    flatten_variables,
    make_natural_sort_key,
)

_HEADER_SIZE = 128
_COMPRESSED_TYPE = 15  # miCOMPRESSED


def read_channels(path: Path) -> list[Channel]:
    with open_uncompressed_path(path) as plain_path:
        major_version, _ = scipy.io.matlab.matfile_version(plain_path)
        if major_version == 2:
            from crackecho.signals.readers.formats.hdf5 import check_dataset_sizes

            check_dataset_sizes(plain_path)
        else:
            if major_version == 1:
                check_byte_count(sum(_iterate_variable_sizes(plain_path)))
            check_shapes(shape for _, shape, _ in scipy.io.whosmat(plain_path))
        content = run_in_subprocess(pymatreader.read_mat, plain_path)
    variables = [item for item in flatten_variables(content) if not item[0][0].startswith("__")]
    if major_version == 2:  # pymatreader's order depends on the hash seed.
        variables.sort(key=lambda item: [make_natural_sort_key(name) for name in item[0]])
    return find_channels(variables)


def _iterate_variable_sizes(path: Path) -> Iterator[int]:
    """Yield each v7 variable's uncompressed byte count, which whosmat omits for a struct."""
    with path.open("rb") as file:
        is_little_endian = file.read(_HEADER_SIZE).endswith(b"IM")
        byte_order: Literal["little", "big"] = "little" if is_little_endian else "big"
        while tag := file.read(8):
            end = file.tell() + int.from_bytes(tag[4:], byte_order)
            if int.from_bytes(tag[:4], byte_order) == _COMPRESSED_TYPE:
                tag = zlib.decompressobj().decompress(file.read(1024), 8)
            yield int.from_bytes(tag[4:], byte_order)
            file.seek(end)
