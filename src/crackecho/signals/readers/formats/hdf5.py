"""Plain HDF5 files. Groups are read like structs, and scalar attributes like settings."""

from pathlib import Path
from typing import Any

import h5py
import numpy as np

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel
from crackecho.signals.readers.source import (
    check_byte_count,
    check_shapes,
    open_uncompressed_path,
    run_in_subprocess,
)
from crackecho.signals.readers.variables import (
    VariablePath,
    find_channels,
    flatten_variables,
    make_natural_sort_key,
)


def read_channels(path: Path) -> list[Channel]:
    with open_uncompressed_path(path) as plain_path:
        return find_channels(run_in_subprocess(_load_variables, plain_path))


def check_dataset_sizes(path: Path) -> None:
    """Enforce the size limits from the metadata, and refuse data that is stored in other files."""
    with h5py.File(path) as file:
        datasets = [node for _, node in _list_nodes(file) if isinstance(node, h5py.Dataset)]
        check_shapes(dataset.shape or () for dataset in datasets)
        check_byte_count(sum(dataset.nbytes for dataset in datasets if dataset.shape))
        for dataset in datasets:
            if dataset.external or dataset.is_virtual:
                raise InputError(
                    f"dataset {dataset.name} refers to other files; save the data in this one"
                )


def _list_nodes(file: h5py.File) -> list[tuple[VariablePath, Any]]:
    """Return every group and dataset, sorted by name. Soft and external links are not followed."""
    nodes: list[tuple[VariablePath, Any]] = [((), file)]
    file.visititems(lambda name, node: nodes.append((tuple(name.split("/")), node)))
    return sorted(nodes, key=lambda item: [make_natural_sort_key(name) for name in item[0]])


def _load_variables(path: Path) -> list[tuple[VariablePath, Any]]:
    check_dataset_sizes(path)
    variables = []
    with h5py.File(path) as file:
        for node_path, node in _list_nodes(file):
            for name, value in node.attrs.items():
                if np.size(value) == 1:
                    variables.append(((*node_path, name), np.ravel(value)[0]))
            if isinstance(node, h5py.Dataset) and node.shape is not None:
                variables += flatten_variables(np.asarray(node[()]), node_path)
    # Object references cannot leave the subprocess, and are no signal or setting.
    return [item for item in variables if np.asarray(item[1]).dtype.kind in "iufSU"]
