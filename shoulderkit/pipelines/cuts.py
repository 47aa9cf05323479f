"""Where a mask's surface is the end of the scan, and not of the bone."""

import numpy as np

from shoulderkit.anatomy.bone import CutTest
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment
from shoulderkit.imaging.volume import Grid, Volume

_AIR_HU, _BESIDE_MM = -950, 2.0
_TOUCH_MM = 22.0  # a mask that was cropped to its bone touches each side of its grid, over less than this


def cut_test(grid: Grid, segment: Segment, scan: Scan | None = None) -> CutTest:
    """At the sides of the grid, at the rim of a round field of view, and where slices are missing."""
    mask = Volume(segment.mask, grid[segment.box].affine)
    ends = [
        (axis, end)
        for axis, part in enumerate(segment.box)
        for end, touches in ((0, part.start == 0), (-1, part.stop == grid.shape[axis]))
        if touches and (scan is not None or _span(mask, axis, end) > _TOUCH_MM)
    ]

    def is_cut(points: np.ndarray) -> np.ndarray:
        indices, cut = grid.to_index(points), np.zeros(len(points), bool)
        for axis, end in ends:
            cut |= indices[:, axis] > grid.shape[axis] - 1 if end else indices[:, axis] < 0
        if scan is not None:
            cut |= _beside_air(scan.volume, indices)
            for gap in scan.gaps:
                cut |= (points @ gap.normal > gap.low) & (points @ gap.normal < gap.high)
        return cut

    return is_cut


def _span(mask: Volume, axis: int, end: int) -> float:
    voxels = np.argwhere(mask.array.take(end, axis))
    return float(np.linalg.norm(np.ptp(voxels, axis=0) * np.delete(mask.grid.spacing, axis)))


def _beside_air(scan: Volume, indices: np.ndarray) -> np.ndarray:
    """Beyond the field of view all is air, and unlike gas in a joint it reaches the side of the image."""
    beside = np.zeros(len(indices), bool)
    shape, spacing, voxels = scan.array.shape, scan.grid.spacing, scan.array.ravel()
    nearest = [np.clip(indices[:, axis] + 0.5, 0, n - 1).astype(np.intp) for axis, n in enumerate(shape)]
    strides = shape[1] * shape[2], shape[2], 1
    flat = nearest[0] * strides[0] + nearest[1] * strides[1] + nearest[2]
    for axis in np.flatnonzero(spacing < 2):
        for way in (-1, 1):
            rows, own, place = np.arange(len(indices)), nearest[axis], flat
            for millimetres in (_BESIDE_MM, 6, 15, 40):
                moved = np.clip(own + way * int(np.ceil(millimetres / spacing[axis])), 0, shape[axis] - 1)
                in_air = np.flatnonzero(voxels.take(place + (moved - own) * strides[axis]) < _AIR_HU)
                rows, own, place = rows[in_air], own[in_air], place[in_air]
            beside[rows] = True
    return beside
