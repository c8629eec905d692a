"""Saving figures as files."""

from pathlib import Path
from typing import TYPE_CHECKING

from crackecho.runtime.files import atomic_write
from crackecho.runtime.outputs import CREATOR

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def save_figure(figure: Figure, target: Path) -> None:
    """Write `figure` atomically, with the metadata by which `outputs.PLOT` recognises it."""
    with atomic_write(target) as temp_path:
        figure.savefig(temp_path, dpi=110, metadata={"Creator": CREATOR})
