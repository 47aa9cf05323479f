"""Starting a project, and bringing cases into it."""

import hashlib
import shutil
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from shoulderkit.anatomy.grades import CLASSES
from shoulderkit.arguments import type_checked
from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.files import making_output, move
from shoulderkit.imaging.fingerprint import fingerprint
from shoulderkit.imaging.nrrd_files import write_scan
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.networks.architecture import can_continue
from shoulderkit.pipelines import LABELLED_TASKS, TASKS_BY_MODEL
from shoulderkit.pipelines.loading import CaseFiles
from shoulderkit.progress import Progress, silent
from shoulderkit.records import write_json
from shoulderkit.runtime.models import CARD, MANIFEST, Model, load_model
from shoulderkit.studies.annotate.patients import header_id, new_salt, pseudonym, salts_of
from shoulderkit.studies.annotate.project import DETAILS, SCAN, SETTINGS, Entry, Project, origin_of
from shoulderkit.studies.annotate.records import BLANK, IMPORTED, Details, Settings
from shoulderkit.studies.annotate.versions import Change, author_name, commit, with_state
from shoulderkit.studies.batch.cohort import read_cohort
from shoulderkit.studies.coordination import SUBGROUPS
from shoulderkit.studies.storage import holding, is_empty, publish, staging
from shoulderkit.training.plan import require_choice

# The columns that some command reads. Others may hold a name or a birth date, and annotators share the project.
_KEPT = ("side", "age", "sex", *SUBGROUPS, *CLASSES)
_NAME_TAKEN, _RIVAL = "The project has a case of that name.", "Someone else has just made a project in this folder."
MaskOf = Callable[[Case, CaseFiles], Segmentation | None]


@dataclass
class Tally:
    names: list[str] = field(default_factory=list)
    left_out: dict[str, str] = field(default_factory=dict)  # why, by case

    def __str__(self) -> str:
        lines = [f"Case {name} was left out: {reason}" for name, reason in self.left_out.items()]
        return "\n".join([*lines, f"Cases copied: {len(self.names)}"])


@type_checked
def create(
    project: Path | str, *, task: str = "bones", model: Path | str | None = None, validation: float = 0.2
) -> Project:
    """Make an empty project. It keeps its own copy of the model that it starts from, by default the shipped one."""
    folder = Path(project)
    row = require_choice(LABELLED_TASKS, task, "task")
    if not 0 < validation < 1:
        raise RefusedInput("The share of validation patients must lie between 0 and 1.")
    start = load_model(row.model, model)
    recipe = _recipe_of(start)
    with making_output(folder):
        if not (is_empty(folder) or _is_half_made(folder)):
            raise RefusedInput("The project's folder is not empty; choose a new one.")
        with holding(folder / ".lock", _RIVAL), staging(folder) as pending:
            if (folder / SETTINGS).exists():
                raise RefusedInput(_RIVAL)
            (copy := pending / "rounds" / "000" / "model").mkdir(parents=True)
            for name in [MANIFEST, CARD, *(network.weights.name for network in start.networks.values())]:
                if (start.folder / name).exists():
                    shutil.copyfile(start.folder / name, copy / name)
            if (folder / "rounds").exists():
                move(folder / "rounds", pending / "abandoned")
            publish(pending / "rounds", folder / "rounds")
            write_json(folder / SETTINGS, Settings(task, recipe, validation))
    return Project(folder)


def _is_half_made(folder: Path) -> bool:
    """Whether it holds only the copy of a model, as a `create` that was killed leaves it."""
    visible = [path.relative_to(folder).as_posix() for level in ("[!.]*", "[!.]*/[!.]*") for path in folder.glob(level)]
    return visible == ["rounds", "rounds/000"] and (folder / "rounds" / "000" / "model" / MANIFEST).is_file()


def _recipe_of(model: Model) -> str:
    """The recipe that has the model's networks. With another, training would start from random weights."""
    networks = model.networks.items()
    for name, plans in TASKS_BY_MODEL[model.task].part("training.recipes:RECIPES").items():
        if all(
            key in plans and can_continue(plans[key].architecture, network.architecture) for key, network in networks
        ):
            return str(name)
    raise RefusedInput("No training recipe has this model's networks, so it cannot be fine-tuned.")


