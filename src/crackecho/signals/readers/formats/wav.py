"""WAV files. Integer samples are scaled to the range -1 to 1."""

import struct
from pathlib import Path

import soundfile

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel, Column
from crackecho.signals.readers.metadata import Metadata
from crackecho.signals.readers.source import check_shapes, open_uncompressed_path

_UNKNOWN_SIZE = 0x7FFF0000  # Streaming writers and RF64 declare at least this many bytes.


def read_channels(path: Path) -> list[Channel]:
    with open_uncompressed_path(path) as plain_path, soundfile.SoundFile(plain_path) as file:
        check_shapes([(file.frames, file.channels)])
        _check_complete(plain_path)
        samples = file.read(always_2d=True)
        metadata = Metadata(interval=1 / file.samplerate)
    return [
        Channel(str(number), Column("", values), metadata=metadata)
        for number, values in enumerate(samples.T, 1)
    ]


def _check_complete(path: Path) -> None:
    """libsndfile reads a truncated file as a shorter record."""
    with path.open("rb") as file:
        signature, declared_size = struct.unpack("<4sI", file.read(8))
    size = path.stat().st_size
    if signature == b"RIFF" and size < declared_size < _UNKNOWN_SIZE:
        raise InputError(
            f"the file has {size:,} of the {declared_size + 8:,} bytes that it declares; "
            "export it again"
        )
