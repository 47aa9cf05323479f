"""One case of a review, from its files to a cropped scan and masks for each shoulder."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from shoulderkit.cases import Case
from shoulderkit.errors import RefusedInput
from shoulderkit.files import write_file
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.pipelines.loading import CaseFiles, Inputs
from shoulderkit.pipelines.options import Options
from shoulderkit.pipelines.task import Task
from shoulderkit.progress import Progress, portion
from shoulderkit.records import to_json
from shoulderkit.runtime.devices import choose_device
from shoulderkit.runtime.models import Model, load_model, read_model
from shoulderkit.structures import SIDES, split_name
from shoulderkit.studies.annotate.origins import with_stored_origins
from shoulderkit.studies.review.blobs import encode_masks, encode_scan
from shoulderkit.studies.review.cropping import JOINT, crop, within
from shoulderkit.studies.review.folder import OUTLINED_BY, Review
from shoulderkit.studies.unseen import require_unseen

_Segments = dict[str, Segment]


class Preparer:
    """A wrong device or model is refused here, and so costs no case."""

    def __init__(self, review: Review, device: str) -> None:
        choose_device(device)
        self._review, self._structures, self._device = review, review.settings["structures"], device
        outlining = [task for structure, task in OUTLINED_BY.items() if structure in self._structures]
        self._tasks = list({task.name: task for task in outlining}.values())
        self._custom = custom_model(review.settings)
        self._models = [
            self._custom if self._custom and self._custom.task == task.model else load_model(task.model)
            for task in self._tasks
        ]

    def prepare(self, number: int, progress: Progress) -> dict[str, Any]:
        """Gives the case's record. The blobs, which go into packs, hold voxels alone."""
        case = self._review.case(number)
        files = CaseFiles(case.required_path("scan"), case.series)
        inputs = files.load(self._tasks[0], case.path("mask"), progress=portion(progress, 0, 0.1))
        inputs = with_stored_origins(inputs, case.path("mask"))
        require_unseen(inputs, self._models)
        assert inputs.scan
        grid = inputs.scan.volume.grid
        reviewed, around = self._outlines(case, inputs, portion(progress, 0.1, 0.8))
        sides, shown = {}, _Segments()
        for side in (side for side in SIDES if case.side in (None, side)):
            names = self._names(case, side)
            if not (segments := {name: reviewed[name] for name in names if name in reviewed}):
                continue
            progress(0.8, "Cropping")
            # Every origin gets the same crop and the same segments, or those would give it away.
            joint = self._joint(files, case, side, around)
            volume, box = crop(inputs.scan.volume, Segmentation(grid, joint | segments))
            write_file(self._review.blob(number, side, "scan"), encode_scan(volume))
            write_file(self._review.blob(number, side, "masks"), encode_masks(within(segments, names, box)))
            provenance = {name: to_json(segment.provenance) for name, segment in segments.items()}
            sides[side] = {"corner": [part.start for part in box], "provenance": provenance}
            shown |= segments
        if not sides:
            raise RefusedInput(f"The mask holds no {' or '.join(self._structures)} of the side to review.")
        return {
            "sides": sides,
            "origin": _origin(case, list(shown.values())),
            "models": Segmentation(grid, shown).models,
            "grid": {"shape": grid.shape, "affine": grid.affine.tolist()},
            "scan": inputs.scan.fingerprint,
        }

    def _names(self, case: Case, side: str) -> list[str]:
        """The segments to rate. One that the mask lacks is shown empty, unless a labelling project excluded it."""
        states = {name: case.cells.get(f"state_{name}") for name in (f"{part}_{side}" for part in self._structures)}
        if self._review.settings["waiting"]:
            return [name for name, state in states.items() if state == "waiting"]
        return [name for name, state in states.items() if state != "excluded"]

    def _options(self, task: Task, case: Case) -> Options:
        folder = self._custom.folder if self._custom and self._custom.task in task.models else None
        return Options(case.side, self._device, folder)

    def _outlines(self, case: Case, inputs: Inputs, progress: Progress) -> tuple[_Segments, _Segments]:
        """The segments under review, and all that were found. Each task checks a mask, or predicts one, as ever."""
        if inputs.mask:
            held = {split_name(name)[0] for name in inputs.mask.segments}.intersection(self._structures)
            tasks = [task for task in self._tasks if held.intersection(task.structures)]
        else:  # the last task finds the bones on its way, and every muscle at once
            tasks = self._tasks[-1:]
        reviewed, around = _Segments(), _Segments()
        for done, task in enumerate(tasks):
            step = portion(progress, done / len(tasks), (done + 1) / len(tasks))
            segmentation = replace(inputs, meshes={}).measure(task, self._options(task, case), step).segmentation
            assert segmentation
            around |= segmentation.segments
            for name, segment in segmentation.segments.items():
                if not inputs.mask or split_name(name)[0] in task.structures:
                    reviewed[name] = segment
        return reviewed, around

    def _joint(self, files: CaseFiles, case: Case, side: str, around: Mapping[str, Segment]) -> _Segments:
        """The bones that every crop holds. Those that the mask lacks are predicted."""
        names, task = [f"{bone}_{side}" for bone in JOINT], OUTLINED_BY[JOINT[0]]
        if not around.keys() >= set(names):
            with suppress(RefusedInput):
                around = {**files.bones(task, self._options(task, case)).segmentation.segments, **around}
        return {name: around[name] for name in names if name in around}


def custom_model(settings: Mapping[str, Any]) -> Model | None:
    """The model that replaces a shipped one in a review with these settings."""
    model = read_model(settings["model"]) if settings["model"] else None
    if model and not any(model.task in OUTLINED_BY[structure].models for structure in settings["structures"]):
        raise RefusedInput(f"The model is for {model.task}, and outlines no {' or '.join(settings['structures'])}.")
    return model


def _origin(case: Case, segments: Sequence[Segment]) -> str:
    """The report's subgroup."""
    if "mask" not in case.cells:
        return "model"
    origin = case.cells.get(
        "origin", "model" if all(segment.origin == "predicted" for segment in segments) else "given"
    )
    return f"annotator, from {origin}" if "author" in case.cells else origin  # a project's tells how a mask was started
