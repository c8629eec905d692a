"""The options of `crackecho simulate` that describe damage, and their parser."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from crackecho.runtime.errors import InputError

if TYPE_CHECKING:
    from crackecho.waves.damage.base import Defect

# For each option: its syntax, an example, and the minimum and maximum number of numeric fields.
_FORMATS = {
    "--crack": ("MM:PERCENT", "400:37.5", 2, 2),
    "--notch": ("MM:PERCENT[:WIDTH_MM][:FACE]", "400:30:0.5:bottom", 2, 3),
    "--arc-notch": ("MM:PERCENT:ARC_DEG[:WIDTH_MM][:FACE]", "400:50:90", 3, 4),
    "--thinning": ("MM:PERCENT:LENGTH_MM[:FACE]", "400:30:25", 3, 3),
    "--hole": ("MM:PERCENT", "400:50", 2, 2),
    "--side-cut": ("MM:PERCENT[:WIDTH_MM]", "400:40:1", 2, 3),
}


def _build_option(name: str, description: str) -> Any:
    syntax, example, *_ = _FORMATS[name]
    return Option(metavar=syntax, help=f"{description}, such as {example}. Repeatable.")


Cracks = Annotated[list[str] | None, _build_option("--crack", "Location and depth")]
Notches = Annotated[
    list[str] | None, _build_option("--notch", "A crack with its own width or face")
]
ArcNotches = Annotated[
    list[str] | None, _build_option("--arc-notch", "In a tube: centre, depth of the wall and arc")
]
Thinnings = Annotated[
    list[str] | None, _build_option("--thinning", "A thinned patch: centre, depth and length")
]
Holes = Annotated[list[str] | None, _build_option("--hole", "A round hole: centre and area loss")]
SideCuts = Annotated[
    list[str] | None, _build_option("--side-cut", "A cut from one side: centre and area loss")
]


def parse_defects(
    values: dict[str, list[str] | None], slot_mm: float, is_cylinder: bool = False
) -> list[Defect]:
    """`values` maps each option's name to its arguments. `slot_mm` is the default cut width."""
    return [
        _parse_defect(option, text, slot_mm, is_cylinder)
        for option, texts in values.items()
        for text in texts or []
    ]


def _parse_defect(option: str, text: str, slot_mm: float, is_cylinder: bool) -> Defect:
    from crackecho.waves.damage.cylinder_notch import CylinderNotch
    from crackecho.waves.damage.thinning import Thinning
    from crackecho.waves.damage.through import Hole, SideCut
    from crackecho.waves.specimens import Slot

    syntax, example, min_count, max_count = _FORMATS[option]
    fields = text.split(":")
    has_face = "FACE" in syntax and fields[-1] in ("top", "bottom")
    face: Any = fields.pop() if has_face else "top"
    try:
        numbers = [float(field) for field in fields]
    except ValueError:
        numbers = []
    if not min_count <= len(numbers) <= max_count:
        faces = "; FACE is top or bottom" if "FACE" in syntax else ""
        raise InputError(f"{option} {text!r} is not {syntax}, such as {example}{faces}")
    arc = numbers.pop(2) / 360 if option == "--arc-notch" else None
    if arc is not None and not is_cylinder:
        raise InputError(
            "--arc-notch is not modelled on a beam; it needs --diameter-mm and --wall-mm"
        )
    location_mm, size_percent, extent_mm, *_ = *numbers, slot_mm
    location, size, extent = location_mm / 1e3, size_percent / 100, extent_mm / 1e3
    match option:
        case "--thinning":
            return Thinning(location, size, extent, face)
        case "--hole":
            return Hole(location, size)
        case "--side-cut":
            return SideCut(location, size, extent)
        case _ if is_cylinder:
            return CylinderNotch(location, size, extent, arc, face)
        case _:
            return Slot(location, size, extent, face)
