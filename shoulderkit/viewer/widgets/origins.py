"""Where the outlines in view came from, and the button that confirms them."""

from collections.abc import Callable
from typing import Any

from slicer.i18n import tr as _

from shoulderkit.report.remarks import origins
from shoulderkit.viewer.widgets import parts


class Origins:
    """`confirm` gets the names of the segments that are listed."""

    def __init__(self, confirm: Callable[[list[str]], None]) -> None:
        self._names: list[str] = []
        self.label = parts.label()
        self.label.minimumHeight = 2 * self.label.fontMetrics().height()  # so that a stroke moves no tool below
        tip = _("You have looked through the slices, and these outlines are right for this scan. An edit undoes it.")
        self.confirm = parts.button(_("I have checked these outlines"), tip, lambda: confirm(self._names))
        self.widget = parts.column(self.label, self.confirm)

    def show(self, names: list[str], content: dict[str, Any] | None) -> None:
        """A result that is refused, or that version 0.3.0 stored, tells no origins."""
        segments = (content or {}).get("segments")
        self._names = [name for name in names if segments is None or name in segments]
        by_segment = {name: segments[name]["origin"] if segments else "outlines" for name in self._names}
        self.label.text = origins(by_segment.items())
        self.confirm.enabled = set(by_segment.values()) != {"confirmed"}
        self.widget.parentWidget().visible = bool(self._names)
