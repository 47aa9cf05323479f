"""Names of cases, patients and people, as they are typed again."""

from collections.abc import Collection, Mapping
from unicodedata import normalize


def folded(text: str) -> str:
    """What stays the same when people retype a name."""
    return "".join(filter(str.isprintable, " ".join(normalize("NFKC", text).casefold().split()))).strip()


def meant(typed: str, names: Collection[str]) -> str | None:
    """That name, or the only one like it: a Mac spells the accents of a file's name otherwise than its keyboard."""
    like = [name for name in names if folded(name) == folded(typed)]
    return typed if typed in names else like[0] if len(like) == 1 else None


def by_first_case(patients: Mapping[str, str]) -> dict[str, str]:
    """For each case, its patient's first case. That stands for the patient in outputs, which must hold no ID."""
    first: dict[str, str] = {}
    return {case: first.setdefault(folded(patients[case]), case) for case in sorted(patients)}
