"""A report as the measurement groups of a DICOM structured report: one for each task and shoulder."""

from shoulderkit.imaging.dicom.sr_writing import MeasurementGroup, Observation
from shoulderkit.report.findings import Findings, Report
from shoulderkit.report.remarks import NOT_MEASURED, NOTES, SIGNS, remarks
from shoulderkit.report.rows import MOVED, Row, flags_of
from shoulderkit.report.summary import DISCLAIMER, mask_origins


def measurement_groups(report: Report) -> list[MeasurementGroup]:
    return [_group(findings, side) for side in report.sides for findings in report.findings_of(side)]


def _group(findings: Findings, side: str) -> MeasurementGroup:
    table = findings.rows_of(side)
    shoulder, said = findings.content["shoulders"][side], remarks(findings.content_of(side), findings.words, table, {})
    masks = mask_origins(findings, side)
    comments = [
        DISCLAIMER,
        *(f"Check: {flag}." for flag, _ in flags_of(shoulder)),
        *([f"Masks: {masks}"] if masks else []),
        *(f"Not measured: {line}" for line in said.get(NOT_MEASURED, ())),
        *said.get(NOTES, ()),
    ]
    observations = [
        _observation(findings, row, side) for row in table if row.cells[side].is_given and row.name != MOVED
    ]
    identifier = ", ".join(filter(None, [findings.content["task"], f"{side} side", findings.scan, findings.date]))
    return MeasurementGroup(identifier, side, observations, comments)


def _observation(findings: Findings, row: Row, side: str) -> Observation:
    entry = findings.content["shoulders"][side]["grades" if row.is_grade else "measurements"][row.name]
    cell = row.cells[side]
    comments = [f"Reads: {cell.text}", *cell.flags, *(SIGNS[sign] for sign in cell.signs)]
    return Observation(row.name, row.label, entry["value"], entry.get("unit"), comments)
