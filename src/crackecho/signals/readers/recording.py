"""A file's channels, and the extraction of one as a validated signal."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crackecho.runtime.errors import InputError
from crackecho.signals.readers.channels import Channel
from crackecho.signals.readers.source import prefix_errors
from crackecho.signals.readers.timing import build_signal
from crackecho.signals.readers.units import split_label
from crackecho.signals.signal import Signal

OVERRANGE = 9e37  # SCPI instruments write 9.9e37 for infinity and 9.91e37 for NaN.
_MAX_NAMES_SHOWN = 8


@dataclass(frozen=True, eq=False)
class Recording:
    """A channel is validated when it is extracted, so a faulty one does not block the others."""

    path: Path
    channels: tuple[Channel, ...]

    @property
    def names(self) -> list[str]:
        return [channel.name for channel in self.channels]

    @property
    def channel_summary(self) -> str:
        """The first few channel names, for a message."""
        hidden_count = len(self.channels) - _MAX_NAMES_SHOWN
        suffix = f" and {hidden_count} more" if hidden_count > 0 else ""
        return ", ".join(self.names[:_MAX_NAMES_SHOWN]) + suffix

    def get_channel(self, selector: str | None = None) -> Channel:
        """Select by name, in any case and with or without its unit, else by number from 1.

        None selects the first channel.
        """
        if selector is None:
            return self.channels[0]
        key = str(selector).strip().casefold()
        matches = [channel for channel in self.channels if channel.name.casefold() == key] or [
            channel for channel in self.channels if split_label(channel.name)[0].casefold() == key
        ]
        if len(matches) == 1:
            return matches[0]
        if key.isdecimal() and 1 <= float(key) <= len(self.channels):
            return self.channels[int(key) - 1]
        raise InputError(
            f"{self.path}: the file has {'more than one' if matches else 'no'} channel "
            f"{selector!r}; give --channel a number from 1 to {len(self.channels)} "
            f"or one of: {self.channel_summary}"
        )

    def extract_signal(
        self,
        channel: str | None = None,
        sample_rate: float | None = None,
        time_unit: str | None = None,
    ) -> Signal:
        """Return one channel as uniformly sampled float64, in the file's amplitude unit.

        `sample_rate` (Hz) and `time_unit` (s, ms, us or ns) supply what the file does not state.
        A value that contradicts the file raises InputError.
        """
        selected = self.get_channel(channel)
        span = selected.column.span
        with prefix_errors(self.path), np.errstate(all="ignore"):
            if selected.axis:
                _check_finite(selected.axis.values[span], "time", selected)
            values = selected.column.values[span].astype(float)
            _check_finite(values, f"channel {selected.name}", selected)
            return build_signal(selected, values, sample_rate, time_unit)


def _check_finite(values: np.ndarray, description: str, channel: Channel) -> None:
    if len(values) < 2:
        raise InputError(f"{description} has fewer than two samples; save one sample on each row")
    is_valid = np.abs(values) < OVERRANGE
    if not is_valid.all():
        row = channel.get_row_number(channel.column.span.start + int(np.argmin(is_valid)))
        raise InputError(
            f"{description} is empty, NaN, over range or not a number at row {row}; "
            "correct that row or export the record again"
        )
