"""What is said beside a table of rows: the flags, the meaning of its marks, and the reasons for what is absent."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from shoulderkit.report.rows import MOVED_MARK, UNUSUAL_MARK, Content, Row, flags_of
from shoulderkit.structures import split_name
from shoulderkit.vocabulary import Vocabulary

CHECK, FOOTNOTES, NOT_MEASURED, NOTES = "Check", "Footnotes", "Not measured", "Notes"
SIMULATED = "This is a simulated scan, not a patient."
SIGNS = {UNUSUAL_MARK: "Outside the published range.", MOVED_MARK: "Rests on a landmark placed by hand."}


def remarks(
    content: Content, words: Vocabulary, table: Sequence[Row], letters: Mapping[str, str]
) -> dict[str, list[str]]:
    """Under their headings. A routine flag is only a footnote to the rows that it bears on."""
    shoulders, routine = content["shoulders"], {flag_type.code for flag_type in words.flags if flag_type.routine}
    warnings, footnotes, reasons = defaultdict(list), defaultdict(list), defaultdict(list)
    for side, shoulder in shoulders.items():
        marked = {flag for row in table for flag in row.cells[side].flags}
        for flag, code in flags_of(shoulder):
            sentence = f"[{letters[flag]}] {flag}" if flag in letters else flag
            if code not in routine:
                warnings[sentence].append(side)
            elif flag in marked:
                footnotes[sentence].append(side)
        for reason, labels in _absent_by_reason(table, side).items():
            reasons["; ".join(labels), reason].append(side)

    def of(sides: list[str]) -> str:
        return "" if set(sides) == set(shoulders) else f" ({sides[0]})"

    sections = {
        CHECK: [f"{flag}{of(sides)}." for flag, sides in sorted(warnings.items())],
        FOOTNOTES: [
            *legend(table, shoulders),
            *(f"{flag}{of(sides)}." for flag, sides in sorted(footnotes.items())),
        ],
        NOT_MEASURED: [f"{names}{of(sides)}: {why.rstrip('.')}." for (names, why), sides in reasons.items()],
        NOTES: [*([SIMULATED] if content.get("scan", {}).get("simulated") else []), *content["notes"]],
    }
    return {heading: lines for heading, lines in sections.items() if lines}


def legend(table: Sequence[Row], sides: Iterable[str]) -> list[str]:
    """What the signs beside those sides' numbers mean."""
    signs = "".join(row.cells[side].signs for side in sides for row in table)
    return [f"{sign} {meaning}" for sign, meaning in SIGNS.items() if sign in signs]


def origins(by_segment: Iterable[tuple[str, str]]) -> str:
    """Segments' names with their origins, as "Edited: right humerus. Predicted: right scapula."."""
    by_origin = defaultdict(list)
    for name, origin in by_segment:
        by_origin[origin].append(" ".join(filter(None, split_name(name)[::-1])))
    return " ".join(f"{origin.capitalize()}: {', '.join(names)}." for origin, names in by_origin.items())


def _absent_by_reason(table: Sequence[Row], side: str) -> dict[str, list[str]]:
    absent = defaultdict(list)
    for row in table:
        if reason := row.cells[side].reason:
            absent[reason].append(row.label)
    return absent
