"""Packs out and answers in: the reviews, then the annotators' edits, then the reviewers' sign-offs."""

import json
import random
import zlib
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.report.markup import render
from shoulderkit.studies.coordination import IssuedPack, Status
from shoulderkit.studies.names import folded, meant
from shoulderkit.studies.packs import PART_BYTES, write_pack
from shoulderkit.studies.review.folder import ASKED, EDITED, SIGNED, UNRATED, WITH_ANNOTATOR, Assignment, Review
from shoulderkit.studies.review.opinion import EDIT, FILE, REVIEW, SIGN_OFF


@type_checked
def pack(
    review: Path | str, *, annotator: str | None = None, part_bytes: int = PART_BYTES, progress: Progress = silent
) -> Status:
    """Write the packs that are due: new cases and edits to sign off for the reviewers, and edits for an `annotator`.

    Naming another annotator hands the unfinished edits over.
    """
    folder = Review(review)
    with folder.locked():
        _issue_due(folder, " ".join((annotator or "").split()))
    due = [
        issued
        for issued in folder.issued()
        if issued.role != FILE and not folder.pack_folder(issued).exists() and _open(folder, issued)
    ]
    for done, issued in enumerate(due):
        starts = {code: item["start"] for code, item in issued.items.items()}
        blobs: dict[str, Path | bytes] = {"starts": zlib.compress(json.dumps(starts).encode())}
        for code, item in issued.items.items():
            blobs |= {f"{code}.{part}": folder.blob(item["number"], item["side"], part) for part in ("masks", "scan")}
        manifest = {"kind": folder.kind, "id": issued.id, "role": issued.role, "codes": list(issued.items)}
        share = portion(progress, done / len(due), (done + 1) / len(due))
        write_pack(folder.pack_folder(issued), manifest, blobs, render("studies/review/pack.html"), part_bytes, share)
    notes = [f"Send {issued.person} the files in {folder.pack_folder(issued)}." for issued in due]
    return replace(status(review), notes=notes or ["No pack is due."])


def _issue_due(review: Review, annotator: str) -> None:
    assignments = review.assignments()
    for name in review.settings["reviewers"]:
        theirs = [assignment for assignment in assignments if assignment.reviewer == name]
        _issue(review, name, REVIEW, [assignment for assignment in theirs if not assignment.sent])
        _issue(review, name, SIGN_OFF, [assignment for assignment in theirs if assignment.state == EDITED])
    if annotator:
        begun = [assignment for assignment in assignments if assignment.state == WITH_ANNOTATOR]
        others = [assignment for assignment in begun if folded(assignment.editor or "") != folded(annotator)]
        _issue(
            review, annotator, EDIT, [assignment for assignment in assignments if assignment.state == ASKED] + others
        )


def _issue(review: Review, person: str, role: str, assignments: list[Assignment]) -> None:
    if assignments:
        order = random.Random(f"{review.settings['seed']} {person}").sample(assignments, len(assignments))
        review.issue(
            person,
            role,
            [assignment.item | {"start": asdict(replace(assignment.opinion, seconds=0))} for assignment in order],
        )


def _open(review: Review, pack: IssuedPack) -> bool:
    """Packs are large, so one that was answered in full may be deleted for good."""
    return len(review.answers(pack).latest) < len(pack.items)


@type_checked
def collect(review: Path | str, files: Iterable[Path | str], *, progress: Progress = silent) -> Status:
    """Take in the files that reviewers and annotators sent back, in any order and as often as they come."""
    notes = Review(review).collect(files)
    return replace(status(review), notes=notes)


@type_checked
def status(review: Path | str, *, progress: Progress = silent) -> Status:
    """Each case's state, and who has finished."""
    folder = Review(review)
    assignments = folder.assignments()
    cases: list[tuple[str, ...]] = [("Case", "Side", "Reviewer", "State")]
    for number in range(len(folder.settings["cases"])):
        name, prepared = folder.case(number).name, folder.prepared(number)
        cases += [
            (name, assignment.side, assignment.reviewer, assignment.state)
            for assignment in assignments
            if assignment.number == number
        ]
        if prepared is None or "refused" in prepared:
            cases.append((name, "", "", f"set aside: {prepared['refused']}" if prepared else "not prepared"))
    people: list[tuple[str, ...]] = [("Reviewer", "Rated", "Signed off", "Pending", "State")]
    for name in folder.settings["reviewers"]:
        theirs = [assignment for assignment in assignments if assignment.reviewer == name]
        rated = [assignment for assignment in theirs if assignment.state != UNRATED]
        signed, pending = (
            sum(assignment.state == SIGNED for assignment in rated),
            sum(not assignment.is_done for assignment in rated),
        )
        state = (
            "begun" if rated else "nothing returned" if any(assignment.sent for assignment in theirs) else "no pack yet"
        )
        finished = all(assignment.is_done for assignment in theirs)
        people.append(
            (name, f"{len(rated)} of {len(theirs)}", str(signed), str(pending), "finished" if finished else state)
        )
    steps = {ASKED: "corrections wait for their reviewer or an annotator", EDITED: "edits wait for a pack to sign off"}
    counts = {text: sum(assignment.state == state for assignment in assignments) for state, text in steps.items()}
    notes = [f"{sum(assignment.is_done for assignment in assignments)} of {len(assignments)} reviews are finished."]
    return Status(cases, people, notes + [f"{count} {text}." for text, count in counts.items() if count])


def find_assignment(review: Review, case: str, reviewer: str, side: str | None) -> Assignment:
    name = meant(case, [cells["case"] for cells in review.settings["cases"]])
    matches = [
        assignment
        for assignment in review.assignments()
        if review.case(assignment.number).name == name
        and folded(assignment.reviewer) == folded(reviewer)
        and side in (None, assignment.side)
    ]
    if len(matches) != 1:
        raise RefusedInput(
            "The case has two shoulders; give the side." if matches else f"{reviewer} has no such case {case}."
        )
    return matches[0]
