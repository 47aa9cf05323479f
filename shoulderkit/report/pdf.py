"""The summaries as a PDF, one page for each shoulder. summary.typ lays it out, and takes all text as data."""

import json
from dataclasses import asdict, replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from shoulderkit.report.findings import Card, Report
from shoulderkit.report.markup import css_colour, render
from shoulderkit.report.summary import DISCLAIMER, Summary, summaries
from shoulderkit.runtime.threads import one_blas_thread

_NAMED = "names-the-patient"  # a keyword of the PDF


@one_blas_thread()
def render_pdf(report: Report) -> bytes:
    import typst

    content = {
        "title": report.title,
        "disclaimer": DISCLAIMER,
        "keywords": [_NAMED] if report.patient else [],
        "pages": list(map(_page, summaries(report))),
    }
    text = json.dumps(content, ensure_ascii=False).encode(errors="replace").decode()
    # Searching the computer's fonts takes a while, and only a name in another script can need them.
    fonts = typst.Fonts(not f"{report.patient}{report.case}".isascii(), False, [_dejavu_folder()])
    template = Path(__file__).with_name("summary.typ")
    return typst.compile(template, font_paths=fonts, sys_inputs={"content": text})  # type: ignore[return-value]


def names_patient(pdf: bytes) -> bool:
    return _NAMED.encode() in pdf


def _page(summary: Summary) -> dict[str, Any]:
    return asdict(replace(summary, cards=[])) | {"cards": list(map(_picture, summary.cards))}


def _picture(card: Card) -> dict[str, Any]:
    scales = [{"colours": list(map(css_colour, scale.colours)), "ticks": scale.ticks} for scale in card.scales]
    return {"svg": render("report/figure.svg", figure=card.figure), "caption": card.figure.caption, "scales": scales}


def _dejavu_folder() -> Path:
    """Matplotlib ships that font, and takes long to import."""
    spec = find_spec("matplotlib")
    assert spec and spec.origin
    return Path(spec.origin).parent / "mpl-data" / "fonts" / "ttf"
