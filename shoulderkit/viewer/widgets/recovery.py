"""Offering back the corrections that an earlier sitting left."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from slicer.i18n import tr as _

from shoulderkit.viewer import autosaves, views
from shoulderkit.worker.steps import Steps

if TYPE_CHECKING:
    from shoulderkit.viewer.panel import ShoulderPanel


def offer_autosave(panel: ShoulderPanel) -> Steps[None]:
    """The panel clears the offer when it turns to another scan."""
    scan, offer = (panel.session, panel.volume, panel.workflow.modality), panel.activity.offer
    if not (autosave := (yield from autosaves.find(*scan))):
        return

    def restore() -> Steps[None]:
        yield from autosaves.restore(*scan, autosave)
        offer.clear()
        views.hide_drawings()
        yield from panel.measure_again()

    def discard() -> None:
        autosaves.discard(autosave)
        offer.clear()

    when = time.strftime("%Y-%m-%d %H:%M", time.localtime(autosave.time))
    text = _("Corrections to this scan were saved automatically on {when}.").format(when=when)
    offer.show(text, "news", {_("Restore them"): lambda: panel.start(restore()), _("Delete them"): discard})
