"""A part of a shoulder or, in its place, the reason why it is not there."""

from collections.abc import Callable
from typing import TypeVar

from shoulderkit.anatomy.vectors import Unmeasurable

T = TypeVar("T")


def or_reason(find: Callable[[], T]) -> T | str:
    """Only the words are kept: the exception would keep the whole scan in memory."""
    try:
        return find()
    except Unmeasurable as reason:
        return str(reason)


def required(part: T | str) -> T:
    if isinstance(part, str):
        raise Unmeasurable(part)
    return part
