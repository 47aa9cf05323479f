"""What in a joint's shape, or in its voxels, limits the trust in its numbers."""

from collections.abc import Iterator
from contextlib import suppress
from math import inf

from shoulderkit.anatomy import thresholds
from shoulderkit.anatomy.head import NoRoundHead
from shoulderkit.anatomy.humerus import Humerus
from shoulderkit.anatomy.parts import Parts
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.flags import Flag
from shoulderkit.pipelines.stage import definitions as flags
from shoulderkit.result import Shoulder

_HEAD_IN_VIEW_MM = 40.0  # from the glenoid to where the scan cuts the humerus


def joint_flags(geometry: Geometry) -> Iterator[Flag]:
    if geometry.fragment_ml:
        yield flags.GLENOID_FRAGMENT(volume=geometry.fragment_ml)
    with suppress(Unmeasurable):
        yield from _scapula_flags(geometry)
    yield from _head_flags(geometry)
    yield from voxel_flags(geometry)


def voxel_flags(parts: Parts) -> Iterator[Flag]:
    if parts.is_thicker_than(thresholds.THICKEST_SLICE):
        return
    if parts.is_thicker_than(thresholds.THICKEST_FOR_DETAIL):
        yield flags.THICK_SLICES(size=parts.slice_mm)
    elif parts.is_thicker_than(thresholds.FINE_VOXEL):
        yield flags.COARSE_FOR_DETAIL(size=parts.slice_mm)


def premorbid_flags(geometry: Geometry) -> Iterator[Flag]:
    with suppress(Unmeasurable):
        yield flags.FROM_OTHER_SIDE() if geometry.premorbid().from_other_side else flags.FROM_SHAPE_MODEL()


def value_flags(shoulder: Shoulder) -> Iterator[Flag]:
    numbers = {name: measurement.value for name, measurement in shoulder.measurements.items()}
    if "humeral_head_height" in numbers and numbers.get("osteophyte_size", 0) >= thresholds.MEDIUM_OSTEOPHYTE:
        yield flags.HIDDEN_NECK()
    distance = numbers.get("distance_to_dislocation", inf)
    if min(abs(distance), abs(distance - thresholds.NEAR_TRACK)) < thresholds.BORDERLINE_TRACK:
        yield flags.BORDERLINE_TRACK()
    for part, least in thresholds.SOFT_BONE.items():
        if numbers.get(f"{part}_density", inf) < least:
            yield flags.SOFT_BONE[part]()


def _scapula_flags(geometry: Geometry) -> Iterator[Flag]:
    area = geometry.glenoid().areas.sum()
    if not thresholds.GLENOID_AREA[0] <= area <= thresholds.GLENOID_AREA[1]:
        yield flags.UNUSUAL_GLENOID(area=area)
    if geometry.glenoid().roughness > thresholds.GLENOID_ROUGHNESS:
        yield flags.UNEVEN_GLENOID()
    if geometry.concavity().ridge is not None:
        yield flags.BICONCAVE()
    elif geometry.concavity().tilt > thresholds.PLANE_AGAINST_SPHERE:
        yield flags.PLANE_AGAINST_SPHERE(angle=geometry.concavity().tilt)
    if geometry.blade().estimated:
        yield flags.AXIS_ESTIMATED()
    if geometry.blade().inferior_angle is None:
        yield flags.PLANE_ESTIMATED()


def _head_flags(geometry: Geometry) -> Iterator[Flag]:
    if geometry.humerus:
        is_in_view = geometry.humerus.distance_to_cut(geometry.fit.frame.origin) > _HEAD_IN_VIEW_MM
        yield from humerus_flags(geometry.arm(), is_in_view)
    if geometry.is_dislocated():
        yield flags.DISLOCATED()


def humerus_flags(arm: Humerus, is_head_in_view: bool = True) -> Iterator[Flag]:
    try:
        if (residual := arm.head().residual) > thresholds.HEAD_RESIDUAL:
            yield flags.HEAD_NOT_ROUND(residual=residual)
        largest = arm.osteophytes()
    except Unmeasurable as reason:
        if isinstance(reason, NoRoundHead) and is_head_in_view:
            yield flags.NO_ROUND_HEAD()
        return
    lone = largest.size >= thresholds.MEDIUM_OSTEOPHYTE and largest.arc < thresholds.LONE_OSTEOPHYTE_ARC
    if lone and arm.is_thicker_than(thresholds.THICKEST_FOR_LONE_OSTEOPHYTE):
        yield flags.LONE_OSTEOPHYTE(size=arm.slice_mm)
