"""The tasks that can be trained and evaluated. A new one is an entry here, its recipes, and two functions."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shoulderkit.errors import RefusedInput

if TYPE_CHECKING:
    from shoulderkit.networks.architecture import Design
    from shoulderkit.runtime.models import Model
    from shoulderkit.training.cases import Case
    from shoulderkit.training.recipes import Recipe
    from shoulderkit.training.trainer import Example, Objective

LEFT_OUT = "was left out"  # in a note about a case that could not be learnt from


@dataclass(frozen=True)
class Task:
    """Its parts are named, not imported, as `--help` needs none of them and evaluation needs no torch."""

    inputs: tuple[str, ...]  # the table's columns, of which each row fills at least one
    recipes: str  # by the recipe's name, then the network's
    prepare: str  # (Request, Progress) -> Course
    score: str  # (cases, Model, compared column or None, device, Progress) -> a dataclass that prints as a table
    scored_cases: str = "shoulderkit.training.cases:read_cases"  # (table, inputs) -> cases


TASKS = {
    "bones": Task(
        ("scan",),
        "shoulderkit.training.recipes:RECIPES",
        "shoulderkit.training.bone_training:prepare",
        "shoulderkit.training.bone_evaluation:score",
    ),
    "stage": Task(
        ("scan", "mask"),
        "shoulderkit.training.stage_recipes:RECIPES",
        "shoulderkit.training.stage_training:prepare",
        "shoulderkit.training.stage_evaluation:score",
    ),
    "deltoid": Task(
        ("scan",),
        "shoulderkit.training.deltoid_recipes:RECIPES",
        "shoulderkit.training.deltoid_training:prepare",
        "shoulderkit.training.deltoid_evaluation:score",
    ),
    "mri": Task(
        ("scan",),
        "shoulderkit.training.mri_recipes:RECIPES",
        "shoulderkit.training.mri_training:prepare",
        "shoulderkit.training.mri_evaluation:score",
    ),
    "xray": Task(
        ("scan",),
        "shoulderkit.training.radiograph_recipes:RECIPES",
        "shoulderkit.training.radiograph_training:prepare",
        "shoulderkit.training.radiograph_evaluation:score",
        "shoulderkit.training.radiograph_readings:read_readings",
    ),
}


@dataclass(frozen=True)
class Request:
    rows: Sequence[Case]
    plans: Mapping[str, Recipe]  # of the networks to train
    start: Model
    atlas: Path | None
    spare_bones: Sequence[Path]
    simulate: bool
    seed: int
    device: str


@dataclass(frozen=True)
class Lesson:
    architecture: Design  # as model.json will record it
    example: Callable[[int], Example]
    objective: Objective


@dataclass(frozen=True)
class Course:
    lessons: Mapping[str, Lesson]  # by network
    sources: tuple[Any, ...]  # a run resumes only if these are unchanged
    data: str  # for the card: "Trained on …"
    notes: Sequence[str] = ()


def one_of(choices: Mapping[str, Any], name: str, kind: str) -> Any:
    if name not in choices:
        raise RefusedInput(f"The {kind} must be one of {', '.join(choices)}, not {name!r}.")
    return choices[name]
