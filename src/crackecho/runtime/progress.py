"""Progress of long work, on standard error."""

from collections.abc import Iterable

from rich.console import Console
from rich.progress import track


def track_progress[T](
    items: Iterable[T], description: str, total: int | None = None
) -> Iterable[T]:
    """Iterate with a bar that is drawn on a terminal only, and cleared at the end."""
    console = Console(stderr=True)
    return track(
        items, description, total, console=console, transient=True, disable=not console.is_terminal
    )
