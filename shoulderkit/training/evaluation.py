"""What every task's evaluation has in common: only held-out cases are scored, and no patient is named.

Patients appear as P1, P2 and so on, and a case whose name holds its `patient` as its row's number, such as `#4`. Cases
that the model trained on are listed under `set_aside`. `notes` says when the rows are the training split, and when a
model lists no training scans, as a YOLO export does not. What is undefined is `null`.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from shoulderkit.cases import Case

TRAINED_ON = "the model trained on it"
SAME_PATIENT = "the model trained on another case of its patient"
_SHORTEST_ID = 3  # a shorter one, such as 1 or A, turns up in names by chance and identifies nobody


@dataclass(frozen=True, kw_only=True)
class BaseEvaluation:
    """The part of evaluation.json that `evaluate` fills in."""

    set_aside: dict[str, str] = field(default_factory=dict)  # the cases that were not scored, and why
    notes: list[str] = field(default_factory=list)
    format: int = 1

    def remarks(self) -> list[str]:
        return [*self.notes, *(f"Case {name} was set aside: {reason}." for name, reason in self.set_aside.items())]


def pseudonymise(cases: Sequence[Case]) -> list[Case]:
    """Number the patients in the table's order. A case whose name holds its patient's ID is numbered too."""
    numbers: dict[str, int] = {}
    renamed = []
    for row, case in enumerate(cases, start=1):
        patient = case.patient.casefold()
        tells_id = "patient" in case.cells and len(patient) >= _SHORTEST_ID and patient in case.name.casefold()
        name, pseudonym = f"#{row}" if tells_id else case.name, f"P{numbers.setdefault(patient, len(numbers) + 1)}"
        renamed.append(replace(case, name=name, cells={**case.cells, "case": name, "patient": pseudonym}))
    return renamed


def trained_on_cases(
    chosen: Sequence[Case], table: Sequence[Case], was_trained_on: Callable[[Case], bool]
) -> dict[str, str]:
    """Which of `chosen` must not be scored, and why. A patient's other scans would flatter the model too."""
    patients = {case.patient for case in chosen}
    learnt = {case.name: case.patient for case in table if case.patient in patients and was_trained_on(case)}
    return {
        case.name: TRAINED_ON if case.name in learnt else SAME_PATIENT
        for case in chosen
        if case.patient in learnt.values()
    }
