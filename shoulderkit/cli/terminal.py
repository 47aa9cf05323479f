"""What the commands share: options, the progress bar and the printed summary."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import shoulderkit
from shoulderkit.pipelines import TASKS
from shoulderkit.progress import Progress, silent
from shoulderkit.report.rows import side_heading

if TYPE_CHECKING:
    from shoulderkit.result import Result

    Commands = argparse._SubParsersAction[argparse.ArgumentParser]

DEVICE_HELP = "default: auto, which is a working NVIDIA GPU, else the CPU"


def add_command(commands: Commands, name: str, summary: str, show: Callable[[Any], None]) -> argparse.ArgumentParser:
    """A command whose options are the keyword arguments of the library's function of that name."""

    def run(**options: Any) -> None:
        with progress_bar() as progress:
            outcome = getattr(shoulderkit, name)(**options, progress=progress)
        show(outcome)
        print(f"Written to {options['out']}")

    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    parser.add_argument("--device", default="auto", metavar="auto|cpu|cuda[:N]", help=DEVICE_HELP)
    return parser


def add_output(parser: argparse.ArgumentParser, default: str | None = None) -> None:
    parser.add_argument("-o", "--out", type=Path, default=default, required=default is None, help="output folder")


@contextmanager
def progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield silent
        return
    from tqdm import tqdm

    with tqdm(total=1, leave=False, bar_format="{percentage:3.0f}% |{bar:30}| {elapsed}<{remaining} {desc}") as bar:

        def show(share: float, step: str) -> None:
            bar.n = share
            bar.set_description_str(step)

        yield show


def print_result(result: Result) -> None:
    printed = TASKS[result.task].vocabulary.printed
    if result.scan is not None and result.scan.simulated:
        print("This CT is simulated.")
    for note in result.notes:
        print(note)
    for side, whole in result.shoulders.items():
        shoulder = whole.shown()
        print(side_heading(side))
        rows = {
            name: f"{printed(name, number.value, number.unit)} {number.unit}".strip()
            for name, number in shoulder.measurements.items()
        }
        for name in rows:
            rows[name] += "".join(f" ({flag})" for flag in shoulder.flags_on(name) if flag.type.routine)
        rows |= {f"{name} grade": grade.value for name, grade in shoulder.grades.items()}
        rows |= {name: f"absent: {reason}" for name, reason in shoulder.missing.items()}
        width = max([30, *map(len, rows)]) + 2
        for name, text in rows.items():
            print(f"  {name.replace('_', ' '):<{width}}{text}")
        for flag in shoulder.warnings:
            print(f"  ! {flag}")
