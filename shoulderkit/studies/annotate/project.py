"""A project's folder, and the folder of each of its cases.

    project.json                  format, task, recipe, validation share
    cases/<name>-<hash>/
        case.json, scan.nrrd      pseudonym, split and cells; the voxels, without any header
        proposals/<model>/        each model's mask and uncertainty
        versions/0001/            mask.seg.nrrd; version.json with author, time, seconds, origin and states
        conflict-<author>-…/      a save that came second
    rounds/000/model/             the model that the project began with
    rounds/001/                   plan.json, cases.csv and masks/ as trained on, model/, outcome.json

Of a table it keeps only `case`, `side`, `age`, `sex`, the grades, a review's subgroups and a radiograph's columns. Of
one person's run of autosaves, the last three keep their masks, and the last of all keeps it for good.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines import LABELLED_TASKS
from shoulderkit.records import read_record
from shoulderkit.runtime.models import Model, read_model
from shoulderkit.studies.annotate.patients import is_pseudonym, replace_ids
from shoulderkit.studies.annotate.records import (
    KIND,
    LANDMARKS,
    Details,
    Outcome,
    Proposal,
    Settings,
    Version,
    untouched,
)
from shoulderkit.studies.annotate.storage import MASK, file_name, numbered
from shoulderkit.studies.names import meant

if TYPE_CHECKING:
    from shoulderkit.imaging.scan import Scan
    from shoulderkit.pipelines.labelling import Labelling

SETTINGS, DETAILS, VERSION, PROPOSAL = "project.json", "case.json", "version.json", "proposal.json"
PLAN, OUTCOME, ROUND_TABLE, SCAN = "plan.json", "outcome.json", "cases.csv", "scan.nrrd"
INCLUDED = "included.seg.nrrd"  # beside a mask with excluded structures: the rest


class ProjectCase(Case):
    """A project's case as the row of a table. Its cell `version` is 0 where its mask is a proposal."""


@dataclass(frozen=True)
class Entry:
    """One case of a project."""

    folder: Path

    @cached_property
    def details(self) -> Details:
        return read_record(self.folder / DETAILS, Details)

    @property
    def name(self) -> str:
        return self.details.name

    @property
    def scan(self) -> Path:
        return self.folder / SCAN

    @property
    def row(self) -> Case:
        details = self.details
        cells = {"case": details.name, "scan": SCAN, "patient": details.patient, "split": details.split}
        return Case(details.name, details.cells | cells, self.folder)

    @property
    def is_held_out(self) -> bool:
        return self.details.split != "train"

    def version_folder(self, number: int) -> Path:
        return self.folder / "versions" / f"{number:04}"

    def version_file(self, number: int) -> Path:
        return self.version_folder(number) / MASK

    def version(self, number: int) -> Version:
        return read_record(self.version_folder(number) / VERSION, Version)

    def numbers(self) -> list[int]:
        return [int(folder.name) for folder in numbered(self.folder / "versions")]

    def newest(self) -> Version | None:
        numbers = self.numbers()
        return self.version(numbers[-1]) if numbers else None

    def proposal_folder(self, origin: str) -> Path:
        return self.folder / "proposals" / origin.split()[-1]

    def proposal_file(self, origin: str) -> Path:
        return self.proposal_folder(origin) / MASK

    def proposal(self, origin: str) -> Proposal | None:
        folder = self.proposal_folder(origin)
        return read_record(folder / PROPOSAL, Proposal) if folder.exists() else None

    def proposed_mask(self, origin: str) -> Path | None:
        return self.proposal_file(origin) if self.proposal_file(origin).exists() else None


