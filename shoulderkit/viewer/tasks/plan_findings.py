"""What ArthroPlan's panel says of a shoulder: its state before surgery in a line, and a column for each plan."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from shoulderkit.pipelines.plan import definitions as words
from shoulderkit.pipelines.plan.outcome import Outcome
from shoulderkit.report.rows import rows
from shoulderkit.result import Result, Shoulder

_IN_THE_LISTS = ("glenoid_parts", "humeral_parts", "screw_lengths")  # too long for a column


def before_surgery(native: Shoulder) -> str:
    """The Walch type, the glenoid's version, and the cuff's signs and grades."""
    wanted = ("walch_type", "glenoid_version", *(name for name in words.CUFF_NAMES if name in words.VOCABULARY.grades))
    table = {row.name: row for row in rows(_content({"": native}), words.VOCABULARY) if row.cells[""].is_given}
    return " · ".join(f"{row.label} {row.cells[''].text}" for name in wanted if (row := table.get(name)))


def columns(plans: Mapping[str, Outcome], native: Shoulder, notes: list[str], is_draft: bool) -> dict[str, Any]:
    """As the content of result.json, with a plan in the place of each side. A draft has no motion yet."""
    shoulders = {title: _column(outcome.shoulder, native) for title, outcome in plans.items()}
    if is_draft:
        next(iter(shoulders.values())).missing |= dict.fromkeys(words.MOTION_NUMBERS, "")
    return _content(shoulders, notes)


def _column(shoulder: Shoulder, native: Shoulder) -> Shoulder:
    grades = {name: grade for name, grade in shoulder.grades.items() if name not in _IN_THE_LISTS}
    missing = {name: reason for name, reason in shoulder.missing.items() if name not in _IN_THE_LISTS}
    return replace(shoulder, grades=grades, missing=missing, flags=[*native.warnings, *shoulder.flags])


def _content(shoulders: dict[str, Shoulder], notes: list[str] | None = None) -> dict[str, Any]:
    return Result("plan", shoulders, notes=notes or []).to_json()
