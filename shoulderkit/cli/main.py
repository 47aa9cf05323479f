"""The `shoulderkit` command."""

import argparse
import io
import sys
from collections.abc import Sequence

from shoulderkit import __version__
from shoulderkit.cli import analyze, annotate, batch, export, information, review, scans, study, training
from shoulderkit.errors import Cancelled, RefusedInput

_EXIT = (
    "Exit status is 0 for a result, 2 for refused input, 1 for a fault of ours or a full disk or memory, and 130 when "
    "cancelled. A batch ends with 0 once every case has its row, failed or not."
)


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="shoulderkit", description="Segment and measure the shoulder.", epilog=_EXIT)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for group in (analyze, scans, batch, study, review, annotate, export, training, information):
        group.add_commands(commands)
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a pipe on Windows cannot hold every name
    try:
        options = vars(build_parser().parse_args(arguments))
        options.pop("run")(**options)
    except RefusedInput as refusal:
        return _fail(str(refusal), 2)
    except (Cancelled, KeyboardInterrupt):
        return _fail("Cancelled.", 130)
    except MemoryError:
        return _fail("The computer ran out of memory.", 1)
    except OSError as error:
        return _fail(f"{error.strerror or error}.", 1)
    return 0


def _fail(message: str, status: int) -> int:
    print(f"shoulderkit: {message}", file=sys.stderr)
    return status