class Project:
    def __init__(self, folder: Path | str) -> None:
        self.folder = Path(folder).absolute()
        if not is_project(self.folder):
            raise RefusedInput("The folder is not a labelling project; `shoulderkit annotate create` makes one.")
        self.settings = read_record(self.folder / SETTINGS, Settings)
        if self.settings.task not in LABELLED_TASKS:
            raise RefusedInput("The project is of a task that this release of shoulderkit lacks; update to open it.")

    @property
    def labelling(self) -> "Labelling":
        return LABELLED_TASKS[self.settings.task].labelling

    def read_scan(self, entry: Entry) -> "Scan":
        from shoulderkit.pipelines.loading import CaseFiles

        return self.labelling.read_scan(CaseFiles(entry.scan))

    def entries(self) -> list[Entry]:
        """The cases. Raw patient IDs, as 0.3.0 stored them, are first replaced by pseudonyms."""
        files = sorted(self.folder.glob(f"cases/*/{DETAILS}"))  # with those that a killed `add` left hidden
        entries = [Entry(path.parent) for path in files if not path.parent.name.startswith(".")]
        if all(is_pseudonym(entry.details.patient) for entry in entries):
            return entries
        with suppress(OSError):  # a read-only copy
            replace_ids(files, self.folder.glob(f"rounds/*/{ROUND_TABLE}"))
        return [Entry(entry.folder) for entry in entries]

    def entry_folder(self, name: str) -> Path:
        return self.folder / "cases" / file_name(name)

    def entry(self, name: str) -> Entry:
        known = name if self.entry_folder(name).exists() else meant(name, [entry.name for entry in self.entries()])
        if known is None:
            raise RefusedInput(f"The project has no case {name}.")
        return Entry(self.entry_folder(known))

    def round_folder(self, number: int) -> Path:
        return self.folder / "rounds" / f"{number:03}"

    def outcomes(self) -> list[Outcome]:
        finished = [folder / OUTCOME for folder in numbered(self.folder / "rounds") if (folder / OUTCOME).exists()]
        return [read_record(path, Outcome) for path in finished]

    def current_round(self) -> int:
        """The last whose model was adopted; round 0 holds the model that the project began with."""
        return max((outcome.number for outcome in self.outcomes() if outcome.adopted), default=0)

    def model(self, number: int | None = None) -> Model:
        return read_model(self.round_folder(self.current_round() if number is None else number) / "model")

    def model_of(self, origin: str) -> Model:
        return self.model(next((outcome.number for outcome in self.outcomes() if outcome.origin == origin), 0))


def origin_of(model: Model) -> str:
    return f"model {model.identity['sha256'][:12]}"


def landmark_cells(version: Version) -> dict[str, str]:
    return {name: " ".join(map(str, point)) for name, point in version.landmarks.items()}


def is_project(path: Path | str) -> bool:
    file = Path(path) / SETTINGS
    return file.is_file() and json.dumps(KIND).encode() in file.read_bytes()


def project_cases(path: Path | str) -> list[Case]:
    """Every case that is not wholly excluded, with its current mask and the states of its structures."""
    project = Project(path)
    origin = origin_of(project.model())
    cases = [_with_mask(entry, origin) for entry in project.entries()]
    cases = [case for case in cases if case.cells.get("state") != "excluded"]
    if not cases:
        raise RefusedInput("The project has no cases that are not excluded.")
    return cases


def _with_mask(entry: Entry, origin: str) -> Case:
    cells: dict[str, object] = {}
    if version := entry.newest():
        origin = version.origin
        cells = {"state": version.state, "author": version.author, "origin": origin, "version": version.number}
        cells |= {f"state_{name}": state for name, state in version.states.items()}
        if version.landmarks and LANDMARKS not in version.named("excluded"):
            proposal = entry.proposal(origin)
            cells |= landmark_cells(version)
            cells["proposed"] = " ".join(untouched(version.landmarks, proposal.landmarks if proposal else {}))
        if version.checksums.keys() - version.named("excluded"):
            cells["mask"] = entry.version_folder(version.number) / (INCLUDED if version.named("excluded") else MASK)
    elif (proposal := entry.proposal(origin)) and proposal.segments:
        cells = {"state": "draft", "origin": origin, "version": 0, "mask": entry.proposed_mask(origin)}
        cells |= {f"state_{name}": "draft" for name in proposal.segments}
    if proposed := entry.proposed_mask(origin):
        cells["proposal"] = proposed
    texts = {column: str(cell) for column, cell in cells.items()}
    return ProjectCase(entry.name, {**entry.row.cells, **texts}, entry.folder)
