"""NumPy .npy and .npz files. Pickled objects are never loaded."""

import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib import format as npy

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel
from crackecho.signals.readers.source import (
    check_byte_count,
    check_shapes,
    get_format_suffix,
    open_bytes,
    open_uncompressed_path,
)
from crackecho.signals.readers.variables import find_channels, flatten_variables


def read_channels(path: Path) -> list[Channel]:
    is_single_array = get_format_suffix(path) == ".npy"
    if is_single_array:
        with open_bytes(path) as file:
            check_shapes([_read_shape(file)])
    with open_uncompressed_path(path) as plain_path:
        if is_single_array:
            return find_channels(flatten_variables({"": np.load(plain_path, allow_pickle=False)}))
        with zipfile.ZipFile(plain_path) as archive:
            members = archive.infolist()
            check_byte_count(sum(member.file_size for member in members))
            check_shapes(_read_shape(archive.open(member)) for member in members)
        with np.load(plain_path, allow_pickle=False) as arrays:
            return find_channels(flatten_variables(arrays))


def _read_shape(file: Any) -> tuple[int, ...]:
    is_version_1 = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if is_version_1 else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError("the file contains pickled objects, which can run code; save plain arrays")
    return shape
