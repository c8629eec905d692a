"""The specimen that the dimension options of `simulate` and `dispersion` describe."""

from typing import TYPE_CHECKING

from crackecho.runtime.errors import InputError

if TYPE_CHECKING:
    from crackecho.waves.materials import Material
    from crackecho.waves.specimens import Specimen


def build_specimen(
    material: Material,
    thickness_mm: float | None,
    width_mm: float | None,
    diameter_mm: float | None,
    wall_mm: float | None,
    length_mm: float | None,
    end_reflection: float = 1.0,
) -> Specimen:
    from crackecho.waves.specimens import Beam, Cylinder

    width, wall, length = (
        None if mm is None else mm / 1e3 for mm in (width_mm, wall_mm, length_mm)
    )
    if diameter_mm is not None:
        if thickness_mm is not None or width is not None:
            raise InputError(
                "--diameter-mm describes a rod or tube, so it takes no --thickness-mm or "
                "--width-mm; a tube's wall is --wall-mm"
            )
        return Cylinder(material, diameter_mm / 1e3, wall, length, end_reflection)
    if wall is not None:
        raise InputError("--wall-mm needs the tube's outer diameter, --diameter-mm")
    if thickness_mm is None:
        raise InputError("give --thickness-mm, or --diameter-mm for a rod or tube")
    return Beam(material, thickness_mm / 1e3, width, length, end_reflection)
