"""What a task can give of a shoulder, in a fixed order, and its name in a table."""

import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from shoulderkit.pipelines import TASKS, TASKS_BY_MODEL
from shoulderkit.vocabulary import Definition

Kind = Literal["number", "grade", "rule", "feature"]


@dataclass(frozen=True)
class Quantity:
    name: str  # in result.json, where a number and a grade may share one
    kind: Kind
    definition: Definition

    @property
    def key(self) -> str:
        """Its name in the long table."""
        return f"{self.name}_{self.kind}" if self.is_class else self.name

    @property
    def column(self) -> str:
        """Its column in the wide table, which ends in its unit."""
        unit = unicodedata.normalize("NFKC", self.definition.unit).lower()
        return "_".join([self.key, *re.findall(r"\w+", unit.replace("%", "percent").replace("/", " per "))])

    @property
    def partial_column(self) -> str:
        return f"{self.column}_partial"

    @property
    def is_class(self) -> bool:
        return self.kind in ("grade", "rule")


@cache
def quantities(task: str) -> tuple[Quantity, ...]:
    """A task that starts from another's masks, as `stage` does from the bones, gives that one's numbers first."""
    words = TASKS[task].vocabulary
    numbers: dict[str, Definition] = {}
    for model in TASKS[task].predicts_with:
        numbers |= TASKS_BY_MODEL[model].vocabulary.numbers if model in TASKS_BY_MODEL else {}
    numbers |= words.numbers
    bands = {name: Definition(words.label(name), "", limits) for name, limits in words.bands.items()}
    return (
        *(Quantity(name, "number", definition) for name, definition in numbers.items()),
        *(Quantity(name, "grade", definition) for name, definition in {**words.grades, **bands}.items()),
        *(Quantity(name, "rule", definition) for name, definition in words.baselines.items()),
    )


def unlisted(task: str, shoulder: Mapping[str, Any]) -> Iterator[Quantity]:
    """What a shoulder of result.json holds beyond its task's `quantities`."""
    listed = {(quantity.name, quantity.is_class) for quantity in quantities(task)}
    for is_class, part in ((False, "measurements"), (True, "grades")):
        for name, entry in shoulder[part].items():
            if (name, is_class) not in listed:
                label = TASKS[task].vocabulary.label(name)
                yield Quantity(name, "grade" if is_class else "number", Definition(label, entry.get("unit", ""), label))


def feature(task: str, tag: str) -> Quantity:
    return Quantity(f"{task}_{tag}", "feature", Definition(tag, "", "a radiomic feature, named by its IBSI tag"))
