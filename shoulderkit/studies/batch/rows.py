"""The cohort's results, one row for each shoulder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.acquisition import Acquisition
from shoulderkit.report.rows import side_heading
from shoulderkit.structures import SIDES, UNKNOWN_SIDES
from shoulderkit.studies.batch.records import Job, Records, digest
from shoulderkit.tabulation.columns import CASE, LONG_COLUMNS, ORIGIN, SIDE, Column, further_columns, result_columns
from shoulderkit.tabulation.rows import FAILED, OK, PARTIAL, ShoulderRow, by_name

WAITING = "waiting"
_PATIENT_KEY = Column("patient_key", "category", "A random pseudonym that a patient's rows share, for mixed models.")
FIRST_COLUMNS = (
    CASE,
    SIDE,
    Column("status", "category", "ok; partial, if some tasks failed; failed; waiting, until its turn."),
    Column("age", "number", "From the table of cases.", "years"),
    Column("sex", "category", "f or m, from the table of cases."),
    Column("site", "category", "From the table of cases."),
    Column("mask", "text", "Where the mask is from: predicted, given, or edited in a task's folder."),
    ORIGIN,
    _PATIENT_KEY,
)
LAST_COLUMNS = (
    Column("failure", "text", "Why a task failed."),
    Column("folder", "text", "The case's folder in the output."),
)
COHORT_LONG_COLUMNS = (*LONG_COLUMNS, _PATIENT_KEY)


@dataclass(kw_only=True)
class Row(ShoulderRow):
    """A shoulder, or a case that gave none."""

    job: Job
    case_cells: Mapping[str, Any]  # its patient's key, and what is copied from the table of cases
    asked: list[str] = field(default_factory=list)  # the tasks for its kind of image
    failures: dict[str, str] = field(default_factory=dict)  # by task
    thumbnail: str | None = None

    @property
    def status(self) -> str:
        if self.tasks:
            return PARTIAL if self.failures else OK
        return FAILED if self.asked else WAITING

    @property
    def failure(self) -> str:
        return by_name(self.failures, len(self.asked))

    @property
    def title(self) -> str:
        return f"{self.case}, {side_heading(self.side).lower() if self.side in UNKNOWN_SIDES else self.side}"

    @property
    def anchor(self) -> str:
        """The ID of its card in the summary."""
        return f"shoulder-{digest(self.case, self.side, self.image)[:10]}"

    def cells(self) -> dict[str, Any]:
        job = self.job
        sources = {step.task: step.mask_source for step in job.steps if step.task in self.asked}
        return {
            **super().cells(),
            "status": self.status,
            "age": job.age,
            "sex": job.sex,
            "site": None,
            "mask": by_name(sources, len(sources)) if self.tasks else None,
            "failure": self.failure,
            "folder": job.folder,
            **self.case_cells,
        }

    def long_rows(self) -> list[dict[str, Any]]:
        return [row | {"patient_key": self.case_cells.get("patient_key")} for row in super().long_rows()]


def rows_of(job: Job, records: Records | None, case_cells: Mapping[str, Any]) -> list[Row]:
    if records is None:
        return [Row(job.name, None, None, job=job, case_cells=case_cells)]
    records = {task: record for task, record in records.items() if not record.other_kind} or records
    # A CT's numbers and a radiograph's have the same names, so they never share a row.
    by_image: dict[str | None, Records] = {}
    for task, record in records.items():
        by_image.setdefault(None if record.other_kind else TASKS[task].image, {})[task] = record
    return [
        _filled(Row(job.name, side, image, job=job, case_cells=case_cells, asked=list(of_image)), of_image)
        for image, of_image in by_image.items()
        for side in _sides(of_image)
    ]


def _sides(records: Records) -> list[str | None]:
    measured = {side for record in records.values() if record.result for side in record.result["shoulders"]}
    return [side for side in (*SIDES, *UNKNOWN_SIDES) if side in measured] or [None]


def _filled(row: Row, records: Records) -> Row:
    for task, record in records.items():
        if row.side and record.result and row.side in record.result["shoulders"]:
            row.add(record.result, record.acquisitions.get(row.side, Acquisition()))
            row.thumbnail = record.thumbnails.get(row.side, row.thumbnail)
        else:
            row.failures[task] = record.failure or "This shoulder is not in its result."
            row.add_failure(task, row.failures[task])
    return row


def cohort_columns(tasks: Sequence[str], kept: Sequence[Column] = (), rows: Sequence[Row] = ()) -> list[Column]:
    return [*FIRST_COLUMNS, *kept, *result_columns(tasks), *LAST_COLUMNS, *further_columns(tasks, rows)]
