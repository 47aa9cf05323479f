"""Flags: what to check before trusting a number. Code tells them apart by their codes, never by their words."""

from __future__ import annotations

from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Any

EVERY_NUMBER = ("*",)


@dataclass(frozen=True)
class FlagType:
    """A row in a task's table of flags. Call it with the values of its sentence's fields to raise it."""

    code: str
    sentence: str  # a format string
    bears_on: tuple[str, ...] = EVERY_NUMBER  # names of measurements and grades; `*` is a wildcard
    routine: bool = False  # true of nearly every scan, so it is shown only beside the numbers that it bears on
    partial: bool = False  # those numbers are of a part of the structure, and are never pooled with whole ones
    trigger: str = ""  # for the manual: the test that raises it, and what that test misses

    def __call__(self, **values: Any) -> Flag:
        return Flag(self.sentence.format(**values), self)

    def affects(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.bears_on)


class Flag(str):
    """A raised flag is its sentence, and knows its type."""

    type: FlagType

    def __new__(cls, sentence: str, flag_type: FlagType) -> Flag:
        flag = super().__new__(cls, sentence)
        flag.type = flag_type
        return flag

    def __reduce__(self) -> tuple:
        return Flag, (str(self), self.type)

    @property
    def code(self) -> str:
        return self.type.code
