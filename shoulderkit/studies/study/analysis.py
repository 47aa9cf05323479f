"""`shoulderkit study analyze`."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.progress import Progress, silent
from shoulderkit.studies.findings import Table, clear_findings, write_findings
from shoulderkit.studies.study.folder import SET_ASIDE, Study
from shoulderkit.studies.study.responses import Responses, from_study, from_tables

_INPUTS = {
    "ct": "the CT's voxels around the joint, which the readers did not",
    "masks": "the bones' masks at the joint",
}


@type_checked
def analyze(
    responses: Path | str,
    out: Path | str,
    *,
    reference: Path | str | None = None,
    classes: Sequence[str] = (),
    progress: Progress = silent,
) -> dict[str, Any]:
    """Of a study's folder, or of a table of responses with its key. Gives the content of statistics.json.

    That holds the first question's figures, and those of any others under `other_questions`.
    """
    source, out = Path(responses), Path(out)
    if source.is_dir() == bool(reference):
        raise RefusedInput("Give a study's folder alone, or a table of responses with its key as --reference.")
    clear_findings(out, [source, Path(reference or source)])
    if reference:
        questions, design = [from_tables(source, Path(reference), classes)], dict[str, Any]()
        sentences = ["The answers came from a table, which does not say what the readers or the model saw."]
    else:
        study = Study(source)
        questions = [from_study(study, question) for question in study.questions]
        design, sentences = _design(study, questions)
    questions = [answers for answers in questions if any(reader.answers for reader in answers.readers.values())]
    if not questions:
        raise RefusedInput("No reader has answered a case yet.")
    progress(0.1, "Computing the statistics")
    from shoulderkit.studies.study.report import render_report
    from shoulderkit.studies.study.scores import score

    scored = {answers.question.name: score(answers) for answers in questions}
    progress(0.7, "Writing the report")
    tables = {
        name + f"-{place}" * (place > 1): table
        for place, answers in enumerate(questions, 1)
        for name, table in (_scores(scored[answers.question.name]) | ({} if reference else _answers(answers))).items()
    }
    first, *others = scored
    figures = scored[first] | {"other_questions": {name: scored[name] for name in others}, "design": design}
    return write_findings(out, figures, render_report(list(scored.values()), sentences), tables)


def _design(study: Study, questions: list[Responses]) -> tuple[dict[str, Any], list[str]]:
    frozen, settings = study.frozen(), study.settings
    aside = {
        study.case(number).name: case.notes[0] for number, case in study.drawn().items() if case.state == SET_ASIDE
    }
    masks = Counter(case["mask"] for case in frozen["cases"])
    design = {key: frozen[key] for key in ("sha256", "shaft_mm", "models")}
    design |= {"seed": settings["seed"], "masks": masks, "set_aside": aside, "left_out": settings["left_out"]}
    has_network = any("ArthroNet+" in answers.model_name for answers in questions)
    return design, [
        f"Readers saw the surfaces of humerus and scapula alone, with the humerus cut at {frozen['shaft_mm']:g} mm.",
        *([f"ArthroNet+ saw {_INPUTS[frozen['models']['input']]}."] if has_network else []),
        f"Masks: {masks['predicted']} predicted, {masks['corrected']} corrected and {masks['table']} from the table.",
        f"Drawn with seed {settings['seed']} from {len(settings['cases'])} cases; "
        f"{len(settings['left_out'])} more had no reference or were in the training split.",
        *(f"Case {name} was set aside: {reason}" for name, reason in aside.items()),
        f"Cases, key and the model's answers were frozen under the checksum {frozen['sha256']}.",
    ]


def _scores(figures: dict[str, Any]) -> dict[str, Table]:
    columns = ("hospital", "seniority", "n", "absent", "accuracy", "macro_f1", "weighted_f1", "kappa", "median_seconds")
    readers = [
        [name, *map(reader.get, columns), *reader.get("interval", ["", ""])]
        for name, reader in figures["readers"].items()
    ]
    facts = ("reference", "model", "majority", "entropy")
    cases = [[name, *map(case.get, facts), *case["votes"]] for name, case in figures["cases"].items()]
    return {
        "readers": (["reader", *columns, "accuracy_low", "accuracy_high"], readers),
        "cases": (["case", *facts, *(f"votes {name}" for name in figures["classes"])], cases),
    }


def _answers(responses: Responses) -> dict[str, Table]:
    """As `analyze` reads them."""
    rows = [
        [
            name,
            case,
            *(column.get(case) for column in (reader.answers, reader.repeated, reader.confidence, reader.seconds)),
            reader.hospital,
            reader.seniority,
        ]
        for name, reader in responses.readers.items()
        for case in responses.reference
    ]
    key = [
        [case, reference, (responses.model or {}).get(case), responses.model_name, responses.patients[case]]
        for case, reference in responses.reference.items()
    ]
    return {
        "responses": (
            ["reader", "case", "answer", "repeat", "confidence", "seconds", "hospital", "seniority"],
            rows,
        ),
        "key": (["case", "reference", "model", "model_name", "patient"], key),
    }
