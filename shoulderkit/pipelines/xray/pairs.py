"""Two joints in one picture: which are measured, and which pixels belong to each.

Neither is given a side, since a mirrored picture would swap them. The first is the one nearer the middle or, if neither
is, the left or upper one. A side, a user's landmarks or a mask of one joint choose that joint alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.pipelines.xray.outlines import Points
from shoulderkit.pipelines.xray.predict import JointPrediction
from shoulderkit.structures import Side

_OFF_CENTRE = 0.05  # the share of the picture by which a pair must be shifted for one joint to be the nearer


@dataclass(frozen=True, eq=False)
class Half:
    """What lies to one side of the line midway between two joints."""

    joint: JointPrediction
    axis: int  # 0 if they lie side by side, 1 if one is above the other
    line: float  # the column or row
    is_second: bool

    @property
    def name(self) -> str:
        return (("left", "right"), ("top", "bottom"))[self.axis][self.is_second]

    def holds(self, coordinates: np.ndarray) -> np.ndarray:
        return (coordinates > self.line) == self.is_second

    def of(self, mask: Segmentation) -> Segmentation:
        parts = {}
        for name, segment in mask.segments.items():
            box = segment.box[2 - self.axis]
            inside = self.holds(np.arange(box.start, box.stop)).reshape(-1, *[1] * self.axis)
            if (part := Segment.cropped(segment.mask & inside, segment.box)).mask.size:
                parts[name] = replace(part, provenance=segment.provenance)
        return Segmentation(mask.grid, parts)


@dataclass(frozen=True, eq=False)
class Pair:
    halves: tuple[Half, Half]  # the left or upper one first
    extent: int  # of the picture across their line, in pixels

    @classmethod
    def of(cls, joints: Sequence[JointPrediction], aspect: np.ndarray, shape: tuple[int, ...]) -> Pair:
        axis = int(np.abs(joints[0].centre - joints[1].centre).argmax())
        first, second = sorted(joints, key=lambda joint: joint.centre[axis])
        line = float((first.centre[axis] + second.centre[axis]) / 2 / aspect[axis])
        return cls((Half(first, axis, line, False), Half(second, axis, line, True)), shape[-1 - axis])

    def is_outlined_by(self, mask: Segmentation) -> bool:
        return all("glenoid" in half.of(mask).segments for half in self.halves)

    def chosen(self, side: Side | None, manual: Points, mask: Segmentation | None, both: bool) -> list[Half]:
        """Without `both`, it is one half or a refusal."""
        first, second = self.halves
        marked = [point[first.axis] for point in manual.values()]
        if mask and not self.is_outlined_by(mask):
            marked += [
                (box.start + box.stop) / 2 for box in (own.box[2 - first.axis] for own in mask.segments.values())
            ]
        if marked:
            return [half for half in self.halves if half.holds(np.mean(marked))]
        alike, shift = first.joint.mirrored == second.joint.mirrored, self.extent / 2 - first.line
        if side and not alike:
            return [half for half in self.halves if half.joint.mirrored == (side == "right")]
        is_off_centre = abs(shift) > _OFF_CENTRE * self.extent
        if not side and (both or is_off_centre):
            return ([second, first] if is_off_centre and shift > 0 else [first, second])[: 1 + both]
        if alike:
            raise RefusedInput("The picture shows two shoulders that face the same way; crop it to one.")
        raise RefusedInput("The picture shows both shoulders; choose a side, or crop it.")


def joined(masks: Sequence[Segmentation]) -> Segmentation:
    """Each structure is one segment, with a piece for each joint."""
    segments = {}
    for name, segment in (item for mask in masks for item in mask.segments.items()):
        if name not in segments:
            whole = np.any([mask.full(name) for mask in masks if name in mask.segments], axis=0)
            segments[name] = replace(Segment.cropped(whole), provenance=segment.provenance)
    return Segmentation(masks[0].grid, segments)
