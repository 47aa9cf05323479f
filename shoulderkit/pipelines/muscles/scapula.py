"""The scapula that a shoulder's muscles are measured against."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeVar

from shoulderkit.anatomy.field_of_view import FieldOfView
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.template import Fit
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.bones.checks import coarseness
from shoulderkit.pipelines.bones.measure import is_cut_off
from shoulderkit.pipelines.muscles.lateral_fit import fit_lateral_scapula
from shoulderkit.pipelines.muscles.memory import Memory
from shoulderkit.pipelines.stage.outlines import Outlines
from shoulderkit.result import Result
from shoulderkit.structures import Side

T = TypeVar("T")
_ABSENT = "there is no scapula in the mask, and none was found in the scan"


@dataclass(frozen=True, eq=False)
class Scapula:
    """Of one side of a result, which has its scan, masks and surfaces. What it lacks raises `Unmeasurable`."""

    result: Result
    side: Side
    memory: Memory

    @property
    def name(self) -> str:
        return f"scapula_{self.side}"

    def geometry(self) -> Geometry:
        def find() -> Geometry:
            scan = self.result.scan
            assert scan
            alone = replace(self.result, surfaces={self.name: self.result.surfaces[self.name]})
            return Outlines(alone, FieldOfView.of_ct(scan), {}, drawn_on=scan).geometry(self.side)

        return self.recall("geometry", find)

    def recall(self, topic: str, make: Callable[[], T]) -> T:
        """`make()`, which depends on this bone and the scan alone."""
        return self.memory.recall((self.name, topic), self._segmentation(), [self.name], make)

    def fit(self) -> Fit:
        """Of the mean scapula to this one's lateral part. Muscles are measured in its frame."""
        geometry = self.geometry()
        return self.recall("fit", lambda: fit_lateral_scapula(geometry.scapula, geometry.fit))

    def whole_millilitres(self) -> float:
        scan, segmentation = self.result.scan, self._segmentation()
        assert scan
        if is_cut_off(FieldOfView.of_ct(scan), segmentation, self.name, self.result.surfaces[self.name]):
            raise Unmeasurable("the scapula is cut off")
        if coarse := coarseness(scan, segmentation, self.side):
            raise Unmeasurable(f"{coarse} of the scapula")
        return segmentation.millilitres(self.name)

    def _segmentation(self) -> Segmentation:
        if self.result.segmentation is None or self.name not in self.result.surfaces:
            raise Unmeasurable(_ABSENT)
        return self.result.segmentation
