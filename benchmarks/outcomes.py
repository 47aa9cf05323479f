"""What became of a number on a degraded image. The last outcome is the one to hunt."""

from collections import Counter
from collections.abc import Mapping

from stage_geometry import table

from shoulderkit.result import Shoulder

OUTCOMES = ("right", "right, flagged", "wrong, flagged", "absent", "refused", "confidently wrong")


def outcome(found: Shoulder | None, truth: Shoulder, tolerances: Mapping[str, float], flagged: bool) -> str:
    """Wrong if any of these numbers is; else absent if the first is. `found` is None for a refusal."""
    if found is None:
        return "refused"
    ours, theirs = found.measurements, truth.measurements
    if any(abs(ours[n].value - theirs[n].value) > most for n, most in tolerances.items() if n in ours and n in theirs):
        return "wrong, flagged" if flagged else "confidently wrong"
    return "absent" if next(iter(tolerances)) not in ours else "right, flagged" if flagged else "right"


def tabulate(title: str, counts: Mapping[str, Counter]) -> None:
    rows = {**counts, "all": sum(counts.values(), Counter())}
    table([title, *OUTCOMES], [[name, *(own[kind] for kind in OUTCOMES)] for name, own in rows.items()])
