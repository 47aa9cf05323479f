"""A plain error for an argument of the wrong type, before any work is done."""

import os
from collections.abc import Callable, Iterable, Sequence
from functools import wraps
from inspect import signature
from numbers import Integral, Real
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, ParamSpec, TypeVar, Union, get_args, get_origin, get_type_hints

import numpy as np

from shoulderkit.errors import RefusedInput, WrongType

P = ParamSpec("P")
T = TypeVar("T")

# NumPy's and pandas' own numbers and columns count as Python's.
_ACCEPTED: dict[type, Any] = {
    Path: os.PathLike,
    int: Integral,
    float: Real,
    bool: Integral | np.bool_,
    Sequence: Iterable,
}
_WORDS = {
    "Path": "a path",
    "str": "text",
    "int": "a whole number",
    "float": "a number",
    "bool": "True or False",
    "Mapping": "a dict",
    "Iterable": "a list",
    "Sequence": "a list",
    "Callable": "a function",
    "NibabelImage": "a nibabel image",
    "SimpleITKImage": "a SimpleITK image",
}


def type_checked(call: Callable[P, T]) -> Callable[P, T]:
    """For a public call. Each argument is compared with its annotation, without looking inside containers."""

    @wraps(call)
    def checked(*args: P.args, **kwargs: P.kwargs) -> T:
        hints = get_type_hints(call)
        for name, value in signature(call).bind_partial(*args, **kwargs).arguments.items():
            kinds = _alternatives(hints[name])
            if not any(_fits(value, kind) for kind in kinds):
                actual = "None" if value is None else type(value).__name__
                raise WrongType(f"The argument {name} must be {_in_words(kinds)}, not {actual}.")
            if isinstance(value, str) and (choices := _choices(hints[name])) and value not in choices:
                raise RefusedInput(f"The {name} must be one of {', '.join(choices)}, not {value!r}.")
        return call(*args, **kwargs)

    return checked


def _alternatives(hint: Any) -> list[type]:
    origin = get_origin(hint)
    if origin in (Union, UnionType):
        return [kind for member in get_args(hint) for kind in _alternatives(member)]
    return [str if origin is Literal else origin or hint]


def _choices(hint: Any) -> list[str]:
    """The only texts that it allows, if it names them."""
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    return [text for member in members if get_origin(member) is Literal for text in get_args(member)]


def _fits(value: object, kind: type) -> bool:
    return isinstance(value, _ACCEPTED.get(kind, kind))


def _in_words(kinds: list[type]) -> str:
    unsaid = (NoneType, str) if Path in kinds else (NoneType,)
    names = [kind.__name__ for kind in kinds if kind not in unsaid]
    *others, last = dict.fromkeys(_WORDS.get(name, f"a {name}") for name in names)
    return f"{', '.join(others)} or {last}" if others else last
