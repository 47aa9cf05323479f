"""The jobs behind Export: results are measured one by one into files, and then go into one report."""

import pickle
from dataclasses import replace
from pathlib import Path
from typing import Any

from shoulderkit.commands.documents import OffGrid
from shoulderkit.commands.export import export_document
from shoulderkit.commands.outputs import prepare_analysis_output, write_analysis
from shoulderkit.files import making_output, write_file
from shoulderkit.imaging.scan import Scan
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.analysis import Analysis, folder_names, refusal_sentences
from shoulderkit.progress import Progress
from shoulderkit.report.page import render_report
from shoulderkit.report.pdf import render_pdf
from shoulderkit.report.summary import plain_text
from shoulderkit.worker.inputs import load_scan
from shoulderkit.worker.jobs import measure, require_empty
from shoulderkit.worker.messages import ReportContent


def keep(path: Path, progress: Progress, **measuring: Any) -> None:
    path.write_bytes(pickle.dumps(measure(progress=progress, **measuring)))


def refusals(content: ReportContent, progress: Progress) -> list[str]:
    """Their sentences. Raises them if no task gave a result."""
    names = folder_names([part.task for part in content.parts])
    refused = {name: part.refusal for name, part in zip(names, content.parts, strict=True) if part.refusal}
    if len(refused) == len(names):
        Analysis(refusals=refused).require_result()
    return refusal_sentences(refused)


def text(content: ReportContent, progress: Progress) -> str:
    return plain_text(_analysis(content).report())


def page(content: ReportContent, path: Path, progress: Progress) -> None:
    progress(0, "Drawing the report")
    write_file(path, render_report(_analysis(content).report()))


def pdf(content: ReportContent, path: Path, progress: Progress) -> None:
    progress(0, "Drawing the summary")
    summary = render_pdf(_analysis(content).report())
    with making_output(path.parent):
        write_file(path, summary)


def folder(content: ReportContent, path: Path, progress: Progress) -> None:
    """What `shoulderkit analyze` writes."""
    require_empty(path)
    progress(0, "Writing the files")
    prepare_analysis_output(path)
    write_analysis(_analysis(content), path)


def document(content: ReportContent, progress: Progress, **options: Any) -> list[str] | None:
    """As `jobs.export_seg`, for the other formats."""
    try:
        export_document(_analysis(content).report(), progress=progress, **options)
    except OffGrid:
        return None
    return []


def _analysis(content: ReportContent) -> Analysis:
    analysis, scans = Analysis(patient=content.patient), dict[Path, Scan]()
    parts = dict(zip(folder_names([part.task for part in content.parts]), content.parts, strict=True))
    for name, part in parts.items():
        if part.result is None or part.scan is None:
            analysis.refusals[name] = part.refusal
            continue
        if part.scan.path not in scans:
            scans[part.scan.path] = load_scan(part.scan, TASKS[part.task].modality)
        result = pickle.loads(part.result.read_bytes())
        analysis.results[name] = replace(result, scan=scans[part.scan.path], case=content.case)
    analysis.require_result()
    analysis.note_dates({name: part.date for name, part in parts.items()})
    return analysis
