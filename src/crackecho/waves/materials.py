"""Isotropic materials, and a table of common metals."""

import math
from dataclasses import dataclass, replace

from crackecho.runtime.errors import InputError, require_within


@dataclass(frozen=True)
class Material:
    """Density in kg/m³, Young's modulus in Pa."""

    density: float
    youngs: float
    poisson: float

    def __post_init__(self) -> None:
        require_within("the density", self.density, 100, 25_000, "kg/m³")
        require_within("Young's modulus", self.youngs / 1e9, 0.5, 1300, "GPa")
        require_within("Poisson's ratio", self.poisson, 0, 0.49)

    @property
    def shear_modulus(self) -> float:
        return self.youngs / (2 * (1 + self.poisson))

    @property
    def shear_speed(self) -> float:
        return math.sqrt(self.shear_modulus / self.density)


@dataclass(frozen=True)
class Metal:
    """A family of alloys: a typical member, and ranges that cover its common alloys."""

    typical: Material
    density_range: tuple[float, float]
    youngs_range: tuple[float, float]


METALS = {
    "aluminium": Metal(Material(2700, 70e9, 0.33), (2640, 2850), (65e9, 76e9)),
    # Carbon, low-alloy, stainless, maraging and tool steels.
    "steel": Metal(Material(7950, 195e9, 0.30), (7650, 8200), (185e9, 225e9)),
    "brass": Metal(Material(8575, 110e9, 0.35), (8350, 8800), (90e9, 120e9)),
    # Coppers and high-copper alloys, but not bronzes or cupronickels.
    "copper": Metal(Material(8940, 120e9, 0.34), (8250, 8960), (110e9, 135e9)),
    # Pure titanium and its alpha and alpha-beta alloys, but not beta alloys.
    "titanium": Metal(Material(4430, 114e9, 0.34), (4350, 4660), (100e9, 122e9)),
    "magnesium": Metal(Material(1770, 45e9, 0.35), (1740, 1850), (42e9, 46e9)),
    # Pure nickel, Monel, Inconel and Hastelloy.
    "nickel": Metal(Material(8890, 205e9, 0.31), (8100, 9250), (175e9, 222e9)),
}


def get_metal(name: str) -> Metal:
    key = name.strip().lower().replace("aluminum", "aluminium")
    if key not in METALS:
        raise InputError(
            f"unknown material {name!r}; choose from {', '.join(METALS)}, "
            "or give the density, Young's modulus and Poisson's ratio"
        )
    return METALS[key]


def resolve_material(
    name: str | None,
    density_kg_m3: float | None = None,
    youngs_gpa: float | None = None,
    poisson: float | None = None,
) -> Material:
    """A named metal's typical constants overridden by any given ones; or all three given."""
    youngs = None if youngs_gpa is None else youngs_gpa * 1e9
    stated = {"density": density_kg_m3, "youngs": youngs, "poisson": poisson}
    given = {key: value for key, value in stated.items() if value is not None}
    if name is not None:
        return replace(get_metal(name).typical, **given)
    if len(given) < len(stated):
        raise InputError("give --material, or all of --density-kg-m3, --youngs-gpa and --poisson")
    return Material(**given)
