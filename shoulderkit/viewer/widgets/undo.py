"""Undo and redo for landmarks: a button, and the usual keys."""

from collections.abc import Callable

import qt
import slicer
from slicer.i18n import tr as _

from shoulderkit.viewer.scene.landmark_history import LandmarkHistory
from shoulderkit.viewer.widgets import parts


class Undo:
    def __init__(self, undo: Callable[[], None], redo: Callable[[], None]) -> None:
        self.widget = parts.button(_("Undo"), _("Take back the last change of a landmark (Ctrl+Z)."), undo)
        self.widget.focusPolicy = qt.Qt.NoFocus
        self._window = slicer.util.mainWindow() or self.widget
        self._keys = []
        for key, action in ((qt.QKeySequence.Undo, undo), (qt.QKeySequence.Redo, redo)):
            self._keys.append(shortcut := qt.QShortcut(qt.QKeySequence(key), self._window))
            shortcut.enabled, shortcut.objectName = False, "ShoulderUndo"
            shortcut.connect("activated()", action)

    def update(self, history: LandmarkHistory, is_usable: bool, is_painting: bool) -> None:
        """The Segment Editor has the same keys, and Qt ignores a key that two want: the later edit gets them."""
        self.widget.enabled = is_usable and history.can_undo
        has_steps = history.is_latest_edit if is_painting else history.can_undo or history.can_redo
        has_keys = is_usable and has_steps
        if has_keys or any(shortcut.enabled for shortcut in self._keys):
            ours = [shortcut.key.toString() for shortcut in self._keys]
            for other in self._window.findChildren(qt.QShortcut):
                if not other.objectName and other.key.toString() in ours:
                    other.enabled = not has_keys
        for shortcut in self._keys:
            shortcut.enabled = has_keys
