"""Universal File Format: the time responses among data sets 58 and 58b."""

from pathlib import Path
from typing import Any

import pyuff

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel, Column
from crackecho.signals.readers.source import check_shapes, open_uncompressed_path
from crackecho.signals.readers.units import normalize_unit

_TIME_FUNCTION_TYPES = (0, 1)  # general, time response
_TIME_ABSCISSA_TYPES = (0, 1, 17)  # unknown, general, time
_REAL_ORDINATE_TYPES = (2, 4)  # single, double


def read_channels(path: Path) -> list[Channel]:
    with open_uncompressed_path(path) as plain_path:
        file = pyuff.UFF(str(plain_path))
        headers = {
            index: file.read_datasets(index, header_only=True)
            for index, dataset_type in enumerate(file.get_dataset_types())
            if dataset_type == 58
        }
        if not headers:
            raise InputError("the file has no complete data set 58; export the time response again")
        indices = [index for index, header in headers.items() if _is_time_response(header)]
        check_shapes((headers[index]["num_pts"],) for index in indices)
        return [
            _build_channel(file.read_datasets(index), number)
            for number, index in enumerate(indices, 1)
        ]


def _is_time_response(header: dict[str, Any]) -> bool:
    return (
        header["func_type"] in _TIME_FUNCTION_TYPES
        and header["abscissa_spec_data_type"] in _TIME_ABSCISSA_TYPES
        and header["ord_data_type"] in _REAL_ORDINATE_TYPES
    )


def _build_channel(dataset: dict[str, Any], number: int) -> Channel:
    sample_count = dataset["num_pts"]
    if len(dataset["data"]) < sample_count:  # Any excess is the last line's padding.
        raise InputError(
            f"the file has {len(dataset['data'])} of the {sample_count} samples that it declares; "
            "export it again"
        )
    time_unit = normalize_unit(dataset.get("abscissa_axis_units_lab")) or "s"
    name = dataset["id1"] if dataset["id1"] not in ("", "NONE") else str(number)
    unit = normalize_unit(dataset.get("ordinate_axis_units_lab"))
    axis = Column("time", dataset["x"][:sample_count], time_unit)
    return Channel(name, Column(name, dataset["data"][:sample_count], unit), axis)
