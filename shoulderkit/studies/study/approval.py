"""The coordinator's first steps: draw the cases, approve their masks, and freeze them with the model's answers."""

import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.files import checksum, write_file
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.studies.coordination import Status, cases_of, stored_cells
from shoulderkit.studies.study.drawing import draw, left_out, reference_of
from shoulderkit.studies.study.folder import APPROVED, BLINDED, BONES, DRAWN, MASK, PREPARED, SET_ASIDE, Study
from shoulderkit.studies.study.questions import parse_questions
from shoulderkit.studies.study.readers import status
from shoulderkit.tables import column_name

if TYPE_CHECKING:
    from shoulderkit.studies.study.preparing import Preparer

_SHAFT_MM = (60, 300)


@type_checked
def create(
    cases: Path | str,
    out: Path | str,
    *,
    count: int | None = None,
    seed: int = 0,
    balance: bool = False,
    stratify: Sequence[str] = (),
    questions: Sequence[str] = ("implant",),
    confidence: bool = False,
    repeats: int = 0,
    shaft: float = 100.0,
    model: Path | str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Status:
    """Draw `count` cases from a table, or all that can be, and prepare them. The same call again resumes."""
    from shoulderkit.pipelines.options import Options, model_for

    asked, table = parse_questions(questions), cases_of(cases, ("scan", "mask"))
    model_for("stage", Options(model=Path(model) if model else None))
    if not _SHAFT_MM[0] <= shaft <= _SHAFT_MM[1]:
        raise RefusedInput(f"The humerus is cut at {_SHAFT_MM[0]} to {_SHAFT_MM[1]} mm, not {shaft:g}.")
    for question in asked:
        if not [case for case in table if reference_of(case, question)]:
            raise RefusedInput(f"The table has no column {question.name} with each case's reference.")
    refused = left_out(table, asked[0])
    eligible = [case for case in table if case.name not in refused]
    if not eligible:
        raise RefusedInput(f"No case can be drawn. Case {table[0].name}: {refused[table[0].name]}")
    columns = [column_name(column) for column in stratify]
    strata = draw(eligible, asked[0], count, seed, balance, columns)
    if not 0 <= repeats <= (size := sum(quota for quota, _ in strata)):
        raise RefusedInput(f"A study of {size} cases can repeat 0 to {size} of them.")
    numbers = {case.name: number for number, case in enumerate(eligible)}
    for case in eligible:
        _ = case.side, case.series  # a mistyped cell is refused now, rather than costing its case
    settings = {
        "questions": [asdict(question) for question in asked],
        "confidence": confidence,
        "repeats": repeats,
        "shaft_mm": shaft,
        "seed": seed,
        "model": str(Path(model).absolute()) if model else None,
        "strata": [[quota, [numbers[case.name] for case in queue]] for quota, queue in strata],
        "cases": [stored_cells(case, [*columns, *(question.name for question in asked)]) for case in eligible],
        "left_out": refused,
    }
    return prepare(Study.start(out, settings).folder, device=device, progress=progress)


@type_checked
def prepare(study: Path | str, *, device: str = "auto", progress: Progress = silent) -> Status:
    """Prepare each drawn case that waits, was edited, or had another model's answer. One unfit is replaced."""
    from shoulderkit.studies.study.preparing import Preparer

    folder = Study(study)
    folder.require_open()
    preparer, finished = Preparer(folder, device), set[int]()
    while usable := folder.usable():
        number = next((number for number in usable if number not in finished), None)
        if number is None:
            return status(study)
        done, total = len(finished & usable.keys()), len(usable)
        if preparer.is_due(number):
            _refresh(
                folder,
                preparer,
                number,
                portion(progress, done / total, (done + 1) / total, f"Case {done + 1} of {total}"),
            )
        finished.add(number)
    name, _, _, notes = status(study).cases[1]
    raise RefusedInput(f"No case can be used. Case {name}: {notes}")


def _refresh(study: Study, preparer: "Preparer", number: int, progress: Progress) -> None:
    """A case that cannot serve is set aside. A file that has gone, or a faulty edit, stops the work instead."""
    stored_cells(study.case(number))
    try:
        prepared = preparer.prepare(number, progress)
    except RefusedInput as refusal:
        if study.is_edited(number):
            raise RefusedInput(f"The edited mask of case {study.case(number).name}: {refusal}") from refusal
        prepared = replace(study.prepared(number), state=SET_ASIDE, notes=[str(refusal)])
    study.store(number, prepared)


@type_checked
def approve(
    study: Path | str,
    cases: Sequence[str] = (),
    *,
    every: bool = False,
    mask: Path | str | None = None,
    device: str = "auto",
    progress: Progress = silent,
) -> Status:
    """Approve, and so confirm, the masks of the named cases or of `every` prepared one. A `mask` replaces one case's.

    A case that was set aside, such as an arthrogram whose outlines nobody has checked, is approved by its name alone.
    """
    from shoulderkit.studies.study.masks import confirm_file
    from shoulderkit.studies.study.preparing import Preparer

    folder = Study(study)
    folder.require_open()
    if every == bool(cases) or (mask and len(cases) != 1):
        raise RefusedInput("Name the cases to approve or approve all of them; a corrected mask is for one case.")
    preparer = Preparer(folder, device)
    ready = [number for number, prepared in folder.usable().items() if prepared.state != DRAWN]
    numbers = ready if every else [folder.number_of(name) for name in cases]
    for done, number in enumerate(numbers):
        step = portion(progress, done / len(numbers), (done + 1) / len(numbers), f"Case {done + 1} of {len(numbers)}")
        step(0, "Approving")
        path = folder.case_folder(number) / MASK
        if every and preparer.is_due(number):
            _refresh(folder, preparer, number, step)
        elif mask or number not in ready or preparer.is_due(number):
            was_shown = bool(mask) or path.exists()
            folder.store(number, preparer.prepare(number, step, Path(mask) if mask else None, was_shown))
        prepared = folder.prepared(number)
        if prepared.state == PREPARED:
            if path.exists():
                confirm_file(path, prepared.side, prepared.scan)
                prepared = replace(prepared, mask_sha256=checksum(path))
            folder.store(number, replace(prepared, state=APPROVED))
        elif prepared.state == SET_ASIDE and not every:
            raise RefusedInput(f"Case {folder.case(number).name} is set aside. {prepared.notes[0]}")
    return status(study)


@type_checked
def reject(study: Path | str, case: str, *, reason: str, device: str = "auto", progress: Progress = silent) -> Status:
    """Set a case aside, and prepare the next of its stratum."""
    folder = Study(study)
    if not reason.strip():
        raise RefusedInput("Give the reason for rejecting the case: the report lists it.")
    number = folder.number_of(case)
    folder.store(number, replace(folder.prepared(number), state=SET_ASIDE, notes=[reason.strip()]))
    return prepare(study, device=device, progress=progress)


@type_checked
def freeze(study: Path | str, *, device: str = "auto", progress: Progress = silent) -> Status:
    """Fix the cases, their bones, the key and the model's answers under one checksum, before any reader sees them."""
    import numpy as np

    from shoulderkit.studies.study.blinding import cut_shaft
    from shoulderkit.studies.study.bones import decode_bones, encode_bones

    folder = Study(study)
    prepare(study, device=device, progress=portion(progress, 0, 0.5))
    chosen = folder.usable()
    if waiting := [folder.case(number).name for number, prepared in chosen.items() if prepared.state != APPROVED]:
        raise RefusedInput(f"{len(waiting)} masks are not approved yet, first that of case {waiting[0]}.")
    length = float(np.floor(min(folder.settings["shaft_mm"], *(prepared.humerus_mm for prepared in chosen.values()))))
    cases = []
    for done, (number, prepared) in enumerate(chosen.items()):
        progress(0.5 + done / len(chosen) / 2, "Cutting the shafts")
        case, bones = (
            folder.case(number),
            decode_bones(zlib.decompress((folder.case_folder(number) / BONES).read_bytes())),
        )
        blob = encode_bones(bones | {"humerus": cut_shaft(bones["humerus"], np.array(prepared.shaft), length)})
        write_file(folder.case_folder(number) / BLINDED, blob)
        cases.append(
            {
                "number": number,
                "case": case.name,
                "patient": case.patient,
                "reference": {question.name: reference_of(case, question) for question in folder.questions},
                "model": prepared.answers,
                "mask": prepared.mask,
                "bones_sha256": hashlib.sha256(blob).hexdigest(),
            }
        )
    models = {key: value for prepared in chosen.values() for key, value in prepared.models.items()}
    folder.store_frozen({"shaft_mm": length, "models": models, "cases": cases})
    return status(study)
