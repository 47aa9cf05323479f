"""Values on a lattice of whole millimetres in the scapula's frame, so that no number depends on the scan's pose."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.joint import signed_distances
from shoulderkit.anatomy.vectors import Frame, lengths
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.imaging.voxelise import voxelise
from shoulderkit.pipelines.plan.frames import matrix_of

FAR_MM = 2.0  # distances are kept up to here
_EXACT_MM = 80.0  # from the frame's origin; beyond it the surface is good to half a millimetre
_AIR_HU = -1000.0


@dataclass(frozen=True, eq=False)
class Field:
    values: np.ndarray
    corner: np.ndarray  # where the first value lies
    outside: float

    def at(self, points: np.ndarray) -> np.ndarray:
        indices = (points - self.corner).reshape(-1, 3).T
        return ndimage.map_coordinates(self.values, indices, order=1, cval=self.outside).reshape(points.shape[:-1])

    def near_zero(self, points: np.ndarray) -> np.ndarray:
        """As `at` where that is under about a half, and far quicker for points that mostly lie in the open."""
        cells = (points - (self.corner - 0.5).astype(points.dtype)).astype(np.intp)
        values = self.values.take(np.ravel_multi_index(tuple(np.moveaxis(cells, -1, 0)), self.values.shape, "clip"))
        near = values < 1.4
        values[near] = self.at(points[near])
        return values

    def changed(self, centre: np.ndarray, reach: float, change: Callable[..., np.ndarray]) -> Field:
        """A copy with `change(points, values)` in a cube."""
        low, high = (np.clip(centre + way - self.corner, 0, self.values.shape).astype(int) for way in (-reach, reach))
        box, values = tuple(map(slice, low, high)), self.values.copy()
        values[box] = change(np.moveaxis(np.mgrid[box], 0, -1) + self.corner, values[box])
        return replace(self, values=values)


def distance_field(bone: Bone, frame: Frame) -> Field:
    """Millimetres to the bone's surface, negative inside it. It leaves room for an implant on the frame's origin."""
    vertices = frame.local(bone.solid.vertices)
    corner = np.floor(vertices.min(axis=0, initial=-30)) - 3
    grid = _grid(frame, corner, np.ceil(vertices.max(axis=0, initial=30)) + 3)
    inside = voxelise(bone.solid, grid)
    band = np.zeros(grid.shape, bool)
    points = frame.local(bone.points)
    band[tuple(np.rint(points[lengths(points) < _EXACT_MM] - corner).astype(int).T)] = True
    nodes = np.nonzero(_dilated(band))
    values = np.full(grid.shape, FAR_MM, np.float32)
    distances = signed_distances(bone.near(frame.origin, _EXACT_MM + 5), grid.to_lps(np.transpose(nodes)))[0]
    values[nodes] = np.minimum(np.abs(distances), FAR_MM)
    np.negative(values, out=values, where=inside)
    return Field(values, corner, FAR_MM)


def density_field(ct: Volume, frame: Frame) -> Field:
    """Hounsfield units, as far as a screw can reach."""
    corner = np.array([-40.0, -50, -65])
    return Field(resample(ct, _grid(frame, corner, np.array([40, 45, 20])), _AIR_HU), corner, _AIR_HU)


def _grid(frame: Frame, low: np.ndarray, high: np.ndarray) -> Grid:
    return Grid(tuple((high - low + 1).astype(int).tolist()), matrix_of(Frame(frame.world(low), frame.axes)))


def _dilated(mask: np.ndarray) -> np.ndarray:
    for axis in range(3):
        mask = mask | np.roll(mask, 1, axis) | np.roll(mask, -1, axis)
    return mask
