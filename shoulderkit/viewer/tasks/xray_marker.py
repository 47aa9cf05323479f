"""Calibrating a radiograph by two clicks on a marker of known size."""

from collections.abc import Callable
from typing import Any

import numpy as np
from slicer.i18n import tr as _

from shoulderkit.viewer.widgets.notice import Notice
from shoulderkit.viewer.widgets.pointer import Pointer

_ASKED = (
    "Enter the marker's size, then click one of its edges. It should lie as far from the detector as the joint.",
    "Click the opposite edge.",
)


class Marker:
    """`measured` gets the two LPS points and the millimetres between them."""

    def __init__(self, ui: Any, prompt: Notice, measured: Callable[[np.ndarray, float], None]) -> None:
        self._ui, self._prompt, self._measured = ui, prompt, measured
        self._pointer = Pointer(self._clicked)
        self._ends: list[np.ndarray] = []
        ui.markerRow.hide()

    def start(self) -> None:
        self._ends = []
        self._ui.markerRow.show()
        self._ask()

    def stop(self) -> None:
        self._pointer.stop()
        self._prompt.clear()
        self._ui.markerRow.hide()

    def _ask(self) -> None:
        self._prompt.show(_(_ASKED[len(self._ends)]), "question", {_("Cancel"): self.stop})
        self._pointer.start()

    def _clicked(self, point: np.ndarray | None) -> None:
        if point is None:
            self.stop()
            return
        self._ends.append(point)
        if len(self._ends) < len(_ASKED):
            self._ask()
            return
        self.stop()
        self._ui.markerSize.interpretText()  # a click in a view leaves what was typed unread
        self._measured(np.array(self._ends), self._ui.markerSize.value)
