"""DeltoidQuant's workflow. One Apply outlines all four muscles, and one of their two tasks is in view at a time."""

from collections.abc import Callable
from copy import copy
from pathlib import Path
from typing import Any

from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines import TASKS
from shoulderkit.pipelines.options import Options
from shoulderkit.progress import Progress
from shoulderkit.result import Result
from shoulderkit.structures import MUSCLES
from shoulderkit.viewer.scene import masks, nodes, results
from shoulderkit.viewer.scene.nodes import Node
from shoulderkit.viewer.session import Session
from shoulderkit.viewer.workflow import Workflow
from shoulderkit.worker.messages import is_among
from shoulderkit.worker.steps import Steps

DELTOID, CUFF = MUSCLE_TASKS = ("deltoid", "cuff")
_FILL = 0.25  # of the other segments' opacity, so that the fat shows through


class Muscles(Workflow):
    task = DELTOID

    def __init__(self, session: Session, task: str = DELTOID) -> None:
        super().__init__(session)
        self.structures = MUSCLES
        self.turn_to(task)

    def turn_to(self, task: str) -> None:
        if task not in MUSCLE_TASKS:
            raise RefusedInput(f"The task is {' or '.join(MUSCLE_TASKS)}.")
        self.task = self.project_task = task

    def take_project(self, task: str) -> None:
        if task in MUSCLE_TASKS:
            self.turn_to(task)
        super().take_project(task)

    def arguments(self, volume: Node) -> dict[str, Any]:
        of_cuff = {"goutallier": self.grades(volume), "complete": False} if self.task == CUFF else {}
        return nodes.get_data(volume, "Comparison", {}) | of_cuff

    def compare_with(self, volume: Node, age: float | None, sex: str | None, reference: Path | str | None) -> None:
        """Kept with the scan, so that one patient's age is never taken for the next one's."""
        chosen = {"age": age, "sex": sex, "reference": reference and str(Path(reference).resolve())}
        nodes.set_data(volume, "Comparison", {name: value for name, value in chosen.items() if value not in (None, "")})

    def grades(self, volume: Node) -> dict[str, str]:
        """The user's Goutallier grades, by segment. They are kept with the scan, so they outlast a new outline."""
        return nodes.get_data(volume, "Goutallier", {})

    def set_grades(self, volume: Node, grades: dict[str, str]) -> None:
        nodes.set_data(volume, "Goutallier", self.grades(volume) | grades)

    def predicting(self, volume: Node, options: Options) -> dict[str, Any]:
        kept = [segment for segment in masks.read(volume) if not is_among(segment.name, self.structures, options.side)]
        if not kept:
            return super().predicting(volume, options)
        job = self._measuring(volume, options, kept)
        return job | {"arguments": job["arguments"] | {"complete": True}}

    def present(self, volume: Node, result: Result) -> Steps[None]:
        node: Node = masks.segmentation_of(volume)
        for name in masks.names(volume, MUSCLES):
            node.GetDisplayNode().SetSegmentOpacity2DFill(masks.segment_ids(node)[name], _FILL)
        yield None

    def is_stale(self, volume: Node) -> bool:
        """Bones alone are no fault: they wait for Apply."""
        has_muscle = masks.names(volume, TASKS[self.task].structures) or results.content(volume, self.task)
        return bool(has_muscle) and super().is_stale(volume)

    def _apply(
        self, volume: Node, options: Options, progress: Progress, may_replace: Callable[[], Steps[bool]] | None
    ) -> Steps[Result]:
        """A user who keeps a corrected deltoid still gets the cuff that it never had, and the other way round."""
        lacking = [task for task in MUSCLE_TASKS if not _was_outlined(volume, task, options.side)]
        if len(lacking) != 1 or volume.GetID() in self.session.labelled:
            return (yield from super()._apply(volume, options, progress, may_replace))
        if not (yield from self._keeps_masks(volume, options.side, may_replace)):
            return (yield from super()._apply(volume, options, progress, _already_agreed))
        adding = copy(self)
        adding.task, adding.structures = lacking[0], TASKS[lacking[0]].structures
        try:
            yield from Workflow._apply(adding, volume, options, progress, None)
        except RefusedInput:
            if adding.task == self.task:  # else the scan may well not show those muscles
                raise
        return (yield from self._measure(volume, options, progress))


def _was_outlined(volume: Node, task: str, side: str | None) -> bool:
    return any(masks.names(volume, TASKS[task].structures, side, role) for role in (masks.CURRENT, masks.ORIGINAL))


def _already_agreed() -> Steps[bool]:
    yield None
    return True
