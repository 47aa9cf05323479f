"""A round: fine-tune on what is confirmed, measure the new model beside the old, and adopt it if it is better.

Around a bone that is not confirmed, the network gets no loss. Half of the bones' patches centre on corrections, and
none is given simulated disease. A radiograph teaches its masks only if all three are confirmed, and its confirmed
landmarks overrule those of its masks.

In the validation, each patient counts once, and a scan that a model refuses scores 0. The score on the shipped case is
mean Dice, or for radiographs 1 less the mean landmark error in glenoid heights. Once a model is adopted, the cases that
nobody has begun are predicted again. Correction effort is the volume added and removed, as a percentage of the
confirmed volume, and the time spent.
"""

import shutil
from functools import partial
from pathlib import Path

from shoulderkit.arguments import type_checked
from shoulderkit.commands.train import train
from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.seg_nrrd import read_segmentation, write_segmentation
from shoulderkit.pipelines.labelling import Labelling, dice_of
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.records import read_record, write_json
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.models import MANIFEST
from shoulderkit.studies.annotate.project import (
    OUTCOME,
    PLAN,
    ROUND_TABLE,
    SCAN,
    Entry,
    Project,
    landmark_cells,
    origin_of,
)
from shoulderkit.studies.annotate.proposals import predict, predict_scan
from shoulderkit.studies.annotate.records import LANDMARKS, Outcome, Plan, Scores, Version
from shoulderkit.studies.annotate.scores import mean_dice, verdict
from shoulderkit.studies.annotate.storage import now
from shoulderkit.studies.storage import holding, publish, staging
from shoulderkit.tables import write_rows


@type_checked
def retrain(
    project: Path | str,
    *,
    steps: int | None = None,
    rate: float | None = None,
    network: str | None = None,
    restart: bool = False,
    device: str = "auto",
    progress: Progress = silent,
) -> Outcome:
    """Run the next round, or resume one that was interrupted; labelling can go on meanwhile.

    An interrupted round keeps the masks that it began with. `restart` drops it, and begins from those of now.
    """
    opened = Project(project)
    choose_device(device)
    with holding(opened.folder / "rounds" / "running.lock", "The project is being retrained already."):
        folder = opened.round_folder(len(opened.outcomes()) + 1)
        if restart and folder.exists():
            _discard(folder)
        plan = read_record(folder / PLAN, Plan) if folder.exists() else _plan(opened, steps, rate, network)
        if (steps or plan.steps, rate or plan.rate, network or plan.network) != (plan.steps, plan.rate, plan.network):
            raise RefusedInput("An interrupted round has other settings; resume it without any, or restart it.")
        _train(opened, plan, device, portion(progress, 0, 0.8))
        outcome = _judge(opened, plan, device, portion(progress, 0.8, 0.9))
        write_json(folder / OUTCOME, outcome)
        for checkpoint in folder.glob("model/*.checkpoint"):
            checkpoint.unlink()
    predict(project, device=device, progress=portion(progress, 0.9, 1))
    return outcome


def _confirmed(version: Version) -> list[str]:
    return [name for name in version.named("confirmed") if name in version.checksums]


def _known(entry: Entry, version: Version, labelling: Labelling) -> list[str]:
    """The segments that are confirmed to be present or absent. Training must predict the others, which takes time."""
    searched = entry.proposal(version.origin) and entry.row.side is None  # the model looked for both shoulders
    return (
        labelling.names() if searched and set(version.states.values()) == {"confirmed"} else version.named("confirmed")
    )


