"""The mean scapula, fitted to the lateral part of a bone alone.

A dedicated shoulder CT cuts the blade, and a frame that needs the medial border then tilts by several degrees. This one
is the same whether or not that border is in view.

The fit is to the bone within 55 mm of the glenoid, and gives the muscles' axis and the scapula's length.
"""

import numpy as np
from scipy.spatial.transform import Rotation

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.template import NORMAL_MM, Fit, mean_scapula
from shoulderkit.anatomy.vectors import lengths, ramp

# From the mean glenoid's centre. The tips of acromion and coracoid vary, and are left out.
_REACH_MM, _TIPS_MM, _FADE_MM = 55.0, 8.0, 10.0
_CELL_MM, _OUTLIER_MM = 2.5, 6.0
_STEPS = 25
_DAMPING = np.diag([10.0, 10, 10, 0.01, 0.01, 0.01, 10])  # a remnant of bone may not fix every motion


def fit_lateral_scapula(bone: Bone, start: Fit) -> Fit:
    """By turning, shifting and scaling `start`, with iterated closest planes."""
    mean, frame = mean_scapula(), start.frame
    size = float(np.cbrt(abs(np.linalg.det(start.matrix[:3]))))
    points, normals, areas = bone.near(frame.origin, size * (_REACH_MM + 15)).merged(_CELL_MM)
    moved, normals = frame.local(points) / size, normals @ frame.axes.T
    for _ in range(_STEPS):
        gaps, nearest = mean.oriented.query(np.hstack([moved, NORMAL_MM * normals]))
        weights = areas * ramp(lengths(moved), _REACH_MM, _REACH_MM - _FADE_MM) / (1 + (gaps / _OUTLIER_MM) ** 2)
        weights *= ramp(moved[:, 2], _TIPS_MM, _TIPS_MM - _FADE_MM)
        turn, shift, growth = _step(moved, mean.points[nearest], mean.normals[nearest], weights / (weights.sum() + 1))
        moved, normals = turn.apply(moved) * growth + shift, turn.apply(normals)
    return Fit(np.linalg.lstsq(np.column_stack([moved, np.ones(len(moved))]), points)[0], start.misfit)


def _step(
    points: np.ndarray, partners: np.ndarray, normals: np.ndarray, weights: np.ndarray
) -> tuple[Rotation, np.ndarray, float]:
    """The small motion that brings the points nearest to their partners' planes."""
    slopes = np.column_stack([np.cross(points, normals), normals, np.einsum("ij,ij->i", points, normals)])
    gaps = np.einsum("ij,ij->i", partners - points, normals)
    motion = np.linalg.solve(slopes.T * weights @ slopes + _DAMPING, slopes.T * weights @ gaps)
    return Rotation.from_rotvec(motion[:3]), motion[3:6], 1 + float(motion[6])
