"""A radiograph's measurements and bands from its landmarks alone, quickly enough to follow a dragged point."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.vectors import Unmeasurable, degrees_between, lengths
from shoulderkit.flags import Flag
from shoulderkit.pipelines.xray import definitions as limit
from shoulderkit.pipelines.xray.definitions import (
    ARM_ABDUCTED,
    HEAD_OFF_GLENOID,
    LANDMARKS,
    MAGNIFIED,
    MEASUREMENTS,
    REQUIRED_LANDMARKS,
    UNUSUAL,
)
from shoulderkit.pipelines.xray.outlines import Points, axes, undersurface_normal
from shoulderkit.result import Grade, Measurement, Shoulder

_LATERAL_LANDMARKS = ("humerus_lateral", "humeral_head_center", "acromion_lateral", "undersurface_lateral")


@dataclass(frozen=True, eq=False)
class Joint:
    """Landmarks on a square grid, with the glenoid's two margins among them."""

    points: Points
    lateral: np.ndarray
    up: np.ndarray
    height: float

    @classmethod
    def of(cls, points: Points) -> "Joint":
        top, bottom = points["glenoid_superior"], points["glenoid_inferior"]
        if not (height := float(lengths(top - bottom))):
            raise Unmeasurable("the glenoid's two margins are at one place")
        beside = next((points[name] for name in _LATERAL_LANDMARKS if name in points), top)
        return cls(points, *axes(top, bottom, beside), height)

    @property
    def middle(self) -> np.ndarray:
        return (self.points["glenoid_superior"] + self.points["glenoid_inferior"]) / 2

    @property
    def mirrored(self) -> bool:
        """Whether the arm is on the upright picture's left, as that of a right shoulder is shown."""
        return bool(np.linalg.det([self.lateral, self.up]) > 0)

    def local(self, name: str) -> np.ndarray:
        """How far a landmark is lateral of the glenoid's inferior margin, and how far above it."""
        return np.array([self.lateral, self.up]) @ (self.points[name] - self.points["glenoid_inferior"])

    @property
    def head_radius(self) -> float:
        return float(lengths(self.points["humeral_head_top"] - self.points["humeral_head_center"]))

    def nearest_on_undersurface(self) -> np.ndarray:
        """The point of the undersurface that is nearest to the top of the head."""
        start, end, top = (self.points[name] for name in REQUIRED_LANDMARKS["acromiohumeral_distance"][2:])
        return start + np.clip((top - start) @ (end - start) / lengths(end - start) ** 2, 0, 1) * (end - start)


def measure(
    pixels: Points,
    pixel_size: np.ndarray,
    calibration: str | None = None,
    absent: Mapping[str, str] | None = None,
    true_ap: bool = False,
) -> Shoulder:
    """From [column, row] landmarks and a pixel's width and height.

    `absent` says why a landmark is not there. Bands are given only for a view that is known to be a `true_ap`.
    """
    shoulder = Shoulder(landmarks={name: np.round(pixels[name], 2).tolist() for name in LANDMARKS if name in pixels})
    points = {name: point * pixel_size for name, point in pixels.items()}
    obstacle = None
    with suppress(KeyError, Unmeasurable):
        obstacle = _arm_out_of_place(Joint.of(points))
    if obstacle:
        shoulder.flags.append(obstacle)
    for name, needs in REQUIRED_LANDMARKS.items():
        try:
            if obstacle and obstacle.type.affects(name):  # first, as placing a point would not help
                raise Unmeasurable(obstacle)
            if lacking := [point for point in needs if point not in points]:
                label = LANDMARKS[lacking[0]].lower()
                raise Unmeasurable((absent or {}).get(lacking[0], f"the {label} has not been placed"))
            joint = Joint.of(points)
            if MEASUREMENTS[name].unit == "mm":
                _require_millimetres(joint, calibration)
            value = round(float(_MEASURES[name](joint)), 2 if MEASUREMENTS[name].unit else 3)
        except Unmeasurable as reason:
            shoulder.missing[name] = str(reason)
            continue
        shoulder.measurements[name] = Measurement(value, MEASUREMENTS[name].unit)
        if true_ap and name in _BANDS:
            shoulder.grades[name] = Grade(_BANDS[name](value), "geometry")
        low, high = limit.PLAUSIBLE.get(name, (value, value))
        if not low <= value <= high:
            shoulder.flags.append(UNUSUAL[name]())
    if calibration == "detector" and "acromiohumeral_distance" in shoulder.measurements:
        shoulder.flags.append(MAGNIFIED())
    return shoulder


