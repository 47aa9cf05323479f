"""A result's numbers or its summary as a DICOM file in the study of its scan."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from shoulderkit.commands.outputs import SUMMARY_PDF, is_edited, read_report
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom import Series, choose_series
from shoulderkit.imaging.dicom.archive import File
from shoulderkit.imaging.dicom.pdf_writing import write_pdf
from shoulderkit.imaging.dicom.sr_writing import write_sr
from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.imaging.radiograph.dicom import MODALITIES
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.discovery import DicomScan, radiographs_in
from shoulderkit.report.findings import RESEARCH_USE, Findings, Report
from shoulderkit.report.pdf import names_patient, render_pdf
from shoulderkit.report.structured import measurement_groups


class OffGrid(RefusedInput):
    """Nothing shows that a mask or a result is of this series."""


def stored_report(folder: Path) -> tuple[Report, bytes | None]:
    """An output folder's findings, and its summary as we wrote it, if it has one."""
    has_pdf = (folder / SUMMARY_PDF).is_file() and not is_edited(folder, SUMMARY_PDF)
    return read_report(folder), (folder / SUMMARY_PDF).read_bytes() if has_pdf else None


def of_one_side(report: Report, side: str) -> Report:
    if not (listed := report.findings_of(side)):
        raise RefusedInput(f"The result holds no {side} shoulder.")
    return replace(report, findings=[findings.only(side) for findings in listed])


def write_document(report: Report, pdf: bytes | None, format: str, sources: Sequence[File], out: Path) -> None:
    if format == "sr":
        write_sr(measurement_groups(report), sources, out)
    else:
        pdf = pdf or render_pdf(report)
        may_name = names_patient(pdf) or "case" in report.findings[0].content  # cases are often named after patients
        write_pdf(pdf, f"{report.title}. {RESEARCH_USE}.", may_name, sources, out)


def source_files(report: Report, source: Path, listed: list[Series], number: int | None, trust: bool) -> list[File]:
    """The images that were measured, the first result's first. With `trust`, the likeliest will do."""
    by_scan = {findings.scan: findings for findings in report.findings}
    asked = [series for series in listed if number in (None, series.number)]
    scans = [
        scan
        for rank, findings in enumerate(by_scan.values())
        if (scan := _measured_scan(findings, source, listed if rank else asked))
    ]
    if not scans and not trust:
        raise OffGrid(
            "No series of the source has the pixels that were measured, so the result may be another patient's; "
            "if it is this one's, say so with --resample."
        )
    scans = scans or [_likeliest_scan(report.findings[0], source, listed, number)]
    scans = [scan for scan in scans if scan.listed.patient == scans[0].listed.patient]
    return list(dict.fromkeys(file for scan in scans for file in scan.files))


def _measured_scan(findings: Findings, source: Path, listed: list[Series]) -> DicomScan | None:
    task, facts = TASKS[findings.content["task"]], findings.content.get("scan", {})

    def is_measured(scan: DicomScan) -> bool:
        with suppress(RefusedInput):  # a map beside the CT, on the same grid
            return scan.scan(task).fingerprint == facts["fingerprint"]
        return False

    if not facts.get("fingerprint"):
        return None
    alike = (scan for scan in _scans(task.modality, source, listed) if sorted(scan.shape) == sorted(facts["size"]))
    matching = list(filter(is_measured, alike))
    if len({scan.listed.study_uid for scan in matching}) > 1:
        raise RefusedInput("Several studies hold the scan that was measured; give the folder of one of them.")
    return next(iter(matching), None)


def _scans(modality: str, source: Path, listed: list[Series]) -> Iterator[DicomScan]:
    """One at a time, since each keeps its voxels."""
    if modality == RADIOGRAPH:
        yield from radiographs_in(source, [series for series in listed if series.modality in MODALITIES])
    else:
        yield from (DicomScan(source, series) for series in listed if series.modality == modality and series.stack)


def _likeliest_scan(findings: Findings, source: Path, listed: list[Series], number: int | None) -> DicomScan:
    modality = TASKS[findings.content["task"]].modality
    if modality != RADIOGRAPH:
        return DicomScan(source, choose_series(listed, modality, number)[0])
    images = list(_scans(modality, source, [series for series in listed if number in (None, series.number)]))
    if len(images) != 1:
        raise RefusedInput(f"The source holds {len(images)} radiographs; give the file of the one that was measured.")
    return images[0]
