"""Surfaces to masks."""

import numpy as np

from shoulderkit.imaging.raster import covered_points
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Grid

_NUDGE = np.array([1.1e-6, 2.3e-6, 3.7e-6])  # of a voxel, so that no ray meets an edge or a vertex exactly


def voxelise(surface: Surface, grid: Grid) -> np.ndarray:
    """The voxels whose centres the surface winds around. Overlapping shells unite, and small holes are bridged."""
    mask = np.zeros(grid.shape, bool)
    if not len(surface.faces):
        return mask
    box = grid.box_around(surface.vertices)
    part = grid[box]
    if 0 in part.shape:
        return mask
    vertices = part.to_index(surface.vertices) + _NUDGE
    inside, closed = _cast_rays(vertices, surface.faces, part.shape, 0)
    if not closed:  # a ray through a hole leaves a streak, which rays along the other two axes outvote
        second, third = (_cast_rays(vertices, surface.faces, part.shape, axis)[0] for axis in (1, 2))
        inside = (inside & (second | third)) | (second & third)
    mask[box] = inside
    return mask


def _cast_rays(vertices: np.ndarray, faces: np.ndarray, shape: tuple[int, ...], axis: int) -> tuple[np.ndarray, bool]:
    """Winding numbers along one axis, and whether every ray that entered the surface also left it."""
    order = [axis, *(other for other in range(3) if other != axis)]
    depth, rows, columns = (shape[n] for n in order)
    for n, size in zip(order[1:], (rows, columns), strict=True):  # most triangles lie between two rays, or beyond all
        a, b, c = np.clip(np.floor(vertices[:, n]), -1, size - 1).astype(np.int32).take(faces).T
        faces = faces.compress((a != b) | (b != c), axis=0)
    z, y, x = (vertices[:, n].take(faces.T) for n in order)
    winding = np.zeros((depth + 1, rows, columns), np.int8)
    for face, ray, areas in covered_points(y, x, (rows, columns)):
        level = np.clip(np.ceil((areas * z[:, face]).sum(axis=0) / areas.sum(axis=0)), 0, depth).astype(np.intp)
        np.add.at(winding.reshape(-1), level * rows * columns + ray, np.sign(areas[0]).astype(np.int8))
    for plane in range(depth):  # far quicker than cumsum along the first axis
        winding[plane + 1] += winding[plane]
    return (winding[:-1] != 0).transpose(np.argsort(order)), not winding[-1].any()
