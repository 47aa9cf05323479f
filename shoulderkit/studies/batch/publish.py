"""The files that speak for the whole cohort: its tables, summary.html and the tasks' reference tables."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from shoulderkit.cases import Case
from shoulderkit.files import checksum, keep_if_edited, move, write_file
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.batch import ReferenceTable
from shoulderkit.records import write_json
from shoulderkit.studies.batch.kept import Kept
from shoulderkit.studies.batch.names import patient_keys
from shoulderkit.studies.batch.records import STATE, SUMMARY, Job, Records, Settings, digest, read_json
from shoulderkit.studies.batch.rows import COHORT_LONG_COLUMNS, WAITING, Row, cohort_columns, rows_of
from shoulderkit.tables import write_rows
from shoulderkit.tabulation.columns import Column
from shoulderkit.tabulation.methods import methods
from shoulderkit.tabulation.rows import model_version

RESULTS, LONG_RESULTS, DICTIONARY = "results.csv", "results_long.csv", "data_dictionary.csv"
METHODS = "methods.txt"
T = TypeVar("T")


class Publisher:
    """Rewrites those files when what they say has changed. One that somebody edited is moved aside, not replaced."""

    def __init__(self, settings: Settings, cases: Sequence[tuple[Job, Case]], tasks: Sequence[str], kept: Kept):
        self._settings, self._cases, self._tasks, self._kept = settings, cases, tasks, kept
        self._patients = patient_keys({job.name: case.patient for job, case in cases}, settings.out)
        self._ledger_path = settings.out / STATE / "published.json"
        self._ledger: dict[str, Any] = {"files": {}, "digest": ""} | read_json(self._ledger_path)

    def publish(self, done: Mapping[str, Records]) -> list[Row]:
        """While cases are waiting there are only the tables, and results.csv says so."""
        rows = [
            row for job, case in self._cases for row in rows_of(job, done.get(job.name), self._case_cells(job, case))
        ]
        cells, notes, out = [row.cells() for row in rows], _notes(done), self._settings.out
        pictures = [row.thumbnail for row in rows]
        state = digest(cells, pictures, notes, self._tasks, self._settings.report)
        if state == self._ledger["digest"] and all((out / name).exists() for name in self._ledger["files"]):
            return rows
        self._ledger["digest"] = ""
        for name in (SUMMARY, METHODS, *reference_files(self._tasks).values()):
            if out / name != self._settings.reference:  # the jobs may be reading that
                self._withdraw(name)
        self._write_tables(rows)
        if all(row.status != WAITING for row in rows):
            from shoulderkit.studies.batch.summary import render_summary

            references = [self._reference(*item, done) for item in reference_files(self._tasks).items()]
            page = render_summary(rows, self._tasks, list(filter(None, references)), notes)
            self._write(SUMMARY, lambda path: write_file(path, page))
            if paragraph := cohort_methods(done):
                self._write(METHODS, lambda path: write_file(path, paragraph))
            files = {name: checksums for name, checksums in self._ledger["files"].items() if (out / name).exists()}
            self._ledger |= {"digest": state, "files": files}
            write_json(self._ledger_path, self._ledger)
        return rows

    def columns(self, rows: Sequence[Row]) -> list[Column]:
        return cohort_columns(self._tasks, self._kept.columns, rows)

    def _case_cells(self, job: Job, case: Case) -> dict[str, object]:
        return {"patient_key": self._patients[job.name], **self._kept.cells[case.name]}

    def _write_tables(self, rows: Sequence[Row]) -> None:
        tables = {
            RESULTS: (self.columns(rows), [row.cells() for row in rows]),
            LONG_RESULTS: (COHORT_LONG_COLUMNS, [long_row for row in rows for long_row in row.long_rows()]),
        }
        dictionary = []
        for name, (columns, cells) in tables.items():
            self._write(name, partial(write_rows, rows=cells, columns=[column.column for column in columns]))
            dictionary += [{"table": name, **vars(column)} for column in columns]
        self._write(DICTIONARY, partial(write_rows, rows=dictionary))

    def _reference(self, task: str, name: str, done: Mapping[str, Records]) -> ReferenceTable | None:
        results: dict[str, list[tuple[Case, dict[str, Any]]]] = {}
        for job, case in self._cases:
            if result := done[job.name][task].result:
                results.setdefault(self._patients[job.name], []).append((case, result))
        # The table that this run compared with stays as it is; its successor is only shown.
        name = f"{STATE}/{name}" if self._settings.reference == self._settings.out / name else name
        return self._write(name, lambda path: TASKS[task].batch.write_reference(path, list(results.values())))

    def _write(self, name: str, write: Callable[[Path], T]) -> T:
        path = self._settings.out / name
        draft = self._settings.out / STATE / f"draft-{path.name}"
        draft.unlink(missing_ok=True)
        outcome = write(draft)
        if draft.exists():
            self._save_edits(name)
            # Both checksums are ours until the file is in place, so a kill in between is not taken for an edit.
            self._ledger["files"][name] = [*self._ledger["files"].get(name, [])[-1:], checksum(draft)]
            write_json(self._ledger_path, self._ledger)
            move(draft, path)
        return outcome

    def _withdraw(self, name: str) -> None:
        self._save_edits(name)
        (self._settings.out / name).unlink(missing_ok=True)
        self._ledger["files"].pop(name, None)

    def _save_edits(self, name: str) -> None:
        keep_if_edited(self._settings.out / name, self._ledger["files"].get(name, []))


def reference_files(tasks: Sequence[str]) -> dict[str, str]:
    """By task, the name of the table of normal values that it writes."""
    return {task: name for task in tasks if (name := TASKS[task].batch.reference_file)}


def cohort_methods(done: Mapping[str, Records]) -> str:
    """Empty if there is no result."""
    return methods(results) if (results := _results(done)) else ""


def _results(done: Mapping[str, Records]) -> list[dict[str, Any]]:
    return [record.result for records in done.values() for record in records.values() if record.result]


def _notes(done: Mapping[str, Records]) -> list[str]:
    """The models, and what every result of a task says, such as the evidence behind its model."""
    results = _results(done)
    models = {
        f"Model {name}: version {model_version(model)}."
        for result in results
        for name, model in result["models"].items()
    }
    by_task: dict[str, list[set[str]]] = {}
    for result in results:
        by_task.setdefault(result["task"], []).append(set(result["notes"]))
    shared = {note for notes in by_task.values() for note in set.intersection(*notes)}
    return ["Both shoulders of a patient count in the distributions.", *sorted(shared), *sorted(models)]
