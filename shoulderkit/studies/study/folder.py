"""A study's folder. Each case has a record of its own, so that no step overwrites another's work."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from typing import Any

from shoulderkit.errors import RefusedInput
from shoulderkit.files import is_edited
from shoulderkit.records import Extensible, from_json, read_record, write_record
from shoulderkit.studies.answers import Entry
from shoulderkit.studies.coordination import CoordinatorFolder, IssuedPack
from shoulderkit.studies.names import folded, meant
from shoulderkit.studies.study.questions import CONFIDENCE, Question

DRAWN, PREPARED, APPROVED, SET_ASIDE = "not prepared", "to approve", "approved", "set aside"
BONES, BLINDED, MASK, REPORT = "bones.bin", "blinded.bin", "segmentation.seg.nrrd", "report.html"


@dataclass(frozen=True)
class Prepared(Extensible):
    """What has become of a drawn case."""

    state: str = DRAWN
    notes: list[str] = field(default_factory=list)  # flags to check, or why it was set aside
    side: str | None = None
    mask: str = "table"  # or `predicted`, `corrected`: those two lie in the case's folder
    humerus_mm: float = 0.0
    shaft: list[float] = field(default_factory=list)  # its direction, in the posed bones
    glenoid: list[float] = field(default_factory=list)  # in the scan
    answers: dict[str, list[str]] = field(default_factory=dict)  # the model's by question: its answer, and what gave it
    models: dict[str, Any] = field(default_factory=dict)
    mask_sha256: str = ""  # of the mask in the case's folder, as it was measured
    scan: str | None = None  # its fingerprint


@dataclass(frozen=True)
class Letter(Extensible):
    """The coordinator's own words on a pack's first screen."""

    purpose: str = ""
    return_to: str = ""


class Study(CoordinatorFolder):
    kind = "study"

    @property
    def questions(self) -> list[Question]:
        return from_json(list[Question], self.settings["questions"])

    @property
    def asked(self) -> list[Question]:
        return self.questions + [CONFIDENCE] * self.settings["confidence"]

    def number_of(self, name: str) -> int:
        """Of a case that has been drawn."""
        numbers = {self.case(number).name: number for number in self.drawn()}
        if (spelling := meant(name, numbers)) is None:
            raise RefusedInput(f"The study has drawn no case {name}.")
        return numbers[spelling]

    def prepared(self, number: int) -> Prepared:
        path = self.case_folder(number) / "case.json"
        return read_record(path, Prepared) if path.exists() else Prepared()

    def is_edited(self, number: int) -> bool:
        """Whether the mask in the case's folder has changed since its checksum was noted."""
        noted = self.prepared(number).mask_sha256
        return bool(noted) and is_edited(self.case_folder(number) / MASK, [noted])

    def store(self, number: int, prepared: Prepared) -> None:
        self.require_open()
        write_record(self.case_folder(number) / "case.json", prepared)

    def drawn(self) -> dict[int, Prepared]:
        """Each stratum's first cases, as far as it takes to fill it."""
        drawn = {}
        for wanted, queue in self.settings["strata"]:
            for number in queue:
                if wanted == 0:
                    break
                drawn[number] = self.prepared(number)
                wanted -= drawn[number].state != SET_ASIDE
        return dict(sorted(drawn.items()))

    def usable(self) -> dict[int, Prepared]:
        return {number: prepared for number, prepared in self.drawn().items() if prepared.state != SET_ASIDE}

    def readers(self) -> list[dict[str, str]]:
        return read_record(path)["readers"] if (path := self.folder / "readers.json").exists() else []

    def store_reader(self, name: str, hospital: str, seniority: str) -> None:
        """A name that is known keeps its pack, and gets the new details."""
        readers = {folded(reader["name"]): reader for reader in self.readers()}
        known = readers.setdefault(folded(name), {"name": name, "hospital": "", "seniority": ""})
        known |= {key: text for key, text in {"hospital": hospital, "seniority": seniority}.items() if text}
        stored = read_record(path) if (path := self.folder / "readers.json").exists() else {}
        write_record(path, stored | {"readers": list(readers.values())})

    def letter(self, purpose: str | None, return_to: str | None) -> Letter:
        """What is given replaces what was stored, and holds for later packs too."""
        path = self.folder / "letter.json"
        stored = read_record(path, Letter) if path.exists() else Letter()
        letter = replace(
            stored,
            purpose=stored.purpose if purpose is None else purpose.strip(),
            return_to=stored.return_to if return_to is None else return_to.strip(),
        )
        if letter != stored:
            write_record(path, letter)
        return letter

    @property
    def is_frozen(self) -> bool:
        return (self.folder / "frozen.json").exists()

    def require_open(self) -> None:
        if self.is_frozen:
            raise RefusedInput("The study is frozen, so its cases can no longer change.")

    def store_frozen(self, content: dict[str, Any]) -> None:
        write_record(self.folder / "frozen.json", {"sha256": _checksum(content), **content})

    def frozen(self) -> dict[str, Any]:
        if not self.is_frozen:
            raise RefusedInput("The study is not frozen yet; approve its cases, then freeze it.")
        record = read_record(self.folder / "frozen.json")
        content = {key: value for key, value in record.items() if key != "sha256"}
        if record.get("sha256") not in (_checksum(content), _checksum(_known_keys(content))):
            raise RefusedInput("frozen.json no longer matches its checksum: it was changed after the freeze.")
        return record

    def is_valid(self, pack: IssuedPack, entry: Entry) -> bool:
        answers, seconds = entry.get("answers"), entry.get("seconds")
        if not (isinstance(answers, dict) and isinstance(seconds, int | float) and 0 <= seconds < 1e9):
            return False
        return all(answers[question.name] in question.choices for question in self.asked if question.name in answers)


def _known_keys(frozen: dict[str, Any]) -> dict[str, Any]:
    """A key that was added after the freeze is never read, so it changes nothing that the checksum vouches for."""
    keys = ("number", "case", "patient", "reference", "model", "mask", "bones_sha256")
    cases = [{key: case.get(key) for key in keys} for case in frozen.get("cases", ())]
    return {"shaft_mm": frozen.get("shaft_mm"), "models": frozen.get("models"), "cases": cases}


def _checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()
