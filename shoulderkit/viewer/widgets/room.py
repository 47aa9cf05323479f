"""Room for the numbers on a laptop's screen, a third of whose panel Slicer's own sections would take."""

from collections.abc import Callable

import slicer

_SHORT_WINDOW = 56  # lines of text


def make_room() -> Callable[[], None]:
    """In a short window, hide the help and fold the Data Probe. Returns the way back."""
    window = slicer.util.mainWindow()
    if not window or window.height > _SHORT_WINDOW * window.fontMetrics().height():
        return lambda: None
    panel, probe = (slicer.util.findChild(window, name) for name in ("ModulePanel", "DataProbeCollapsibleWidget"))
    before = panel.helpAndAcknowledgmentVisible, probe.collapsed
    panel.helpAndAcknowledgmentVisible, probe.collapsed = False, True

    def give_back() -> None:
        panel.helpAndAcknowledgmentVisible, probe.collapsed = before

    return give_back
