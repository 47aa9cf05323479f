"""report.html: the summaries, each with its 3D view, and then the details. page.html lays it out."""

from concurrent.futures import ThreadPoolExecutor
from math import ceil

from shoulderkit.report.details import details
from shoulderkit.report.findings import Report
from shoulderkit.report.markup import render
from shoulderkit.report.scenes import scenes_of
from shoulderkit.report.summary import DISCLAIMER, PICTURES_IN_ROW, Summary, plain_text, summaries
from shoulderkit.result import SIMULATION
from shoulderkit.runtime.threads import one_blas_thread

# A printed summary, in lines of its table. The page is the shorter of A4 and Letter.
_PAGE_LINES, _HEADER_LINES, _PICTURE_LINES = 52, 7, 12
_LETTERS_IN_LINE = 115


@one_blas_thread()
def render_report(report: Report) -> str:
    with ThreadPoolExecutor(1) as aside:
        scenes = aside.map(lambda side: scenes_of(report.findings_of(side), side), report.sides)
        shoulders = [
            {
                "summary": summary,
                "print_zoom": _print_zoom(summary),
                "details": details(report.findings_of(summary.side), summary.side),
                "scenes": next(scenes),
            }
            for summary in summaries(report)
        ]
    return render(
        "report/page.html",
        report=report,
        shoulders=shoulders,
        text=plain_text(report),
        notes=_notes(report),
        disclaimer=DISCLAIMER,
        simulation=SIMULATION,
    )


def _print_zoom(summary: Summary) -> float:
    """What keeps a long summary on one page, which CSS alone cannot."""
    table = sum(len(block.lines) + 1.5 for block in summary.blocks)
    lines = [
        *(line for flags in summary.checks.values() for line in ("", *flags)),
        *map(" ".join, summary.remarks.values()),
    ]
    remarks = sum(len(line) // _LETTERS_IN_LINE + 1.1 for line in lines)
    pictures = _PICTURE_LINES * ceil(len(summary.cards) / PICTURES_IN_ROW)
    return round(min(1, _PAGE_LINES / (_HEADER_LINES + table + remarks + pictures)), 2)


def _notes(report: Report) -> list[str]:
    notes: list[str] = []
    models: dict[str, dict[str, str]] = {}
    for findings in report.findings:
        scan = findings.figures.result.scan if findings.figures else None
        notes += filter(None, [scan.choice if scan else None, *findings.content["notes"]])
        models |= findings.content["models"]
    for name, model in models.items():
        facts = ", ".join(f"{key} {value[:12] if key == 'sha256' else value}" for key, value in model.items())
        notes.append(f"Model {name}: {facts}.")
    return list(dict.fromkeys(notes))
