"""The lines and arcs behind a radiograph's numbers."""

from collections.abc import Callable

import numpy as np

from shoulderkit.anatomy.vectors import unit
from shoulderkit.imaging.radiograph import pixel_size, to_lps
from shoulderkit.imaging.scan import Scan
from shoulderkit.pipelines.xray.angles import Joint
from shoulderkit.pipelines.xray.definitions import FLOOR, LANDMARKS, MEASUREMENTS, REQUIRED_LANDMARKS
from shoulderkit.result import Construction, Line, Shoulder

GLENOID_LINE, UNDERSURFACE = "Glenoid line", "Undersurface"
_RED, _GREEN, _VIOLET, _YELLOW, _BLUE = (236, 80, 70), (60, 200, 130), (190, 130, 245), (245, 205, 60), (90, 180, 245)
_ORANGE = 245, 150, 60
_Stroke = tuple[str, list[np.ndarray] | np.ndarray, tuple[int, int, int], bool]  # label, points, colour, dashed


def construct(scan: Scan, shoulder: Shoulder) -> dict[str, Construction]:
    """The construction of each of the shoulder's measurements, by name. Each view shows the picture unturned."""
    names = [name for name in _DRAWINGS if name in shoulder.measurements]
    if not names:
        return {}
    size = pixel_size(scan)
    joint = Joint.of({name: np.array(point) * size for name, point in shoulder.landmarks.items()})
    centre = to_lps(scan, (joint.middle + joint.height * (0.55 * joint.lateral + 0.3 * joint.up)) / size)
    down, right = unit(scan.volume.affine[:3, 1:3].T)
    constructions = {}
    for name in names:
        lines = [
            Line(stroke[0], to_lps(scan, np.divide(stroke[1], size)), *stroke[2:]) for stroke in _DRAWINGS[name](joint)
        ]
        for point in REQUIRED_LANDMARKS[name]:
            label = f"{LANDMARKS[point]} (manual)" if point in shoulder.manual else LANDMARKS[point]
            lines.append(Line(label, to_lps(scan, np.array([shoulder.landmarks[point]])), _RED))
        view = centre, np.cross(right, down), -down, 3 * joint.height
        constructions[name] = Construction(MEASUREMENTS[name].label, (name,), (), *view, tuple(lines), section=True)
    return constructions


def _arc(corner: np.ndarray, first: np.ndarray, second: np.ndarray, radius: float) -> np.ndarray:
    start, end = first @ [1, 1j], second @ [1, 1j]
    turn = np.exp(1j * (np.angle(start) + np.linspace(0, np.angle(end / start), 25)))
    return corner + radius * np.column_stack([turn.real, turn.imag])


def _glenoid_line(joint: Joint, level: float) -> _Stroke:
    bottom = joint.points["glenoid_inferior"]
    return GLENOID_LINE, [bottom, bottom + max(level, joint.height) * joint.up], _YELLOW, False


def _critical_angle(joint: Joint) -> list[_Stroke]:
    bottom, edge = joint.points["glenoid_inferior"], joint.points["acromion_lateral"]
    return [
        _glenoid_line(joint, joint.height),
        ("To the acromial edge", [bottom, edge], _GREEN, False),
        ("Angle", _arc(bottom, joint.up, edge - bottom, 0.6 * joint.height), _GREEN, False),
    ]


def _crossing(joint: Joint, first: str, second: str) -> tuple[float, np.ndarray]:
    """How far up the glenoid's line the line through two landmarks crosses it, and that point."""
    start, along = joint.local(first), joint.local(second) - joint.local(first)
    level = start[1] - start[0] * along[1] / along[0]
    return level, joint.points["glenoid_inferior"] + level * joint.up


def _acromial_angle(joint: Joint) -> list[_Stroke]:
    near, far = sorted(("undersurface_medial", "undersurface_lateral"), key=lambda name: joint.local(name)[0])
    level, corner = _crossing(joint, near, far)
    direction = joint.points[far] - joint.points[near]
    return [
        _glenoid_line(joint, level),
        (UNDERSURFACE, [corner, joint.points[far]], _BLUE, False),
        ("Angle", _arc(corner, -joint.up, direction, 0.25 * joint.height), _BLUE, False),
    ]


def _beta(joint: Joint) -> list[_Stroke]:
    far, near = sorted(FLOOR, key=lambda name: joint.local(name)[0])
    level, corner = _crossing(joint, near, far)
    direction = joint.points[far] - joint.points[near]
    return [
        _glenoid_line(joint, level + 0.3 * joint.height),
        ("Fossa floor", [corner, joint.points[far]], _ORANGE, False),
        ("Angle", _arc(corner, joint.up, direction, 0.25 * joint.height), _ORANGE, False),
    ]


def _index(joint: Joint) -> list[_Stroke]:
    strokes = [_glenoid_line(joint, joint.local("acromion_lateral")[1])]
    for label, name in (("To the acromion", "acromion_lateral"), ("To the humerus", "humerus_lateral")):
        point = joint.points[name]
        strokes.append((label, [point - joint.local(name)[0] * joint.lateral, point], _VIOLET, "humerus" in name))
    return strokes


def _distance(joint: Joint) -> list[_Stroke]:
    return [
        (UNDERSURFACE, [joint.points["undersurface_medial"], joint.points["undersurface_lateral"]], _BLUE, False),
        ("Distance", [joint.points["humeral_head_top"], joint.nearest_on_undersurface()], _YELLOW, False),
    ]


def _ratio(joint: Joint) -> list[_Stroke]:
    top, centre = joint.points["humeral_head_top"], joint.points["humeral_head_center"]
    return [("Head's diameter", [top, 2 * centre - top], _YELLOW, True), *_distance(joint)]


_DRAWINGS: dict[str, Callable[[Joint], list[_Stroke]]] = {
    "critical_shoulder_angle": _critical_angle,
    "lateral_acromial_angle": _acromial_angle,
    "acromion_index": _index,
    "acromiohumeral_distance": _distance,
    "acromiohumeral_ratio": _ratio,
    "beta_angle": _beta,
}
