"""DICOM RTSTRUCT: outlines drawn slice by slice, filled to masks.

An outline within another is a hole, and outlines reach halfway to the next if that is within 10 mm. Without a scan they
are filled on 0.5 mm pixels. Open outlines, and several orientations, are refused.
"""

from itertools import pairwise

import numpy as np
from pydicom import Dataset
from pydicom.tag import ItemTag

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.dicom.headers import numbers, text
from shoulderkit.imaging.limits import MAX_OUTLINE_PIXELS, require_plausible
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.slices import SAME_POSITION_MM
from shoulderkit.imaging.terminology import StoredSegment, is_standard, named_segments, segment_names
from shoulderkit.imaging.volume import Grid

_PIXEL_MM, _MARGIN_MM = 0.5, 5.0  # of the grid that is made where the scan's does not fit
_PARALLEL = 0.003  # radians
_FLAT_MM = 0.5  # how far an outline may leave its plane
_LONGEST_STEP_MM = 10.5  # between the outlines of one piece
_EMPTY = Segment.cropped(np.zeros((1, 1, 1), bool))


def read_rtstruct(dataset: Dataset, grid: Grid | None) -> Segmentation:
    """On `grid` if the outlines lie along its slices, else on one of their own. Other structures are left empty."""
    labels = {item.ROINumber: str(item.get("ROIName") or "") for item in dataset.StructureSetROISequence}
    items = {item.ReferencedROINumber: item for item in dataset.ROIContourSequence}
    if len(labels) < len(dataset.StructureSetROISequence) or len(items) < len(dataset.ROIContourSequence):
        raise ValueError("a number occurs twice")
    contours = [contour for item in items.values() for contour in item.get("ContourSequence") or []]
    if any(ItemTag in item for item in (*dataset.StructureSetROISequence, *items.values(), *contours)):
        raise ValueError("a wrong length has swallowed the items that follow")
    drawn = [(labels[number], item) for number, item in items.items() if item.get("ContourSequence")]
    names = segment_names([label for label, _ in drawn], [None] * len(drawn))
    outlines = [_outlines(item) if is_standard(name) else [] for name, (_, item) in zip(names, drawn, strict=True)]
    if not any(outlines):
        return Segmentation(Grid((1, 1, 1), np.eye(4)), dict.fromkeys(names, _EMPTY))
    every = [points for structure in outlines for points in structure]
    normal = _normal(every)
    grid, axis = _grid_along(every, normal, grid)
    segments = [_filled(structure, normal, grid, axis) if structure else _EMPTY for structure in outlines]
    stored = [StoredSegment(label, segment) for (label, _), segment in zip(drawn, segments, strict=True)]
    return Segmentation(grid, named_segments(stored))


def _outlines(structure: Dataset) -> list[np.ndarray]:
    """Each as points in LPS."""
    outlines = []
    for item in structure.ContourSequence:
        points = np.reshape(numbers(item, "ContourData"), (-1, 3))
        if "ContourData" not in item or len(points) != int(item.get("NumberOfContourPoints") or len(points)):
            raise ValueError("points are missing")
        if len(points) < 3:  # a speck, which encloses nothing
            continue
        if text(item, "ContourGeometricType") not in ("CLOSED_PLANAR", "CLOSEDPLANAR_XOR"):
            raise RefusedInput("A structure of the RTSTRUCT has open outlines, which enclose nothing; close them.")
        outlines.append(points)
    return outlines


def _normal(outlines: list[np.ndarray]) -> np.ndarray:
    centred = np.concatenate([points - points.mean(axis=0) for points in outlines])
    normal = np.linalg.eigh(centred.T @ centred)[1][:, 0]
    if np.abs(centred @ normal).max() > _FLAT_MM:
        raise RefusedInput("The outlines of the RTSTRUCT do not lie in parallel planes; export it as DICOM SEG.")
    return normal


