"""What the bones say of where the muscles must be: the crop, and the network's further channels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.structures import BONES

PRIORS = len(BONES) + 3
_SPACING = 3.0
_NEARNESS_MM, _OFFSET_MM = 30.0, 160.0
# How far from the head's centre each bone can bear a muscle, and how far beyond the bone the muscle can lie.
_REACH = {"humerus": (150, 70), "scapula": (185, 22), "clavicle": (90, 30)}
_AROUND_HEAD_MM, _FURTHEST_MM = 90.0, 70.0


@dataclass(frozen=True, eq=False)
class Prior:
    """Of a right shoulder."""

    head: np.ndarray
    corners: np.ndarray  # of the box that holds the muscles
    nearness: list[Volume]  # to each of BONES: 1 inside, and falling with distance

    @classmethod
    def of(cls, bones: Mapping[str, Volume]) -> Prior:
        """`bones` holds the humerus and the scapula, and perhaps the clavicle."""
        whole = Grid.covering(bones["humerus"].grid.corners(), _SPACING, 2 * _SPACING)
        depth = ndimage.distance_transform_edt(resample(bones["humerus"], whole) > 0.3)
        head = whole.to_lps(np.argwhere(depth >= 0.85 * depth.max())).mean(axis=0)
        around = Grid.upright((126,) * 3, _SPACING, head)
        masks = {name: resample(mask, around) > 0.15 for name, mask in bones.items()}
        ends = [head - _AROUND_HEAD_MM, head + _AROUND_HEAD_MM]
        for name, mask in masks.items():
            points, (reach, margin) = around.to_lps(np.argwhere(mask)), _REACH[name]
            if len(points := points[np.linalg.norm(points - head, axis=1) < reach]):
                ends += [points.min(axis=0) - margin, points.max(axis=0) + margin]
        corners = np.array([np.min(ends, axis=0), np.max(ends, axis=0)])
        box = around.box_around(corners, 15)
        nearness = [np.zeros(around[box].shape, np.float32) for _ in BONES]
        for values, bone in zip(nearness, BONES, strict=True):
            if bone in masks and masks[bone][box].any():
                values[...] = np.exp(-ndimage.distance_transform_edt(~masks[bone][box]) * (_SPACING / _NEARNESS_MM))
        return cls(head, corners, [Volume(values, around[box].affine) for values in nearness])

    def on(self, grid: Grid) -> np.ndarray:
        return channels([resample(field, grid) for field in self.nearness], grid, self.head)


def within_reach(hints: np.ndarray) -> np.ndarray:
    """Where the channels put a voxel near enough to a bone to be in one of its muscles."""
    return hints[: len(BONES)].max(axis=0) > np.exp(-_FURTHEST_MM / _NEARNESS_MM)


def channels(nearness: list[np.ndarray], grid: Grid, head: np.ndarray) -> np.ndarray:
    """Nearness to each bone, then each voxel's offset from the head, on an upright grid."""
    first = (grid.affine[:3, 3] - head)[::-1]
    offsets = [
        np.broadcast_to((start + step * index) / _OFFSET_MM, grid.shape)
        for start, step, index in zip(first, grid.spacing, np.indices(grid.shape, sparse=True), strict=True)
    ]
    return np.stack([*nearness, *offsets], dtype=np.float32)
