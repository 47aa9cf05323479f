"""The Goutallier grades that a user sets in place of the estimates."""

from collections.abc import Mapping

from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.cuff.definitions import GOUTALLIER
from shoulderkit.structures import CUFF, SIDES

Grades = Mapping[str, str | int] | str  # by segment, or as "supraspinatus_right=3-4,subscapularis_right=1"
AUTOMATIC = "auto"
_SEGMENTS = [f"{muscle}_{side}" for muscle in CUFF for side in SIDES]
_CLASSES = {name: name for name in (*GOUTALLIER, AUTOMATIC)} | {str(grade): GOUTALLIER[grade > 2] for grade in range(5)}


def parse_grades(grades: Grades | None) -> dict[str, str]:
    """By segment, a class of `GOUTALLIER`, or `AUTOMATIC`."""
    if isinstance(grades, str):
        pairs = [entry.partition("=")[::2] for entry in grades.split(",") if entry.strip()]
    else:
        pairs = [(str(name), str(grade)) for name, grade in (grades or {}).items()]
    parsed = {name.strip().lower(): grade.strip().lower() for name, grade in pairs}
    if not (parsed.keys() <= set(_SEGMENTS) and set(parsed.values()) <= _CLASSES.keys()):
        raise RefusedInput(
            "A Goutallier grade is given with its muscle and side, such as supraspinatus_right=3-4, "
            f"and is 0-2, 3-4, a number from 0 to 4, or {AUTOMATIC}."
        )
    return {name: _CLASSES[grade] for name, grade in parsed.items()}


def manual_grades(content: Mapping) -> dict[str, str]:
    """Those in the content of a result.json, by segment."""
    return {
        f"{muscle}_{side}": grade["value"]
        for side, shoulder in content["shoulders"].items()
        for muscle in CUFF
        if (grade := shoulder["grades"].get(f"{muscle}_goutallier")) and grade["source"] == "manual"
    }
