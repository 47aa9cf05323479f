"""A batch from start to end."""

import time
from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from shoulderkit import __version__
from shoulderkit.arguments import type_checked
from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines import TASKS
from shoulderkit.progress import Progress, silent
from shoulderkit.runtime.devices import check_device
from shoulderkit.studies.annotate.project import ProjectCase
from shoulderkit.studies.batch.cohort import read_cohort
from shoulderkit.studies.batch.kept import keep_columns
from shoulderkit.studies.batch.names import name_cases
from shoulderkit.studies.batch.plan import check_cases, choose_models, choose_tasks, is_there, plan_job
from shoulderkit.studies.batch.processes import Crashed
from shoulderkit.studies.batch.publish import (
    DICTIONARY,
    LONG_RESULTS,
    RESULTS,
    Publisher,
    cohort_methods,
    reference_files,
)
from shoulderkit.studies.batch.records import STATE, Job, Record, Records, Settings, current_record, give_up
from shoulderkit.studies.batch.workers import check_workers, run_jobs
from shoulderkit.studies.storage import holding
from shoulderkit.tabulation.columns import in_order

_PUBLISH_SECONDS = 60


@dataclass(frozen=True)
class Outcome:
    rows: list[dict[str, Any]]  # of results.csv
    worked_on: list[str]  # the cases that were not up to date
    key: Path | None  # with `codes`
    columns: list[str]  # of results.csv, in its order; a row has no entry for a value that is absent
    left_out: list[str]  # the columns of the table of cases that results.csv does not copy
    as_text: dict[str, str]  # the kept columns that mix numbers with other cells, each with the first such cell
    methods: str  # a paragraph for a paper


@type_checked
def batch(
    tasks: str | Iterable[str],
    cases: Path | str,
    out: Path | str,
    *,
    side: str | None = None,
    series: int | None = None,
    checked: bool = False,
    device: str = "auto",
    model: Path | str | Iterable[Path | str] | None = None,
    reference: Path | str | None = None,
    keep: str | Iterable[str] = (),
    report: bool = True,
    codes: bool = False,
    key: Path | str | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    timeout: float = 30,
    progress: Progress = silent,
) -> Outcome:
    """Run the tasks on every case of a folder or table that is not up to date in `out`, and tabulate them all.

    `side`, `series` and `checked` are for the cases that lack that cell; `checked` says that a person has checked the
    table's masks. `keep` names the table's own columns to copy. `timeout` is the minutes that one case may take.

    The outcome has the `rows` and `columns` of results.csv, the `methods` paragraph, your columns that were `left_out`,
    and those that were copied `as_text`.

    Example:
        outcome = shoulderkit.batch("xray", "radiographs.csv", "out", keep=["bmi"])
        table = pandas.DataFrame(outcome.rows, columns=outcome.columns)
    """
    tasks, cases, out = choose_tasks(tasks), _absolute(cases), Path(out).resolve()
    codes, key = codes or key is not None, Path(key or f"{out}-key.csv").resolve()
    _check_places(cases, out, key if codes else None, tasks)
    if not timeout > 0:
        raise RefusedInput("The timeout is a number of minutes above 0.")
    check_workers(jobs, scheduler)
    if device != "auto" and not scheduler:
        check_device(device)
    norms = _absolute(reference) if reference else None
    if norms:
        for task in tasks:
            TASKS[task].batch.check_reference(norms)
    folders = [model] if isinstance(model, Path | str) else model or []
    replacements, models = choose_models(tasks, [Path(folder).resolve() for folder in folders])
    settings = Settings(out, __version__, replacements, norms, device, report, timeout)
    cohort = read_cohort(cases, out)
    kept = keep_columns(cohort, keep, codes)
    cohort = _with_defaults(cohort, side, series, checked)
    check_cases(cohort, tasks, out)

    with holding(out / STATE / "lock", "Another batch is writing to this output folder."):
        names = name_cases([case.name for case in cohort], out, key if codes else None)
        planned: list[tuple[Job, Case]] = []
        for case, (name, folder) in zip(cohort, names, strict=True):
            progress(0, "Looking for changes")
            planned.append((plan_job(case, name, folder, tasks, settings, models), case))
        if codes:  # the order of the names would give them away
            planned.sort(key=lambda pair: pair[0].name)
        publisher = Publisher(settings, planned, tasks, kept)
        done = {job.name: records for job, _ in planned if (records := _settled(job))}
        if todo := [job for job, _ in planned if job.name not in done]:
            _work(todo, done, publisher, jobs, scheduler, progress)
        progress(1, "Writing the summary")
        try:
            rows = publisher.publish(done)
        except PermissionError as error:
            cause = f"{RESULTS}, another table or the summary cannot be replaced"
            raise RefusedInput(f"The cases are done, but {cause}; close it and run the same command.") from error
    columns = [column.column for column in publisher.columns(rows)]
    left_out = [] if cases.is_dir() else kept.left_out
    cells = [in_order(row.cells(), columns) for row in rows]
    worked_on = [job.name for job in todo]
    return Outcome(cells, worked_on, key if codes else None, columns, left_out, kept.as_text, cohort_methods(done))


