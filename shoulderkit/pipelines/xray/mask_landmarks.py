"""A radiograph's landmarks from its masks alone, whoever drew them.

Only the largest piece of each structure counts. The glenoid's margins are the ends of its side that faces the head. The
acromial edge and the outermost humerus lie furthest from the line through those. The undersurface is a robust line
through the acromion's lower outline, without the outer tenth at each end. Where the network finds no joint, the view
counts as rotated if the glenoid is more than half as wide as it is high, or lies under the head.
"""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.vectors import Unmeasurable, across, lengths, unit
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.networks.radiograph_design import JOINT_POINTS
from shoulderkit.pipelines.xray import definitions as limit
from shoulderkit.pipelines.xray.outlines import (
    Points,
    acromial_edge,
    axes,
    extreme,
    head_top,
    humerus_points,
    undersurface,
)

_STRUCTURES = {"glenoid": "glenoid", "acromion": "acromion", "undersurface": "acromion"}  # by a landmark's first word
_MIN_PIXELS = 12
# How far the search for a margin leans towards the joint: far at first, so that it starts on the face's corners.
_LEANS = (1.0, 0.7, 0.5, *[0.3] * 9)


def structure_of(landmark: str) -> str:
    return _STRUCTURES.get(landmark.partition("_")[0], "humerus")


@dataclass
class MaskLandmarks:
    points: Points = field(default_factory=dict)  # [column, row]
    absent: dict[str, str] = field(default_factory=dict)  # why each other landmark is absent
    rotated: bool = False  # the glenoid is not seen edge on


def outline_landmarks(masks: Segmentation) -> MaskLandmarks:
    size = masks.grid.spacing[:0:-1]
    parts = {
        name: _largest_piece(segment) for name, segment in masks.segments.items() if segment.mask.sum() >= _MIN_PIXELS
    }
    outlined = MaskLandmarks()
    try:
        if lacking := [name for name in ("glenoid", "acromion") if name not in parts]:
            raise Unmeasurable(f"the mask has no {lacking[0]}")
        points = _landmarks(parts, size)
    except Unmeasurable as reason:
        return MaskLandmarks(absent=dict.fromkeys(JOINT_POINTS, str(reason)))
    for name in JOINT_POINTS:
        structure = structure_of(name)
        if name not in points:
            outlined.absent[name] = f"the mask has {'too little of the' if structure in parts else 'no'} {structure}"
        elif name != "humeral_shaft" and not is_inside(points[name] / size, masks.grid.shape):
            outlined.absent[name] = f"the {structure} is cut off by the edge of the picture"
        else:
            outlined.points[name] = points[name] / size
    lateral, up = axes(points["glenoid_superior"], points["glenoid_inferior"], points["acromion_lateral"])
    glenoid = outline_of(parts["glenoid"], size)
    covered = masks.full("humerus")[parts["glenoid"].box][parts["glenoid"].mask].mean() if "humerus" in parts else 0
    wide = np.ptp(glenoid @ lateral) > limit.OPEN_GLENOID * np.ptp(glenoid @ up)
    outlined.rotated = bool(wide or covered > limit.COVERED_GLENOID)
    return outlined


def is_inside(point: np.ndarray, shape: tuple[int, ...], margin: float = 0.5) -> bool:
    return bool((point > margin).all() and (point < np.array(shape[:0:-1]) - 1 - margin).all())


def _landmarks(parts: dict[str, Segment], size: np.ndarray) -> Points:
    outlines = {name: outline_of(part, size) for name, part in parts.items()}
    glenoid, acromion = outlines["glenoid"], outlines["acromion"]
    middle, length = glenoid.mean(axis=0), float(lengths(np.ptp(glenoid, axis=0)))
    head = _head(parts["humerus"], size, middle, length) if "humerus" in parts else None
    # The head may be off the glenoid, but the acromion is always above it and reaches out over the joint.
    up = np.linalg.eigh(np.cov(glenoid.T))[1][:, 1]
    towards = acromion.mean(axis=0) - middle
    if abs(up @ unit(towards)) < 0.5 and head:  # a mask with the whole neck is longest across the joint
        up = unit(across(towards, unit(head[0] - middle)))
    up = up * np.sign(up @ towards)
    beside = head[0] if head and lengths(across(head[0] - middle, up)) > 0.4 * length else acromion.mean(axis=0)
    lateral = axes(middle + up, middle, beside)[0]
    for lean in _LEANS:
        top, bottom = (extreme(glenoid, direction * up + lean * lateral, 0.004 * length) for direction in (1, -1))
        lateral, up = axes(top, bottom, bottom + lateral)
    height = float(lengths(top - bottom))
    if not 0.3 * height < lengths(towards) < 4 * height:
        raise Unmeasurable("the masks of the glenoid and the acromion do not lie as in a shoulder")
    points = {"glenoid_superior": top, "glenoid_inferior": bottom}
    points["acromion_lateral"] = acromial_edge(acromion, lateral, up, height)
    with suppress(Unmeasurable):
        points |= undersurface(acromion, lateral, up, height)
        points |= {"humeral_head_top": head_top(outlines["humerus"], points, up)} if head else {}
    return points | (humerus_points(outlines["humerus"], *head, lateral) if head else {})


def _largest_piece(segment: Segment) -> Segment:
    pieces, count = ndimage.label(segment.mask[0], np.ones((3, 3)))
    if count == 1:
        return segment
    return Segment.cropped((pieces == np.bincount(pieces.ravel())[1:].argmax() + 1)[None], segment.box)


def _corner(segment: Segment) -> np.ndarray:
    return np.array([segment.box[2].start, segment.box[1].start])


def outline_of(segment: Segment, size: np.ndarray) -> np.ndarray:
    """The middle of each pixel's edge between inside and outside."""
    mask = np.pad(segment.mask[0], 1)
    edges = (
        np.argwhere(mask[1:] != mask[:-1]) + np.array([0.5, 0]),
        np.argwhere(mask[:, 1:] != mask[:, :-1]) + np.array([0, 0.5]),
    )
    return (np.vstack(edges)[:, ::-1] - 1 + _corner(segment)) * size


def _head(humerus: Segment, size: np.ndarray, glenoid: np.ndarray, length: float) -> tuple[np.ndarray, float] | None:
    """The centre and radius of the largest circle that fits in the humerus beside the glenoid."""
    step = np.maximum(length / 80 // size, 1).astype(int)
    mask = np.pad(humerus.mask[0, :: step[1], :: step[0]], 1)
    depth = ndimage.distance_transform_edt(mask, sampling=(step * size)[::-1])[mask]
    coordinates = ((np.argwhere(mask)[:, ::-1] - 1) * step + _corner(humerus)) * size
    scores = depth - 0.3 * np.maximum(lengths(coordinates - glenoid) - depth - 0.3 * length, 0)
    weights = np.exp((scores - scores.max()) / (0.01 * length))
    radius = float(weights @ depth / weights.sum())
    return (weights @ coordinates / weights.sum(), radius) if radius > 0.15 * length else None
