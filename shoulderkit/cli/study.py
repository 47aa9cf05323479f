"""`shoulderkit study`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoulderkit.cli.steps import Steps, listed, print_people, print_status
from shoulderkit.cli.terminal import add_output

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands


def add_commands(commands: Commands) -> None:
    steps = Steps(commands, "study", "Run a blinded reader study on the bones' shape alone.")

    create = steps.add("create", "Draw cases from a table and prepare them.", print_status, folder=False, device=True)
    create.add_argument("cases", type=Path, metavar="CASES", help="a table, with a column for each question")
    add_output(create)
    create.add_argument("--count", type=int, metavar="N", help="default: all that can be drawn")
    create.add_argument("--seed", type=int, metavar="N", help="of the draw and the readers' orders; default: 0")
    create.add_argument("--balance", action="store_true", help="as many of each class of the first question")
    create.add_argument("--stratify", type=listed, metavar="COLUMN[,COLUMN]", help="keep the table's proportions")
    create.add_argument(
        "--question",
        dest="questions",
        action="append",
        metavar="Q",
        help="implant (the default), osteophytes, joint_space, alignment, or COLUMN=A,B; repeat it to ask several",
    )
    create.add_argument("--confidence", action="store_true", help="also ask how sure the reader is, in five steps")
    create.add_argument(
        "--repeats", type=int, metavar="N", help="cases that each reader sees twice; the first is scored"
    )
    create.add_argument(
        "--shaft",
        type=float,
        metavar="MM",
        help="humerus shown, from the head's top; default: 100, or the shortest case's",
    )
    create.add_argument("--model", type=Path, metavar="DIR", help="a model folder to use instead of the shipped one")

    steps.add("prepare", "Go on preparing the drawn cases.", print_status, device=True)
    approve = steps.add("approve", "Approve masks, after a look at each case's report.", device=True)
    approve.add_argument("cases", nargs="*", metavar="CASE")
    approve.add_argument("--all", dest="every", action="store_true", help="every prepared case; none that is set aside")
    approve.add_argument("--mask", type=Path, metavar="M", help="a corrected mask for the one case named")
    reject = steps.add("reject", "Set a case aside, and draw the next in its place.", print_status, device=True)
    reject.add_argument("case", metavar="CASE")
    reject.add_argument("--reason", required=True)
    steps.add("freeze", "Fix the cases, the key and the model's answers.", device=True)

    reader = steps.add("add-reader", "Add a reader, or change one's details.", print_people)
    reader.add_argument("name", metavar="NAME")
    reader.add_argument("--hospital")
    reader.add_argument("--seniority")
    pack = steps.add("pack", "Write a pack for each reader who has none.")
    pack.add_argument("--purpose", metavar="TEXT", help="your own words to the readers, shown before the first case")
    pack.add_argument("--return-to", metavar="ADDRESS", help="where readers send their answers")
    steps.add_exchange()

    analyze = steps.add("analyze", "Write statistics.json and report.html.", _print_figures, folder=False)
    analyze.add_argument("responses", type=Path, metavar="RESPONSES", help="a study, or a table: reader,case,answer")
    analyze.add_argument("--reference", type=Path, metavar="KEY", help="with a table: case,reference[,model]")
    analyze.add_argument(
        "--classes",
        type=listed,
        metavar="A,B",
        help="in the order that weighted kappa needs, unless they are numbers or a standard question's; "
        "default: the key's",
    )
    add_output(analyze)


def _print_figures(figures: dict[str, Any]) -> None:
    print(f"{figures['n_readers']} readers, {figures['n_cases']} cases, {figures['missing_answers']} answers missing")
    rows = {
        "readers' mean accuracy": (figures["all_readers"], "accuracy"),
        "majority's accuracy": (figures["majority"], "accuracy"),
        "held-out consensus": (figures["consensus"], "accuracy"),
        figures["model"].get("name", "model"): (figures["model"], "accuracy"),
        "Fleiss' kappa": (figures["fleiss"], "kappa"),
    }
    for name, (part, key) in rows.items():
        print(f"  {name:<28}" + (f"absent: {part['reason']}" if part[key] is None else f"{part[key]:.3f}"))
