import pytest

from crackecho.runtime.errors import InputError
from crackecho.waves.materials import METALS, get_metal, resolve_material

# Nominal room-temperature density in kg/m³ and Young's modulus in GPa.
ALLOYS = {
    "aluminium": {
        "1100": (2710, 69), "2024": (2780, 73), "2219": (2840, 73), "5083": (2660, 71),
        "6061": (2700, 69), "7050": (2830, 72), "7075": (2810, 72), "A356": (2670, 72),
    },
    "steel": {
        "S235": (7850, 210), "4140": (7850, 205), "304": (8000, 193), "316": (8000, 193),
        "410": (7740, 200), "2205": (7800, 200), "17-4PH": (7800, 197), "maraging": (8100, 190),
        "A2": (7860, 203), "D2": (7700, 210), "H13": (7800, 215), "O1": (7830, 214),
        "M2": (8160, 225),
    },
    "brass": {
        "C220": (8800, 115), "C230": (8750, 115), "C260": (8530, 110), "C280": (8390, 105),
        "C360": (8500, 97), "C464": (8410, 100),
    },
    "copper": {"C101": (8940, 115), "C110": (8890, 117), "C172": (8260, 131), "C182": (8890, 130)},
    "titanium": {
        "grade 2": (4510, 103), "6Al-4V": (4430, 114), "3Al-2.5V": (4480, 100),
        "6242": (4540, 120), "8Al-1Mo-1V": (4370, 120), "6246": (4650, 114),
    },
    "magnesium": {"AZ31": (1770, 45), "AZ91": (1810, 45), "ZK60": (1830, 45), "WE43": (1840, 44)},
    "nickel": {
        "200": (8890, 205), "Monel 400": (8800, 179), "Monel K-500": (8440, 179),
        "Inconel 600": (8470, 214), "Inconel 601": (8110, 206), "Inconel 625": (8440, 207),
        "Inconel 718": (8190, 200), "Inconel X-750": (8280, 214), "Hastelloy B-2": (9220, 217),
        "Hastelloy C-276": (8890, 205),
    },
}  # fmt: skip


@pytest.mark.parametrize("name", METALS)
def test_ranges_cover_the_common_alloys_and_the_typical_one(name):
    metal = METALS[name]
    typical = {"typical": (metal.typical.density, metal.typical.youngs / 1e9)}
    for alloy, (density, youngs_gpa) in (ALLOYS[name] | typical).items():
        assert metal.density_range[0] <= density <= metal.density_range[1], alloy
        assert metal.youngs_range[0] <= youngs_gpa * 1e9 <= metal.youngs_range[1], alloy


def test_names_ignore_case_and_accept_the_american_spelling():
    assert get_metal(" Aluminum ") is METALS["aluminium"]
    with pytest.raises(InputError, match="unknown material 'wood'"):
        get_metal("wood")


def test_given_constants_override_the_typical_ones():
    material = resolve_material("steel", youngs_gpa=210)
    assert (material.density, material.youngs) == (METALS["steel"].typical.density, 210e9)
    with pytest.raises(InputError, match="--poisson"):
        resolve_material(None, 7850, 210)
