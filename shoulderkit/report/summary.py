"""The one page for each shoulder that a report opens on. The HTML, the PDF and the plain text all show this."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from shoulderkit import __version__
from shoulderkit.report.findings import RESEARCH_USE, Card, Findings, Report
from shoulderkit.report.remarks import CHECK, FOOTNOTES, NOT_MEASURED, SIMULATED, origins, remarks
from shoulderkit.report.rows import MOVED, Row, letters, side_heading, upper_first
from shoulderkit.structures import UNKNOWN_SIDES, split_name

DISCLAIMER = f"{RESEARCH_USE}: shoulderkit {__version__} is research software, not a medical device."
PICTURES_IN_ROW = 4
_PLANES = 3
_LONGEST_CLASS = 20  # letters
_LONG_TABLE = 26  # rows, which leave room for only one row of pictures


@dataclass(frozen=True)
class Line:
    label: str
    text: str
    marks: str
    other: str  # the other shoulder's
    difference: str
    is_long: bool  # such as a list of implants. It fills its row, so the other shoulder's is not misread as this one's.


@dataclass(frozen=True)
class Block:
    title: str
    other_side: str  # empty unless it was measured too
    lines: list[Line]


@dataclass(frozen=True)
class Summary:
    side: str
    heading: str
    running_head: str  # for each printed page
    facts: dict[str, str]
    banner: str
    blocks: list[Block]
    checks: dict[str, list[str]]  # the flags, under a heading for each scan
    remarks: dict[str, list[str]]
    cards: list[Card]


def summaries(report: Report) -> list[Summary]:
    return [_summary(report, side) for side in report.sides]


def plain_text(report: Report) -> str:
    """To paste into a chart."""
    paragraphs = []
    for summary in summaries(report):
        facts = [f"{name}: {value}" for name, value in summary.facts.items()]
        paragraphs.append([summary.heading.upper(), *facts, *filter(None, [summary.banner])])
        paragraphs += [[block.title, *(_line_text(line, block) for line in block.lines)] for block in summary.blocks]
        paragraphs += [[f"{heading}:", *lines] for heading, lines in (summary.checks | summary.remarks).items()]
    return "\n\n".join("\n".join(lines) for lines in [*paragraphs, [DISCLAIMER]]) + "\n"


def mask_origins(findings: Findings, side: str) -> str:
    segments = findings.content.get("segments", {})
    sides = {name: split_name(name)[1] for name in segments}
    return origins((name, segment["origin"]) for name, segment in segments.items() if sides[name] in (side, None))


def _line_text(line: Line, block: Block) -> str:
    other = f" ({block.other_side} side: {line.other}; difference {line.difference})" if line.difference else ""
    return f"{line.label}: {line.text} {line.marks}".rstrip() + other


def _summary(report: Report, side: str) -> Summary:
    tables = _tables(report.findings_of(side), side)
    marks = letters(replace(row, cells={side: row.cells[side]}) for table in tables.values() for row in table)
    scans = dict.fromkeys(", ".join(filter(None, [findings.scan, findings.date])) for findings in tables)
    facts = {"Patient": report.patient, "Case": report.case, "From": upper_first("; ".join(scans))}
    is_simulated = any(findings.content.get("scan", {}).get("simulated") for findings in tables)
    has_several_scans = len(scans) > 1
    return Summary(
        side,
        side_heading(side),
        " · ".join(filter(None, [side_heading(side), report.patient, f"Case: {report.case}"])),
        {name: value for name, value in facts.items() if value},
        SIMULATED if is_simulated else "",
        [_block(findings, table, side, marks, has_several_scans) for findings, table in tables.items() if table],
        _checks(tables, side, marks, has_several_scans),
        _remarks(report, tables, side, marks, has_several_scans),
        _cards(tables, side, has_several_scans),
    )


def _tables(listed: Sequence[Findings], side: str) -> dict[Findings, list[Row]]:
    """The deciding rows of each task. Of a scan that has none, all rows."""
    tables: dict[Findings, list[Row]] = {}
    shown: set[tuple[str, ...]] = set()  # a plan repeats some numbers of the joint
    for findings in listed:
        rows = {
            (findings.scan, row.label, row.cells[side].text): row for row in findings.rows_of(side) if row.is_deciding
        }
        tables[findings] = [row for key, row in rows.items() if key not in shown or row.name == MOVED]
        shown.update(rows)
    decided = {findings.scan for findings, table in tables.items() if any(row.name != MOVED for row in table)}
    return {
        findings: table if findings.scan in decided else findings.rows_of(side) for findings, table in tables.items()
    }


def _block(findings: Findings, table: list[Row], side: str, marks: Mapping[str, str], name_scan: bool) -> Block:
    other = next((name for name in findings.content["shoulders"] if name != side), "")
    lines = []
    for row in table:
        cell, is_long = row.cells[side], row.is_grade and any(len(c.text) > _LONGEST_CLASS for c in row.cells.values())
        of_other = row.cells[other].text if other else ""
        lines.append(Line(row.label, cell.text, cell.marks(marks), of_other, row.difference, is_long))
    title = f"{findings.title} ({findings.scan})" if name_scan else findings.title
    return Block(title, "other" if other in UNKNOWN_SIDES else other, lines)


def _checks(
    tables: Mapping[Findings, list[Row]], side: str, marks: Mapping[str, str], name_scans: bool
) -> dict[str, list[str]]:
    """What several tasks say of one scan is said once."""
    checks = defaultdict[str, set[str]](set)
    for findings, table in tables.items():
        flags = remarks(findings.content_of(side), findings.words, table, marks).get(CHECK, ())
        checks[f"{CHECK} ({findings.scan})" if name_scans else CHECK].update(flags)
    return {heading: sorted(flags, key=str.lower) for heading, flags in checks.items() if flags}


def _remarks(
    report: Report, tables: Mapping[Findings, list[Row]], side: str, marks: Mapping[str, str], name_scans: bool
) -> dict[str, list[str]]:
    sections: dict[str, list[str]] = {FOOTNOTES: [], NOT_MEASURED: []}
    masks: dict[str, str] = {}
    for findings, table in tables.items():
        said = remarks(findings.content_of(side), findings.words, table, marks)
        source = f" ({findings.scan})" if name_scans else ""
        sections[FOOTNOTES] += said.get(FOOTNOTES, ())
        sections[NOT_MEASURED] += [f"{line.removesuffix('.')}{source}." for line in said.get(NOT_MEASURED, ())]
        # The later tasks of a scan have the earlier ones' masks too.
        masks[source] = max(masks.get(source, ""), mask_origins(findings, side), key=len)
    if any(findings.content["shoulders"].keys() != {side} for findings in tables):
        sections[FOOTNOTES].append("The other shoulder's flags are given with its own findings.")
    sections["Not analysed"] = list(report.refusals)
    sections["Masks"] = [f"{listed.removesuffix('.')}{source}." for source, listed in masks.items() if listed]
    return {heading: list(dict.fromkeys(lines)) for heading, lines in sections.items() if lines}


def _cards(tables: Mapping[Findings, list[Row]], side: str, name_scans: bool) -> list[Card]:
    """If they are too many, each task keeps its first ones, in proportion."""
    shown: list[tuple[float, Card]] = []
    for findings, table in tables.items():
        cards = _explaining(findings, [row for row in table if row.cells[side].is_given], side)
        if not (cards or shown) and (table or len(tables) == 1):
            cards = [Card(figure) for figure in findings.slices[side][:_PLANES]]
        for rank, card in enumerate(cards):
            caption = f"{upper_first(findings.scan)}: {card.figure.caption}" if name_scans else card.figure.caption
            shown.append((rank / len(cards), replace(card, figure=replace(card.figure, caption=caption))))
    room = PICTURES_IN_ROW * (1 if sum(map(len, tables.values())) > _LONG_TABLE else 2)
    kept = sorted(shown, key=lambda ranked: ranked[0])[:room]
    return [card for rank, card in shown if (rank, card) in kept]


def _explaining(findings: Findings, table: Sequence[Row], side: str) -> list[Card]:
    """The first picture of each row."""
    firsts = (next((card for card in findings.cards[side] if row.name in card.explains), None) for row in table)
    return list(dict.fromkeys(filter(None, firsts)))
