"""`shoulderkit annotate`."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import shoulderkit
from shoulderkit.cli.terminal import DEVICE_HELP, add_output, progress_bar
from shoulderkit.pipelines import LABELLED_TASKS

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands

_SHARED: dict[str, dict[str, Any]] = {
    "--author": {"metavar": "NAME", "help": "default: your login name; people who share one must give their own"},
    "--device": {"default": "auto", "metavar": "auto|cpu|cuda[:N]", "help": DEVICE_HELP},
    "--confirmed": {"action": "store_true", "help": "the masks are final; default: drafts, unless `checked`"},
}


def add_commands(commands: Commands) -> None:
    summary = "Label scans in rounds: predict, correct, retrain."
    group = commands.add_parser("annotate", help=summary, description=summary)
    steps = group.add_subparsers(title="steps", metavar="STEP", required=True)
    _add_project_steps(steps)
    _add_case_steps(steps)


def _add_step(
    steps: Commands, name: str, summary: str, *shared: str, slow: bool = False, show: Callable[[Any], object] = str
) -> argparse.ArgumentParser:
    """A step whose options are the arguments of the library's function of that name."""

    def run(**options: Any) -> None:
        call = getattr(shoulderkit.annotate, name.replace("-", "_"))
        with progress_bar() as progress:
            outcome = call(**options, **({"progress": progress} if slow else {}))
        print(show(outcome))

    parser = steps.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    parser.add_argument("project", type=Path, metavar="PROJECT", help="the project's folder")
    for option in shared:
        parser.add_argument(option, **_SHARED[option])
    return parser


def _creation(project: Any) -> str:
    from shoulderkit.studies.annotate.records import SHARING_NOTICE

    return f"Made {project.folder}\n{SHARING_NOTICE}"


def _add_project_steps(steps: Commands) -> None:
    create = _add_step(steps, "create", "Start a project in a new folder.", show=_creation)
    tasks = ", ".join(LABELLED_TASKS)
    create.add_argument("--task", default="bones", help=f"{tasks}; default: %(default)s")
    create.add_argument("--model", type=Path, metavar="DIR", help="the model to start from; default: the shipped one")
    create.add_argument(
        "--validation", type=float, default=0.2, metavar="SHARE", help="of patients, held out; default: 0.2"
    )

    add = _add_step(steps, "add", "Copy scans, and any masks, into the project.", "--confirmed", "--author", slow=True)
    add.add_argument("cases", type=Path, metavar="CASES", help="a folder of scans, or a table of cases")

    summary = "Run the current model on the cases that nobody has begun."
    _add_step(steps, "predict", summary, "--device", slow=True, show=lambda names: f"Cases predicted: {len(names)}")
    _add_step(steps, "status", "List the cases, least certain first, and the rounds.")

    summary = "Fine-tune on what is confirmed, and adopt the model if it is better; run it again to resume."
    retrain = _add_step(steps, "retrain", summary, "--device", slow=True)
    retrain.add_argument("--steps", type=int, metavar="N", help="for each network; default: the task's")
    retrain.add_argument("--rate", type=float, help="peak learning rate; default: the task's")
    retrain.add_argument("--network", help="train only this one (bones: coarse or fine)")
    retrain.add_argument("--restart", action="store_true", help="drop an interrupted round instead of resuming it")

    report = _add_step(steps, "report", "Chart Dice and correction effort by round.", show="Written to {}".format)
    report.add_argument("-o", "--out", type=Path, help="output folder; default: the project's")

    summary = "Add the cases of an nnU-Net dataset."
    dataset = _add_step(steps, "import-nnunet", summary, "--confirmed", "--author", slow=True)
    dataset.add_argument("dataset", type=Path, metavar="DATASET", help="the folder with dataset.json")
    add_output(_add_step(steps, "export-nnunet", "Write the confirmed cases as an nnU-Net dataset.", slow=True))


def _versions(versions: list) -> str:
    return "\n".join(map(str, versions)) or "No version yet."


def _add_case_steps(steps: Commands) -> None:
    take = _add_step(steps, "take", "Open the next case, and copy its mask for correcting.", "--author", "--device")
    take.add_argument("case", nargs="?", metavar="CASE", help="default: the next of the worklist")
    take.add_argument(
        "-o", "--out", type=Path, required=True, metavar="FILE", help="a new .seg.nrrd; a blank start writes none"
    )
    take.add_argument("--blank", action="store_true", help="draw without the model's proposal")
    take.add_argument("--proposal", action="store_true", help="start even a validation case from the proposal")

    save = _add_step(steps, "save", "Store a corrected mask as the case's next version.", "--author")
    save.add_argument("case", metavar="CASE")
    save.add_argument("mask", type=Path, metavar="MASK")
    save.add_argument("--confirm", action="store_true", help="its draft structures are now right")
    save.add_argument("--landmarks", type=Path, metavar="JSON", help="of a radiograph, as for xray")
    save.add_argument("--minutes", type=float, help="the time spent; default: that since take")

    mark = _add_step(steps, "mark", "Set the state of a case, or of some of its structures.", "--author")
    mark.add_argument("case", metavar="CASE")
    mark.add_argument("state", choices=["draft", "confirmed", "waiting", "excluded"], help="waiting: for a surgeon")
    mark.add_argument("structures", nargs="*", metavar="STRUCTURE", help="such as scapula_left, scapula or left")
    mark.add_argument("--reason", help="required for excluded")

    summary = "List the versions of a case's mask."
    history = _add_step(steps, "history", summary, show=_versions)
    history.add_argument("case", metavar="CASE")
