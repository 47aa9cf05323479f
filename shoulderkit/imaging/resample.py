"""Moving a volume to another grid."""

import math
import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from shoulderkit.imaging.volume import Grid, Volume

_PARALLEL_TOLERANCE = 0.02  # voxels of drift across the whole grid
_BAND_VOXELS = (12, 32, 64)  # taken at once along each axis, so that a voxel's cost does not grow with the grid
_WORTH_THREADS = 30e6  # voxels
_VTK_TYPES = (bool, np.uint8, np.int16, np.float32)  # it interpolates 64-bit integers wrongly
_Band = tuple[slice, slice, np.ndarray]  # rows, the voxels that they sample, and their weights


def resample(volume: Volume, grid: Grid, outside: float = 0.0, average: bool = True) -> np.ndarray:
    """Float32 values on `grid`, interpolated linearly, and with `average` averaged where `grid` is coarser."""
    source = volume[volume.grid.box_around(grid.corners(), margin=grid.spacing.max() + volume.grid.spacing.max())]
    if source.array.size == 0 or 0 in grid.shape:
        return np.full(grid.shape, outside, np.float32)
    source = source.aligned_with(grid)
    to_source = np.linalg.inv(source.affine) @ grid.affine
    steps = np.diag(to_source)[:3]
    if (np.abs(to_source[:3, :3] - np.diag(steps)) @ grid.shape).max() < _PARALLEL_TOLERANCE:
        return _along_axes(source.array, steps, to_source[:3, 3], grid.shape, outside, average)
    shrink = np.maximum(grid.spacing / source.grid.spacing / 1.5, 1)
    if average and shrink.max() > 1.2:
        shape = tuple(np.maximum(np.round(source.array.shape / shrink), 1).astype(int))
        shrink = np.divide(source.array.shape, shape)
        to_full = np.diag([*shrink, 1.0])
        to_full[:3, 3] = (shrink - 1) / 2
        source = Volume(
            _along_axes(source.array, shrink, to_full[:3, 3], shape, outside, True), source.affine @ to_full
        )
        return _oblique(source, grid, outside)
    # Copying the part in view would take far longer than sampling one slice of it.
    is_ready = volume.array.flags.c_contiguous and volume.array.dtype in _VTK_TYPES
    return _oblique(volume if is_ready else source, grid, outside)


def resample_mask(mask: Volume, grid: Grid) -> np.ndarray:
    """The voxels of `grid` that `mask` fills at least half."""
    return resample(mask, grid) >= 0.5


def apply_along(weights: np.ndarray, array: np.ndarray, axis: int) -> np.ndarray:
    """Multiply one axis of a 3D array by a matrix: far quicker than a filter or an interpolator."""
    if axis == 0:
        return (weights @ array.reshape(len(array), -1)).reshape(-1, *array.shape[1:])
    if axis == 1:
        return weights @ array
    return (array.reshape(-1, array.shape[2]) @ weights.T).reshape(*array.shape[:2], -1)


def axis_weights(positions: np.ndarray, size: int, step: float) -> np.ndarray:
    """Rows that sample an axis of `size` voxels at `positions`, each voxel weighted by its overlap with the sample."""
    reach = (max(step, 1.0) + 1) / 2
    weights = np.clip(reach - np.abs(np.clip(positions, 0, size - 1)[:, None] - np.arange(size)), 0, 1)
    return (weights / weights.sum(axis=1, keepdims=True)).astype(np.float32)


def _along_axes(
    array: np.ndarray, steps: np.ndarray, starts: np.ndarray, shape: tuple[int, ...], outside: float, average: bool
) -> np.ndarray:
    positions = [start + step * np.arange(n) for start, step, n in zip(starts, steps, shape, strict=True)]
    # Slabs keep a whole-body scan from ever being held as floats.
    bands = [
        _bands(position, size, step * average, max(int(width / max(step, 1)), 1))
        for position, size, step, width in zip(positions, array.shape, steps, _BAND_VOXELS, strict=True)
    ]
    result = np.empty(shape, np.float32)

    def fill(slab: _Band) -> None:
        rows, span, weights = slab
        part = np.ascontiguousarray(array[span], np.float32)
        for axis in np.argsort(-steps, kind="stable"):
            part = apply_along(weights, part, 0) if axis == 0 else _apply_bands(bands[axis], part, axis)
        result[rows] = part

    if array.size + result.size < _WORTH_THREADS:
        list(map(fill, bands[0]))
    else:
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
            list(pool.map(fill, bands[0]))
    for axis, (position, size) in enumerate(zip(positions, array.shape, strict=True)):
        np.moveaxis(result, axis, 0)[np.abs(position - (size - 1) / 2) > size / 2 + 1e-3] = outside
    return result


def _bands(positions: np.ndarray, size: int, step: float, count: int) -> list[_Band]:
    """`axis_weights`, `count` rows at a time and without the columns that are zero."""
    bands, reach = [], max(step, 1.0) / 2 + 1
    for first in range(0, len(positions), count):
        band = np.clip(positions[first : first + count], 0, size - 1)
        start, stop = max(math.ceil(band.min() - reach), 0), min(math.floor(band.max() + reach) + 1, size)
        bands.append(
            (slice(first, first + len(band)), slice(start, stop), axis_weights(band - start, stop - start, step))
        )
    return bands


def _apply_bands(bands: list[_Band], array: np.ndarray, axis: int) -> np.ndarray:
    """Along the second or the last axis."""
    result = np.empty((*array.shape[:axis], bands[-1][0].stop, *array.shape[axis + 1 :]), np.float32)
    lines, filled = (block.reshape(-1, block.shape[2]) for block in (array, result))
    for rows, span, weights in bands:
        if axis == 1:
            np.matmul(weights, array[:, span], out=result[:, rows])
        else:
            np.matmul(lines[:, span], weights.T, out=filled[:, rows])
    return result


def _oblique(source: Volume, grid: Grid, outside: float) -> np.ndarray:
    from vtkmodules.util.numpy_support import numpy_to_vtk, vtk_to_numpy
    from vtkmodules.vtkCommonCore import VTK_FLOAT
    from vtkmodules.vtkCommonDataModel import vtkImageData
    from vtkmodules.vtkCommonTransforms import vtkTransform
    from vtkmodules.vtkImagingCore import vtkImageReslice

    voxels = np.ascontiguousarray(source.array, None if source.array.dtype in _VTK_TYPES else np.float32)
    image = vtkImageData()
    image.SetDimensions(*voxels.shape[::-1])
    image.GetPointData().SetScalars(numpy_to_vtk((voxels.view(np.uint8) if voxels.dtype == bool else voxels).ravel()))
    order = [2, 1, 0, 3]  # VTK's first axis is an array's last
    to_source = vtkTransform()
    to_source.SetMatrix((np.linalg.inv(source.affine) @ grid.affine)[order][:, order].ravel())
    reslice = vtkImageReslice()
    reslice.SetInputData(image)
    reslice.SetResliceTransform(to_source)
    reslice.SetOutputOrigin(0, 0, 0)
    reslice.SetOutputSpacing(1, 1, 1)
    reslice.SetOutputExtent([int(end) for n in grid.shape[::-1] for end in (0, n - 1)])
    reslice.SetInterpolationModeToLinear()
    reslice.SetOutputScalarType(VTK_FLOAT)
    reslice.SetBackgroundLevel(outside)
    reslice.Update()
    return vtk_to_numpy(reslice.GetOutput().GetPointData().GetScalars()).reshape(grid.shape).copy()
