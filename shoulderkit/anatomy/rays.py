"""Where rays meet a bone: spreading from a point inside it, or falling side by side onto it."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.vectors import Frame, dots, lengths, unit
from shoulderkit.imaging.raster import covered_points

_CELL_MM = 1.0
_NEIGHBOURS = 3
_GRAZING = 0.15  # the cosine between a ray and a normal, below which the ray slides along the surface
_LAYER_MM = 3.0  # nearer hits than this to the innermost one are on the same sheet of bone


@dataclass(frozen=True, eq=False)
class RadialSurface:
    """The part of a bone that faces away from `centre`. Under an overhang, a ray stops where it first leaves."""

    centre: np.ndarray
    offsets: np.ndarray
    normals: np.ndarray
    directions: KDTree

    @classmethod
    def of(cls, bone: Bone, centre: np.ndarray, reach: float) -> "RadialSurface":
        points, normals, _ = bone.near(centre, reach).merged(_CELL_MM)
        outwards = dots(unit(points - centre), normals) > _GRAZING
        offsets = points[outwards] - centre
        return cls(centre, offsets, normals[outwards], KDTree(unit(offsets), balanced_tree=False))

    def radii(self, directions: np.ndarray) -> np.ndarray:
        angles, nearest = self.directions.query(directions, _NEIGHBOURS)
        offsets, normals = self.offsets[nearest], self.normals[nearest]
        hits = dots(offsets, normals) / np.maximum(dots(directions[..., None, :], normals), _GRAZING)
        hits = np.clip(hits, lengths(offsets) - _LAYER_MM, lengths(offsets) + _LAYER_MM)
        weights = (hits < hits.min(axis=-1, keepdims=True) + _LAYER_MM) / (angles + 0.005) ** 2
        return dots(weights, hits) / weights.sum(axis=-1)

    def points(self, directions: np.ndarray) -> np.ndarray:
        return self.centre + self.radii(directions)[..., None] * directions


def polar_directions(frame: Frame, from_pole: np.ndarray, bearings: np.ndarray) -> np.ndarray:
    """Unit vectors at these angles from the frame's z, and around it from x towards y. All in radians."""
    from_pole, bearings = np.broadcast_arrays(from_pole, bearings)
    sine = np.sin(from_pole)
    return np.stack([sine * np.cos(bearings), sine * np.sin(bearings), np.cos(from_pole)], axis=-1) @ frame.axes


def height_map(
    bone: Bone, frame: Frame, shape: tuple[int, int], pixel: float, lowest: float, highest: float
) -> np.ndarray:
    """The top of the bone over the frame's plane, indexed (x, y) from its origin; `lowest` where there is none."""
    levels = bone.points @ frame.axes[2] - frame.origin @ frame.axes[2]
    faces = bone.surface.faces[(bone.normals @ frame.axes[2] > 0) & (levels < highest) & (levels > lowest)]
    x, y, z = frame.local(bone.surface.vertices[faces]).T
    heights = np.full(shape[0] * shape[1], lowest)
    for face, place, areas in covered_points(x / pixel + 1e-6, y / pixel + 1e-6, shape):
        np.maximum.at(heights, place, (areas * z[:, face]).sum(axis=0) / areas.sum(axis=0))
    return heights.reshape(shape)
