"""The command that takes a cohort to a table."""

from __future__ import annotations

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

from shoulderkit.cli.terminal import add_command, add_output
from shoulderkit.pipelines import TASKS

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands
    from shoulderkit.studies.batch import Outcome

_FAILURES_SHOWN = 10


def add_commands(commands: Commands) -> None:
    parser = add_command(commands, "batch", "Run tasks on a whole cohort, and tabulate the results.", _print_outcome)
    add = parser.add_argument
    add("tasks", metavar="TASK[,TASK...]", help=", ".join(TASKS))
    add("cases", type=Path, metavar="CASES", help="a folder of scans, a table of cases, or a labelling project")
    add_output(parser)
    add("--side", type=str.lower, choices=["left", "right"], help="for cases that give none; default: all in view")
    add("--series", type=int, metavar="N", help="DICOM series number, for cases that give none")
    add("--checked", action="store_true", help="a person has checked the outlines of the table's masks")
    add("--model", type=Path, action="append", metavar="DIR", help="use instead of a shipped model; may be repeated")
    add("--reference", type=Path, metavar="TABLE", help="muscle volumes by sex and age to compare with")
    add("--keep", action="append", default=[], metavar="COLUMN[,...]", help="your table's columns to copy to results")
    add("--no-report", dest="report", action="store_false", help="leave out each case's report.html")
    add("--codes", action="store_true", help="replace the cases' names with random codes")
    add("--key", type=Path, metavar="CSV", help="the codes' table, which batches may share; default: OUT-key.csv")
    add("--jobs", type=int, metavar="N", help="cases at once; default: 2, or 1 with under 5 GB free")
    add("--scheduler", metavar="ADDRESS", help="run on the workers of this Dask scheduler")
    add("--timeout", type=float, default=30, metavar="MINUTES", help="for one case; default: 30")


def _print_outcome(outcome: Outcome) -> None:
    cases = {row["case"] for row in outcome.rows}
    statuses = ", ".join(f"{count} {status}" for status, count in Counter(r["status"] for r in outcome.rows).items())
    print(f"Cases: {len(cases)}, of which {len(cases) - len(outcome.worked_on)} needed no work. Rows: {statuses}.")
    failures = {row["case"]: row["failure"] for row in outcome.rows if row["failure"]}
    for case, failure in list(failures.items())[:_FAILURES_SHOWN]:
        print(f"  ! {case!r}: {failure}")
    if len(failures) > _FAILURES_SHOWN:
        print(f"  and {len(failures) - _FAILURES_SHOWN} more; see results.csv")
    if outcome.left_out:
        hint = "--keep copies any but patient, scan and mask"
        print(f"Your columns that results.csv leaves out: {', '.join(outcome.left_out)} ({hint}).")
    for column, cause in outcome.as_text.items():
        print(f"Your column {column} was copied as text, since {cause}.")
    if outcome.key:
        print(f"The key to the codes is {outcome.key}; keep it, and do not send it with the results.")
