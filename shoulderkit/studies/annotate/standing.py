"""How far a project has come."""

from pathlib import Path
from statistics import median

from shoulderkit.arguments import type_checked
from shoulderkit.records import read_record
from shoulderkit.studies.annotate.project import PLAN, Project, origin_of
from shoulderkit.studies.annotate.records import IMPORTED, Item, Outcome, Plan, Round, Standing
from shoulderkit.studies.annotate.scores import goal, mean_dice
from shoulderkit.studies.annotate.worklist import items


@type_checked
def status(project: Path | str) -> Standing:
    """The worklist, each round's Dice and correction effort, and whether the goal is met."""
    opened = Project(project)
    listed, outcomes = items(opened), opened.outcomes()
    patients = {entry.name: entry.details.patient for entry in opened.entries()}
    first = origin_of(opened.model(0))
    rounds = [Round(0, True, "The model that the project began with.", None, None, None, *_effort(listed, first))]
    for outcome in outcomes:
        before, after = mean_dice(outcome.before, patients), mean_dice(outcome.after, patients)
        rounds.append(
            Round(
                outcome.number,
                outcome.adopted,
                outcome.reason,
                outcome.trained_on,
                before,
                after,
                *_effort(listed, outcome.origin),
            )
        )
    met, sentence = _goal(opened, outcomes, patients)
    interrupted = opened.round_folder(len(outcomes) + 1).exists()
    model = opened.model()
    return Standing(opened.settings.task, model.folder, origin_of(model), listed, rounds, met, sentence, interrupted)


def _effort(listed: list[Item], origin: str) -> tuple[int, float | None, float | None]:
    """How many of a model's proposals are confirmed, and their median correction and minutes."""
    versions = [item.version for item in listed if item.version and item.version.origin == origin]
    efforts = [(version.correction, version.seconds / 60) for version in versions if version.correction is not None]
    if not efforts:
        return 0, None, None
    corrections, minutes = zip(*efforts, strict=True)
    return len(efforts), median(corrections), median(minutes)


def _goal(project: Project, outcomes: list[Outcome], patients: dict[str, str]) -> tuple[bool | None, str]:
    """Judged by the last round, which measured the current model as its new one or as its old one."""
    scores, origins = {}, {}
    if outcomes:
        last, current = outcomes[-1], origin_of(project.model())
        versions = read_record(project.round_folder(last.number) / PLAN, Plan).versions
        origins = {name: project.entry(name).version(versions[name]).origin for name in last.after}
        measured = last.after if last.adopted else last.before
        scores = {name: dice for name, dice in measured.items() if origins[name] != current}
    met, sentence = goal(scores, patients, project.labelling.structures)
    if met is not None and (imported := [name for name in scores if origins[name] == IMPORTED]):
        sentence += f" How {len(imported)} of those masks were started is not recorded."
    return met, sentence
