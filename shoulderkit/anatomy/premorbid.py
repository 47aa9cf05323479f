"""The glenoid's face before wear, predicted from the rest of the scapula.

A healthy scapula is laid onto this one, away from the face, and its own face goes along. That scapula is the mean one,
which bends as the shape model allows, or the patient's other one.

The other one is taken if it is in view and shows no arthritis, rim defect or fracture. Either is fitted to the bone
over 8 mm from the face, and is then moved out where today's face stands before it. The mean one also sinks by up to 5
mm, until it rests on today's face, since it cannot tell a short neck from wear of the whole face. So its erosion is a
lower bound.
"""

from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.spatial import KDTree

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.glenoid import BEARINGS, Glenoid, polar_mesh
from shoulderkit.anatomy.shape_model import gaussian_kernel, shape_model
from shoulderkit.anatomy.template import Fit, mean_scapula
from shoulderkit.anatomy.vectors import Frame, dots, plane_normal, ramp, unit

_CELL_MM, _STEPS = 5.0, 6
_CLEAR_MM = 8.0  # from the face; rim osteophytes lie within it
_NEAR_MM, _FAR_WEIGHT = 60.0, 0.25  # bone further from the face says less of it
_NORMAL_MM, _NOISE_MM, _PATCH_MM2 = 4.0, 4.0, 10.0
_KERNEL_MM = 12.0
_FREE_MM = 30.0  # the standard deviation of a mode that nothing holds back
# The mean face of the training scapulae: version and inclination, radius of curvature, half its width and height.
_MEAN_TILT, _MEAN_RADIUS_MM, _MEAN_HALF_SIZE_MM = (-3.5, 6.0), 32.0, (12.5, 17.5)
_ROLL_MM = 2.0  # by which its rim falls away
_EDGE_MM = 3.0  # nearer to the rim, a small shift of the outline would read as wear
_PROUD_MM = 1.0
_SHORTEST_NECK_MM = 5.0  # by which a healthy glenoid can lie behind the mean one that fits the rest of its scapula
_TOUCHING = 10  # % of today's face


@dataclass(frozen=True, eq=False)
class Template:
    """A healthy right scapula of the mean's size, with the glenoid's centre at about the origin."""

    points: np.ndarray
    normals: np.ndarray
    face: Glenoid
    modes: np.ndarray  # how `points`, and then the face's, move for one standard deviation of each
    is_other_side: bool
    face_errors: tuple[float, float, float]  # of a prediction: in depth (mm), version and inclination (degrees)


@dataclass(frozen=True, eq=False)
class Premorbid:
    face: Glenoid
    erosion: np.ndarray  # how far each point of today's face lies behind it
    deepest: float
    deepest_behind: float  # in the rear half
    from_other_side: bool


def _pose_modes(points: np.ndarray) -> np.ndarray:
    turns = [np.cross(axis, points) / 50 for axis in np.eye(3)]
    return _FREE_MM * np.array([*turns, *(np.broadcast_to(axis, points.shape) for axis in np.eye(3)), points / 50])


@cache
def mean_template(bending: bool = True) -> Template:
    """Without `bending`, it is only turned and scaled: the baseline that the shape model must beat."""
    mean, model = mean_scapula(), shape_model("scapula")
    frame = Frame(np.zeros(3), np.eye(3)).turned(np.zeros(3), np.append(np.tan(np.radians(_MEAN_TILT)), 1))
    places, areas, inset = polar_mesh(1 / np.hypot(*(BEARINGS / _MEAN_HALF_SIZE_MM).T))
    heights = dots(places, places) / (2 * _MEAN_RADIUS_MM) - _ROLL_MM * ramp(inset, 1.5 * _EDGE_MM, 0) ** 2
    face = frame.world(np.column_stack([places, heights]))
    points = np.vstack([mean.points, face])
    modes = _pose_modes(points)
    if bending:
        among = gaussian_kernel(model.mean, model.mean, _KERNEL_MM) + 0.1 * np.eye(len(model.mean))
        bends = gaussian_kernel(points, model.mean, _KERNEL_MM) @ np.linalg.solve(among, np.hstack(list(model.modes)))
        modes = np.concatenate([modes, bends.reshape(len(points), -1, 3).swapaxes(0, 1)])
    return Template(
        mean.points, mean.normals, Glenoid(frame, face, face, areas, inset, {}), modes, False, (1.2, 3.0, 5.0)
    )


def other_side_template(scapula: Bone, fit: Fit, glenoid: Glenoid) -> Template:
    points, normals, _ = _in_mean_frame(scapula, fit).merged(_CELL_MM / 2)
    face = fit.frame.local(glenoid.points) / fit.size
    modes = _pose_modes(np.vstack([points, face]))
    return Template(points, normals, replace(glenoid, points=face), modes, True, (0.6, 2.0, 2.0))


