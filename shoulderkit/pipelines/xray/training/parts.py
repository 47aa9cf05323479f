"""Bones and bodies as clouds of weighted points, which can be posed, bent and projected in a few milliseconds.

Coordinates are anterior, superior and lateral, in millimetres, so left and right shoulders are alike.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.head import find_head
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, across, lengths, unit
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.simulation.fields import sample, surface_distance
from shoulderkit.structures import Side

BONE_MM, RIB_MM, FLESH_MM = 0.7, 1.1, 4.0  # between points
_ARM_MM = 170.0
_GLENOID_DEPTH = 4.0
_ACROMION_WIDTH = 30.0
_FLOOR_MM = (40.0, 18.0)  # medial of the glenoid: the part of the fossa's floor that lies within the network's crop


@dataclass(frozen=True, eq=False)
class PointCloud:
    points: np.ndarray  # 3 × N
    hounsfield: np.ndarray | None  # None for a bone that came as a mesh
    depth: np.ndarray  # below the bone's surface

    def part(self, chosen: np.ndarray) -> PointCloud:
        hounsfield = None if self.hounsfield is None else self.hounsfield[chosen]
        return PointCloud(np.ascontiguousarray(self.points[:, chosen]), hounsfield, self.depth[chosen])


@dataclass(frozen=True, eq=False)
class Girdle:
    """In the scapula's frame, at the glenoid's centre."""

    scapula: PointCloud
    clavicle: PointCloud
    face: np.ndarray  # points of the glenoid's face, the rim last
    from_face: np.ndarray  # for each point of the scapula
    glenoid: np.ndarray  # the numbers of the scapula's points that make up each structure
    acromion: np.ndarray
    floor: np.ndarray  # of the supraspinatus fossa: a medial and a lateral point, or NaN where it is not known


@dataclass(frozen=True, eq=False)
class Humerus:
    """About the head's centre, with the shaft straight down and the head facing medially."""

    cloud: PointCloud
    radius: float


@dataclass(frozen=True, eq=False)
class Trunk:
    """Flesh or ribs, along the patient's axes from the medial end of the clavicle."""

    points: np.ndarray
    density: np.ndarray  # water is 1
    scapula: Frame
    arm: np.ndarray  # the direction of the humerus


def _cloud(surface: Surface, scan: Volume | None, frame: Frame) -> PointCloud:
    field = surface_distance(surface, BONE_MM)
    inside = field.array < 0.5
    points = field.grid.to_lps(np.argwhere(inside)).astype(np.float32)
    hounsfield = None
    if scan is not None:
        near = scan[scan.grid.box_around(surface.vertices, margin=4)]
        hounsfield = sample(Volume(near.array.astype(np.float32), near.affine), points, 0)
    return PointCloud(np.ascontiguousarray(frame.local(points).T, np.float32), hounsfield, -field.array[inside])


def girdle_of(geometry: Geometry, clavicle: Surface, scan: Volume | None) -> Girdle:
    glenoid, frame = geometry.glenoid(), geometry.rough_frame()
    scapula = _cloud(geometry.scapula.solid, scan, frame)
    points, face = scapula.points.T, frame.local(glenoid.points)
    from_face = np.full(len(points), 99, np.float32)
    near = np.flatnonzero(lengths(points) < 32)
    from_face[near], nearest = KDTree(face).query(points[near])
    behind = (face[nearest] - points[near]) @ (frame.axes @ glenoid.frame.axes[2])
    under_face = (from_face[near] < _GLENOID_DEPTH) & (from_face[near] ** 2 - behind**2 < 1.5**2)
    process = frame.local(geometry.acromion().points)
    outer = np.flatnonzero(
        (points[:, 2] > max(process[:, 2].max() - _ACROMION_WIDTH, 0)) & (from_face > 7) & (scapula.depth > 0)
    )
    acromion = outer[KDTree(process).query(points[outer], distance_upper_bound=6)[0] < 6]
    socket = near[under_face & (scapula.depth[near] > 0)]
    return Girdle(scapula, _cloud(clavicle, scan, frame), face, from_face, socket, acromion, _floor(geometry, frame))


