"""The two ways in which a job ends early through no fault of ours."""

from collections.abc import Iterator
from contextlib import contextmanager


class RefusedInput(Exception):
    """Input that cannot give a result. The message is one plain sentence that names the cause."""


class WrongType(RefusedInput, TypeError):
    """An argument of a call from Python that is not of a type that the call takes."""


class Cancelled(Exception):
    """Raised by a progress callback to stop the job that called it."""


@contextmanager
def prefixing(subject: str) -> Iterator[None]:
    """Say which input a refusal is about."""
    try:
        yield
    except RefusedInput as refusal:
        raise RefusedInput(f"{subject} {refusal}") from refusal
