"""The glenoid in section: its curvature, the depth of its vault, and Friedman's line."""

import numpy as np

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.glenoid import RIM_RINGS, Glenoid
from shoulderkit.anatomy.rays import height_map
from shoulderkit.anatomy.spheres import Sphere, algebraic_sphere, refined_sphere
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, ramp

_FLATTEST_MM = 80.0
_DEEPEST_MM, _SKIN_MM = 70.0, 2.0


def face_sphere(glenoid: Glenoid) -> Sphere:
    weights = glenoid.areas * ramp(glenoid.inset, 2, 3.5)
    sphere = algebraic_sphere(glenoid.points[weights > 0])
    for _ in range(8):
        sphere = refined_sphere(sphere, glenoid.points, weights)
    if sphere.radius > _FLATTEST_MM or glenoid.frame.local(sphere.centre)[2] < sphere.radius / 2:
        raise Unmeasurable(f"the face is flat: its radius is over {_FLATTEST_MM:g} mm")
    return sphere


def vault_depth(scapula: Bone, face: Frame) -> float:
    """From the face's centre, against its normal, to where a peg 4 mm wide has half left the bone."""
    inside_out = scapula.near(face.origin, _DEEPEST_MM).inverted()
    corner = Frame(face.world(np.array([-2.0, -2.0, 0.0])), face.axes)
    depth = -float(np.median(height_map(inside_out, corner, (9, 9), 0.5, -_DEEPEST_MM, -_SKIN_MM)))
    if depth >= _DEEPEST_MM:
        raise Unmeasurable("the vault's far wall is not in view")
    return depth


def friedman_chord(glenoid: Glenoid, frame: Frame) -> np.ndarray:
    """On the slice across the scapular plane, the rear and front ends of the line that lies on both rims."""
    section = glenoid.section(frame.axes[1])
    section = section[np.argsort(section @ frame.axes[0])]
    (rear_x, _, rear_z), (front_x, _, front_z) = (
        frame.local(rim).T for rim in (section[:RIM_RINGS], section[-RIM_RINGS:])
    )
    over_centre = (np.outer(rear_z, front_x) - np.outer(rear_x, front_z)) / (front_x - rear_x[:, None])
    rear, front = np.unravel_index(over_centre.argmax(), over_centre.shape)
    return section[[rear, front - RIM_RINGS]]
