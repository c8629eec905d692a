"""A run's progress: a line for each event, and a status that is live on a terminal."""

import time
from collections.abc import Sequence
from typing import Self

from rich.console import Console
from rich.live import Live
from rich.text import Text

from crackecho.pipeline.runner.processes import StageProcess

_STATUS_INTERVAL_S = 60  # when the output is not a terminal


class ProgressDisplay:
    def __init__(self) -> None:
        self._console = Console(markup=False, highlight=False, emoji=False)
        self._live = Live(console=self._console, auto_refresh=False, transient=True)
        self._start_time = self._print_time = time.monotonic()
        self._status = ""
        self._started_count = 0

    def __enter__(self) -> Self:
        if self._console.is_terminal:
            self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def print_line(self, text: str) -> None:
        self._console.print(text, soft_wrap=True)
        self._print_time = time.monotonic()

    def print_start(self, name: str, is_restored: bool) -> None:
        self._started_count += 1
        self.print_line(
            f"{'Restoring' if is_restored else 'Running'} stage '{name}' ({self._status})"
        )

    def print_finish(self, name: str, duration_s: float) -> None:
        self.print_line(f"Finished stage '{name}' in {duration_s:.1f} s")

    def print_totals(self, stage_count: int) -> None:
        elapsed = format_duration(time.monotonic() - self._start_time)
        skipped_count = stage_count - self._started_count
        self.print_line(f"Done in {elapsed}: {self._started_count} run, {skipped_count} up to date")

    def update_status(
        self, finished_count: int, stage_count: int, left_s: float, running: Sequence[StageProcess]
    ) -> None:
        elapsed = format_duration(time.monotonic() - self._start_time)
        self._status = (
            f"{finished_count}/{stage_count} done, {elapsed} elapsed, "
            f"about {format_duration(left_s)} left"
        )
        lines = "\n".join([self._status, *map(_format_stage_status, running)])
        if self._console.is_terminal:
            self._live.update(Text(lines, no_wrap=True, overflow="ellipsis"), refresh=True)
        elif time.monotonic() > self._print_time + _STATUS_INTERVAL_S:
            self.print_line(lines)


def format_duration(seconds: float) -> str:
    """As M:SS, or H:MM:SS from an hour."""
    minutes, seconds = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return f"{hours}:{minutes:02}:{seconds:02}" if hours else f"{minutes}:{seconds:02}"


def _format_stage_status(running: StageProcess) -> str:
    last_line = "".join(running.read_log_lines()[-1:])
    return f"  {running.stage.name} {format_duration(running.elapsed_s)}  {last_line}".rstrip()
