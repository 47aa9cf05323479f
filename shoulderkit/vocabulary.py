"""The words for a task's numbers, grades, landmarks and flags. One name may mean another method in another task."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from shoulderkit.flags import FlagType

_SUFFIXES = {"deg": "°", "%": "%", "": ""}


@dataclass(frozen=True)
class Definition:
    label: str
    unit: str
    method: str
    normal: str = ""  # mean ± SD in healthy shoulders, and who published it
    band_limits: tuple[float, ...] = ()
    group: str = ""  # the heading that it unfolds under
    normal_range: tuple[float, float] | None = None  # the published mean ± 2 SD, or the published limits
    directions: tuple[str, str] | None = None  # the words for a negative and for a positive value
    smallest: float | None = None  # under this, a value cannot be told from none
    rests_on: tuple[str, ...] = ()  # the landmarks that change it when they are moved
    compares_sides: bool = False  # so it has no difference between the sides
    detail: str = ""  # what the manual adds to `method`, for which a report has no room

    def is_unusual(self, value: float) -> bool:
        return self.normal_range is not None and not self.normal_range[0] <= value <= self.normal_range[1]


@dataclass(frozen=True)
class Vocabulary:
    numbers: Mapping[str, Definition]  # those that a table shows, in its order
    grades: Mapping[str, Definition] = field(default_factory=dict)
    landmarks: Mapping[str, str] = field(default_factory=dict)  # those that a user may place
    bands: Mapping[str, str] = field(default_factory=dict)  # the limits of the grades that go beside their number
    flags: tuple[FlagType, ...] = ()
    deciding: tuple[str, ...] = ()  # the few numbers and grades that a panel or a report opens on
    baselines: Mapping[str, Definition] = field(default_factory=dict)  # rules' grades, which only tables give
    sources: str = ""  # of the normal values and limits, for the manual

    @property
    def groups(self) -> list[str]:
        """Their headings, in the order of the numbers."""
        definitions = [*self.numbers.values(), *self.grades.values()]
        return list(dict.fromkeys(definition.group for definition in definitions if definition.group))

    def label(self, name: str) -> str:
        definition = self.numbers.get(name) or self.grades.get(name)
        return definition.label if definition else self.landmarks.get(name, name.replace("_", " ").capitalize())

    def is_partial(self, measurement: Mapping[str, Any]) -> bool:
        """Whether a measurement of result.json is of only a part of its structure."""
        return any(flag.partial and flag.code in measurement["flags"] for flag in self.flags)

    def printed(self, name: str, value: float, unit: str) -> str:
        """A number as text. It gets a further digit where rounding would put it on the limit of its band."""
        digits = _digits(unit)
        limits = self.numbers[name].band_limits if name in self.numbers else ()
        if round(value, digits) != value and round(value, digits) in limits:
            digits += 1
        return f"{value:z.{digits}f}"

    def spoken(self, name: str, value: float, unit: str) -> str:
        """A number with its unit, as a surgeon says it: "3° retroversion", or "none or under 3 mm"."""
        definition = self.numbers.get(name) or Definition(name, unit, "")
        suffix = _suffix(unit)
        if definition.smallest is not None and value < definition.smallest:
            return f"none or under {definition.smallest:g}{suffix}"
        if definition.directions is None:
            return f"{self.printed(name, value, unit)}{suffix}"
        size = self.printed(name, value, unit).removeprefix("-")
        return f"{size}{suffix} {definition.directions[value > 0]}" if float(size) else f"0{suffix}"


def difference(first: float, second: float, unit: str) -> str:
    """Between two numbers as they are printed. It has no sign, since either may be worded, as retroversion is."""
    digits = _digits(unit)
    size = abs(round(first, digits) - round(second, digits))
    return f"{size:.{digits}f}{' points' if unit == '%' else _suffix(unit)}"


def _digits(unit: str) -> int:
    return 1 if unit else 2


def _suffix(unit: str) -> str:
    return _SUFFIXES.get(unit, f" {unit}")
