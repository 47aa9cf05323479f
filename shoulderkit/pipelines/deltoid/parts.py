"""The deltoid's clavicular, acromial and spinal parts.

Its fibres run from their origins to one insertion. So two planes through the insertion part it: one through the
acromioclavicular joint, which leans outwards, and one through the acromial angle, which leans outwards and back.

The insertion is put 13 cm down the shaft. This is a convention, as CT shows no borders there. It needs the clavicle and
the acromion, and an arm that is raised by no more than 45°.
"""

from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, degrees_between, lengths, ramp, unit
from shoulderkit.pipelines.bones.checks import sparse_points
from shoulderkit.pipelines.deltoid.definitions import PARTS
from shoulderkit.pipelines.muscles.scapula import Scapula

# In the scapular frame: anterior, superior and lateral.
_HEAD = np.array([0.0, 0.0, 24.0])
_LATERAL, _POSTEROLATERAL = np.array([0.0, 0.0, 1.0]), unit(np.array([-1.0, 0.0, 1.0]))
_INSERTION_MM, _SHAFT_MM = 130.0, (45.0, 130.0)  # from the head's centre
_TIP_MM, _EDGE_MM = 4.0, 2.0
_JOINT_MM = 20.0  # the furthest that the clavicle's end may lie from the scapula


@dataclass(frozen=True, eq=False)
class Partition:
    """Its points are in the scapular `frame`."""

    frame: Frame
    acromioclavicular: np.ndarray
    acromial_angle: np.ndarray
    insertion: np.ndarray

    def shares(self, points: np.ndarray) -> dict[str, np.ndarray]:
        """Of each LPS point. The edges are soft, so that a volume does not jump as a plane crosses voxels."""
        offsets = self.frame.local(points) - self.insertion
        front, back = (
            ramp(offsets @ unit(np.cross(origin - self.insertion, outwards)), -_EDGE_MM, _EDGE_MM)
            for origin, outwards in ((self.acromioclavicular, _LATERAL), (self.acromial_angle, _POSTEROLATERAL))
        )
        return dict(zip(PARTS, (front * back, (1 - front) * back, 1 - back), strict=True))


def find_partition(scapula: Scapula) -> Partition:
    frame, bone, segmentation = scapula.fit().frame, scapula.geometry().scapula, scapula.result.segmentation
    assert segmentation
    clouds = {}
    for structure in ("humerus", "clavicle"):
        if (name := f"{structure}_{scapula.side}") not in segmentation.segments:
            raise Unmeasurable(f"there is no {structure} in the mask")
        clouds[structure] = frame.local(sparse_points(segmentation, name))
    insertion, blade = _insertion(clouds["humerus"]), frame.local(bone.points)
    joint, angle = _tip(clouds["clavicle"], _LATERAL), _tip(blade[blade[:, 1] > 0], _POSTEROLATERAL)
    if bone.distance_to_cut(frame.world(np.array([joint, angle]))) < 2 * _TIP_MM:
        raise Unmeasurable("the acromion is cut off by the edge of the scan")
    if lengths(blade - joint).min() > _JOINT_MM or angle[0] > joint[0] - _JOINT_MM / 2:
        raise Unmeasurable("the acromioclavicular joint is not in the mask")
    return Partition(frame, joint, angle, insertion)


def _insertion(humerus: np.ndarray) -> np.ndarray:
    reach = lengths(humerus - _HEAD)
    shaft = humerus[(reach > _SHAFT_MM[0]) & (reach < _SHAFT_MM[1])]
    if not len(shaft):
        raise Unmeasurable("too little of the shaft is in view to tell where the fibres run")
    down = unit(shaft.mean(axis=0) - _HEAD)
    if degrees_between(down, np.array([0, -1, 0])) > limit.RAISED_ARM:
        raise Unmeasurable("the arm is raised, which twists the parts round each other")
    return _HEAD + _INSERTION_MM * down


def _tip(points: np.ndarray, direction: np.ndarray) -> np.ndarray:
    heights = points @ direction
    return np.average(points, axis=0, weights=ramp(heights, heights.max() - _TIP_MM, heights.max()))
