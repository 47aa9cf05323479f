"""Starting a review: its cases, who reviews which, and the margins, which are fixed before any review."""

import random
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.records import write_record
from shoulderkit.structures import SIDES
from shoulderkit.studies.coordination import SUBGROUPS, Status, cases_of, stored_cells
from shoulderkit.studies.names import folded
from shoulderkit.studies.review.folder import OUTLINED_BY, Review
from shoulderkit.studies.review.rounds import status

MARGINS = {"dice": 0.05, "distance_map": 10.0, "correction_ratio": 10.0, "volume": 5.0, "fat": 2.0}


@type_checked
def create(
    cases: Path | str,
    out: Path | str,
    *,
    reviewers: Sequence[str],
    structures: Sequence[str] = ("deltoid",),
    per_case: int = 2,
    count: int | None = None,
    waiting: bool = False,
    seed: int = 0,
    margins: Mapping[str, float] | None = None,
    model: Path | str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Status:
    """From a table or a labelling project. A case without a mask gets the model's. The same call again resumes.

    With `waiting`, only a project's structures that wait for a surgeon are taken.
    """
    names, margins = [" ".join(name.split()) for name in reviewers], MARGINS | dict(margins or {})
    chosen = [structure for structure in OUTLINED_BY if structure in map(folded, structures)]
    if not chosen or len(chosen) < len(set(map(folded, structures))):
        raise RefusedInput(f"The structures to review are among {', '.join(OUTLINED_BY)}.")
    if not all(names) or not 2 <= per_case <= len(set(map(folded, names))) == len(names):
        raise RefusedInput(f"Each case needs two reviewers or more; give at least {max(per_case, 2)} different names.")
    if (
        margins.keys() != MARGINS.keys()
        or not all(0 < margin < 100 for margin in margins.values())
        or margins["dice"] >= 1
    ):
        raise RefusedInput(f"A margin is one of {', '.join(MARGINS)}: above 0, and below 100 (Dice: below 1).")
    table = cases_of(cases, ("scan",))
    states = [f"state_{structure}_{side}" for structure in chosen for side in SIDES]
    if waiting:
        table = [case for case in table if "waiting" in map(case.cells.get, states)]
        if not table:
            raise RefusedInput(f"No {' or '.join(chosen)} is waiting for a surgeon.")
    if count is not None and not 0 < count <= len(table):
        raise RefusedInput(f"The review can take 1 to {len(table)} cases, not {count}.")
    chance = random.Random(seed)
    table = sorted(chance.sample(table, count or len(table)), key=lambda case: case.name)
    for case in table:
        _ = case.side, case.series, case.age, case.sex  # a mistyped cell is refused now
    settings = {
        "structures": chosen,
        "reviewers": names,
        "margins": margins,
        "seed": seed,
        "waiting": waiting,
        "model": str(Path(model).absolute()) if model else None,
        "assigned": assign(len(table), names, per_case, chance),
        "cases": [stored_cells(case, ["origin", "author", "age", "sex", *SUBGROUPS, *states]) for case in table],
    }
    from shoulderkit.studies.review.preparing import custom_model

    custom_model(settings)
    return prepare(Review.start(out, settings).folder, device=device, progress=progress)


def assign(cases: int, reviewers: Sequence[str], per_case: int, chance: random.Random) -> list[list[str]]:
    """At random among those who have the fewest, so that loads differ by one case at most."""
    load, assigned = Counter[str](), []
    for _ in range(cases):
        assigned.append(sorted(sorted(reviewers, key=lambda name: (load[name], chance.random()))[:per_case]))
        load.update(assigned[-1])
    return chance.sample(assigned, cases)


@type_checked
def prepare(review: Path | str, *, device: str = "auto", progress: Progress = silent) -> Status:
    """Crop each case that still waits. One that cannot be read or segmented is set aside, with the reason."""
    from shoulderkit.studies.review.preparing import Preparer

    folder = Review(review)
    preparer, total = Preparer(folder, device), len(folder.settings["cases"])
    for number in (number for number in range(total) if folder.prepared(number) is None):
        stored_cells(folder.case(number))  # a file that has gone stops the work, instead of costing its case
        part = portion(progress, number / total, (number + 1) / total, f"Case {number + 1} of {total}")
        try:
            record = preparer.prepare(number, part)
        except RefusedInput as refusal:
            record = {"refused": str(refusal)}
        write_record(folder.case_folder(number) / "case.json", record)
    if not folder.assignments():
        name, *_, reason = status(review).cases[1]
        raise RefusedInput(f"No case can be reviewed. Case {name} was {reason}")
    return status(review)