def _plan(project: Project, steps: int | None, rate: float | None, network: str | None) -> Plan:
    labelling, number = project.labelling, len(project.outcomes()) + 1
    if (steps is not None and steps < 1) or (rate is not None and not 0 < rate < 1):
        raise RefusedInput("The steps must be positive, and the rate between 0 and 1.")
    entries = [entry for entry in project.entries() if entry.details.split != "test"]
    ready = {entry: version for entry in entries if (version := entry.newest()) and _confirmed(version)}
    for split, use in (("train", "learn from"), ("validation", "judge a new model on")):
        if not any(entry.details.split == split for entry in ready):
            names = [entry.name for entry in entries if entry.details.split == split][:3]
            remedy = (
                f"confirm one, such as {' or '.join(names)}"
                if names
                else "add other patients, told apart by a table's column patient"
            )
            raise RefusedInput(f"No {split} case is confirmed, so there is nothing to {use}; {remedy}.")
    versions = {entry.name: version.number for entry, version in ready.items()}
    plan = Plan(
        number, now(), project.current_round(), versions, steps or labelling.steps, rate or labelling.rate, network
    )
    with staging(project.folder / "rounds") as pending:
        (pending / "masks").mkdir()
        rows = []
        for entry, version in ready.items():
            details, mask = entry.details, f"masks/{entry.folder.name}.seg.nrrd"
            whole = read_segmentation(entry.version_file(version.number))
            write_segmentation(whole.only(_confirmed(version)), pending / mask)
            row = {"case": details.name, "patient": details.patient, "split": details.split, "mask": mask}
            row |= {
                "scan": f"../../cases/{entry.folder.name}/{SCAN}",
                "confirmed": " ".join(_known(entry, version, labelling)),
            }
            if proposed := entry.proposed_mask(version.origin):
                row["proposal"] = f"../../{proposed.relative_to(project.folder).as_posix()}"
            row |= {column: details.cells[column] for column in labelling.columns if column in details.cells}
            rows.append(row | (landmark_cells(version) if LANDMARKS in version.named("confirmed") else {}))
        write_rows(pending / ROUND_TABLE, rows)
        write_json(pending / PLAN, plan)
        publish(pending, project.round_folder(number))
    return plan


def _train(project: Project, plan: Plan, device: str, progress: Progress) -> None:
    folder = project.round_folder(plan.number)
    if (folder / "model" / MANIFEST).exists():
        return
    try:
        train(
            project.labelling.task.model,
            folder / ROUND_TABLE,
            folder / "model",
            recipe=project.settings.recipe,
            network=plan.network,
            model=project.model(plan.start).folder,
            steps=plan.steps,
            rate=plan.rate,
            seed=plan.number,
            device=device,
            progress=progress,
        )
    except RefusedInput:
        if not any(folder.glob("model/*.checkpoint")):  # or the same refusal would meet every later attempt
            _discard(folder)
        raise


def _discard(folder: Path) -> None:
    shutil.rmtree(folder.rename(folder.with_name(f".dropped-{now().replace(':', '')}")), ignore_errors=True)


def _judge(project: Project, plan: Plan, device: str, progress: Progress) -> Outcome:
    labelling = project.labelling
    first, old, new = (project.model(number) for number in (0, plan.start, plan.number))
    entries = [entry for entry in map(project.entry, plan.versions) if entry.details.split == "validation"]
    before: Scores = {}
    after: Scores = {}
    for number, entry in enumerate(entries):
        progress(number / (len(entries) + 1), f"Measuring on validation case {number + 1} of {len(entries)}")
        reference = read_segmentation(project.round_folder(plan.number) / "masks" / f"{entry.folder.name}.seg.nrrd")
        scan = project.read_scan(entry)
        for scores, model in ((before, old), (after, new)):
            if proposed := entry.proposed_mask(origin_of(model)):
                predicted = read_segmentation(proposed)
            else:
                predicted = predict_scan(labelling, scan, entry.row.side, model, device).segmentation
            scores[entry.name] = dice_of(predicted, reference)
    progress(len(entries) / (len(entries) + 1), "Measuring on the shipped case")
    shipped = [
        labelling.shipped_score(partial(predict_scan, labelling, side=None, model=model, device=device))
        for model in (first, new)
    ]
    patients = {entry.name: entry.details.patient for entry in entries}
    adopted, reason = verdict(mean_dice(before, patients), mean_dice(after, patients), *shipped)
    trained_on = len(plan.versions) - len(entries)
    return Outcome(plan.number, now(), origin_of(new), adopted, reason, trained_on, before, after, *shipped)
