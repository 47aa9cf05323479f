"""The landmarks that a user placed: each must lie on its bone, and in its own part of it.

A landmark replaces the one that would be found, and is listed under `manual`. The rim bends to pass through its four
points, the anatomic neck's plane passes through its three, and the head's radius is fitted again about a moved centre.
The glenoid's centre also says where the face is looked for.
"""

from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.joint import signed_distances
from shoulderkit.anatomy.template import Fit, mean_scapula
from shoulderkit.anatomy.vectors import degrees_between, lengths
from shoulderkit.errors import RefusedInput
from shoulderkit.pipelines.stage.movable import CANAL, ELBOW, HEAD, LANDMARKS, OF_HUMERUS, OF_SCAPULA
from shoulderkit.pipelines.stage.values import humerus_landmarks
from shoulderkit.structures import SIDES, Side

Landmarks = dict[str, dict[str, np.ndarray]]  # by side, then by name
_ON_BONE_MM, _SNAP_MM = 1.5, 5.0
_ASKEW = 20.0  # degrees, seen from the glenoid, from where the mean scapula has the landmark
_LEAST_REACH = 0.6  # of the mean scapula's distance from the glenoid to the landmark
_FACE_MM, _FACE_DEPTH_MM = 35.0, 15.0
_HEAD_MM, _NEARBY_MM, _MID_FOSSA_MM = 12.0, 20.0, 45.0
_RIM_WAYS = {"anterior": (1, 0), "posterior": (-1, 0), "superior": (0, 1), "inferior": (0, -1)}


def parse_landmarks(landmarks: Mapping[str, Mapping[str, ArrayLike]]) -> Landmarks:
    if not set(landmarks) <= set(SIDES):
        raise RefusedInput("Landmarks are given by side: left or right.")
    points = {side: {name: np.asarray(p, float) for name, p in named.items()} for side, named in landmarks.items()}
    for name, point in (item for named in points.values() for item in named.items()):
        if name not in LANDMARKS or point.shape != (3,) or not np.isfinite(point).all():
            raise RefusedInput(f"A landmark is three numbers under one of these names: {', '.join(LANDMARKS)}.")
    return points


def snap_to_scapula(landmarks: Mapping[str, np.ndarray], scapula: Bone, fit: Fit) -> dict[str, np.ndarray]:
    """Those of a shoulder's landmarks that are the scapula's, with any that is just off it put on it."""
    snapped = {name: _snapped(name, landmarks[name], scapula, fit.side) for name in landmarks if name in OF_SCAPULA}
    for name, point in snapped.items():
        _require(_is_in_place(name, point, fit), name, fit.side)
    return snapped


def snap_to_humerus(landmarks: Mapping[str, np.ndarray], humerus: Bone | None, side: Side) -> dict[str, np.ndarray]:
    """The same for the humerus. A point is in its part of the bone if it is near where it would have been found."""
    placed = {name: point for name, point in landmarks.items() if name in OF_HUMERUS}
    if humerus is None or not placed:  # no number uses them
        return placed
    expected = humerus_landmarks(Humerus(humerus, side))
    for name, point in placed.items():
        if name not in (*HEAD, *CANAL):  # which lie inside
            placed[name] = point = _snapped(name, point, humerus, side)
        if name in expected:
            _require(lengths(point - expected[name]) < (_HEAD_MM if name in HEAD else _NEARBY_MM), name, side)
        elif HEAD[0] in expected and name not in (*CANAL, *ELBOW):
            _require(lengths(point - expected[HEAD[0]]) < 2 * _NEARBY_MM, name, side)
    return placed


def _snapped(name: str, point: np.ndarray, bone: Bone, side: Side) -> np.ndarray:
    (distance,), (nearest,) = signed_distances(bone, point[None])
    # Beyond a cut, the side of the nearest surface says nothing, so no point may be far from it.
    if distance > _SNAP_MM or distance < -_FACE_DEPTH_MM:
        raise RefusedInput(
            f"{_subject(name, side)} lies {abs(distance):.0f} mm from the "
            f"{'scapula' if name in OF_SCAPULA else 'humerus'}; put it on the bone (scripts use LPS)."
        )
    return nearest if distance > _ON_BONE_MM else point


def _require(is_in_place: object, name: str, side: Side) -> None:
    if not is_in_place:
        raise RefusedInput(f"{_subject(name, side)} is not in that part of the bone; move it, or reset it.")


def _subject(name: str, side: Side) -> str:
    return f"The {side} {LANDMARKS[name].lower()} that was placed"


def _is_in_place(name: str, point: np.ndarray, fit: Fit) -> bool:
    mean, place = mean_scapula(), fit.onto_mean(point)  # anterior, superior and lateral of the glenoid's centre
    if name == "acromion_lateral":
        return bool(place[1] > 10 and place[2] > 0 and place[0] < 20)
    if name.startswith("acromion"):
        return bool(place[1] > -10 and place[2] > -20 and (place[0] < -20) == (name == "acromion_posterior"))
    if name.startswith("fossa"):
        return bool(np.hypot(*place[:2]) < _NEARBY_MM and (place[2] < -_MID_FOSSA_MM) == (name == "fossa_medial"))
    if name.startswith("glenoid"):
        way = _RIM_WAYS.get(name.removeprefix("glenoid_"))
        on_face = lengths(place) < _FACE_MM and abs(place[2]) < _FACE_DEPTH_MM
        return bool(on_face and (way is None or place[:2] @ way > 0))
    expected = mean.trigonum if name == "trigonum_spinae" else mean.inferior_angle
    return bool(degrees_between(place, expected) < _ASKEW and lengths(place) > _LEAST_REACH * lengths(expected))
