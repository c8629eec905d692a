"""One uniformly sampled channel."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Signal:
    """`values` has shape (n,), in `unit` (None if unknown). `dt` and `t0` are in seconds."""

    values: np.ndarray
    dt: float
    t0: float = 0.0
    unit: str | None = None

    @property
    def times(self) -> np.ndarray:
        return self.t0 + self.dt * np.arange(len(self.values))

    @property
    def duration(self) -> float:
        return self.dt * len(self.values)
