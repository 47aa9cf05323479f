"""The steps that face the readers: their packs, their answers, and who has finished."""

from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.files import checksum
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.report.markup import render
from shoulderkit.studies.coordination import Status
from shoulderkit.studies.packs import PART_BYTES, write_pack
from shoulderkit.studies.study.bones import LOOK
from shoulderkit.studies.study.drawing import reading_order
from shoulderkit.studies.study.folder import APPROVED, BLINDED, DRAWN, SET_ASIDE, Letter, Study
from shoulderkit.studies.study.questions import CONFIDENCE, DEFINITIONS, STANDARD
from shoulderkit.studies.study.reading import PAUSE_SECONDS


@type_checked
def add_reader(
    study: Path | str, name: str, *, hospital: str = "", seniority: str = "", progress: Progress = silent
) -> Status:
    """Add a reader at any time, or change one's details."""
    if not name.strip():
        raise RefusedInput("A reader needs a name.")
    folder = Study(study)
    with folder.locked():
        folder.store_reader(*(" ".join(text.split()) for text in (name, hospital, seniority)))
    return status(study)


@type_checked
def pack(
    study: Path | str,
    *,
    purpose: str | None = None,
    return_to: str | None = None,
    part_bytes: int = PART_BYTES,
    progress: Progress = silent,
) -> Status:
    """Write the pack of each reader who has none in `packs`. A pack that was deleted comes back the same.

    Readers are shown your `purpose`, and the address that they `return_to`. Both are remembered for later packs.
    """
    folder = Study(study)
    cases, readers = folder.frozen()["cases"], [reader["name"] for reader in folder.readers()]
    if not readers:
        raise RefusedInput("The study has no readers yet.")
    for case in cases:
        path = folder.case_folder(case["number"]) / BLINDED
        if not path.is_file() or checksum(path) != case["bones_sha256"]:
            raise RefusedInput(f"The bones of case {case['case']} have changed since the freeze.")
    numbers, repeats = [case["number"] for case in cases], min(folder.settings["repeats"], len(cases))
    with folder.locked():
        letter = folder.letter(purpose, return_to)
        packs = {issued.person: issued for issued in folder.issued()}
        for name in (name for name in readers if name not in packs):
            packs[name] = folder.issue(
                name, "reader", reading_order(numbers, repeats, f"{folder.settings['seed']} {name}")
            )
    shared = {"questions": [asdict(question) for question in folder.asked], "look": LOOK, "pause": PAUSE_SECONDS}
    for done, issued in enumerate(packs.values()):
        if not (target := folder.pack_folder(issued)).exists():
            manifest = {"kind": folder.kind, "id": issued.id, "codes": list(issued.items), **shared}
            blobs = {code: folder.case_folder(number) / BLINDED for code, number in issued.items.items()}
            part = portion(progress, done / len(readers), (done + 1) / len(readers))
            write_pack(target, manifest, blobs, _page(folder, letter, len(issued.items)), part_bytes, part)
    return replace(status(study), notes=[f"Send each reader the files of their folder in {folder.folder / 'packs'}."])


def _page(study: Study, letter: Letter, count: int) -> str:
    # A coordinator's own question may have a standard one's name, and other choices.
    standard = [question.name for question in study.asked if question in (*STANDARD.values(), CONFIDENCE)]
    definitions = {name: DEFINITIONS[name] for name in standard}
    return render("studies/study/page.html", letter=letter, count=count, questions=study.asked, definitions=definitions)


@type_checked
def collect(study: Path | str, files: Iterable[Path | str], *, progress: Progress = silent) -> Status:
    """Take in the files that readers sent back, in any order and as often as they come."""
    notes = Study(study).collect(files)
    return replace(status(study), notes=notes)


@type_checked
def status(study: Path | str, *, progress: Progress = silent) -> Status:
    """Each case's state, and who has finished."""
    folder = Study(study)
    drawn, packs = folder.drawn(), {issued.person: issued for issued in folder.issued()}
    cases: list[tuple[str, ...]] = [
        (folder.case(number).name, prepared.side or "", prepared.state, "; ".join(prepared.notes))
        for number, prepared in drawn.items()
    ]
    cases += [(name, "", "left out", reason) for name, reason in folder.settings["left_out"].items()]
    people: list[tuple[str, ...]] = [("Reader", "Hospital", "Seniority", "Answered", "State")]
    for reader in folder.readers():
        progress_of = "", "no pack yet"
        if issued := packs.get(reader["name"]):
            entries = folder.answers(issued).latest.values()
            done = sum(all(question.name in entry["answers"] for question in folder.asked) for entry in entries)
            state = "finished" if done == len(issued.items) else "begun" if entries else "nothing returned"
            progress_of = f"{done} of {len(issued.items)}", state
        people.append((reader["name"], reader["hospital"], reader["seniority"], *progress_of))
    usable, notes = [prepared for prepared in drawn.values() if prepared.state != SET_ASIDE], []
    if len(usable) < (wanted := sum(quota for quota, _ in folder.settings["strata"])):
        notes.append(f"{len(usable)} of the {wanted} cases wanted: no more can be drawn in their place.")
    for question in (question for question in folder.questions if question in STANDARD.values()):
        if silent_on := sum(prepared.state != DRAWN and question.name not in prepared.answers for prepared in usable):
            notes.append(f"The model cannot answer {question.name} for {silent_on} of these cases.")
    if folder.is_frozen:
        frozen = folder.frozen()
        notes.append(
            f"Frozen: {len(usable)} cases, humerus cut at {frozen['shaft_mm']:g} mm, checksum {frozen['sha256']}."
        )
    else:
        notes.append(f"{sum(prepared.state == APPROVED for prepared in usable)} of {len(usable)} masks are approved.")
    return Status([("Case", "Side", "State", "Notes"), *cases], people, notes)
