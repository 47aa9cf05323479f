"""`shoulderkit review`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoulderkit.cli.steps import Steps, listed, print_status
from shoulderkit.cli.terminal import add_output

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands


def add_commands(commands: Commands) -> None:
    steps = Steps(commands, "review", "Have surgeons validate masks.")

    create = steps.add("create", "Crop the cases and assign them.", print_status, folder=False, device=True)
    create.add_argument("cases", type=Path, metavar="CASES", help="a table or a labelling project")
    add_output(create)
    create.add_argument("--reviewers", type=listed, required=True, metavar="NAME,NAME[,...]")
    create.add_argument(
        "--structures", type=listed, metavar="S[,S]", help="bones or muscles, which one rating covers; default: deltoid"
    )
    create.add_argument(
        "--per-case", type=int, metavar="N", help="reviewers of each case, at random; default and least: 2"
    )
    create.add_argument("--count", type=int, metavar="N", help="cases drawn at random; default: all")
    create.add_argument("--waiting", action="store_true", help="only what waits for a surgeon in a project")
    create.add_argument("--seed", type=int, metavar="N", help="default: 0")
    create.add_argument(
        "--margins",
        type=margins,
        metavar="METRIC=X[,...]",
        help="of non-inferiority, such as dice=0.03,volume=4; they cannot change afterwards",
    )
    create.add_argument("--model", type=Path, metavar="DIR", help="for the cases that have no mask")

    steps.add("prepare", "Go on cropping the cases.", print_status, device=True)
    pack = steps.add("pack", "Write the packs that are due: reviews, edits and sign-offs.")
    pack.add_argument("--annotator", metavar="NAME", help="who gets the corrections that are asked for")
    steps.add_exchange()

    edit = steps.add("edit", "Hand in a correction that was made in another program.")
    edit.add_argument("case", metavar="CASE")
    edit.add_argument("--reviewer", required=True, metavar="NAME", help="who asked for it")
    edit.add_argument("--annotator", required=True, metavar="NAME", help="who made it")
    edit.add_argument("--mask", type=Path, required=True, metavar="M")
    edit.add_argument("--side", type=str.lower, choices=["left", "right"])

    add_output(steps.add("export", "Write each reviewer's masks and comments as files."))
    add_output(steps.add("analyze", "Write statistics.json and report.html.", _print_figures))


def margins(text: str) -> dict[str, float]:
    return {name.strip(): float(value) for name, value in (part.split("=") for part in listed(text))}


def _print_figures(figures: dict[str, Any]) -> None:
    accepted = figures["overall"]["accepted"]
    print(f"{accepted['count']} of {accepted['n']} rated shoulders accepted; {figures['pending']} corrections pending")
    for origin, structures in figures["non_inferiority"].items():
        for structure, tests in structures.items():
            print(f"  {structure} ({origin}): {tests['verdict']}")
