"""Parts that are found when first needed, and what the scan's resolution allows of them.

A limit of resolution never looks at the value found: withholding only the abnormal ones would bias a cohort.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import wraps
from threading import Lock
from typing import Any, TypeVar

import numpy as np

from shoulderkit.anatomy import thresholds
from shoulderkit.anatomy.vectors import Unmeasurable, lengths
from shoulderkit.imaging.volume import Volume

SLACK_MM = 0.05  # spacings are rounded in files


@dataclass(frozen=True, eq=False, kw_only=True)
class Parts:
    manual: Mapping[str, np.ndarray] = field(default_factory=dict)  # the landmarks that a user placed
    voxel: np.ndarray = field(default_factory=lambda: np.zeros((3, 3)))  # a voxel's edges, in rows; 0 for a mesh
    metal: bool = False
    ct: Volume | None = None
    _known: dict[object, Any] = field(default_factory=dict, init=False)
    _finding: dict[object, Lock] = field(default_factory=dict, init=False)

    @property
    def slice_mm(self) -> float:
        return float(lengths(self.voxel).max())

    def is_thicker_than(self, millimetres: float) -> bool:
        return self.slice_mm > millimetres + SLACK_MM

    def require_slices(self, thickest: float) -> None:
        if self.is_thicker_than(thickest):
            raise Unmeasurable(f"slices of {self.slice_mm:.1f} mm are too thick; it needs {thickest:g} mm or less")

    def require_pixels(self, coarsest: float, part: str) -> None:
        if (pixel := float(np.median(lengths(self.voxel)))) > coarsest + SLACK_MM:
            raise Unmeasurable(f"pixels of {pixel:.1f} mm are too coarse for the {part}")

    def require_detail(self) -> None:
        self._require_no_metal()
        self.require_slices(thresholds.THICKEST_FOR_DETAIL)

    def hounsfield(self) -> Volume:
        if self.ct is None:
            raise Unmeasurable("it needs the CT, and there is only a mask")
        self._require_no_metal()
        return self.ct

    def _require_no_metal(self) -> None:
        if self.metal:
            raise Unmeasurable("there is metal near the joint")


Owner = TypeVar("Owner", bound=Parts)
Part = TypeVar("Part")


def once(find: Callable[[Owner], Part]) -> Callable[[Owner], Part]:
    """Remembers the failure too, which `functools.cache` does not. A second thread waits for the first one's answer."""

    @wraps(find)
    def remembered(self: Owner) -> Part:
        with self._finding.setdefault(find, Lock()):
            if find not in self._known:
                try:
                    self._known[find] = find(self)
                except Unmeasurable as reason:
                    self._known[find] = reason
        if isinstance(self._known[find], Unmeasurable):
            raise self._known[find]
        return self._known[find]

    return remembered
