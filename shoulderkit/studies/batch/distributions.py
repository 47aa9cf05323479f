"""How each measurement and grade is spread over a cohort's shoulders."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from shoulderkit.pipelines import TASKS
from shoulderkit.studies.batch.rows import Row
from shoulderkit.tabulation.quantities import Quantity, quantities
from shoulderkit.tabulation.rows import PARTIAL

_LEAST_FOR_FENCES = 8
_FENCE = 3  # interquartile ranges beyond a quartile: Tukey's "far out"
_BINS = 16

Observation = tuple[float, Row]


@dataclass(frozen=True)
class Bin:
    low: float
    high: float
    whole: list[Row]
    partial: int

    @property
    def count(self) -> int:
        return len(self.whole) + self.partial


@dataclass
class Distribution:
    """One measurement or grade, on one kind of image."""

    quantity: Quantity
    label: str
    whole: list[Observation] = field(default_factory=list)
    partial: list[float] = field(default_factory=list)
    classes: Counter[str] = field(default_factory=Counter)
    absences: Counter[str] = field(default_factory=Counter)  # by reason

    @cached_property
    def quartiles(self) -> list[float]:
        return np.percentile([value for value, _ in self.whole], [25, 50, 75]).tolist()

    @property
    def extremes(self) -> tuple[Observation, Observation]:
        return min(self.whole, key=lambda pair: pair[0]), max(self.whole, key=lambda pair: pair[0])

    @cached_property
    def outliers(self) -> list[Observation]:
        if len(self.whole) < _LEAST_FOR_FENCES:
            return []
        low, _, high = self.quartiles
        reach = _FENCE * (high - low)
        return [(value, row) for value, row in self.whole if reach and not low - reach <= value <= high + reach]

    @cached_property
    def bins(self) -> list[Bin]:
        edges = np.histogram_bin_edges([value for value, _ in self.whole] + self.partial, _BINS)
        partial = np.histogram(self.partial, edges)[0].tolist()
        bins = [Bin(low, high, [], count) for low, high, count in zip(edges, edges[1:], partial, strict=False)]
        for value, row in self.whole:
            bins[np.searchsorted(edges[1:-1], value, "right")].whole.append(row)
        return bins


def distributions(rows: Sequence[Row], tasks: Sequence[str]) -> list[Distribution]:
    """In the tables' order. Kinds of image are never pooled, and features and rules' grades are left to the tables."""
    is_mixed = len({TASKS[task].image for task in tasks}) > 1
    by_key: dict[tuple[str | None, str], Distribution] = {}
    for image, quantity in ((TASKS[task].image, quantity) for task in tasks for quantity in quantities(task)):
        label = f"{quantity.definition.label}, {image}" if is_mixed else quantity.definition.label
        if quantity.kind != "rule":
            by_key.setdefault((image, quantity.key), Distribution(quantity, label))
    for row in rows:
        for key, value in row.values.items():
            if not (distribution := by_key.get((row.image, key))):
                continue
            if value.reason is not None:
                distribution.absences[without_sizes(value.reason)] += 1
            elif value.quantity.is_class:
                distribution.classes[f"{value.content} (partial)" if value.status == PARTIAL else value.content] += 1
            elif value.status == PARTIAL:
                distribution.partial.append(value.content)
            else:
                distribution.whole.append((value.content, row))
    return list(by_key.values())


def without_sizes(sentence: str) -> str:
    """For a sentence that stands for many, which differ in a number alone."""
    return re.sub(r"\b\d+(\.\d+)?\b", "…", sentence)