@type_checked
def add(
    project: Path | str,
    cases: Path | str,
    *,
    confirmed: bool = False,
    author: str | None = None,
    progress: Progress = silent,
) -> Tally:
    """Copy in the scans of a table or folder, without their headers. Masks come in as drafts, or as `confirmed`."""
    opened = Project(project)
    task = opened.labelling.task

    def mask_of(case: Case, files: CaseFiles) -> Segmentation | None:
        return files.load(task, case.required_path("mask"), case.checked).mask

    return add_cases(opened, read_cohort(Path(cases).absolute(), opened.folder), mask_of, confirmed, author, progress)


def add_cases(
    project: Project, cases: Sequence[Case], mask_of: MaskOf, confirmed: bool, author: str | None, progress: Progress
) -> Tally:
    labelling, author, added = project.labelling, author_name(author), Tally()
    loader = labelling.task.loader
    known, trained_on = [entry.details for entry in project.entries()], project.model().trained_on
    # In the order of a hash, so that who is held out has nothing to do with the table's order.
    for number, case in enumerate(sorted(cases, key=lambda case: (not case.split, _hash(case.patient)))):
        progress(number / len(cases), f"Case {number + 1} of {len(cases)}")
        try:
            if project.entry_folder(case.name).exists():
                raise RefusedInput(_NAME_TAKEN)
            files = loader.case_files(case.required_path("scan"), loader.scan_options(case))
            scan = labelling.read_scan(files)
            details = _details(project, case, files, scan, known, trained_on)
            mask = mask_of(case, files) if "mask" in case.cells else None
            landmarks = labelling.landmarks_in(case, scan)
            with staging(project.folder / "cases") as pending:
                write_json(pending / DETAILS, details)
                if mask or landmarks:
                    mask = (
                        labelling.checked_mask(mask, scan, case.side)
                        if mask
                        else Segmentation(labelling.grid(scan), {})
                    )
                    mask, entry = mask.stamped(scan=scan.fingerprint), Entry(pending)
                    change = Change(
                        case.cells.get("author", author), 0, _origin(case, project), mask, landmarks=landmarks
                    )
                    is_final = confirmed or case.checked
                    commit(entry, with_state(entry, labelling, change, "confirmed") if is_final else change)
                write_scan(scan, pending / SCAN)
                if not publish(pending, project.entry_folder(case.name)):
                    raise RefusedInput(_NAME_TAKEN)
        except RefusedInput as refusal:
            added.left_out[case.name] = str(refusal)
        else:
            known.append(details)
            added.names.append(case.name)
    if not added.names:
        name, reason = next(iter(added.left_out.items()))
        raise RefusedInput(f"No case was added. Case {name}: {reason}")
    return added


def _details(
    project: Project, case: Case, files: CaseFiles, scan: Scan, known: list[Details], trained_on: Collection[str]
) -> Details:
    """A patient's split never changes, and a scan that comes again under another name keeps its split."""
    case.side, case.age, case.sex  # noqa: B018 (refused now, not in the middle of a round)
    voxels, header = fingerprint(scan.volume), project.labelling.header_cells(scan)
    if case.side and header.get("side", case.side) != case.side:
        raise RefusedInput(f"The header says that this is the {header['side']} shoulder, not the {case.side}.")
    patient = case.patient
    if "patient" not in case.cells and scan.identity and files.path:
        patient = header_id(files.path, files.series) or patient
    pseudonyms = [pseudonym(patient, salt) for salt in salts_of(known) or [new_salt(voxels)]]
    same = [other for other in known if other.patient in pseudonyms or other.fingerprint == voxels]
    splits = {other.split for other in same} | {case.split} - {""}
    if voxels in trained_on:
        if splits - {"train"}:
            raise RefusedInput("The project's model was trained on this scan, so it cannot be held out.")
        splits = {"train"}
    if len(splits) > 1:
        raise RefusedInput(f"Its patient or its scan would be in two splits, {' and '.join(sorted(splits))}.")
    patients = list({other.patient: other.split for other in known}.values())
    is_due = patients.count("validation") < project.settings.validation * len(patients)
    split = splits.pop() if splits else "validation" if is_due else "train"
    cells = {key: cell for key, cell in case.cells.items() if key in (*_KEPT, *project.labelling.columns)}
    return Details(case.name, voxels, same[0].patient if same else pseudonyms[0], split, header | cells)


def _origin(case: Case, project: Project) -> str:
    origin = " ".join(case.cells.get("origin", IMPORTED).lower().split())
    if origin == "model":
        return origin_of(project.model(0))
    if origin not in (BLANK, IMPORTED) and not (origin.startswith("model ") and origin[6:].isalnum()):
        raise RefusedInput(f"Its origin must be blank, imported or model, not {origin!r}.")
    return origin


def _hash(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()
