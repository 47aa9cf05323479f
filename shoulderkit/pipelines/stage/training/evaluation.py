"""`shoulderkit evaluate stage`: the network's grades and the geometry's, against a table's labels.

For `implant`, the morphology rule takes the geometry's place. Intervals and tests count a patient once.

- `accuracy` is over the `n` cases answered, with Wilson's 95% `interval`. `accuracy_of_all` counts the `absent` as
  wrong.
- `classes` has each one's count, precision, recall and F1, and `confusion` the counts, with the reference in rows.
- `macro_f1` and `weighted_f1` are means over the classes that occur.
- `kappa` is Cohen's; `linear_kappa` and `quadratic_kappa` give ordered grades credit for being near.
- `comparison` is McNemar's exact test of the network against each other tool, on the cases that both answered.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.networks.architecture import HEADS
from shoulderkit.pipelines.stage.predict import NETWORK, add_probabilities
from shoulderkit.pipelines.stage.training.cases import Unstaged, check_files, labels_of, measure_case
from shoulderkit.progress import Progress
from shoulderkit.runtime.models import Model
from shoulderkit.stats.classification import classification_scores, mcnemar
from shoulderkit.stats.intervals import Figures
from shoulderkit.training.evaluation import BaseEvaluation

_OURS = "network"


@dataclass(frozen=True)
class Evaluation(BaseEvaluation):
    """The content of evaluation.json."""

    model: dict[str, str]
    rows: list[dict[str, Any]]  # one for each case: the reference, each tool's answers, and why any is absent
    refused: dict[str, str]  # cases that `stage` refused; their answers are absent
    summary: dict[str, dict[str, Figures]]  # by grade and tool
    comparison: dict[str, dict[str, Figures]]  # the network first, by grade and other tool

    def __str__(self) -> str:
        lines = []
        for head, tools in self.summary.items():
            lines.append(f"{head:<22}" + _cells("n", "absent", "accuracy", "95% from", "to", "macro F1", "kappa"))
            for tool, scores in tools.items():
                lines += _table(tool, scores)
            for tool, test in self.comparison.get(head, {}).items():
                if test["p"] is not None:
                    lines.append(f"  {_OURS} against {tool}: McNemar p = {test['p']:.3g}")
            lines.append("")
        return "\n".join(
            lines + self.remarks() + [f"Case {name} was refused: {reason}" for name, reason in self.refused.items()]
        )


def _cells(*values: object) -> str:
    texts = ("-" if value is None else f"{value:.2f}" if isinstance(value, float) else value for value in values)
    return "".join(f"{text!s:>10}" for text in texts)


def _table(tool: str, scores: Figures) -> Iterator[str]:
    figures = [*scores.get("interval", [None] * 2), scores.get("macro_f1"), scores.get("kappa")]
    yield f"  {tool:<20}" + _cells(scores["n"], scores["absent"], scores["accuracy"], *figures)
    if scores["n"]:
        yield " " * 22 + _cells("", "precision", "recall", "F1") + "   graded as " + ", ".join(scores["classes"])
        for (name, of_class), row in zip(scores["classes"].items(), scores["confusion"], strict=True):
            yield f"    {name:<18}" + _cells(*of_class.values(), *row)


def score(cases: Sequence[Case], model: Model, other: str | None, device: str, progress: Progress) -> Evaluation:
    """Another tool's answers are in the columns `<other>_osteophytes` and so on."""
    design = model.networks[NETWORK].architecture
    cases = [case for case in cases if labels_of(case)]
    if not cases:
        raise RefusedInput(f"No case to evaluate has a label in a column called {', '.join(HEADS)}.")
    theirs = [{other: labels_of(case, f"{other}_")} if other else {} for case in cases]
    if other in (_OURS, "geometry"):
        raise RefusedInput(f"The tool to compare with needs another name than {other}.")
    if other and not any(cells[other] for cells in theirs):
        raise RefusedInput(f"No case has an answer in a column such as {other}_osteophytes.")
    for case in cases:
        check_files(case, design)

    rows, refused = list[dict[str, Any]](), {}
    for number, (case, other_answers) in enumerate(zip(cases, theirs, strict=True)):
        progress(number / len(cases), f"Case {number + 1} of {len(cases)}")
        answers: dict[str, dict[str, str]] = {_OURS: {}, "geometry": {}, **other_answers}
        row: dict[str, Any] = {"case": case.name, "patient": case.patient, "reference": labels_of(case)}
        try:
            result, side, joints = measure_case(case, device)
        except Unstaged as reason:
            refused[case.name] = str(reason)
        else:
            shoulder = result.shoulders[side]
            answers["geometry"] = {head: grade.value for head, grade in shoulder.grades.items() if head in HEADS}
            add_probabilities(result, joints, model, device)
            answers[_OURS] = {
                head: max(shares, key=shares.__getitem__) for head, shares in shoulder.probabilities.items()
            }
            missing = {head: why for head, why in shoulder.missing.items() if head in HEADS}
            row |= {"side": side, "probabilities": shoulder.probabilities, "missing": missing}
        rows.append(row | {"answers": answers})

    summary, comparison, patient_of = {}, {}, {case.name: case.patient.casefold() for case in cases}
    for head, classes in HEADS.items():
        if graded := [row for row in rows if head in row["reference"]]:
            reference = [row["reference"][head] for row in graded]
            patients = [patient_of[row["case"]] for row in graded]
            # The geometry has no view on implants: its answer there is the morphology rule's.
            tools = {
                "rule" if (tool, head) == ("geometry", "implant") else tool: [
                    r["answers"][tool].get(head) for r in graded
                ]
                for tool in graded[0]["answers"]
            }
            if head not in design.labelled + design.simulated:
                del tools[_OURS]
            summary[head] = {
                tool: classification_scores(reference, said, classes, patients) for tool, said in tools.items()
            }
            if ours := tools.pop(_OURS, None):
                comparison[head] = {tool: mcnemar(reference, ours, said, patients) for tool, said in tools.items()}
    return Evaluation(model.identity, rows, refused, summary, comparison)
