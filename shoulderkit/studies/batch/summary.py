"""summary.html: what failed, how the numbers are spread, and a picture of every shoulder, the odd ones first."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.batch import ReferenceTable
from shoulderkit.report.markup import render
from shoulderkit.studies.batch.distributions import Distribution, distributions, without_sizes
from shoulderkit.studies.batch.rows import Row
from shoulderkit.tabulation.quantities import quantities
from shoulderkit.tabulation.rows import PARTIAL, Value

_RARE = 0.1  # a flag on no greater share of the shoulders marks one as odd
_LEADING_VALUES = 4  # that a card shows of a task that names no deciding ones


@dataclass(frozen=True)
class _Card:
    row: Row
    values: list[tuple[str, str]]  # labels and texts
    oddities: list[str]  # its outlying values, and its failure
    warnings: list[str]
    routine_flags: list[str]
    rare_flags: int
    missing: dict[str, list[str]]  # labels, by reason


def render_summary(
    rows: Sequence[Row], tasks: Sequence[str], references: Sequence[ReferenceTable], notes: Sequence[str]
) -> str:
    shoulders, cases = [row for row in rows if row.side], {row.job.name for row in rows}
    spreads = distributions(shoulders, tasks)
    flagged = _flagged(shoulders)
    rare_codes = {code for code in flagged if len(flagged[code]) <= _RARE * len(shoulders)}
    oddities = _oddities(spreads)
    cards = [_card(row, oddities.get(row.anchor, []), rare_codes) for row in shoulders]
    sentences = {code: without_sizes(sentence) for row in shoulders for sentence, code in row.flags.items()}
    grades = [spread for spread in spreads if spread.quantity.is_class and (spread.classes or spread.absences)]
    return render(
        "studies/batch/summary.html",
        facts={
            "Tasks": ", ".join(tasks),
            "Cases": len(cases),
            "Shoulders": len(shoulders),
            "Cases without a result": len(cases - {row.job.name for row in shoulders}),
        },
        failures=list(dict.fromkeys((row.job.name, row.failure) for row in rows if row.failure)),
        numbers=[spread for spread in spreads if spread.whole or spread.partial],
        grades=[(grade.label, _counts(grade.classes), grade.absences.total()) for grade in grades],
        absent=_absent(spreads),
        flags=[(sentences[code], code, flagged[code]) for code in sorted(flagged, key=lambda c: -len(flagged[c]))],
        references=references,
        cards=sorted(cards, key=lambda card: (-len(card.oddities), -card.rare_flags, -len(card.warnings))),
        notes=notes,
        rounded=_rounded,
    )


def _rounded(value: float) -> str:
    return f"{value:z.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def _counts(classes: Counter[str]) -> str | None:
    return ", ".join(f"{value}: {count}" for value, count in classes.most_common()) or None


def _flagged(rows: Sequence[Row]) -> dict[str, list[Row]]:
    by_code = defaultdict(list)
    for row in rows:
        for code in dict.fromkeys(row.flags.values()):
            by_code[code].append(row)
    return by_code


def _absent(spreads: Sequence[Distribution]) -> list[tuple[str, str, int]]:
    labels = defaultdict(list)
    for spread in spreads:
        for reason_and_count in spread.absences.items():
            labels[reason_and_count].append(f"{spread.label} (grade)" if spread.quantity.is_class else spread.label)
    return [("; ".join(names), reason, count) for (reason, count), names in labels.items()]


def _oddities(spreads: Sequence[Distribution]) -> Mapping[str, list[str]]:
    """By the anchor of the shoulder's card."""
    sentences = defaultdict(list)
    for spread in spreads:
        for value, row in spread.outliers:
            amount = f"{_rounded(value)} {spread.quantity.definition.unit}".strip()
            sentences[row.anchor].append(f"{spread.label} of {amount} is far from the others")
    return sentences


def _card(row: Row, oddities: list[str], rare_codes: set[str]) -> _Card:
    routine = {flag.code for task in row.tasks for flag in TASKS[task].vocabulary.flags if flag.routine}
    missing = defaultdict(list)
    for value in row.values.values():
        if value.quantity.name in row.missing and value.reason:
            missing[value.reason].append(value.quantity.definition.label)
    shown = {value.quantity.key: (task, value) for task in row.tasks for value in _leading_values(row, task)}
    return _Card(
        row,
        [(value.quantity.definition.label, _spoken(task, value)) for task, value in shown.values()],
        [*oddities, *filter(None, [row.failure])],
        [sentence for sentence, code in row.flags.items() if code not in routine],
        [sentence for sentence, code in row.flags.items() if code in routine],
        len(rare_codes.intersection(row.flags.values())),
        missing,
    )


def _leading_values(row: Row, task: str) -> list[Value]:
    words = TASKS[task].vocabulary
    names = words.deciding or list(words.numbers)[:_LEADING_VALUES]
    keys = [quantity.key for name in names for quantity in quantities(task) if quantity.name == name]
    return [row.values[key] for key in keys if key in row.values and row.values[key].content is not None]


def _spoken(task: str, value: Value) -> str:
    quantity, words = value.quantity, TASKS[task].vocabulary
    text = value.content if quantity.is_class else words.spoken(quantity.name, value.content, quantity.definition.unit)
    return f"{text}, partial" if value.status == PARTIAL else text
