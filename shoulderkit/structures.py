"""The table of structures that masks can hold, and how segments are named after them."""

from dataclasses import dataclass
from typing import Literal

Side = Literal["left", "right"]
Kind = Literal["bone", "muscle", "implant"]
Colour = tuple[int, int, int]
Window = tuple[float, float]  # the HU shown as black and as white

SIDES: tuple[Side, ...] = ("right", "left")
UNKNOWN_SIDES = ("unknown", "unknown_2")  # in a result, of the one or two shoulders of a radiograph that does not say
SIDE_CODES = {"right": "24028007", "left": "7771000"}  # SNOMED CT
BONE_WINDOW: Window = (-400.0, 1200.0)
TISSUE_WINDOW: Window = (-200.0, 250.0)


@dataclass(frozen=True)
class Structure:
    name: str
    kind: Kind
    label: int  # its value in a label map
    code: str  # SNOMED CT
    meaning: str  # of that code
    colour: Colour
    synonyms: tuple[str, ...] = ()  # what other tools call it
    window: Window = BONE_WINDOW
    brush_limit: int = 150  # HU: a limited brush paints above it, and erases below it

    @property
    def category(self) -> tuple[str, str]:
        """Its SNOMED CT code and meaning."""
        return ("260787004", "Physical object") if self.kind == "implant" else ("123037004", "Anatomical Structure")


def _muscle(name: str, label: int, code: str, colour: Colour, *synonyms: str) -> Structure:
    return Structure(name, "muscle", label, code, f"{name.capitalize()} muscle", colour, synonyms, TISSUE_WINDOW, -30)


STRUCTURES = {
    row.name: row
    for row in (
        Structure("humerus", "bone", 1, "85050009", "Humerus", (238, 178, 76)),
        Structure("scapula", "bone", 2, "79601000", "Scapula", (86, 170, 228)),
        Structure("clavicle", "bone", 3, "51299004", "Clavicle", (104, 200, 152), ("clavicula",)),
        _muscle("deltoid", 4, "35259002", (214, 104, 110), "deltoideus"),
        _muscle("supraspinatus", 5, "6423006", (146, 208, 80)),
        _muscle("infraspinatus", 6, "72573008", (168, 124, 222)),  # with teres minor, which CT seldom parts from it
        _muscle("subscapularis", 7, "90588001", (72, 204, 204)),
        Structure("metal", "implant", 9, "40388003", "Implant", (226, 226, 236), brush_limit=2000),
    )
}
BONES = tuple(name for name, row in STRUCTURES.items() if row.kind == "bone")
MUSCLES = tuple(name for name, row in STRUCTURES.items() if row.kind == "muscle")
CUFF = ("supraspinatus", "infraspinatus", "subscapularis")

# A radiograph's masks overlap, have no side, and are 1 to 3 in a label map. Each takes a structure's colour.
RADIOGRAPH_REGIONS = {"humerus": "humerus", "glenoid": "scapula", "acromion": "clavicle"}
_OTHER_COLOUR = (176, 160, 200)


def split_name(name: str) -> tuple[str, str | None]:
    """`humerus_right` to its structure and side."""
    structure, _, side = name.rpartition("_")
    return (structure, side) if structure and side in SIDES else (name, None)


def structure_for(name: str) -> Structure | None:
    """The row of a segment's name, with or without its side."""
    return STRUCTURES.get(split_name(name)[0])


def is_kind(name: str, kind: Kind) -> bool:
    structure = structure_for(name)
    return structure is not None and structure.kind == kind


def colour_of(name: str) -> Colour:
    structure = structure_for(RADIOGRAPH_REGIONS.get(name, name))
    return structure.colour if structure else _OTHER_COLOUR


def other_side(side: str) -> Side:
    return "right" if side == "left" else "left"
