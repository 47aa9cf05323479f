"""Where a prosthesis puts the arm, against the joint before surgery. Both are neutral, in the scapula's frame."""

import numpy as np
from scipy.spatial import ConvexHull

from shoulderkit.anatomy.vectors import across, degrees_between, lengths, unit
from shoulderkit.pipelines.plan.arm import Arm

_INSERTION_RADII, _SHAFT_RADIUS_MM = 5.0, 11.0  # the deltoid tuberosity's place below the head, and beside the canal
_BAND_MM = 8.0  # half the width of the strip of muscle that is laid over the bone
_LATERAL = np.array([0, 0, 1.0])


def deltoid_insertion(arm: Arm) -> np.ndarray:
    """Estimated from the head's size, in the arm's frame."""
    axis = arm.canal.origin if arm.canal else np.zeros(3)
    return axis + [0, -_INSERTION_RADII * arm.head_radius, _SHAFT_RADIUS_MM]


def wrapped_path(start: np.ndarray, end: np.ndarray, obstacles: np.ndarray) -> np.ndarray:
    """The shortest way that passes lateral to the points, in the plane that holds its ends and the lateral axis."""
    along, span = unit(end - start), float(lengths(end - start))
    axes = np.array([along, outwards := unit(across(_LATERAL, along)), np.cross(along, outwards)])
    u, v, w = ((obstacles - start) @ axes.T).T
    proud = (u > 0) & (u < span) & (v > 0.01) & (np.abs(w) < _BAND_MM)
    places = np.vstack([[0, 0], [span, 0], np.column_stack([u, v])[proud]])
    if proud.any():
        places = places[ConvexHull(places).vertices]
    return start + places[np.argsort(places[:, 0])] @ axes[:2]


def path_length(path: np.ndarray) -> float:
    return float(lengths(np.diff(path, axis=0)).sum())


def shoulder_angles(
    pole: np.ndarray, acromion: np.ndarray, lateral: np.ndarray, top: np.ndarray
) -> tuple[float, float]:
    """LSA and DSA, from the glenoid's upper pole, the acromion's edge, and the greater tuberosity's side and top."""
    pole, acromion, lateral, top = np.array([pole, acromion, lateral, top])[:, 1:]
    return degrees_between(pole - acromion, lateral - acromion), degrees_between(acromion - pole, top - pole)
