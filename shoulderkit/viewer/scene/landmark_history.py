"""The earlier places of the landmarks that the user has set on one scan, for undo and redo."""

from collections.abc import Hashable

from shoulderkit.pipelines import TASKS
from shoulderkit.viewer.scene import landmarks, masks
from shoulderkit.viewer.scene.nodes import Node

_Places = dict[str, landmarks.Points]  # by side


class LandmarkHistory:
    def __init__(self, volume: Node | None, task: str) -> None:
        self._volume, self._task = volume, task
        self._undone: list[_Places] = []
        self._earlier: list[_Places] = []
        self._current = self._places()
        self._masks: Hashable = None  # their revision at the last step

    @property
    def can_undo(self) -> bool:
        return bool(self._earlier)

    @property
    def can_redo(self) -> bool:
        return bool(self._undone)

    @property
    def is_latest_edit(self) -> bool:
        """Whether no mask has changed since a landmark did."""
        return bool(self._earlier or self._undone) and self._masks == masks.revision(self._volume)

    def note(self) -> None:
        """Once a change is complete. A point's snap to its bone belongs to the move that led to it."""
        if (places := self._places()) == self._current:
            return
        lists = self._lists()
        changed = [side for side in lists if places.get(side) != self._current.get(side)]
        if not (changed and all(landmarks.has_just_snapped(lists[side]) for side in changed)):
            self._earlier.append(self._current)
            self._undone.clear()
            self._masks = masks.revision(self._volume)
        self._current = places

    def undo(self) -> None:
        self._step(self._earlier, self._undone)

    def redo(self) -> None:
        self._step(self._undone, self._earlier)

    def _step(self, source: list[_Places], target: list[_Places]) -> None:
        self.note()
        if source:
            target.append(self._current)
            self._restore(source.pop())
            self._current, self._masks = self._places(), masks.revision(self._volume)

    def _restore(self, places: _Places) -> None:
        for side, node in self._lists().items():
            landmarks.restore(node, places.get(side, {}), TASKS[self._task].vocabulary.label)

    def _lists(self) -> dict[str, Node]:
        return landmarks.lists(self._volume, self._task) if self._volume else {}

    def _places(self) -> _Places:
        return {side: points for side, node in self._lists().items() if (points := landmarks.manual_places(node))}