def _floor(geometry: Geometry, frame: Frame) -> np.ndarray:
    try:
        medial, lateral = frame.local(np.array(list(geometry.fossa_floor().landmarks.values())))
    except Unmeasurable:
        return np.full((2, 3), np.nan)
    return lateral + np.outer(np.add(_FLOOR_MM, lateral[2]) / (lateral - medial)[2], medial - lateral)


def humerus_of(bone: Bone, side: Side, scan: Volume | None) -> Humerus:
    """A shaft that the scan cut short is continued with copies of its last whole section."""
    head = find_head(bone)
    centre = head.sphere.centre
    reach = lengths(bone.points - centre)
    length = min(reach.max() - 6, lengths(bone.cut - centre).min() - 3 if len(bone.cut) else np.inf, _ARM_MM)
    if length < 50:
        raise Unmeasurable("too little of the shaft is in view")
    rings = [np.abs(reach - at) < 4 for at in (36, min(length - 4, 100))]
    upper, lower = (bone.areas[ring] @ bone.points[ring] / bone.areas[ring].sum() for ring in rings)
    up = unit(upper - lower)
    lateral = -unit(across(head.pole, up))
    frame = Frame(centre, np.array([np.cross(up, lateral) * (1 if side == "right" else -1), up, lateral]))
    return _lengthened(_cloud(bone.solid, scan, frame), length, head.sphere.radius)


def _lengthened(cloud: PointCloud, length: float, radius: float) -> Humerus:
    section, end = 5.0, length - 3
    last = np.flatnonzero((cloud.points[1] >= -end) & (cloud.points[1] < section - end))
    copies = int((_ARM_MM - end) / section)
    kept = np.flatnonzero(cloud.points[1] >= -end)
    whole = cloud.part(np.concatenate([kept, np.tile(last, copies)]))
    whole.points[1, len(kept) :] -= np.repeat(section * np.arange(1, copies + 1), len(last))
    return Humerus(whole, radius)


def trunk_of(scan: Volume, scapula: Frame, bones: dict[str, Volume], ribs: bool) -> Trunk:
    """The flesh around a shoulder without any bone, or with `ribs` the bones other than the shoulder's own."""
    outwards = -np.sign(np.linalg.det(scapula.axes))
    axes = np.array([[0, -1, 0], [0, 0, 1], [outwards, 0, 0]])
    clavicle, humerus = (bones[name].grid.to_lps(np.argwhere(bones[name].array)) for name in ("clavicle", "humerus"))
    patient = Frame(clavicle[(clavicle @ axes[2]).argmin()], axes)
    corners = scapula.origin + np.array([[-150, -190, -170], [170, 130, 100]]) @ axes
    grid = Grid.covering(corners, RIB_MM if ribs else FLESH_MM)
    hounsfield = resample(scan, grid, outside=-1000)
    if ribs:
        chosen = hounsfield > 130
        for mask in bones.values():
            box = grid.box_around(mask.grid.corners(), margin=4)
            chosen[box] &= ~ndimage.maximum_filter(resample(mask, grid[box]) > 0.1, 5)
        density = (np.minimum(hounsfield[chosen], 1200) - 100) / 1000
    else:
        chosen = hounsfield > -900
        density = np.minimum(hounsfield[chosen], 70) / 1000 + 1
    points = np.ascontiguousarray(patient.local(grid.to_lps(np.argwhere(chosen))).T, np.float32)
    frame = Frame(patient.local(scapula.origin), scapula.axes @ axes.T)
    return Trunk(points, density, frame, unit(axes @ (humerus.mean(axis=0) - scapula.origin) - [0, 0, 22]))
