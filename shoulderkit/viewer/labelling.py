"""An annotator's session in a labelling project, without any window.

It has workers of its own, so that neither measuring nor training ever holds up a save.
"""

import os
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Volume
from shoulderkit.progress import Progress, silent
from shoulderkit.studies.annotate.records import Standing, Version
from shoulderkit.viewer.scene import masks, nodes, volumes
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.session import ScratchFile, Session
from shoulderkit.viewer.workflow import Workflow
from shoulderkit.worker.messages import OpenCase
from shoulderkit.worker.steps import Steps

_JOBS = "shoulderkit.worker.labelling"


@dataclass(eq=False)
class Loaded:
    """A case that is claimed and in memory. It gets its nodes only when its turn comes."""

    case: OpenCase
    image: Any
    author: str
    blank: bool
    volume: Node | None = None
    saved: Hashable = None  # the revision of the masks that the project has
    seconds: float = 0.0  # of work that the project has not been told of

    @property
    def name(self) -> str:
        return self.case.taken.case


class LabellingSession:
    def __init__(self, workflow: Workflow, project: Path, author: str) -> None:
        self.workflow, self.project, self.author = workflow, project, author
        self.session: Session = workflow.session
        self.current: Loaded | None = None
        self.ahead: Loaded | None = None
        self.standing: Standing | None = None
        self.passed: set[str] = set()
        self.blank, self.device = False, "cpu"
        self._worker = self.session.new_worker()

    def close(self) -> None:
        self._worker.close()

    def create(self, model: Path | None) -> Steps[None]:
        return self._job("create", task=self.workflow.project_task, model=model)

    def look(self) -> Steps[Standing]:
        standing: Standing = yield from self._job("step", name="status")
        self.workflow.take_project(standing.task)
        self.standing = standing
        return standing

    def report(self) -> Steps[Path]:
        return self._job("step", name="report")

    def in_background(
        self,
        name: str,
        progress: Progress = silent,
        python: str | None = None,
        environment: Mapping[str, str] = os.environ,
        **arguments: Any,
    ) -> Steps[str]:
        """A long step of `shoulderkit.annotate`, in a process that ends with it."""
        worker = self.session.new_worker(python, environment)
        try:
            call = f"{_JOBS}:in_background"
            return (yield from worker.call(call, progress, name=name, project=self.project, **arguments))
        finally:
            worker.close()

    def load_ahead(self) -> Steps[None]:
        """Only a case that needs no predicting. One that an older model proposed gives way."""
        if (ahead := self.ahead) and not self._is_fresh(ahead):
            self.ahead = None
            yield from self._release(ahead)
        if self.ahead is None:
            self.ahead = yield from self._load(None, ready=True)

    def go_to(self, name: str | None = None) -> Steps[Loaded | None]:
        """Put that case, or the next, into the scene. The last one stays there until `drop`."""
        self.require_named()
        yield from self.autosave()
        ahead, self.ahead = self.ahead, None
        if ahead and not (name in (None, ahead.name) and (ahead.blank, ahead.author) == (self.blank, self.author)):
            yield from self._release(ahead)
            ahead = None
        loaded = ahead or (yield from self._load(name, ready=False))
        yield from self.autosave()
        if loaded:
            self._place(loaded)
        last, self.current = self.current, loaded
        return last

    def require_named(self) -> None:
        """A segment that the project does not know would be lost with the case's nodes."""
        volume = self.current.volume if self.current else None
        if volume and volume.GetScene() and (node := masks.segmentation_of(volume)):
            known, segments = masks.segment_ids(node).values(), node.GetSegmentation()
            if other := next((key for key in segments.GetSegmentIDs() if key not in known), None):
                name = segments.GetSegment(other).GetName()
                raise RefusedInput(
                    f"The project cannot keep the segment {name}; name it after a structure, or remove it."
                )

    def add_proposal(self) -> None:
        """The model's own outline, which can wait until the case is on the screen."""
        if (loaded := self.current) and loaded.volume and loaded.volume.GetScene() and loaded.case.original:
            masks.write(loaded.volume, loaded.case.original, masks.ORIGINAL, structures=self.workflow.structures)

    def drop(self, last: Loaded) -> Steps[None]:
        if last.volume and last.volume.GetScene():
            self.session.labelled.pop(last.volume.GetID(), None)
            nodes.remove_scan(last.volume)
        return self._release(last)

    def leave(self, remove: bool = True) -> Steps[None]:
        yield from self.autosave()
        held, self.current, self.ahead = (self.current, self.ahead), None, None
        for loaded in filter(None, held):
            yield from self.drop(loaded) if remove else self._release(loaded)

    @property
    def is_edited(self) -> bool:
        loaded = self.current
        if not (loaded and loaded.volume and loaded.volume.GetScene() and masks.segmentation_of(loaded.volume)):
            return False
        return self._revision(loaded.volume) != loaded.saved

    def autosave(self) -> Steps[None]:
        while self.is_edited:
            yield from self.save()

    def save(
        self, state: str | None = None, structures: tuple[str, ...] = (), reason: str | None = None
    ) -> Steps[Version]:
        loaded = self.current
        if not (loaded and loaded.volume and loaded.volume.GetScene() and masks.segmentation_of(loaded.volume)):
            raise RefusedInput("The case is no longer in the scene; open it again from the list.")
        masks.follow_scan(loaded.volume)
        revision, shown, seconds = self._revision(loaded.volume), masks.read(loaded.volume), loaded.seconds
        # Copies, in the scan's own frame: the next stroke may come before the worker has them.
        back = loaded.case.scan.grid.affine @ np.linalg.inv(volumes.grid_of(loaded.volume).affine)
        layers = {id(segment.layer): segment.layer for segment in shown}
        copies = {key: Volume(layer.array.copy(), back @ layer.affine) for key, layer in layers.items()}
        drawn = [replace(segment, layer=copies[id(segment.layer)]) for segment in shown]
        work = {
            "grid": (loaded.case.resolved or loaded.case.scan).grid,
            "drawn": drawn,
            "seconds": seconds,
            "author": loaded.author,
        }
        work["landmarks"] = self.workflow.labelled_landmarks(loaded.volume)
        saved = yield from self._job(
            "save", taken=loaded.case.taken, state=state, structures=structures, reason=reason, **work
        )
        if isinstance(saved, str):  # the scan stays in the scene, as any other
            self.current = None
            self.session.labelled.pop(loaded.volume.GetID(), None)
            raise RefusedInput(saved)
        loaded.case = replace(loaded.case, taken=replace(loaded.case.taken, parent=saved.number), version=saved)
        loaded.saved, loaded.seconds = revision, loaded.seconds - seconds
        return saved

    def _revision(self, volume: Node) -> Hashable:
        return masks.revision(volume), repr(self.workflow.labelled_landmarks(volume))

    def _is_fresh(self, ahead: Loaded) -> bool:
        taken, standing = ahead.case.taken, self.standing
        outdated = standing and not taken.parent and ahead.case.original and taken.origin != standing.origin
        return not outdated and (ahead.blank, ahead.author) == (self.blank, self.author)

    def _load(self, name: str | None, ready: bool) -> Steps[Loaded | None]:
        voxels, author, blank = ScratchFile(self._worker.folder), self.author, self.blank
        but = [*self.passed, *([self.current.name] if self.current else [])]
        choice = {"name": name, "author": author, "device": self.device, "blank": blank, "but": but, "ready": ready}
        case: OpenCase | None = yield from self._job("take", voxels=voxels.path, **choice)
        if case is None:
            return None
        image = yield from volumes.read_image(case.scan)
        image.GetScalarRange()  # its node will ask, and the image remembers
        return Loaded(case, image, author, blank)

    def _place(self, loaded: Loaded) -> None:
        case, structures = loaded.case, self.workflow.structures
        loaded.volume = volume = volumes.add_image(self.session.scene, case.scan, loaded.image, f"Case {loaded.name}")
        self.session.labelled[volume.GetID()] = structures
        if case.resolved:
            masks.lay_on(volume, case.resolved)
        empty = dict.fromkeys(case.names, Segment.cropped(np.zeros((1, 1, 1), bool)))
        mask = case.mask if case.mask and case.mask.segments else Segmentation(case.scan.grid, empty)
        masks.write(volume, mask, structures=structures)
        masks.set_uncertain(volume, case.taken.places)
        nodes.set_data(volume, "Proposed", case.taken.proposed)
        self.workflow.place_landmarks(volume, case.taken.landmarks)
        loaded.saved = self._revision(volume)

    def _release(self, loaded: Loaded) -> Steps[None]:
        return self._job("release", case=loaded.name, author=loaded.author)

    def _job(self, job: str, **arguments: Any) -> Steps[Any]:
        return self._worker.call(f"{_JOBS}:{job}", project=self.project, **arguments)