def _grid_along(outlines: list[np.ndarray], normal: np.ndarray, wanted: Grid | None) -> tuple[Grid, int]:
    """A grid whose slices are parallel to the outlines, and the axis across them."""
    if wanted:
        across = np.linalg.inv(wanted.affine)[:3, :3]
        leans = np.linalg.norm(np.cross(across, normal), axis=1) / np.linalg.norm(across, axis=1)
        if leans.min() < _PARALLEL:
            return wanted, int(leans.argmin())
    levels = [members[0].mean(axis=0) @ normal for members in _by_plane(outlines, normal)]
    step = float(np.quantile(np.diff(levels), 0.2, method="lower")) if len(levels) > 1 else 1.0
    step = min(step, _LONGEST_STEP_MM)
    down = np.cross(normal, np.eye(3)[np.abs(normal).argmin()])
    down /= np.linalg.norm(down)
    axes = np.array([normal, down, np.cross(normal, down)])
    spacing = np.array([step, _PIXEL_MM, _PIXEL_MM])
    places = np.concatenate(outlines) @ axes.T
    margin = np.ceil(_MARGIN_MM / spacing)
    first = np.array([levels[0], *(places.min(axis=0)[1:] + _PIXEL_MM / 2)]) - margin * spacing
    affine = np.eye(4)
    affine[:3] = np.column_stack([axes.T * spacing, first @ axes])
    shape = tuple((np.ceil((places.max(axis=0) - first) / spacing) + margin + 1).astype(int).tolist())
    require_plausible(shape, affine)
    return Grid(shape, affine), 0


def _by_plane(outlines: list[np.ndarray], normal: np.ndarray) -> list[list[np.ndarray]]:
    """In ascending order. Outlines that are not quite flat are not quite level with each other either."""
    ordered = sorted(outlines, key=lambda points: points.mean(axis=0) @ normal)
    tolerance = SAME_POSITION_MM + np.median([np.ptp(points @ normal) for points in ordered]) * 2
    heights = [points.mean(axis=0) @ normal for points in ordered]
    starts = np.flatnonzero(np.diff(heights, prepend=-np.inf) > min(tolerance, _FLAT_MM / 2))
    return [ordered[start:stop] for start, stop in pairwise([*starts, len(ordered)])]


def _filled(outlines: list[np.ndarray], normal: np.ndarray, grid: Grid, axis: int) -> Segment:
    box = grid.box_around(np.concatenate(outlines), _LONGEST_STEP_MM / 2)
    part = grid[box]
    if 0 in part.shape:
        return _EMPTY
    upwards = normal * np.sign(normal @ part.affine[:3, axis])
    planes = [[part.to_index(points) for points in members] for members in _by_plane(outlines, upwards)]
    if sum(np.abs(np.diff(points, axis=0)).sum() for members in planes for points in members) > MAX_OUTLINE_PIXELS:
        raise RefusedInput("The outlines of the RTSTRUCT are absurdly long for a patient; export it as DICOM SEG.")
    levels = np.array([np.concatenate(members)[:, axis].mean() for members in planes])
    spans = np.ceil(_spans(levels, _LONGEST_STEP_MM / part.spacing[axis]) - 1e-3).clip(0).astype(int)
    mask = np.zeros(part.shape, bool)
    slices = np.moveaxis(mask, axis, 0)
    for members, (start, stop) in zip(planes, spans, strict=True):
        if start < min(stop, len(slices)):
            slices[start:stop] = _inside([np.delete(points, axis, axis=1) for points in members], slices.shape[1:])
    return Segment.cropped(mask, box)


def _spans(levels: np.ndarray, longest: float) -> np.ndarray:
    """Where each level's slice starts and ends: halfway to the next, unless the structure pauses there."""
    steps = np.diff(levels)
    beside = np.pad(steps, 1)
    # A step as long as a neighbour is a thick slice, or a habit of drawing on every other one.
    joined = (steps <= longest) & (steps < 1.5 * np.maximum(np.maximum(beside[:-2], beside[2:]), 1))
    usual = np.median(steps[joined]) if joined.any() else 1.0
    reach = np.pad(np.where(joined, steps, np.minimum(usual, steps)), 1, constant_values=usual) / 2
    return np.column_stack([levels - reach[:-1], levels + reach[1:]])


def _inside(outlines: list[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """The pixels whose centres an odd number of outlines enclose, so that an outline within another is a hole."""
    starts = np.concatenate(outlines)
    ends = np.concatenate([np.roll(points, -1, axis=0) for points in outlines])
    first, last = np.sort(np.ceil([starts[:, 0], ends[:, 0]]).clip(0, shape[0]).astype(int), axis=0)
    counts = last - first
    edges = np.repeat(np.arange(len(starts)), counts)
    rows = np.arange(len(edges)) + np.repeat(last - np.cumsum(counts), counts)
    start, along = starts[edges], (ends - starts)[edges]
    columns = np.ceil(start[:, 1] + (rows - start[:, 0]) / along[:, 0] * along[:, 1]).clip(0, shape[1]).astype(int)
    crossings = np.zeros((shape[0], shape[1] + 1), bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :-1]
