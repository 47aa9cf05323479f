"""How far the acromion covers the head behind, and how near the coracoid comes to it."""

from collections.abc import Mapping

import numpy as np
from scipy.spatial import KDTree

from shoulderkit.anatomy.bone import Bone, outermost
from shoulderkit.anatomy.glenoid import Glenoid
from shoulderkit.anatomy.joint import signed_distances
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, dots, ramp, unit

ACROMION_ENDS = ("acromion_posterior", "acromion_anterior")
_END = np.radians(2.5)  # the part of the acromion's arc that each end is the middle of
_CLEAR_OF_FACE_MM, _TIP_MM = 7.0, 16.0


def acromion_ends(acromion: Bone, frame: Frame, manual: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Of its undersurface, seen along the scapular axis."""
    local = frame.local(acromion.points)[:, :2]
    inwards = dots(-unit(local), acromion.normals @ frame.axes[:2].T)
    bearings = np.arctan2(*local.T)
    ends = {}
    for name, reach in zip(ACROMION_ENDS, (-bearings, bearings), strict=True):
        weights = acromion.areas * ramp(inwards, 0, 0.3) * ramp(reach, reach.max() - _END, reach.max()) + 1e-12
        ends[name] = manual.get(name, weights @ acromion.points / weights.sum())
    return ends


def find_coracoid(scapula: Bone, glenoid: Glenoid, frame: Frame) -> Bone:
    """Its tip. The base can lie nearer to the head, but no tendon passes there."""
    bone = scapula.near(frame.origin, 65)
    x, y, z = frame.local(bone.points).T
    bone = bone.part((x > 10) & (y > -12) & (z > -8) & (x > y - 25))
    clear = KDTree(glenoid.points[::4]).query(bone.points, distance_upper_bound=_CLEAR_OF_FACE_MM)[0]
    coracoid = bone.part(np.isinf(clear))
    if coracoid.areas.sum() < 300:
        raise Unmeasurable("the coracoid is not in the mask")
    if coracoid.distance_to_cut(coracoid.points[::5]) < 2:
        raise Unmeasurable("the coracoid is cut off by the edge of the scan")
    coracoid = coracoid.largest_piece()
    return coracoid.near(outermost(coracoid, unit(frame.axes[0] + frame.axes[2])), _TIP_MM)


def coracohumeral_line(coracoid: Bone, humerus: Bone) -> tuple[float, np.ndarray]:
    """The least distance between them, and its two ends."""
    points = coracoid.merged(1.5)[0]
    front = humerus.near(points.mean(axis=0), 45)
    if not len(front.points):
        raise Unmeasurable("the humerus is not near the coracoid")
    gaps, nearest = signed_distances(front, points)
    least = gaps.argmin()
    if humerus.distance_to_cut(nearest[least]) < 8:
        raise Unmeasurable("the front of the humeral head is cut off by the edge of the scan")
    return max(float(gaps[least]), 0.0), np.array([nearest[least], points[least]])
