"""The names, colours and SNOMED CT codes of the structures."""

import re
from collections.abc import Collection
from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    code: str
    meaning: str
    colour: tuple[int, int, int]
    words: tuple[str, ...]  # what people and other tools call it


TERMS = {
    "humerus": Term("85050009", "Humerus", (238, 178, 76), ("humerus",)),
    "scapula": Term("79601000", "Scapula", (86, 170, 228), ("scapula",)),
    "clavicle": Term("51299004", "Clavicle", (104, 200, 152), ("clavicle", "clavicula")),
    "deltoid": Term("35259002", "Deltoid muscle", (214, 104, 110), ("deltoid", "deltoideus")),
}
SIDE_CODES = {"right": "24028007", "left": "7771000"}
_SIDE_WORDS = {"right": "right", "rt": "right", "left": "left", "lt": "left"}
_SIDE_LETTERS = {"r": "right", "l": "left"}
_OTHER_COLOUR = (176, 160, 200)
_COLOURED_AS = {"glenoid": "scapula", "acromion": "clavicle"}  # on a radiograph, which has no mask of those
# Beside a structure's name, these make it a part or a neighbour of that structure.
_NOT_THE_WHOLE = re.compile(
    "part|trabecular|cancellous|marrow|cartilage|levator|implant|tumou?r|lesion|cyst|osteophytes?|spurs?|fragments?"
    "|fat|tendon|bursa|plane|axis|sphere|landmarks?"
)


def split_name(name: str) -> tuple[str, str | None]:
    """`humerus_right` to its structure and side."""
    structure, _, side = name.rpartition("_")
    return (structure, side) if structure and side in SIDE_CODES else (name, None)


def colour_of(name: str) -> tuple[int, int, int]:
    term = TERMS.get(_COLOURED_AS.get(name) or split_name(name)[0])
    return term.colour if term else _OTHER_COLOUR


def standard_name(label: str) -> str | None:
    """Our name for what someone called `Left Humerus`, `scapula_R` or `clavicula_left`; None for anything else."""
    spaced = re.sub("(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", label).lower()
    words = re.findall(r"[lr]\d+|[^\W\d_]+", spaced)  # R1 is a reader, a round or a case, and no side
    named = {structure: n for n, word in enumerate(words) for structure in TERMS if word in TERMS[structure].words}
    if len(named) != 1 or any(map(_NOT_THE_WHOLE.fullmatch, words)):
        return None
    ((structure, place),) = named.items()
    sides = {_SIDE_WORDS[word] for word in words if word in _SIDE_WORDS}
    # Further away, a letter is more likely an initial.
    sides = sides or {_SIDE_LETTERS[word] for word in words[max(place - 1, 0) : place + 2] if word in _SIDE_LETTERS}
    return f"{structure}_{sides.pop()}" if len(sides) == 1 else structure


def terminology_entry(name: str) -> str | None:
    """Slicer's `TerminologyEntry` tag."""
    structure, side = split_name(name)
    if structure not in TERMS:
        return None
    return "~".join(
        [
            "Segmentation category and type - DICOM master list",
            "SCT^123037004^Anatomical Structure",
            f"SCT^{TERMS[structure].code}^{TERMS[structure].meaning}",
            f"SCT^{SIDE_CODES[side]}^{side.capitalize()}" if side else "^^",
            "Anatomic codes - DICOM master list",
            "^^",
            "^^",
        ]
    )


def coded_name(tags: str) -> str | None:
    """Our name for the terminology entry among a segment's tags."""
    entry = re.search(r"TerminologyEntry:[^~]*~[^~]*~SCT\^(\d+)\^[^~]*~(?:SCT\^(\d+))?", tags)
    return name_of_codes(entry.groups()) if entry else None


def name_of_codes(codes: Collection[str]) -> str | None:
    """Our name for the SNOMED CT codes of a structure and its side."""
    structure = next((name for name, term in TERMS.items() if term.code in codes), None)
    side = next((name for name, code in SIDE_CODES.items() if code in codes), None)
    return f"{structure}_{side}" if structure and side else structure
