"""The humeral cut, and the head or cup and the stem that go on it. All is in the neutral arm's frame.

An anatomic plan cuts on the anatomic neck, and a reverse one through the top of that neck.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import ndimage
from vtkmodules.vtkCommonDataModel import vtkPlane, vtkPlaneCollection
from vtkmodules.vtkFiltersGeneral import vtkClipClosedSurface

from shoulderkit.anatomy.joint import signed_distances
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, lengths
from shoulderkit.imaging.polydata import from_polydata, to_polydata
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Grid
from shoulderkit.imaging.voxelise import voxelise
from shoulderkit.pipelines.plan import shapes
from shoulderkit.pipelines.plan.arm import Arm
from shoulderkit.pipelines.plan.catalogue import Catalogue
from shoulderkit.pipelines.plan.frames import UNTURNED, matrix_of
from shoulderkit.pipelines.plan.parts import Parts, Stem
from shoulderkit.pipelines.plan.plans import HumeralPose

_PIXEL_MM, _REACH_MM = 0.5, 45.0
_LEAST_WIDTH_MM = 15.0


@dataclass(frozen=True, eq=False)
class Cut:
    frame: Frame  # at the middle of the cut surface; z points out of the bone
    remainder: Surface
    points: np.ndarray  # evenly over the remainder
    outline: np.ndarray  # the places in the frame's plane that lie just outside the bone
    canal_entry: np.ndarray | None

    def eccentricity(self, pose: HumeralPose, stem: Stem) -> float:
        """How far that place lies from the stem's taper."""
        assert self.canal_entry is not None
        return float(lengths(self.frame.local(self.canal_entry)[:2] - [pose.anterior, pose.superior + stem.offset]))

    def room(self, pose: HumeralPose) -> float:
        """The diameter of the largest disc that fits on the cut there."""
        return 2 * float(lengths(self.outline - [pose.anterior, pose.superior]).min()) - _PIXEL_MM / 2


@dataclass(frozen=True, eq=False)
class HumeralComponent:
    cut: Cut
    seat: Frame
    centre: np.ndarray  # that the arm turns about
    radius: float
    bearing: Surface  # the head, or the cup
    stem: Surface
    protrusion: float  # of the stem from the bone


@lru_cache(maxsize=8)
def cut_humerus(arm: Arm, angle: float | None, retroversion: float, depth: float, trimmed: bool) -> Cut:
    """Along the anatomic neck or, at a tray's `angle`, through the top of it."""
    tilt, turn = np.radians([angle or arm.neck_shaft_angle, retroversion])
    normal = np.array([-np.sin(tilt) * np.sin(turn), -np.cos(tilt), -np.sin(tilt) * np.cos(turn)])
    level = (arm.neck_top if angle else arm.neck.origin) @ normal - depth
    plane = UNTURNED.turned(level * normal, normal)
    plane = Frame(plane.origin, plane.axes * [[-1], [1], [1]])  # its x forwards
    shape = arm.trimmed if trimmed else arm.native
    solid, points = shape.solid, shape.points
    middle, outline = _section(solid, plane)
    remainder = _below(solid, plane)
    edge = remainder.vertices[np.abs(remainder.vertices @ normal - level) < 1e-3]
    entry = None
    if canal := arm.canal:
        entry = canal.at((level - canal.origin @ normal) / (canal.distal @ normal))
    frame = Frame(plane.world(np.append(middle, 0)), plane.axes)
    return Cut(frame, remainder, np.vstack([points[points @ normal < level], edge]), outline - middle, entry)


@lru_cache(maxsize=4)  # it stays as it is while the glenoid component is moved
def place_humeral(arm: Arm, parts: Parts, pose: HumeralPose, trimmed: bool, catalogue: Catalogue) -> HumeralComponent:
    assert parts.stem
    cut = cut_humerus(arm, parts.tray.cut_angle if parts.tray else None, pose.retroversion, pose.cut_depth, trimmed)
    place = np.array([pose.anterior, pose.superior + (parts.tray.lateral_offset if parts.tray else 0), 0])
    seat = Frame(cut.frame.world(place), cut.frame.axes)
    bearing, centre, radius = _bearing(parts, catalogue)
    if (stem := catalogue.mesh_of(parts.stem)) or parts.stem.stemless:
        stem = (stem or shapes.stemless_shape(parts.stem)).transformed(matrix_of(seat))
    elif arm.canal is None or cut.canal_entry is None or not holds_stem(arm, cut, parts.stem.length):
        raise Unmeasurable("too little of the shaft is in view for that stem")
    else:
        stem = shapes.stem_shape(parts.stem, seat, cut.canal_entry, arm.canal.distal)
    buried = stem.vertices[seat.local(stem.vertices)[:, 2] < -1]
    near = arm.bone.near(seat.origin, parts.stem.length + _REACH_MM)
    protrusion = float(signed_distances(near, buried)[0].max(initial=0))
    bearing = bearing.transformed(matrix_of(seat))
    return HumeralComponent(cut, seat, seat.world(centre), radius, bearing, stem, protrusion)


def _bearing(parts: Parts, catalogue: Catalogue) -> tuple[Surface, np.ndarray, float]:
    """The head or the cup, with its sphere's centre and radius, in the frame of its seat."""
    if head := parts.head:
        shape = catalogue.mesh_of(head) or shapes.head_shape(head)
        return shape, np.array([0, 0, head.height - head.radius]), head.radius
    assert parts.glenosphere and parts.tray and parts.cup
    radius, frame = parts.glenosphere.diameter / 2, shapes.cup_frame(parts.tray, parts.cup)
    mesh = catalogue.mesh_of(parts.cup)
    shape = mesh.transformed(matrix_of(frame)) if mesh else shapes.cup_shape(parts.tray, parts.cup, radius)
    return shape, frame.world(np.array([0, 0, radius])), radius


def holds_stem(arm: Arm, cut: Cut, length: float) -> bool:
    """Whether the shaft is in view as far as its tip."""
    if arm.canal is None or cut.canal_entry is None:
        return False
    return bool((cut.canal_entry - arm.canal.origin) @ arm.canal.distal + length <= arm.canal.length)


def _section(solid: Surface, plane: Frame) -> tuple[np.ndarray, np.ndarray]:
    """The middle of the widest part of the bone in a plane, and the places around it."""
    size = round(2 * _REACH_MM / _PIXEL_MM) + 1
    corner = Frame(plane.world(np.array([-_REACH_MM, -_REACH_MM, 0])), _PIXEL_MM * plane.axes[[2, 0, 1]])
    inside = voxelise(solid, Grid((1, size, size), matrix_of(corner)))[0]
    depths = ndimage.distance_transform_edt(inside) * _PIXEL_MM
    if 2 * depths.max() < _LEAST_WIDTH_MM:
        raise Unmeasurable("the cut misses the humerus")
    middle = np.array(ndimage.center_of_mass(np.maximum(depths - depths.max() + 1, 0)))
    around = np.argwhere(ndimage.binary_dilation(inside) & ~inside)
    return middle * _PIXEL_MM - _REACH_MM, around * _PIXEL_MM - _REACH_MM


def _below(solid: Surface, plane: Frame) -> Surface:
    knife, planes, clip = vtkPlane(), vtkPlaneCollection(), vtkClipClosedSurface()
    knife.SetOrigin(*plane.origin)
    knife.SetNormal(*-plane.axes[2])
    planes.AddItem(knife)
    clip.SetClippingPlanes(planes)
    clip.SetInputData(to_polydata(solid))
    clip.Update()
    return from_polydata(clip.GetOutput())
