"""`shoulderkit review analyze`."""

from pathlib import Path
from typing import Any

from shoulderkit.arguments import type_checked
from shoulderkit.errors import RefusedInput
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.studies.findings import clear_findings, write_findings
from shoulderkit.studies.review.folder import UNRATED, Review
from shoulderkit.studies.review.intake import MARGINS


@type_checked
def analyze(review: Path | str, out: Path | str, *, progress: Progress = silent) -> dict[str, Any]:
    """Write the report of a review as it stands. Gives the content of statistics.json."""
    clear_findings(Path(out))
    folder = Review(review)
    if all(assignment.state == UNRATED for assignment in folder.assignments()):
        raise RefusedInput("No reviewer has rated a case yet.")
    from shoulderkit.studies.review.measuring import shoulders
    from shoulderkit.studies.review.report import METRICS, render_report
    from shoulderkit.studies.review.scores import score

    structures = folder.settings["structures"]
    figures = score(
        list(shoulders(folder, portion(progress, 0, 0.95))),
        structures,
        {name: folder.settings["margins"][name] for name in MARGINS},
    )
    prepared = {folder.case(number).name: folder.prepared(number) for number in range(len(folder.settings["cases"]))}
    records = {name: record or {"refused": "It is not prepared yet."} for name, record in prepared.items()}
    figures["set_aside"] = {name: record["refused"] for name, record in records.items() if "refused" in record}
    figures["models"] = {name: model for record in records.values() for name, model in record.get("models", {}).items()}
    finest, coarsest = (
        pick(size for shoulder in figures["shoulders"] for size in shoulder["voxel_mm"]) for pick in (min, max)
    )
    design = [
        f"Cases went to their reviewers at random, with seed {folder.settings['seed']}. The masks' origin was hidden.",
        f"Voxels measure {finest:g} to {coarsest:g} mm along an edge; the distance-map error depends on that.",
        *(
            f"Model of {name}: version {model['version']}, {model['sha256'][:12]}."
            for name, model in figures["models"].items()
        ),
        *(f"Case {name} was set aside, and is in no figure: {reason}" for name, reason in figures["set_aside"].items()),
    ]
    facts = ("state", "acceptable", "correction", "annotator", "seconds")
    rows = [
        [shoulder["case"], shoulder["side"], name, structure, *map(reply.get, facts), *map(values.get, METRICS)]
        for shoulder in figures["shoulders"]
        for name, reply in shoulder["reviews"].items()
        for structure in structures
        for values in [(reply["structures"] or {}).get(structure, {}).get("mask", {})]
    ]
    table = ["case", "side", "reviewer", "structure", *facts, *METRICS], rows
    return write_findings(Path(out), figures, render_report(figures, design), {"reviews": table})
