"""National Instruments TDMS files."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from nptdms import TdmsChannel, TdmsFile, TdmsGroup
from nptdms.log import log_manager

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel, Column, build_channels
from crackecho.signals.readers.metadata import Metadata, parse_metadata
from crackecho.signals.readers.source import check_shapes, open_uncompressed_path
from crackecho.signals.readers.units import normalize_unit

log_manager.set_level("CRITICAL")  # read_channels raises an error for what nptdms would log.


def read_channels(path: Path) -> list[Channel]:
    # Given a path and not a stream, nptdms would use a .tdms_index file, which may be stale.
    with (
        open_uncompressed_path(path) as plain_path,
        plain_path.open("rb") as stream,
        TdmsFile.open(stream) as file,
    ):
        if file.file_status.incomplete_final_segment:
            raise InputError("the file's last segment is truncated; export it again")
        groups = [group for group in file.groups() if _list_waveforms(group)]
        check_shapes((len(waveform),) for group in groups for waveform in _list_waveforms(group))
        return [
            replace(channel, name=f"{group.name}/{channel.name}") if len(groups) > 1 else channel
            for group in groups
            for channel in _read_group(group, file.properties)
        ]


def _list_waveforms(group: TdmsGroup) -> list[TdmsChannel]:
    return [
        channel for channel in group.channels() if len(channel) > 1 and channel.dtype.kind in "iuf"
    ]


def _read_group(group: TdmsGroup, file_properties: dict) -> Iterator[Channel]:
    """Yield each channel, timed by a time channel of its length or by its properties."""
    metadata = {}
    for waveform in _list_waveforms(group):
        unit = normalize_unit(waveform.properties.get("unit_string"))
        properties = {**file_properties, **group.properties, **waveform.properties}
        metadata[Column(waveform.name, waveform[:], unit)] = _parse_properties(properties)
    channels = {
        channel.column: channel
        for length in {len(column.values) for column in metadata}
        for channel in build_channels(
            [column for column in metadata if len(column.values) == length], Metadata()
        )
    }
    for column in metadata:
        if column in channels:
            yield replace(channels[column], metadata=metadata[column])


def _parse_properties(properties: dict) -> Metadata:
    metadata = parse_metadata({name: str(value) for name, value in properties.items()})
    if properties.get("wf_increment", 1) == 1:  # LabVIEW writes 1 when it was given no rate.
        return metadata
    unit = properties.get("wf_xunit_string") or "s"
    timing = parse_metadata(
        {
            "dt": f"{properties['wf_increment']} {unit}",
            "t0": f"{properties.get('wf_start_offset', 0)} {unit}",
        }
    )
    return replace(metadata, interval=timing.interval, start=timing.start)
