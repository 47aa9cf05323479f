"""Every task on a patient's scans, and the reports that are made of the scene's masks as they are."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shoulderkit.errors import Cancelled, RefusedInput
from shoulderkit.imaging.radiograph import RADIOGRAPH
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, portion
from shoulderkit.viewer.scene import masks, nodes, patients, results, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.session import ScratchFile, Session
from shoulderkit.viewer.tasks import workflow_for
from shoulderkit.viewer.workflow import Workflow
from shoulderkit.worker.messages import Measured
from shoulderkit.worker.steps import Steps, guarded

# On a scan, why a task made no masks; on a patient, who has then been analysed, why a CD's scan could not be used.
_REFUSALS = "Refusals"


class Run(NamedTuple):
    workflow: Workflow
    volume: Node


def is_analysed(patient: Node | None) -> bool:
    return nodes.get_data(patient, _REFUSALS) is not None


def open_disc(session: Session, folder: Path, patient: Node | None, progress: Progress) -> Steps[tuple[Node, dict]]:
    """Load those scans of a CD that the patient lacks. Returns the patient, and why a modality is unusable."""
    scans = patients.scans_of(patient)
    opened = [
        session.entries[key]
        for key in (scan.GetID() for scan in scans)
        if key in session.entries and session.sources.get(key, (None,))[0] == folder
    ]
    entries, unusable = yield from session.worker.call(
        "shoulderkit.worker.discs:usable_scans", progress, folder=folder, opened=opened[-1] if opened else None
    )
    present = {volumes.likely_modality(scan) for scan in scans} - {RADIOGRAPH}
    for modality, entry in entries:
        if modality not in present and all(entry.handle != known.handle for known in opened):
            volume = yield from session.open_series(entry, progress, patient)
            session.sources[volume.GetID()] = folder, entry.number
            patient = patients.patient_of(volume)
    if patient is None:
        raise RefusedInput(" ".join(unusable.values()))
    return patient, {modality: why for modality, why in unusable.items() if modality not in present}


def analyze(session: Session, patient: Node, unusable: dict[str, str], device: str, progress: Progress) -> Steps[None]:
    """Predict the masks that are lacking. Those that are there stay as they are, corrected or not."""
    runs = [run for run in _runs(session, patient) if not TASKS[run.workflow.task].only_with]
    for number, (workflow, scan) in enumerate(runs):
        step = portion(progress, number / len(runs), (number + 1) / len(runs), TASKS[workflow.task].title)
        refusal = None
        try:
            volume = yield from workflow.working(scan)
            if not _is_outlined(Run(workflow, volume)):
                yield from workflow.apply(volume, Options(patients.side_of(volume), device), step)
        except RefusedInput as error:
            refusal = str(error)
        nodes.set_data(scan, _REFUSALS, nodes.get_data(scan, _REFUSALS, {}) | {workflow.task: refusal})
    tasks = [task for task in TASKS.values() if task.modality in unusable and not task.only_with]
    nodes.set_data(patient, _REFUSALS, {task.name: unusable[task.modality] for task in tasks})


def while_current(patient: Node, steps: Steps[Any]) -> Steps[Any]:
    """Steps that end quietly once the user has turned to another patient."""

    def check() -> None:
        if not patient.GetScene() or patients.current(patient.GetScene()) is not patient:
            raise Cancelled

    return guarded(steps, check)


class Reporter:
    """Measures for a report, and keeps each result in a file for as long as its masks stay the same."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._kept: Sequence[tuple[object, ScratchFile]] = []

    def runs(self, patient: Node, shown: Run | None) -> list[Run]:
        """The task that is `shown` or, once the patient has been analysed, every task that has something to say."""
        if not is_analysed(patient):
            return [shown] if shown else []
        runs = [Run(workflow, workflow.working_copy(scan)) for workflow, scan in _runs(self._session, patient)]
        return [run for run in runs if _has_findings(run)]

    def measure(self, patient: Node, runs: Sequence[Run], progress: Progress) -> Steps[list[Measured]]:
        measured, kept = [], []
        for number, (workflow, volume) in enumerate(runs):
            step = portion(progress, number / len(runs), (number + 1) / len(runs), TASKS[workflow.task].title)
            try:
                if refusal := not _is_outlined(Run(workflow, volume)) and _refusal(Run(workflow, volume)):
                    raise RefusedInput(refusal)
                state = workflow.state(volume)
                file = next((file for earlier, file in self._kept if earlier == state and file.path.exists()), None)
                if file is None:
                    file = ScratchFile(self._session.worker.folder)
                    yield from workflow.keep(volume, file.path, step)
                kept.append((state, file))
                scan = yield from self._session.file_of(volume, f"report {number}")
                measured.append(Measured(workflow.task, file.path, scan, date=self._session.scan_date(volume)))
            except RefusedInput as error:
                measured.append(Measured(workflow.task, refusal=str(error)))
        self._kept = kept
        refused = nodes.get_data(patient, _REFUSALS, {})
        tried = {run.workflow.task for run in runs}
        return measured + [Measured(task, refusal=why) for task, why in refused.items() if task not in tried]


def _runs(session: Session, patient: Node) -> list[Run]:
    """Of CT and MRI, the scan that the modules show; and every radiograph."""
    runs = []
    for task in TASKS.values():
        workflow = workflow_for(task.name, session)
        scans = [scan for scan in patients.scans_of(patient) if volumes.likely_modality(scan) == task.modality]
        if task.modality == RADIOGRAPH:
            scans = list(dict.fromkeys(map(nodes.root_of, scans)))
        elif scans:
            scans = [patients.preferred(scans, task.modality)]
        runs += [Run(workflow, scan) for scan in scans if workflow.takes(scan)]
    return runs


def _is_outlined(run: Run) -> bool:
    return bool(masks.names(run.volume, TASKS[run.workflow.task].structures, patients.side_of(run.volume)))


def _refusal(run: Run) -> str | None:
    noted = (nodes.get_data(scan, _REFUSALS, {}) for scan in (run.volume, nodes.root_of(run.volume)))
    return next((why for refusals in noted if (why := refusals.get(run.workflow.task))), None)


def _has_findings(run: Run) -> bool:
    if TASKS[run.workflow.task].only_with:
        return results.content(run.volume, run.workflow.task) is not None
    return _is_outlined(run) or _refusal(run) is not None
