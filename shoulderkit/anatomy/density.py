"""Hounsfield units in the spongy bone that holds an implant, and the shaft's cortex.

Spongy bone is sampled on a 1.5 mm lattice, 3 mm or more inside the surface. No phantom calibrates it, and fatty marrow
makes it negative.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.shaft import Canal
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, any_across, dots
from shoulderkit.imaging.volume import Volume

_UNDER_CORTEX_MM = 3.0
METAPHYSIS_MM, VAULT_MM = (0.0, 10.0), (5.0, 15.0)  # below the neck's plane, and behind the glenoid's face
_SCLEROSIS_MM = 8.0
_STEP_MM = 1.5
_LEAST_ML = 0.3
_CANAL_FROM_MM = 65.0  # below the head's centre
_PROFILE_MM = np.arange(0, 22, 0.25)
_BLUR_MM = 2.0  # beyond which a cortex adds nothing to a profile
_LEAST_CORTEX_HU = 500.0


@dataclass(frozen=True, eq=False)
class Spongy:
    """Lattice points in spongy bone."""

    points: np.ndarray
    hounsfield: np.ndarray

    @classmethod
    def at(cls, ct: Volume, points: np.ndarray) -> "Spongy":
        if len(points) * _STEP_MM**3 < 1000 * _LEAST_ML:
            raise Unmeasurable(f"under {_LEAST_ML:g} ml of it lies {_UNDER_CORTEX_MM:g} mm inside the bone")
        return cls(points, _hounsfield_at(ct, points))

    def mean(self, away_from: np.ndarray | None = None) -> float:
        """`away_from` the glenoid's points, which an arthritic head's sclerosis and cysts lie opposite."""
        if away_from is None:
            return float(self.hounsfield.mean())
        return float(self.hounsfield[KDTree(away_from[::3]).query(self.points)[0] > _SCLEROSIS_MM].mean())


@dataclass(frozen=True, eq=False)
class Cortex:
    thickness: float
    canal_width: float  # of the largest circle that fits into a section, averaged over the sections
    inner: np.ndarray  # its two walls, by section and bearing
    outer: np.ndarray


def _hounsfield_at(ct: Volume, points: np.ndarray) -> np.ndarray:
    indices = np.moveaxis(ct.grid.to_index(points), -1, 0)
    return ndimage.map_coordinates(ct.array, indices, np.float32, order=1, mode="nearest")


def spongy_points(bone: Bone, frame: Frame, half_width: float, depths: tuple[float, float]) -> np.ndarray:
    """The lattice points that lie well under the cortex, from `depths[0]` to `depths[1]` behind the frame's plane."""
    across = np.arange(-half_width, half_width, _STEP_MM)
    levels = -np.arange(depths[0] + _STEP_MM / 2, depths[1], _STEP_MM)
    lattice = frame.world(np.stack(np.meshgrid(across, across, levels), axis=-1).reshape(-1, 3))
    points, normals, _ = bone.near(frame.origin, 1.5 * half_width + np.abs(depths).max()).merged(_STEP_MM)
    gaps, nearest = KDTree(points, leafsize=32).query(lattice, eps=0.2)
    inside = lattice[(gaps > _UNDER_CORTEX_MM) & (dots(points[nearest] - lattice, normals[nearest]) > gaps / 2)]
    if len(inside) and bone.distance_to_cut(inside[::4]) < _UNDER_CORTEX_MM:
        raise Unmeasurable("the edge of the scan cuts that part of the bone")
    return inside


def find_cortex(ct: Volume, canal: Canal) -> Cortex:
    """Blur lowers and widens a cortex's profile but keeps its area, which over the true density is the thickness."""
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    ways = np.column_stack([np.cos(turns), np.sin(turns)]) @ any_across(canal.distal)
    middles = canal.at(np.linspace(_CANAL_FROM_MM, canal.end - 2, 9))[:, None]
    profiles = _hounsfield_at(ct, middles[:, :, None] + _PROFILE_MM[:, None] * ways[:, None])
    beyond = canal.outer_width / 2 + 2 * _BLUR_MM < _PROFILE_MM
    marrow, flesh = np.median(profiles[..., _PROFILE_MM < 2]), np.median(profiles[..., beyond])
    peaks = np.where(beyond, -np.inf, profiles)
    dense, crests = np.percentile(peaks.max(axis=-1), 75), _PROFILE_MM[peaks.argmax(axis=-1), None]
    if dense < max(_LEAST_CORTEX_HU, 2 * marrow):
        raise Unmeasurable("the shaft shows no dense cortex around a canal")
    inwards, outwards = (
        (((profiles - around) / (dense - around)).clip(max=1.2) * side).sum(axis=-1) * _PROFILE_MM[1]
        for around, side in ((marrow, crests > _PROFILE_MM), (flesh, (crests <= _PROFILE_MM) & ~beyond))
    )
    inner, outer = crests[..., 0] - _PROFILE_MM[1] / 2 - inwards, crests[..., 0] - _PROFILE_MM[1] / 2 + outwards
    inner = ndimage.gaussian_filter1d(inner, 1, axis=1, mode="wrap")
    width = np.add(*np.split(inner, 2, axis=1)).min(axis=1).mean()
    walls = (middles + radii[..., None] * ways for radii in (inner, outer))
    return Cortex(float(np.median(outer - inner)), float(width), *walls)
