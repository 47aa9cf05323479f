"""Records that check their own values, since users write catalogues and edit plans by hand."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import MISSING, dataclass, field, fields
from typing import Any

from shoulderkit.errors import RefusedInput


class BadValue(Exception):
    """The message is a clause that names the value."""


def between(low: float, high: float, default: Any = MISSING) -> Any:
    return field(default=default, metadata={"range": (low, high)})


def one_of(choices: Collection[object], default: Any = MISSING) -> Any:
    return field(default=default, metadata={"choices": choices})


@dataclass(frozen=True)
class Checked:
    """Each field made by `between` or `one_of` holds such a value, or None where that is its default."""

    def __post_init__(self) -> None:
        for member in fields(self):
            value, limits, choices = getattr(self, member.name), *map(member.metadata.get, ("range", "choices"))
            if value is None and member.default is None:
                continue
            is_number = isinstance(value, int | float) and not isinstance(value, bool)
            if limits and not (is_number and limits[0] <= value <= limits[1]):
                raise BadValue(f"{member.name} must be a number from {limits[0]:g} to {limits[1]:g}")
            if choices and value not in tuple(choices):
                raise BadValue(f"{member.name} must be one of {', '.join(map(str, choices))}")


@contextmanager
def refusing_bad_values(subject: str) -> Iterator[None]:
    try:
        yield
    except BadValue as fault:
        raise RefusedInput(f"{subject} cannot be used: {fault}.") from fault
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise RefusedInput(
            f"{subject} is damaged or incomplete; docs/reference/formats.md gives its layout."
        ) from error
