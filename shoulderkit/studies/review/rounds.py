"""Packs out and answers in: the reviews, then the annotators' edits, then the reviewers' sign-offs."""

import json
import random
import zlib
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from shoulderkit.errors import RefusedInput
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.studies.desk import Issued, Status
from shoulderkit.studies.names import folded, meant
from shoulderkit.studies.packs import PART_BYTES, write_pack
from shoulderkit.studies.review.folder import ASKED, EDITED, SIGNED, UNRATED, WITH_ANNOTATOR, Review, Task
from shoulderkit.studies.review.opinion import EDIT, FILE, REVIEW, SIGN_OFF

_PAGE = """<html lang="en"><meta charset="utf-8"><title>Shoulder mask review</title>
<p style="font: 18px sans-serif; margin: 3em">Save all parts of this pack in one folder. In 3D Slicer, open a CT module
of the Shoulder extension, unfold <b>Expert review</b>, and press <b>Open a pack</b>.</p>
<!-- pack -->
</html>
"""


def pack(
    review: Path | str, *, annotator: str | None = None, part_bytes: int = PART_BYTES, progress: Progress = silent
) -> Status:
    """Write the packs that are due: new cases and edits to sign off for the reviewers, and edits for an `annotator`.

    Naming another annotator hands the unfinished edits over.
    """
    own = Review(review)
    with own.alone():
        _issue_due(own, " ".join((annotator or "").split()))
    due = [one for one in own.issued() if one.role != FILE and not own.pack_folder(one).exists() and _open(own, one)]
    for done, one in enumerate(due):
        starts = {code: item["start"] for code, item in one.items.items()}
        blobs: dict[str, Path | bytes] = {"starts": zlib.compress(json.dumps(starts).encode())}
        for code, item in one.items.items():
            blobs |= {f"{code}.{part}": own.blob(item["number"], item["side"], part) for part in ("masks", "scan")}
        manifest = {"kind": own.kind, "id": one.id, "role": one.role, "codes": list(one.items)}
        share = portion(progress, done / len(due), (done + 1) / len(due))
        write_pack(own.pack_folder(one), manifest, blobs, _PAGE, part_bytes, share)
    notes = [f"Send {one.person} the files in {own.pack_folder(one)}." for one in due]
    return replace(status(review), notes=notes or ["No pack is due."])


def _issue_due(review: Review, annotator: str) -> None:
    tasks = review.tasks()
    for name in review.settings["reviewers"]:
        theirs = [task for task in tasks if task.reviewer == name]
        _issue(review, name, REVIEW, [task for task in theirs if not task.sent])
        _issue(review, name, SIGN_OFF, [task for task in theirs if task.state == EDITED])
    if annotator:
        begun = [task for task in tasks if task.state == WITH_ANNOTATOR]
        others = [task for task in begun if folded(task.editor or "") != folded(annotator)]
        _issue(review, annotator, EDIT, [task for task in tasks if task.state == ASKED] + others)


def _issue(review: Review, person: str, role: str, tasks: list[Task]) -> None:
    if tasks:
        order = random.Random(f"{review.settings['seed']} {person}").sample(tasks, len(tasks))
        review.issue(person, role, [task.item | {"start": asdict(replace(task.opinion, seconds=0))} for task in order])


def _open(review: Review, pack: Issued) -> bool:
    """Packs are large, so one that was answered in full may be deleted for good."""
    return len(review.answers(pack).latest) < len(pack.items)


def collect(review: Path | str, files: Iterable[Path | str], *, progress: Progress = silent) -> Status:
    """Take in the files that reviewers and annotators sent back, in any order and as often as they come."""
    notes = Review(review).collect(files)
    return replace(status(review), notes=notes)


def status(review: Path | str, *, progress: Progress = silent) -> Status:
    own = Review(review)
    tasks = own.tasks()
    cases: list[tuple[str, ...]] = [("Case", "Side", "Reviewer", "State")]
    for number in range(len(own.settings["cases"])):
        name, prepared = own.case(number).name, own.prepared(number)
        cases += [(name, task.side, task.reviewer, task.state) for task in tasks if task.number == number]
        if prepared is None or "refused" in prepared:
            cases.append((name, "", "", f"set aside: {prepared['refused']}" if prepared else "not prepared"))
    people: list[tuple[str, ...]] = [("Reviewer", "Rated", "Signed off", "Pending", "State")]
    for name in own.settings["reviewers"]:
        theirs = [task for task in tasks if task.reviewer == name]
        rated = [task for task in theirs if task.state != UNRATED]
        signed, pending = sum(task.state == SIGNED for task in rated), sum(not task.is_done for task in rated)
        state = "begun" if rated else "nothing returned" if any(task.sent for task in theirs) else "no pack yet"
        finished = all(task.is_done for task in theirs)
        people.append(
            (name, f"{len(rated)} of {len(theirs)}", str(signed), str(pending), "finished" if finished else state)
        )
    steps = {ASKED: "corrections wait for their reviewer or an annotator", EDITED: "edits wait for a pack to sign off"}
    counts = {text: sum(task.state == state for task in tasks) for state, text in steps.items()}
    notes = [f"{sum(task.is_done for task in tasks)} of {len(tasks)} reviews are finished."]
    return Status(cases, people, notes + [f"{count} {text}." for text, count in counts.items() if count])


def find_task(review: Review, case: str, reviewer: str, side: str | None) -> Task:
    name = meant(case, [cells["case"] for cells in review.settings["cases"]])
    found = [
        task
        for task in review.tasks()
        if review.case(task.number).name == name
        and folded(task.reviewer) == folded(reviewer)
        and side in (None, task.side)
    ]
    if len(found) != 1:
        raise RefusedInput(
            "The case has two shoulders; give the side." if found else f"{reviewer} has no such case {case}."
        )
    return found[0]
