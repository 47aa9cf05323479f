"""Commands made of steps, where `shoulderkit study pack` calls `shoulderkit.study.pack`."""

from __future__ import annotations

import argparse
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoulderkit.cli.terminal import DEVICE_HELP, progress_bar

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands
    from shoulderkit.studies.coordination import Status


class Steps:
    def __init__(self, commands: Commands, group: str, summary: str) -> None:
        self._group = group
        parser = commands.add_parser(group, help=summary, description=summary)
        self._steps = parser.add_subparsers(title="steps", metavar="STEP", required=True)

    def add(
        self,
        name: str,
        summary: str,
        show: Callable[[Any], None] | None = None,
        folder: bool = True,
        device: bool = False,
    ) -> argparse.ArgumentParser:
        """Its options are the function's keyword arguments, whose defaults hold for those left out."""

        def run(**options: Any) -> None:
            step = getattr(import_module(f"shoulderkit.studies.{self._group}"), name.replace("-", "_"))
            with progress_bar() as progress:
                outcome = step(**options, progress=progress)
            (show or _print_notes)(outcome)
            if "out" in options:
                print(f"Written to {options['out']}")

        parser = self._steps.add_parser(name, help=summary, description=summary, argument_default=argparse.SUPPRESS)
        parser.set_defaults(run=run)
        if folder:
            parser.add_argument(self._group, type=Path, metavar=self._group.upper(), help="the folder that create made")
        if device:
            parser.add_argument("--device", metavar="auto|cpu|cuda[:N]", help=DEVICE_HELP)
        return parser

    def add_exchange(self) -> None:
        """The steps that take answers in and show them."""
        collect = self.add("collect", "Take in the files of answers that came back.", print_people)
        collect.add_argument("files", type=Path, nargs="+", metavar="FILE", help="files, or folders of them")
        self.add("status", "Show each case, and who has finished.", print_status)


def listed(text: str) -> list[str]:
    return [part.strip() for part in text.split(",") if part.strip()]


def print_status(status: Status) -> None:
    _print_table(status.cases)
    print_people(status)


def print_people(status: Status) -> None:
    _print_table(status.people)
    _print_notes(status)


def _print_notes(status: Status) -> None:
    print(*status.notes, sep="\n")


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    if len(rows) > 1:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        print(*("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows), "", sep="\n")
