"""The command that takes a patient's CD to one report."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from shoulderkit.cli.terminal import add_command, add_output
from shoulderkit.pipelines import TASKS

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands
    from shoulderkit.pipelines.analysis import Analysis


def add_commands(commands: Commands) -> None:
    summary = "Run every task that a patient's CD, zip or file supports, and write one report."
    parser = add_command(commands, "analyze", summary, _print_findings)
    add = parser.add_argument
    add("source", type=Path, metavar="INPUT", help="a DICOM folder or zip, or any one scan or radiograph")
    add_output(parser)
    add("--tasks", metavar="TASK[,TASK...]", help=f"only those of {', '.join(TASKS)}")
    add("--implant", type=str.lower, choices=["anatomic", "reverse"], help="also plan such a prosthesis")
    add(
        "--mask",
        type=Path,
        metavar="M",
        help="the CT's masks, or else the first scan's; muscles that it lacks are predicted",
    )
    add("--checked", action="store_true", help="you have checked the mask's outlines on this scan")
    add("--side", type=str.lower, choices=["left", "right"], help="only this shoulder; default: every one in view")
    add("--series", type=int, action="append", metavar="N", help="DICOM series number; repeat it to analyse several")
    add("--case", metavar="NAME", help="a name to show in the results and the report")
    add("--name-patient", action="store_true", help="put the patient's name and ID and the scans' dates in the report")
    add("--no-report", dest="report", action="store_false", help="leave out report.html and the summaries")


def _print_findings(analysis: Analysis) -> None:
    """Never with the patient's name, since a terminal's output ends up in logs."""
    from shoulderkit.pipelines.analysis import report_of
    from shoulderkit.report.summary import plain_text

    contents = {name: result.to_json() for name, result in analysis.results.items()}
    print(plain_text(report_of(contents, analysis.refusals, dates=analysis.intervals)))
