"""The rotator cuff's volume, fat and Y-view signs in CT."""

from typing import TYPE_CHECKING

from shoulderkit.lazy import lazy_exports

if TYPE_CHECKING:
    from shoulderkit.pipelines.cuff.measure import cuff_scan as cuff_scan

__getattr__ = lazy_exports(__name__, {"cuff_scan": "measure:cuff_scan"})
