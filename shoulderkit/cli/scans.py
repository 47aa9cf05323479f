"""The commands that take one scan to one result."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from shoulderkit.cli.terminal import add_command, add_output, print_result
from shoulderkit.pipelines import TASKS

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands


def add_commands(commands: Commands) -> None:
    demo = add_command(commands, "demo", "Segment a simulated CT; needs no input.", print_result)
    add_output(demo, default="demo")
    _add_result_options(demo)

    for task in TASKS.values():
        parser = add_command(commands, task.name, task.summary, print_result)
        scan, count = task.scan, None if task.needs_scan else "?"
        parser.add_argument(scan.name, type=Path, nargs=count, metavar=scan.metavar, help=scan.help)
        for option in task.options:
            name = f"--{option.name.replace('_', '-')}"
            parser.add_argument(name, type=option.type, metavar=option.metavar, help=option.help)
        parser.add_argument("--checked", action="store_true", help="you have checked the mask's outlines on this scan")
        add_output(parser)
        parser.add_argument(
            "--series", type=int, metavar="N", help="DICOM series number; default: the best, or all of an MRI"
        )
        parser.add_argument("--case", metavar="NAME", help="a name to show in the result and the report")
        _add_result_options(parser)


def _add_result_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--side", type=str.lower, choices=["left", "right"], help="only this shoulder; default: every one in view"
    )
    parser.add_argument("--model", type=Path, metavar="DIR", help="a model folder to use instead of the shipped one")
    parser.add_argument(
        "--no-report", dest="report", action="store_false", help="leave out report.html and the summaries"
    )