def find_premorbid(scapula: Bone, fit: Fit, glenoid: Glenoid, template: Template) -> Premorbid:
    points = fit.frame.world(fit.size * _carried_face(scapula, fit, glenoid, template))
    face = _lifted(_as_glenoid(template.face, points, fit.frame), glenoid, template.face_errors)
    return behind(face if template.is_other_side else _settled(face, glenoid), glenoid, template.is_other_side)


def behind(face: Glenoid, glenoid: Glenoid, from_other_side: bool) -> Premorbid:
    """How far today's `glenoid` lies behind the `face` that it had."""
    erosion = _depths(face, glenoid.points).clip(0)
    inner = erosion * (glenoid.inset > _EDGE_MM)
    rear = inner[glenoid.frame.local(glenoid.points)[:, 0] < 0]
    return Premorbid(face, erosion, float(inner.max()), float(rear.max()), from_other_side)


def _carried_face(scapula: Bone, fit: Fit, glenoid: Glenoid, template: Template) -> np.ndarray:
    """The posterior mean, given that each point of the bone lies on the template's surface."""
    points, normals, areas = _in_mean_frame(scapula, fit).merged(_CELL_MM)
    reach = KDTree(fit.frame.local(glenoid.points[::3]) / fit.size).query(points)[0]
    weights = ramp(reach, _CLEAR_MM, _CLEAR_MM + 2) * np.maximum(ramp(reach, _NEAR_MM, _NEAR_MM / 2), _FAR_WEIGHT)
    weights *= areas / (_PATCH_MM2 * _NOISE_MM**2)
    count, amounts = len(template.points), np.zeros(len(template.modes))
    for _ in range(_STEPS):
        bent = template.points + np.tensordot(amounts, template.modes[:, :count], 1)
        oriented = KDTree(np.hstack([bent, _NORMAL_MM * template.normals]), balanced_tree=False)
        gaps, nearest = oriented.query(np.hstack([points, _NORMAL_MM * normals]))
        across = unit(normals + template.normals[nearest])
        design = dots(template.modes[:, nearest], across)
        weighted = design * weights / (1 + (gaps / 6) ** 2) ** 2
        misses = dots(points - template.points[nearest], across)
        amounts = np.linalg.solve(weighted @ design.T + np.eye(len(amounts)), weighted @ misses)
    return template.face.points + np.tensordot(amounts, template.modes[:, count:], 1)


def _in_mean_frame(scapula: Bone, fit: Fit) -> Bone:
    frame = fit.frame
    return replace(scapula, points=frame.local(scapula.points) / fit.size, normals=scapula.normals @ frame.axes.T)


def _as_glenoid(face: Glenoid, points: np.ndarray, near: Frame) -> Glenoid:
    normal = plane_normal(points, face.areas * ramp(face.inset, 1, 3), near.axes[2])
    return replace(face, frame=near.turned(points[: len(BEARINGS)].mean(axis=0), normal), points=points, floor=points)


def _depths(face: Glenoid, points: np.ndarray) -> np.ndarray:
    """How far behind the face each point lies, along its normal."""
    surface, local = face.frame.local(face.points), face.frame.local(points)
    return surface[KDTree(surface[:, :2]).query(local[:, :2])[1], 2] - local[:, 2]


def _lifted(face: Glenoid, today: Glenoid, errors: tuple[float, float, float]) -> Glenoid:
    """Wear only takes bone away, so the face moves, as little as its errors allow, until no bone stands before it."""

    def moves(points: np.ndarray) -> np.ndarray:
        x, y, _ = face.frame.local(points).T
        return np.array([np.full(len(x), errors[0]), x * np.radians(errors[1]), y * np.radians(errors[2])])

    inner = today.points[today.inset > _EDGE_MM][::3]
    depths, design, amounts = _depths(face, inner), moves(inner), np.zeros(3)
    for _ in range(_STEPS):
        proud = design * (depths + amounts @ design < 0) * (10 / (len(inner) * _PROUD_MM**2))
        amounts = np.linalg.solve(proud @ design.T + np.eye(3), -proud @ depths)
    return _as_glenoid(face, face.points + np.outer(amounts @ moves(face.points), face.frame.axes[2]), face.frame)


def _settled(face: Glenoid, today: Glenoid) -> Glenoid:
    """A short neck is no wear, so the face sinks until it rests on today's, or as far as a short neck explains."""
    gap = np.percentile(_depths(face, today.points[today.inset > _EDGE_MM]), _TOUCHING)
    return _as_glenoid(face, face.points - np.clip(gap, 0, _SHORTEST_NECK_MM) * face.frame.axes[2], face.frame)