def _check_places(cases: Path, out: Path, key: Path | None, tasks: Sequence[str]) -> None:
    if key and (key.is_relative_to(out) or key.suffix.lower() != ".csv"):
        raise RefusedInput("The key is a .csv file outside the output folder, which must hold no name.")
    if cases in (out / name for name in (RESULTS, LONG_RESULTS, DICTIONARY, *reference_files(tasks).values())):
        raise RefusedInput(f"The table of cases is in the place of the batch's own {cases.name}; rename it.")


def _with_defaults(cohort: Sequence[Case], side: str | None, series: int | None, checked: bool) -> list[Case]:
    if checked and all(isinstance(case, ProjectCase) or "mask" not in case.cells for case in cohort):
        raise RefusedInput("--checked is for the masks of a table; in a labelling project, confirm each case.")
    choices = {"side": side, "series": series, "checked": checked or None}
    defaults = {column: str(value) for column, value in choices.items() if value is not None}
    return [replace(case, cells={**defaults, **case.cells}) for case in cohort]


def _absolute(path: Path | str) -> Path:
    """A link to a table stays where it is, since the table's paths start from there."""
    path = Path(path)
    return path.resolve() if path.is_dir() else path.absolute().parent.resolve() / path.name


def _settled(job: Job) -> Records | None:
    """A case's records, if they need no work. A drive that is away fails its cases' rows, and costs no file."""
    records = {}
    for step in job.steps:
        if absent := [kind for kind, path in (("scan", job.scan), ("mask", step.mask)) if path and not is_there(path)]:
            records[step.task] = Record(failure=f"The {absent[0]} does not exist: there is no such file or folder.")
        elif record := current_record(job, step):
            records[step.task] = record
        else:
            return None
    return records


def _work(
    todo: Sequence[Job],
    done: dict[str, Records],
    publisher: Publisher,
    jobs: int | None,
    scheduler: str | None,
    progress: Progress,
) -> None:
    """Run the jobs, and add their records to `done`."""
    kept, published = len(done), -float("inf")
    try:
        with closing(run_jobs(todo, jobs, scheduler)) as endings:
            for ending in endings:
                if ending:
                    job, answer = ending
                    done[job.name] = _after_crash(job, answer) if isinstance(answer, Crashed) else answer
                if time.monotonic() > published + _PUBLISH_SECONDS:
                    with suppress(PermissionError):  # open in Excel
                        publisher.publish(done)
                    published = time.monotonic()
                progress((len(done) - kept) / len(todo), f"{len(done)} of {kept + len(todo)} cases")
    except BaseException:
        with suppress(OSError):
            publisher.publish(done)
        raise


def _after_crash(job: Job, crash: Crashed) -> Records:
    """The tasks that were finished before the crash keep their results."""
    return {step.task: current_record(job, step) or give_up(job, step, str(crash)) for step in job.steps}
