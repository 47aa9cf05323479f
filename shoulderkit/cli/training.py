"""`shoulderkit train` and `shoulderkit evaluate`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from shoulderkit.cli.terminal import add_command, add_output
from shoulderkit.pipelines import TRAINED_TASKS

if TYPE_CHECKING:
    from shoulderkit.cli.terminal import Commands
    from shoulderkit.runtime.models import Model

_TABLE = "table with the columns case, scan, mask and, for stage and xray, labels"


def _print_left_out(model: Model | None) -> None:
    for line in model.left_out if model else ():
        print(line)


def add_commands(commands: Commands) -> None:
    train = add_command(commands, "train", "Train a model; run it again to resume.", _print_left_out)
    train.add_argument("task", choices=TRAINED_TASKS)
    train.add_argument("cases", type=Path, nargs="?", metavar="CASES", help=_TABLE)
    add_output(train)
    train.add_argument("--recipe", default="compact", help="compact (default), paper, or another of the task's")
    train.add_argument("--network", help="train only this one, and keep the others (bones: coarse or fine)")
    train.add_argument(
        "--model",
        type=Path,
        metavar="DIR",
        help="the model to start from; default: the shipped one. A network with more classes or a wider "
        "bottleneck grows from it, and any other starts from random weights",
    )
    train.add_argument("--from-scratch", action="store_true", help="start from random weights")
    train.add_argument(
        "--pretrained",
        type=Path,
        metavar="FILE",
        help="deltoid --recipe paper: a SwinUNETR, or MONAI's self-supervised encoder; xray: a ResNet-18 "
        "as safetensors",
    )
    train.add_argument(
        "--atlas", type=Path, metavar="DIR", help="meshes to simulate patients from; the table is then optional"
    )
    train.add_argument(
        "--spare-bones",
        type=Path,
        nargs="+",
        default=(),
        metavar="DIR",
        help="more for the atlas: in each, a humerus, or a humerus and its scapula",
    )
    train.add_argument("--simulate", action="store_true", help="stage: give the unlabelled rows simulated disease")
    train.add_argument("--steps", type=int, metavar="N", help="for each network; default: the recipe's")
    train.add_argument("--rate", type=float, help="peak learning rate; default: the recipe's")
    train.add_argument("--seed", type=int, default=0, help="a run depends on this alone; default: 0")

    evaluate = add_command(commands, "evaluate", "Score a model against reference masks, labels or readings.", print)
    evaluate.add_argument("task", choices=TRAINED_TASKS)
    evaluate.add_argument("cases", type=Path, metavar="CASES", help=_TABLE)
    add_output(evaluate)
    evaluate.add_argument("--model", type=Path, metavar="DIR", help="default: the shipped model")
    evaluate.add_argument(
        "--split",
        choices=["train", "validation", "test"],
        help="only this split's rows; default: all but train. Cases that the model trained on are never scored",
    )
    evaluate.add_argument(
        "--compare",
        metavar="COLUMN",
        help="the column of another tool's masks, or the prefix of its columns, as in NAME_osteophytes or NAME_csa",
    )
