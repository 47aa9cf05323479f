"""The grids that an MRI is resolved on. They share the scan's axes, so that its slices stay planes of voxels."""

from collections.abc import Iterable
from weakref import WeakKeyDictionary

import numpy as np

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Grid, Volume, to_right
from shoulderkit.structures import Side

SPACING = 1.0
_TURN = np.radians(20)  # between the axes of an axial series and those of one cut along the scapula
_interpolated = WeakKeyDictionary[Scan, Volume]()


def resolved_grid(scan: Scan) -> Grid:
    """Of the super-resolved volume and of every mask: the first series' own, continued until it holds the others."""
    grid = _own_grid(scan)
    indices = grid.to_index(np.vstack([_own_grid(series).corners() for series in scan.exam])).round()
    return grid.continued(indices.min(axis=0), indices.max(axis=0))


def interpolated(series: Scan) -> Volume:
    """In cubic voxels, with black at 0. Predicting and each measuring share it, so it must not be changed."""
    if series not in _interpolated:
        grid, black = _own_grid(series), float(np.percentile(series.volume.array[:, ::3, ::3], 0.2))
        _interpolated[series] = Volume(np.maximum(resample(series.volume, grid, outside=black) - black, 0), grid.affine)
    return _interpolated[series]


def brightest(images: Iterable[Volume], grid: Grid) -> Volume:
    """The images laid over each other on `grid`; 0 where none reaches."""
    values = np.zeros(grid.shape, np.float32)
    for image in images:
        box = grid.box_around(image.grid.corners())
        np.maximum(
            values[box], image.array if image.grid.matches(grid[box]) else resample(image, grid[box]), out=values[box]
        )
    return Volume(values, grid.affine)


def _own_grid(series: Scan) -> Grid:
    return cubic(series.volume.upright().grid, SPACING)


def as_right(scan: Volume, side: Side) -> Volume:
    """A view whose array axes run most nearly up, backwards and medially."""
    reference = np.eye(4)
    reference[:3, :3] = [[0, -np.sin(_TURN), np.cos(_TURN)], [0, np.cos(_TURN), np.sin(_TURN)], [1, 0, 0]]
    return scan.aligned_with(Grid((1, 1, 1), to_right(side) @ reference))


def cubic(grid: Grid, spacing: float) -> Grid:
    """The same field of view, about the same centre, in cubic voxels."""
    shape = np.maximum(np.floor(grid.spacing * grid.shape / spacing + 1e-3), 1).astype(int)
    left, _, right = np.linalg.svd(grid.affine[:3, :3] / grid.spacing)  # a tilted stack's axes are not square
    affine = np.eye(4)
    affine[:3, :3] = left @ right * spacing
    affine[:3, 3] = grid.corners().mean(axis=0) - affine[:3, :3] @ (shape - 1) / 2
    return Grid(tuple(shape.tolist()), affine)


def slice_axis(grid: Grid) -> int:
    """The first axis, unless another is clearly coarser."""
    return int(np.argmax(grid.spacing * [1.01, 1, 1]))
