"""The floor of the supraspinatus fossa, against which a reverse baseplate's tilt is judged.

It is a line through the fossa's lowest points, 28 to 72 mm medial to the glenoid.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.glenoid import RIM_RINGS, Glenoid
from shoulderkit.anatomy.rays import height_map
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, across, unit

FLOOR_POINTS = ("fossa_medial", "fossa_lateral")
_NEAR_MM, _FAR_MM, _LEAST_MM = 28.0, 72.0, 25.0  # medial of the glenoid; nearer, the floor rises over the neck
_HALF_WIDTH_MM, _LOWEST_MM, _HIGHEST_MM = 22, -18.0, 40.0
_LEAST_DEPTH_MM, _LEAST_DROP_MM = 1.5, 4.0


@dataclass(frozen=True, eq=False)
class FossaFloor:
    lateral: np.ndarray  # along it, towards the glenoid
    on_face: np.ndarray  # where it meets the glenoid's long axis, seen from the front
    lower_rim: np.ndarray  # where a line from there lies on the rim
    rsa_angle: float  # of that line to the floor's perpendicular; positive where the lower face looks upwards
    landmarks: dict[str, np.ndarray]  # FLOOR_POINTS


def find_fossa_floor(scapula: Bone, frame: Frame, glenoid: Glenoid, manual: Mapping[str, np.ndarray]) -> FossaFloor:
    """`frame` is the scapula's."""
    ends = (
        {} if set(FLOOR_POINTS) <= manual.keys() else dict(zip(FLOOR_POINTS, _floor_ends(scapula, frame), strict=True))
    )
    landmarks = {name: manual[name] if name in manual else ends[name] for name in FLOOR_POINTS}
    medial, near = landmarks.values()
    along = frame.turned(near, across(near - medial, frame.axes[0]))
    meridian = glenoid.section(glenoid.frame.axes[0])
    meridian = meridian[np.argsort(along.local(meridian)[:, 1])]
    on_face = np.array([np.interp(0, along.local(meridian)[:, 1], column) for column in meridian.T])
    _, y, z = along.axes @ (meridian[:RIM_RINGS] - on_face).T
    if y.max() > -_LEAST_DROP_MM:
        raise Unmeasurable("the floor of the supraspinatus fossa does not point at the glenoid")
    angles = np.degrees(np.arctan2(z, -y))
    return FossaFloor(unit(near - medial), on_face, meridian[angles.argmax()], float(angles.max()), landmarks)


def _floor_ends(scapula: Bone, frame: Frame) -> np.ndarray:
    """Seen from above, the floor of each section is its lowest place between the spine and the upper border."""
    from_above = Frame(frame.world(np.array([-_HALF_WIDTH_MM, 0, -_FAR_MM])), frame.axes[[2, 0, 1]])
    shape = round(_FAR_MM - _NEAR_MM) + 1, 2 * _HALF_WIDTH_MM + 1
    tops = height_map(scapula, from_above, shape, 1.0, _LOWEST_MM, _HIGHEST_MM)
    crests = np.minimum(np.maximum.accumulate(tops, axis=1), np.maximum.accumulate(tops[:, ::-1], axis=1)[:, ::-1])
    heights = np.where((crests - tops > _LEAST_DEPTH_MM) & (tops > _LOWEST_MM), tops, np.inf)
    rows = np.flatnonzero(np.isfinite(heights).any(axis=1))
    if len(rows) < _LEAST_MM:
        raise Unmeasurable("too little of the supraspinatus fossa is in view")
    floor = np.column_stack([rows, heights[rows].argmin(axis=1), heights[rows].min(axis=1)])
    weights = np.ones(len(rows))
    for _ in range(5):  # a hole in a thin blade must not tilt the line
        slope, start = np.polyfit(rows, floor, 1, w=weights)
        weights = 1 / np.hypot(1, floor[:, 2] - start[2] - slope[2] * rows)
    return from_above.world(start + np.outer(rows[[0, -1]], slope))
