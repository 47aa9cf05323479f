"""What follows a report's summaries: every number of one task and shoulder, with its picture and its method."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from shoulderkit.imaging.radiograph import Radiograph
from shoulderkit.report.curves import Plot
from shoulderkit.report.findings import Card, Findings
from shoulderkit.report.remarks import NOT_MEASURED, legend, remarks
from shoulderkit.report.rows import Row, grouped
from shoulderkit.result import Result
from shoulderkit.structures import colour_of


@dataclass
class Group:
    """The numbers under one heading."""

    cards: list[tuple[Card, list[Row]]] = field(default_factory=list)
    others: list[Row] = field(default_factory=list)  # which have no picture


def details(listed: Sequence[Findings], side: str) -> list[dict[str, Any]]:
    """For the macro `task` of details.html. Slices that several tasks have are shown with the last."""
    parts, shown = [_task(findings, side) for findings in listed], set[bytes]()
    for part in reversed(parts):
        part["slices"] = [figure for figure in part["slices"] if figure.jpeg not in shown]
        shown.update(figure.jpeg for figure in part["slices"])
    return parts


def _task(findings: Findings, side: str) -> dict[str, Any]:
    assert findings.figures
    figures, words, table = findings.figures, findings.words, findings.rows_of(side)
    shoulder = figures.result.shoulders[side].shown()
    warnings: list[str] = list(shoulder.warnings)
    if shoulder.manual:
        warnings.append(f"placed by hand: {', '.join(words.label(name).lower() for name in shoulder.manual)}")
    said = remarks(findings.content_of(side), words, table, {})
    groups, unexplaining = _groups(findings, side)
    return {
        "title": findings.title,
        "facts": _facts(findings.scan, figures.result),
        "side": side,
        "words": words,
        "shoulder": shoulder,
        "legend": {name: colour_of(name) for name in figures.legend(side)},
        "warnings": warnings,
        "groups": groups,
        "cards": unexplaining,
        "footnotes": legend(table, [side]),
        "absences": said.get(NOT_MEASURED, []),
        "slices": findings.slices[side],
        "plots": [Plot(curve) for curve in figures.result.curves.get(side, ())],
        "surfaces": figures.surfaces(side),
        "features": [(tag, f"{value:.4g}") for tag, value in shoulder.features.items()],
    }


def _groups(findings: Findings, side: str) -> tuple[dict[str, Group], list[Card]]:
    """A picture goes with all its numbers into the group of its first. Those that explain no number are left over."""
    numbers = {row.name: row for row in findings.table if not row.is_grade and row.cells[side].is_given}
    groups = {heading: Group() for heading in grouped(numbers.values(), findings.words)}
    unexplaining = []
    for card in findings.cards[side]:
        if explained := [numbers[name] for name in card.explains if name in numbers]:
            groups[explained[0].group].cards.append((card, explained))
        else:
            unexplaining.append(card)
    pictured = {name for card in findings.cards[side] for name in card.explains}
    for row in numbers.values():
        if row.name not in pictured:
            groups[row.group].others.append(row)
    return {heading: group for heading, group in groups.items() if group.cards or group.others}, unexplaining


def _facts(name: str, result: Result) -> str:
    if result.scan is None:
        return name
    grid = result.scan.volume.grid
    axes = 2 if grid.shape[0] == 1 else 3
    size = " × ".join(str(n) for n in grid.shape[::-1][:axes])
    steps = " × ".join(f"{step:.3g}" for step in grid.spacing[::-1][:axes]) + " mm"
    if axes == 3:
        return f"{name}: {size} voxels of {steps}"
    calibration = result.scan.calibration if isinstance(result.scan, Radiograph) else None
    return f"{name}: {size} pixels" + (f" of {steps} at the {calibration}" if calibration else "")
