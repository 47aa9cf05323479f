"""The user's own columns of the table of cases, which results.csv copies where `--keep` names them.

Numbers get decimal points, and `n/a` becomes empty. Where a cell such as `12,400` or `3 kg` keeps a column from being
numeric, it is copied as text and that cell is named. A name that is also ours gets `user_` before it. `patient`, `scan`
and `mask` are never copied.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines import TASKS
from shoulderkit.studies.batch.rows import cohort_columns
from shoulderkit.tables import column_name, is_blank, parse_number
from shoulderkit.tabulation.columns import Column

NEVER_COPIED = ("patient", "scan", "mask")  # an ID, and paths, which often hold a name
_ALWAYS_THERE = ("case", "side", "age", "sex")
_CODE = re.compile(r"0\d+|\d{16,}")  # as a number, it would lose its first or its last digits


@dataclass(frozen=True)
class Kept:
    columns: list[Column]  # those that results.csv gains
    cells: dict[str, dict[str, object]]  # by case, then by column
    left_out: list[str]
    as_text: dict[str, str]  # why, for each column that holds numbers among other cells


def keep_columns(cases: Sequence[Case], keep: str | Iterable[str], codes: bool) -> Kept:
    """`site` is copied unasked, except with `codes`."""
    filled = list(dict.fromkeys(name for case in cases for name in case.cells))
    asked = _asked(keep, filled) + ([] if codes else ["site"])
    ours = {column.column for column in cohort_columns(list(TASKS))} - {"site"}
    columns: list[Column] = []
    as_text: dict[str, str] = {}
    cells: dict[str, dict[str, object]] = {case.name: {} for case in cases}
    for name in (name for name in dict.fromkeys(asked) if name not in _ALWAYS_THERE):
        texts = {case.name: case.cells[name] for case in cases if name in case.cells}
        numbers, column = None if name == "site" else _as_numbers(texts), name
        while column in ours or (column != name and column in asked):
            column = f"user_{column}"
        for case, cell in (texts if numbers is None else numbers).items():
            cells[case][column] = cell
        if name != "site":
            columns.append(Column(column, "text" if numbers is None else "number", f"Your own column {name}."))
            if numbers is None and (stray := _stray_cell(texts.values())):
                as_text[column] = f"{stray!r} is not a plain number"
    return Kept(columns, cells, [name for name in filled if name not in (*asked, *_ALWAYS_THERE)], as_text)


def _asked(keep: str | Iterable[str], filled: Sequence[str]) -> list[str]:
    entries = [keep] if isinstance(keep, str) else map(str, keep)
    parts = [part for entry in entries for part in ([entry] if column_name(entry) in filled else entry.split(","))]
    names = list(filter(None, map(column_name, parts)))
    for name in names:
        if name in NEVER_COPIED:
            raise RefusedInput(f"The column {name} is never copied, as it may identify a patient; use patient_key.")
        if name not in filled:
            choices = ", ".join(name for name in filled if name not in NEVER_COPIED) or "none to keep"
            raise RefusedInput(f"The cases have no filled column {name}; they have {choices}.")
    return names


def _as_numbers(texts: dict[str, str]) -> dict[str, float] | None:
    """None unless every cell is a number or says that it is empty. As text, a negative one would get an apostrophe."""
    numbers = {case: _number(text) for case, text in texts.items() if not is_blank(text)}
    plain = {case: number for case, number in numbers.items() if number is not None}
    return plain if len(plain) == len(numbers) else None


def _stray_cell(texts: Iterable[str]) -> str | None:
    """The first that keeps a column of numbers from loading as such."""
    filled = [text for text in texts if not is_blank(text)]
    others = [text for text in filled if _number(text) is None]
    return others[0] if 0 < len(others) < len(filled) else None


def _number(text: str) -> float | None:
    try:
        number = None if _CODE.fullmatch(text) else parse_number(text, "The cell")
    except RefusedInput:
        return None
    return int(number) if number is not None and number.is_integer() else number
