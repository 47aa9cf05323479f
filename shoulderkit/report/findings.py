"""What a report is made of: the findings of one or more tasks on one patient's scans."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from shoulderkit.report.figure import Figure
from shoulderkit.report.rows import Content, Row, rows
from shoulderkit.report.views import Figures
from shoulderkit.result import Scale
from shoulderkit.structures import SIDES, UNKNOWN_SIDES
from shoulderkit.vocabulary import Vocabulary

RESEARCH_USE = "For research use only"


@dataclass(frozen=True, eq=False)
class Card:
    """A picture, with the names of the numbers that it explains."""

    figure: Figure
    explains: Sequence[str] = ()
    scales: Sequence[Scale] = ()


@dataclass(frozen=True, eq=False)
class Findings:
    """One task's result. One that was read from its result.json has no `figures`."""

    title: str
    words: Vocabulary
    content: Content
    scan: str  # what the report calls its scan, such as "CT series 2"
    figures: Figures | None = None
    date: str = ""  # of the scan where the patient is named, else how long it lies before or after the first

    @cached_property
    def table(self) -> list[Row]:
        return rows(self.content, self.words)

    @cached_property
    def cards(self) -> dict[str, list[Card]]:
        """Each side's constructions."""
        return {side: _cards(self.figures, side) if self.figures else [] for side in self.content["shoulders"]}

    @cached_property
    def slices(self) -> dict[str, list[Figure]]:
        return {side: self.figures.slices(side) if self.figures else [] for side in self.content["shoulders"]}

    def rows_of(self, side: str) -> list[Row]:
        """Those that say something of one shoulder."""
        return [row for row in self.table if row.cells[side].is_given or row.cells[side].reason]

    def content_of(self, side: str) -> Content:
        return {**self.content, "shoulders": {side: self.content["shoulders"][side]}}

    def only(self, side: str) -> "Findings":
        return replace(self, content=self.content_of(side))


@dataclass(frozen=True, eq=False)
class Report:
    findings: Sequence[Findings]
    refusals: Sequence[str] = field(default_factory=list)  # a sentence for each task or scan that gave no result
    patient: str = ""  # name and ID, only where the user asked for them
    cohort_page: str = ""  # the address of the summary that leads to it, in a batch

    @property
    def title(self) -> str:
        return "Shoulder analysis" if self.findings[1:] or self.refusals else self.findings[0].title

    @property
    def sides(self) -> list[str]:
        return [side for side in (*SIDES, *UNKNOWN_SIDES) if self.findings_of(side)]

    @property
    def case(self) -> str:
        """Without a name, the start of the scan's fingerprint keeps two patients' pages apart."""
        content = self.findings[0].content
        code = content.get("scan", {}).get("fingerprint", "")[:4].upper()
        return content.get("case") or (f"unnamed, scan {code}" if code else "unnamed")

    def findings_of(self, side: str) -> list[Findings]:
        return [findings for findings in self.findings if side in findings.content["shoulders"]]


def _cards(figures: Figures, side: str) -> list[Card]:
    constructions = list(figures.result.constructions.get(side, {}).values())
    pictures = figures.constructions(constructions)
    cards = [
        Card(picture, shown.explains, shown.scales) for shown, picture in zip(constructions, pictures, strict=False)
    ]
    return cards + [Card(picture) for picture in pictures[len(constructions) :]]