def _arm_out_of_place(joint: Joint) -> Flag | None:
    out, level = joint.local("humeral_head_center") / joint.height
    if abs(level - 0.5) > limit.OFF_GLENOID or out < limit.MIN_HEAD_OFFSET:
        return HEAD_OFF_GLENOID()
    if "humeral_shaft" in joint.points:
        outwards, upwards = joint.local("humeral_shaft") - joint.local("humeral_head_center")
        if np.degrees(np.arctan2(outwards, -upwards)) > limit.ABDUCTED:
            return ARM_ABDUCTED()
    return None


def _require_millimetres(joint: Joint, calibration: str | None) -> None:
    if calibration is None:
        raise Unmeasurable("the pixel size is unknown")
    if not limit.GLENOID_MM[0] < joint.height < limit.GLENOID_MM[1]:
        raise Unmeasurable(f"the pixel size cannot be right, as it makes the glenoid {joint.height:.0f} mm high")


def _edge(joint: Joint) -> np.ndarray:
    edge = joint.local("acromion_lateral")
    if edge.min() <= 0:
        raise Unmeasurable("the acromial edge is not above and lateral to the glenoid's lower margin")
    return edge


def _slope(joint: Joint) -> np.ndarray:
    """The undersurface's direction, pointing laterally."""
    along = joint.local("undersurface_lateral") - joint.local("undersurface_medial")
    if not along[0]:
        raise Unmeasurable("the undersurface's two points do not span the acromion")
    return along * np.sign(along[0])


def _index(joint: Joint) -> float:
    if not (reach := joint.local("humerus_lateral")[0]):
        raise Unmeasurable("the outermost humerus lies on the glenoid's line")
    return _edge(joint)[0] / reach


def _distance(joint: Joint) -> float:
    _slope(joint)
    gap = joint.nearest_on_undersurface() - joint.points["humeral_head_top"]
    if gap @ undersurface_normal(joint.points, joint.up) < 0:
        raise Unmeasurable("the acromion and the head overlap in this view")
    return float(lengths(gap))


def _ratio(joint: Joint) -> float:
    if not joint.head_radius:
        raise Unmeasurable("the head's top and its centre are at one place")
    return _distance(joint) / (2 * joint.head_radius)


def _beta(joint: Joint) -> float:
    along = joint.local("fossa_medial") - joint.local("fossa_lateral")
    if not along[0]:
        raise Unmeasurable("the floor's two points do not span the fossa")
    return degrees_between(np.array([0, 1]), -along * np.sign(along[0]))


_MEASURES: dict[str, Callable[[Joint], float]] = {
    "critical_shoulder_angle": lambda joint: degrees_between(np.array([0, 1]), _edge(joint)),
    "lateral_acromial_angle": lambda joint: degrees_between(np.array([0, -1]), _slope(joint)),
    "acromion_index": _index,
    "acromiohumeral_distance": _distance,
    "acromiohumeral_ratio": _ratio,
    "beta_angle": _beta,
    "selcuk_lateral_angle": lambda joint: degrees_between(
        joint.points["acromion_lateral"] - joint.middle, joint.points["humeral_head_center"] - joint.middle
    ),
}


def _band(low: bool, high: bool = False) -> str:
    return "low" if low else "high" if high else "normal"


_BANDS: dict[str, Callable[[float], str]] = {
    "critical_shoulder_angle": lambda value: _band(value < limit.CRITICAL_ANGLE[0], value >= limit.CRITICAL_ANGLE[1]),
    "lateral_acromial_angle": lambda value: _band(value <= limit.LOW_ACROMIAL_ANGLE),
    "acromion_index": lambda value: _band(value < limit.ACROMION_INDEX[0], value > limit.ACROMION_INDEX[1]),
    "acromiohumeral_distance": lambda value: _band(value < limit.LOW_DISTANCE),
}
