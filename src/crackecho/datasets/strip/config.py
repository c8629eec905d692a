"""Which states of the strip are simulated, how they are recorded, and the classification tasks."""

import math
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.strip.specimen import Damage, Strip, Weld

INTACT, WELDED = "intact", "welded"


@dataclass(frozen=True)
class Variation:
    """Half-widths of uniform draws: metres for the position, fractions for modulus and gain."""

    position: float = 10e-3
    modulus: float = 0.03
    gain: float = 0.1
    cases_per_class: int = 200


@dataclass(frozen=True)
class StripDatasetConfig:
    """Each state differs from `reference` in one way: shape, size (metres) or angle (radians).

    Records are scaled so that the reference's echo peaks at `echo_peak`. Noise at a level of n dB
    has a standard deviation of 10^(-n/20). `window` is the part of sensor A kept, in seconds.
    """

    strip: Strip = field(default_factory=Strip)
    reference: Damage = field(default_factory=lambda: Damage("notch"))
    weld: Weld = field(default_factory=Weld)
    shapes: tuple[str, ...] = ("notch", "circle", "square", "diamond", "oval")
    sizes: tuple[float, ...] = (2e-3, 4e-3, 6e-3, 8e-3, 10e-3, 12e-3)
    angles: tuple[float, ...] = tuple(map(math.radians, range(0, 91, 15)))
    variation: Variation = field(default_factory=Variation)
    dt: float = 1e-6
    duration: float = 500e-6
    window: tuple[float, float] = (160e-6, 280e-6)
    echo_peak: float = 7.44e-5
    noise_db: tuple[float, ...] = (120, 110, 100, 90, 80)
    train_per_class: int = 25
    test_per_class: int = 25
    noise_seeds: int = 10
    seed: int = 0

    def __post_init__(self) -> None:
        start, stop = np.multiply(self.window, 1e6)
        require_within("the window's end", stop, start + 32e6 * self.dt, self.duration * 1e6, "µs")
        # The dataset is normalised by the window's peak, which would mask a missing echo.
        material = self.strip.material
        path_length = 2 * abs(self.reference.position - self.strip.sensors[0])
        bar_speed = math.sqrt(material.youngs / material.density)
        peak_us = 1e6 * (path_length / bar_speed + self.strip.burst.duration / 2)
        if not start < peak_us < stop:
            raise InputError(
                f"the damage's echo peaks near {peak_us:.0f} µs; the window must hold it"
            )
        if format_state_name(self.reference) not in self.tasks["size"]:
            raise InputError("the strip's sizes must include that of its reference damage")
        if self.variation.cases_per_class < self.shots_per_class:
            raise InputError(
                f"the varied task needs at least {self.shots_per_class} cases per class"
            )

    @property
    def shots_per_class(self) -> int:
        return self.train_per_class + self.test_per_class

    @property
    def times(self) -> np.ndarray:
        return self.dt * np.arange(round(self.duration / self.dt))

    @property
    def window_slice(self) -> slice:
        return slice(*(round(edge / self.dt) for edge in self.window))

    @property
    def _damages_by_task(self) -> dict[str, list[Damage]]:
        return {
            "size": [replace(self.reference, size=size) for size in self.sizes],
            "type": [replace(self.reference, shape=shape) for shape in self.shapes],
            "orientation": [replace(self.reference, angle=angle) for angle in self.angles],
        }

    @property
    def states(self) -> dict[str, tuple[Damage | Weld, ...]]:
        damaged = {
            format_state_name(damage): (damage,)
            for damage in chain(*self._damages_by_task.values())
        }
        return {INTACT: (), **damaged, WELDED: (self.weld, self.reference)}

    @property
    def tasks(self) -> dict[str, list[str]]:
        """The states that each task distinguishes."""
        tasks = {
            task: list(map(format_state_name, damages))
            for task, damages in self._damages_by_task.items()
        }
        tasks["size"].insert(0, INTACT)
        return tasks | {"mixed": list(dict.fromkeys(tasks["size"] + tasks["orientation"]))}

    @property
    def extents(self) -> dict[str, list[float]]:
        """Each labelled notch's extent across and along the strip, in metres."""
        damages = self._damages_by_task["size"] + self._damages_by_task["orientation"]
        vectors = {format_state_name(d): d.size * np.exp(1j * d.angle) for d in damages}
        return {state: [abs(z.imag), abs(z.real)] for state, z in ({INTACT: 0j} | vectors).items()}


def format_state_name(damage: Damage) -> str:
    """Return "notch 6 mm" for damage across the strip, or "notch 6 mm at 45°" otherwise."""
    degrees = round(math.degrees(damage.angle), 3)
    name = f"{damage.shape} {damage.size * 1e3:g} mm"
    return name if degrees == 90 else f"{name} at {degrees:g}°"
