"""What a module does to a scene, without any window. A module's own needs go in a subclass."""

from collections.abc import Callable, Collection, Hashable
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shoulderkit.errors import Cancelled, RefusedInput
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress, portion, silent
from shoulderkit.result import Result
from shoulderkit.structures import Side, split_name
from shoulderkit.studies.annotate.records import Landmarks
from shoulderkit.viewer import autosaves
from shoulderkit.viewer.scene import dicom_source, landmarks, masks, nodes, patients, results, shapes, volumes
from shoulderkit.viewer.scene.landmark_history import LandmarkHistory
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.session import Session
from shoulderkit.worker.messages import Drawn, is_among
from shoulderkit.worker.steps import Steps


class _State(NamedTuple):
    """All that a result depends on."""

    task: str
    volume: str
    side: Side | None
    scan: Hashable
    masks: Hashable
    arguments: dict[str, Any]


class Workflow:
    task: str  # its row of `TASKS`

    def __init__(self, session: Session) -> None:
        row = TASKS[self.task]
        self.session, self.modality, self.structures = session, row.modality, row.structures
        self.project_task = (*row.predicts_with, row.model)[0]  # of the labelling projects that it opens
        self.repredicts = self.project_task == row.model  # else Apply measures the masks that another module made

    @property
    def outlined(self) -> tuple[str, ...]:
        """What Apply replaces."""
        return self.structures + TASKS[self.task].incidental

    def takes(self, volume: Node) -> bool:
        """Whether a volume looks like one for this module."""
        fits = nodes.get_data(volume, "Facts", {}).get("modality") in (None, self.modality)
        solid = volume.GetClassName() == "vtkMRMLScalarVolumeNode" and not volumes.is_flat(volume)
        return fits and solid and not volumes.is_companion(volume)

    def is_ready(self, volume: Node) -> bool:
        """Whether it can be measured as it is; else `working` comes first."""
        return not (nodes.is_warped(volume) or self.has_unread_files(volume))

    def has_unread_files(self, volume: Node) -> bool:
        """Whether Slicer loaded it from files whose headers say more than it keeps."""
        return "slabs" not in nodes.get_data(volume, "Facts", {}) and dicom_source.is_series(volume)

    def working(self, volume: Node) -> Steps[Node]:
        """The volume itself, or the copy of it that can be measured."""
        if nodes.role_of(volume) == volumes.RESOLVED:
            raise RefusedInput("The volume is synthetic; choose the MRI that it was made from.")
        if volumes.is_companion(volume):
            volume = nodes.root_of(volume)
        if self.has_unread_files(volume):
            volume = yield from nodes.while_in_scene(volume, self._reread(volume))
        return (yield from volumes.straightened(volume))

    def _reread(self, volume: Node) -> Steps[Node]:
        return self.session.reread_series(volume)

    def working_copy(self, volume: Node) -> Node:
        """What `working` gave."""
        volume = nodes.find(volume, volumes.REREAD) or volume
        return (nodes.is_warped(volume) and nodes.find(volume, volumes.STRAIGHTENED)) or volume

    def arguments(self, volume: Node) -> dict[str, Any]:
        """What else the pipeline takes from the scene."""
        return {}

    def history(self, volume: Node | None) -> LandmarkHistory:
        """Of what the module's Undo takes back."""
        return LandmarkHistory(volume, self.task)

    def predicting(self, volume: Node, options: Options) -> dict[str, Any]:
        """The job that makes the task's structures. The masks that it is given stay as they are."""
        return self._measuring(volume, options, None)

    def take_project(self, task: str) -> None:
        """A labelling project of that task is being opened."""
        if task != self.project_task:
            raise RefusedInput(f"The project labels {task}, and this module {self.project_task}.")

    def labelled_landmarks(self, volume: Node) -> Landmarks | None:
        """The landmarks as shown, for a labelling project that keeps any."""
        return None

    def place_landmarks(self, volume: Node, points: Landmarks) -> None:
        """Those of a labelling project's case."""

    def present(self, volume: Node, result: Result) -> Steps[None]:
        """Add the task's own nodes."""
        yield None

    def apply(
        self,
        volume: Node,
        options: Options,
        progress: Progress = silent,
        may_replace: Callable[[], Steps[bool]] | None = None,
    ) -> Steps[Result]:
        """Predict and measure. Masks with a person's work in them stay, unless `may_replace` says otherwise."""
        return nodes.while_in_scene(volume, self._apply(volume, options, progress, may_replace))

    def refresh(self, volume: Node, progress: Progress = silent) -> Steps[Result]:
        """Measure the masks as they are now, with the model and device of the last Apply."""
        return nodes.while_in_scene(volume, self._measure(volume, self._options(volume), progress))

    def is_stale(self, volume: Node) -> bool:
        return masks.segmentation_of(volume) is not None and self.session.measured != self.state(volume)

    def current_result(self, volume: Node) -> Result | None:
        """The last one, if it is this task's for the scan as it is now."""
        return self.session.result if self.session.measured == self.state(volume) else None

    def export(self, volume: Node, folder: Path, case: str | None = None, progress: Progress = silent) -> Steps[None]:
        options = replace(self._options(volume), case=case)
        measuring = self._measuring(volume, options, self._masks(volume))
        return nodes.while_in_scene(volume, self._job("jobs:export", volume, progress, folder=folder, **measuring))

    def keep(self, volume: Node, path: Path, progress: Progress = silent) -> Steps[None]:
        """Measure the masks as they are now, into a file of the worker's."""
        measuring = self._measuring(volume, self._options(volume), self._masks(volume))
        return nodes.while_in_scene(volume, self._job("reports:keep", volume, progress, path=path, **measuring))

    def export_seg(self, volume: Node, progress: Progress = silent, **options: Any) -> Steps[list[str] | None]:
        """`options` are those of `shoulderkit.export`. Returns its warnings, or None if the source is not this scan."""
        scan = {
            "grid": volumes.grid_of(volume),
            "loaded_affine": volumes.loaded_affine(volume),
            "drawn": self._masks(volume),
        }
        return nodes.while_in_scene(
            volume, self.session.worker.call("shoulderkit.worker.jobs:export_seg", progress, **scan, **options)
        )

    def move_piece(self, volume: Node, point: np.ndarray, target: str, before: Callable[[], None]) -> Steps[None]:
        """`before` is called just ahead of the change, to save the state for undo."""
        revision = masks.revision(volume)
        job = self.session.job(
            "jobs:move_piece", volume, drawn=self._masks(volume), point=point, target=target, modality=self.modality
        )
        changed = yield from nodes.while_in_scene(volume, job)
        masks.require_unchanged(volume, revision)
        before()
        masks.update(masks.segmentation_of(volume), changed)

    def confirm(self, volume: Node, names: Collection[str], before: Callable[[], None] = lambda: None) -> Steps[None]:
        """Record that a person has checked these segments on this scan. `before` is as for `move_piece`."""
        drawn, revision = [segment for segment in masks.read(volume) if segment.name in names], masks.revision(volume)
        job = self.session.job("jobs:confirm", volume, drawn=drawn, modality=self.modality)
        tags = yield from nodes.while_in_scene(volume, job)
        masks.require_unchanged(volume, revision)
        autosaves.start_from(self.session, volume)
        before()
        masks.set_tags(volume, tags)

    def reset_landmarks(self, volume: Node, side: str | None = None) -> None:
        """Of one side, or of all. The next measurement puts back the automatic ones."""
        for listed, node in landmarks.lists(volume, self.task).items():
            if side in (None, listed):
                landmarks.clear(node)

    def _options(self, volume: Node) -> Options:
        return replace(results.options(volume, self.task), side=patients.side_of(volume))

    def _job(self, name: str, volume: Node, progress: Progress, **job: Any) -> Steps[Any]:
        """One that runs the pipeline."""
        return self.session.job(name, volume, progress, **job)

    def _apply(
        self, volume: Node, options: Options, progress: Progress, may_replace: Callable[[], Steps[bool]] | None
    ) -> Steps[Result]:
        progress(0, "Preparing")
        state = self.state(volume)
        if (yield from self._keeps_masks(volume, options.side, may_replace)):
            return (yield from self._measure(volume, options, progress))
        measuring = self.predicting(volume, options)
        result = yield from self._job("jobs:measure", volume, portion(progress, 0.03, 0.95), **measuring)
        masks.require_unchanged(volume, state.masks)
        if state.scan != self.state(volume).scan:
            raise RefusedInput("The scan was changed or moved while the model ran; press Apply again.")
        yield from self._store_masks(volume, result, options.side, {kept.name for kept in measuring["drawn"] or ()})
        if (options.side, state.arguments) != (patients.side_of(volume), self.arguments(volume)):
            return (yield from self._measure(volume, options, progress))
        return (yield from self._show(volume, result, options))

    def _keeps_masks(
        self, volume: Node, side: str | None, may_replace: Callable[[], Steps[bool]] | None
    ) -> Steps[bool]:
        """Whether Apply only measures the masks that the scan has."""
        if self.session.labelled.get(volume.GetID()) == self.structures:  # its project records how it was started
            return True
        drawn = [segment for segment in masks.read(volume) if is_among(segment.name, self.outlined, side)]
        if not (drawn and self.repredicts):
            return bool(drawn)
        predicted = masks.names(volume, self.outlined, side, masks.ORIGINAL)
        job = self.session.worker.call("shoulderkit.worker.inputs:is_as_predicted", drawn=drawn, predicted=predicted)
        return not ((yield from job) or (may_replace and (yield from may_replace())))

    def _store_masks(self, volume: Node, result: Result, side: str | None, kept: set[str]) -> Steps[None]:
        """Those of a prediction, but for the segments that it started from."""
        assert result.segmentation
        segments = result.segmentation.segments
        new = {name: segments[name] for name in segments if kept.isdisjoint([name, split_name(name)[0]])}
        made = Segmentation(result.segmentation.grid, new)
        masks.write(volume, made, side=side, structures=self.outlined)
        masks.set_uncertain(volume, [*result.uncertain, *(masks.uncertain(volume) if kept else [])])
        results.forget(volume, but=self.task)
        try:
            yield None
        finally:  # even when cancelled, or the model's outline on offer would be an earlier one
            if volume.GetScene() and not volume.GetScene().IsClosing():
                masks.write(volume, made, masks.ORIGINAL, side, self.outlined)
                autosaves.start_from(self.session, volume)
        yield None

    def _measure(self, volume: Node, options: Options, progress: Progress) -> Steps[Result]:
        """Again and again, until nothing was edited in the meantime."""
        while True:
            state = self.state(volume)
            options = replace(options, side=state.side)
            try:
                measuring = self._measuring(volume, options, self._masks(volume))
                result = yield from self._job("jobs:measure", volume, progress, **measuring)
            except Cancelled:
                raise
            except Exception:
                if state != self.state(volume):
                    continue
                results.forget(volume)
                self.session.measured, self.session.result = state, None
                raise
            if state == self.state(volume):
                last = self.session.measured
                if last and last.volume == state.volume and (last.scan, last.masks) != (state.scan, state.masks):
                    results.forget(volume, but=self.task)
                return (yield from self._show(volume, result, options))

    def _show(self, volume: Node, result: Result, options: Options) -> Steps[Result]:
        result = replace(result, scan=volumes.describe(volume, Path()).scan(volumes.array_of(volume)))
        for side, node in landmarks.lists(volume, self.task).items():
            if side in result.shoulders:
                landmarks.follow_snaps(node, result.shoulders[side].landmarks)
        state = self.state(volume)
        results.store(volume, result, options)
        yield None
        yield from self.present(volume, result)
        yield from shapes.show_surfaces(volume, result.surfaces)
        self.session.measured, self.session.result = state, result
        return result

    def _measuring(self, volume: Node, options: Options, drawn: list[Drawn] | None) -> dict[str, Any]:
        arguments = self.arguments(volume)
        return {
            "task": self.task,
            "modality": self.modality,
            "drawn": drawn,
            "options": options,
            "arguments": arguments,
        }

    def _masks(self, volume: Node) -> list[Drawn]:
        masks.follow_scan(volume)
        if not masks.names(volume, structures := TASKS[self.task].structures):
            wanted = " or ".join(structures)
            raise RefusedInput(f"The scan has no segment named {wanted}; press Apply to make one.")
        return masks.read(volume)

    def state(self, volume: Node) -> _State:
        side = patients.side_of(volume)
        masks.follow_scan(volume)
        scan = (
            volumes.grid_of(volume).affine.tobytes(),
            volume.GetImageData().GetMTime(),
            nodes.get_data(volume, "PixelSize"),
        )
        return _State(self.task, volume.GetID(), side, scan, masks.revision(volume), self.arguments(volume))
