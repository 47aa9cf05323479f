"""The content of a result.json as the rows that panels and reports show."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from string import ascii_letters
from typing import Any

from shoulderkit.structures import UNKNOWN_SIDES
from shoulderkit.vocabulary import Definition, Vocabulary, difference

_UNKNOWN_HEADINGS = dict(zip(UNKNOWN_SIDES, ("Shoulder, side unknown", "Second shoulder, side unknown"), strict=True))
Content = Mapping[str, Any]  # of result.json, or of one shoulder in it
ABSENT, MOVED, OTHER = "–", "manual_landmarks", "Other"
UNUSUAL_MARK, MOVED_MARK = "*", "†"


@dataclass(frozen=True)
class Cell:
    text: str
    reason: str = ""  # for an absence
    flags: tuple[str, ...] = ()  # the sentences of those that bear on it
    is_unusual: bool = False  # outside its published range
    is_moved: bool = False  # it rests on a landmark that the user placed

    @property
    def is_given(self) -> bool:
        return self.text not in ("", ABSENT)

    @property
    def signs(self) -> str:
        return (UNUSUAL_MARK if self.is_unusual else "") + (MOVED_MARK if self.is_moved else "")

    def marks(self, letters: Mapping[str, str]) -> str:
        """What stands beside the text, such as `*[a,c]`."""
        flags = ",".join(sorted(letters.get(flag, "") for flag in self.flags))
        return self.signs + (flags and f"[{flags}]")


@dataclass(frozen=True)
class Row:
    name: str
    label: str
    help: str
    is_grade: bool
    cells: dict[str, Cell]  # by side
    group: str = OTHER
    is_deciding: bool = False
    difference: str = ""  # between the sides, where both are whole


def rows(content: Content, words: Vocabulary) -> list[Row]:
    """Any landmarks moved by hand, the deciding rows, and then group by group the grades and the measurements."""
    shoulders = content["shoulders"].values()
    # The morphology rule's implant is a baseline for benchmarks, and no advice for a patient.
    absent = [name for shoulder in shoulders for name in shoulder["missing"] if name != "implant"]
    graded = [name for shoulder in shoulders for name, grade in shoulder["grades"].items() if grade["source"] != "rule"]
    measured = [name for shoulder in shoulders for name in shoulder["measurements"]]
    grades = _in_order(words.grades, [*graded, *(name for name in absent if name in words.grades)])
    numbers = _in_order(words.numbers, [*measured, *(n for n in absent if n in words.numbers or n not in grades)])
    table = [
        *(_row(content, words, name, is_grade=True) for name in grades if name not in words.bands),
        *(_row(content, words, name, is_grade=False) for name in numbers),
    ]
    deciding = sorted((row for row in table if row.is_deciding), key=lambda row: words.deciding.index(row.name))
    table = deciding + [row for members in grouped(table, words).values() for row in members if not row.is_deciding]
    return [_moved_row(content, words), *table] if any(shoulder.get("manual") for shoulder in shoulders) else table


def opening_rows(table: list[Row]) -> list[Row]:
    """Those that a panel or a report opens on: the deciding ones or, where a task has none, all."""
    deciding = [row for row in table if row.is_deciding]
    return deciding if any(row.name != MOVED for row in deciding) else table


def grouped(table: Iterable[Row], words: Vocabulary) -> dict[str, list[Row]]:
    """By heading, in the vocabulary's order."""
    groups: dict[str, list[Row]] = {heading: [] for heading in (*map(upper_first, words.groups), OTHER)}
    for row in table:
        groups[row.group].append(row)
    return {heading: members for heading, members in groups.items() if members}


def letters(table: Iterable[Row]) -> dict[str, str]:
    """By its sentence, the letter that marks a flag beside the numbers that it bears on."""
    flags = dict.fromkeys(flag for row in table for cell in row.cells.values() for flag in cell.flags)
    return dict(zip(flags, ascii_letters, strict=False))


def flags_of(shoulder: Content) -> list[tuple[str, str | None]]:
    """Each sentence with its code. A table that version 0.3.0 stored has no codes."""
    return list(zip_longest(map(upper_first, shoulder["flags"]), shoulder.get("flag_codes", ())))


def side_heading(side: str) -> str:
    return _UNKNOWN_HEADINGS.get(side, f"{side.capitalize()} shoulder")


def upper_first(text: str) -> str:
    return text[:1].upper() + text[1:]


def _in_order(listed: Iterable[str], present: list[str]) -> list[str]:
    return list(dict.fromkeys([*(name for name in listed if name in present), *present]))


def _moved_row(content: Content, words: Vocabulary) -> Row:
    moved = {side: list(map(words.label, shoulder["manual"])) for side, shoulder in content["shoulders"].items()}
    cells = {side: Cell(f"{len(names)} landmarks" if names[1:] else "".join(names)) for side, names in moved.items()}
    listed = ", ".join(dict.fromkeys(name for names in moved.values() for name in names))
    explanation = f"The numbers rest on your own landmarks: {listed}."
    return Row(MOVED, "Moved by hand", explanation, True, cells, is_deciding=True)


def _row(content: Content, words: Vocabulary, name: str, is_grade: bool) -> Row:
    definition = (words.grades if is_grade else words.numbers).get(name) or Definition(words.label(name), "", "")
    sentences = [upper_first(definition.method), definition.normal and f"Healthy: {definition.normal}"]
    explanation = " ".join(f"{text.rstrip('.')}." for text in (*sentences, words.bands.get(name)) if text)
    shoulders = content["shoulders"]
    return Row(
        name,
        f"{definition.label} grade" if is_grade and name in words.numbers else definition.label,
        explanation,
        is_grade,
        {side: _cell(shoulder, words, name, definition, is_grade) for side, shoulder in shoulders.items()},
        upper_first(definition.group) or OTHER,
        name in words.deciding,
        "" if is_grade else _difference(shoulders.values(), words, name, definition),
    )


def _cell(shoulder: Content, words: Vocabulary, name: str, definition: Definition, is_grade: bool) -> Cell:
    if (entry := shoulder["grades" if is_grade else "measurements"].get(name)) is None:
        return Cell(ABSENT, shoulder["missing"].get(name, ""))
    value, source = entry["value"], entry.get("source")
    if is_grade:
        text = value if source == "geometry" else f"{value} ({source})"
    else:
        text = words.spoken(name, value, entry["unit"])
        if name in words.bands and name in shoulder["grades"]:
            text += f" ({shoulder['grades'][name]['value']})"
    return Cell(
        text,
        flags=tuple(dict.fromkeys(flag for flag, code in flags_of(shoulder) if code in entry.get("flags", ()))),
        is_unusual=not is_grade and definition.is_unusual(value),
        is_moved=source != "manual" and not set(definition.rests_on).isdisjoint(shoulder.get("manual", ())),
    )


def _difference(shoulders: Iterable[Content], words: Vocabulary, name: str, definition: Definition) -> str:
    entries = [entry for shoulder in shoulders if (entry := shoulder["measurements"].get(name))]
    if len(entries) != 2 or definition.compares_sides or any(map(words.is_partial, entries)):
        return ""
    if definition.smallest is not None and min(entry["value"] for entry in entries) < definition.smallest:
        return ""
    return difference(entries[0]["value"], entries[1]["value"], entries[0]["unit"])
