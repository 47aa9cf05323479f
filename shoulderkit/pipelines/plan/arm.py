"""The humerus in its neutral pose, whatever the pose in the scan: the shaft along −y, and the elbow's axis along z.

The arm is compared in that pose before and after surgery: hanging straight down, with the epicondylar axis along the
scapular axis. Without the elbow, 25° of retroversion is assumed.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import KDTree

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.shaft import Canal
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, across, lengths, ramp, unit
from shoulderkit.imaging.surface import Surface
from shoulderkit.pipelines.plan.frames import matrix_of, to_local
from shoulderkit.pipelines.plan.reasons import or_reason

ASSUMED_RETROVERSION = 25.0
_USUAL_NECK_SHAFT = np.radians(135)
_SAMPLE_MM, _REACH_MM = 1.5, 110.0
_STRAY_POINTS = 10
_TUBEROSITIES_MM = 12.0  # how far beyond the head's sphere they must be in view


@dataclass(frozen=True, eq=False)
class Shape:
    solid: Surface
    points: np.ndarray  # evenly over its upper part

    @classmethod
    def of(cls, bone: Bone) -> Shape:
        return cls(bone.solid, bone.near(np.zeros(3), _REACH_MM).merged(_SAMPLE_MM)[0])


@dataclass(frozen=True, eq=False)
class Arm:
    """All but `frame` is in the neutral pose, from the head's centre."""

    frame: Frame  # in the scan
    bone: Bone
    native: Shape
    trimmed: Shape  # without its osteophytes, where those can be measured
    head_radius: float
    neck: Frame
    neck_top: np.ndarray
    retroversion: float | None  # None without the elbow
    canal: Canal | None
    canal_width: float | str  # or why it is not known
    is_whole: bool  # around the head

    @classmethod
    def of(cls, humerus: Humerus) -> Arm:
        sphere, neck = humerus.head().sphere, humerus.neck()
        canal = retroversion = None
        with suppress(Unmeasurable):
            canal = humerus.canal()
            retroversion = humerus.retroversion()
        frame = _neutral_frame(humerus, canal, ASSUMED_RETROVERSION if retroversion is None else retroversion)
        bone, ring = _in_frame(humerus.bone, frame), frame.local(neck.ring)
        native = trimmed = Shape.of(bone)
        with suppress(Unmeasurable):
            osteophytes = humerus.osteophytes()
            trimmed = _without_osteophytes(bone, frame.local(osteophytes.margin.vertices), osteophytes.heights)
        return cls(
            frame,
            bone,
            native,
            trimmed,
            sphere.radius,
            to_local(neck.frame, frame),
            ring[ring[:, 1].argmax()],
            retroversion,
            canal and replace(canal, origin=frame.local(canal.origin), distal=frame.axes @ canal.distal),
            or_reason(lambda: humerus.cortex().canal_width),
            int(np.count_nonzero(lengths(bone.cut) < sphere.radius + _TUBEROSITIES_MM)) < _STRAY_POINTS,
        )

    @property
    def head_retroversion(self) -> float:
        return ASSUMED_RETROVERSION if self.retroversion is None else self.retroversion

    @property
    def neck_shaft_angle(self) -> float:
        return float(np.degrees(np.arccos(-self.neck.axes[2, 1])))

    def require_whole(self) -> None:
        if not self.is_whole:
            raise Unmeasurable("the humerus is cut off by the edge of the scan, close to its head")

    def tuberosity(self, points: np.ndarray) -> np.ndarray:
        """The greater tuberosity's most lateral point and its top, among those that a cut has left."""
        self.require_whole()
        upper = points[points[:, 1] > -self.head_radius]
        return upper[[upper[:, 2].argmax(), upper[:, 1].argmax()]]


def _without_osteophytes(bone: Bone, margin: np.ndarray, heights: np.ndarray) -> Shape:
    """Whatever lies on an osteophyte moves towards the head's centre by its height there."""
    tree, depths = KDTree(margin), np.append(heights * ramp(heights, 1, 2), 0)

    def trimmed(points: np.ndarray) -> np.ndarray:
        return points - depths[tree.query(points, distance_upper_bound=_SAMPLE_MM)[1], None] * unit(points)

    solid = Surface(trimmed(bone.solid.vertices), bone.solid.faces)
    return Shape.of(replace(bone, points=trimmed(bone.points), solid=solid))


def _neutral_frame(humerus: Humerus, canal: Canal | None, retroversion: float) -> Frame:
    neck = humerus.neck().frame
    if canal:
        up = -canal.distal
    else:  # a short stump tells which way the shaft lies from the neck far better than by how much
        up = -np.cos(_USUAL_NECK_SHAFT) * neck.axes[2]
        up -= np.sin(_USUAL_NECK_SHAFT) * unit(across(humerus.distal(), neck.axes[2]))
    facing = unit(across(neck.axes[2], up))
    forwards = np.cross(up, facing)
    forwards *= np.sign(forwards @ neck.axes[0])
    cos, sin = np.cos(np.radians(retroversion)), np.sin(np.radians(retroversion))
    axes = np.array([cos * forwards - sin * facing, up, -sin * forwards - cos * facing])
    return Frame(humerus.head().sphere.centre, axes)


def _in_frame(bone: Bone, frame: Frame) -> Bone:
    matrix = np.linalg.inv(matrix_of(frame))
    surfaces: list[Surface] = [surface.transformed(matrix) for surface in (bone.surface, bone.solid)]
    points, cut = frame.local(bone.points), frame.local(bone.cut)
    return Bone(surfaces[0], points, bone.normals @ frame.axes.T, bone.areas, cut, surfaces[1])
