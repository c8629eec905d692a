"""The strip, its damage and weld, and how it is measured. Lengths are in metres."""

import math
from dataclasses import dataclass

import numpy as np

from crackecho.runtime.errors import InputError, require_within
from crackecho.waves.burst import Burst
from crackecho.waves.materials import METALS, Material

SHAPES = ("notch", "circle", "square", "diamond", "oval")


@dataclass(frozen=True)
class Strip:
    """`sensors` are the centres of patches `patch` long. The first is also the actuator."""

    material: Material = METALS["aluminium"].typical
    length: float = 0.914
    width: float = 14e-3
    sensors: tuple[float, ...] = (0.057, 0.257, 0.457, 0.657, 0.857)
    patch: float = 7e-3
    burst: Burst = Burst(100e3, 5)  # noqa: RUF009 (frozen, so safe to share)

    def __post_init__(self) -> None:
        require_within("the strip's length", self.length * 1e3, 50, 20_000, "mm")
        require_within("the strip's width", self.width * 1e3, 2, 200, "mm")
        require_within("the patch's length", self.patch * 1e3, 0.5, 50, "mm")
        require_within("the number of sensors", len(self.sensors), 1, 26)
        low, high = self.patch / 2 * 1e3, (self.length - self.patch / 2) * 1e3
        for sensor in self.sensors:
            require_within("a sensor's position", sensor * 1e3, low, high, "mm")
        # Above this the shear wave is shorter than the width, which the solver does not resolve.
        max_khz = self.material.shear_speed / self.width / 1e3
        require_within("the burst frequency", self.burst.frequency / 1e3, 1, max_khz, "kHz")

    @property
    def sensor_names(self) -> list[str]:
        return [chr(ord("A") + index) for index in range(len(self.sensors))]


@dataclass(frozen=True)
class Damage:
    """A hole centred on the strip's centre line, `size` long in the direction `angle` (radians).

    An angle of π/2 is across the strip. A diamond's size is its diagonal. An oval is `oval_ratio`
    times as wide as it is long.
    """

    shape: str
    size: float = 6e-3
    angle: float = math.pi / 2
    position: float = 0.457
    notch_width: float = 0.5e-3
    oval_ratio: float = 0.5

    def __post_init__(self) -> None:
        if self.shape not in SHAPES:
            raise InputError(f"unknown damage {self.shape!r}; choose from {', '.join(SHAPES)}")
        require_within("the damage's size", self.size * 1e3, 0.2, 100, "mm")
        require_within("the damage's angle", math.degrees(self.angle), -360, 360, "degrees")
        require_within("the damage's position", self.position * 1e3, 5, 20_000, "mm")
        require_within("the notch's width", self.notch_width * 1e3, 0.05, 5, "mm")
        require_within("the oval's ratio", self.oval_ratio, 0.1, 1)

    @property
    def is_round(self) -> bool:
        return self.shape in ("circle", "oval")

    def compute_outline(self, round_vertices: int) -> np.ndarray:
        """Vertices (n, 2) about the centre, anticlockwise. Every shape is convex."""
        breadth = {"notch": self.notch_width, "oval": self.oval_ratio * self.size}
        if self.shape in ("notch", "square"):
            unit = np.array([1 + 1j, -1 + 1j, -1 - 1j, 1 - 1j])
        else:
            count = round_vertices if self.is_round else 4
            unit = np.exp(2j * np.pi * np.arange(count) / count)
        unrotated = unit.real * self.size + 1j * unit.imag * breadth.get(self.shape, self.size)
        rotated = unrotated / 2 * np.exp(1j * self.angle)
        return np.column_stack([rotated.real, rotated.imag])


@dataclass(frozen=True)
class Weld:
    """A band of another metal across the whole strip, `length` long."""

    material: Material = METALS["titanium"].typical
    length: float = 5e-3
    position: float = 0.257

    def __post_init__(self) -> None:
        require_within("the weld's length", self.length * 1e3, 0.5, 50, "mm")
        require_within("the weld's position", self.position * 1e3, 5, 20_000, "mm")
