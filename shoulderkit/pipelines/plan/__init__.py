"""ArthroPlan: an anatomic or a reverse prosthesis, placed on the bones of a CT."""

from typing import TYPE_CHECKING

from shoulderkit.lazy import lazy_exports

if TYPE_CHECKING:
    from shoulderkit.pipelines.plan.measure import plan_scan as plan_scan

__getattr__ = lazy_exports(__name__, {"plan_scan": "measure:plan_scan"})
