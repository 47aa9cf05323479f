"""Voxel grids and the arrays that lie on them."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[slice, ...]
MIRROR = np.diag([-1.0, 1.0, 1.0, 1.0])  # exchanges left and right


@dataclass(frozen=True, eq=False)
class Grid:
    """`affine` takes an array index, in the array's own axis order, to that voxel's centre in LPS millimetres."""

    shape: tuple[int, ...]
    affine: np.ndarray

    @classmethod
    def upright(cls, shape: Sequence[int], spacing: ArrayLike, centre: ArrayLike) -> Grid:
        """A grid whose array axes run superior, posterior and left. `spacing` is in that order, `centre` in LPS."""
        affine = np.eye(4)
        affine[:3, :3] = np.eye(3)[::-1] * np.asarray(spacing, float)
        affine[:3, 3] = np.asarray(centre) - affine[:3, :3] @ (np.asarray(shape) - 1) / 2
        return cls(tuple(int(n) for n in shape), affine)

    @classmethod
    def covering(cls, points: np.ndarray, spacing: ArrayLike, margin: float = 0.0, multiple: int = 1) -> Grid:
        """The upright grid centred on `points` that holds them and `margin` mm more."""
        low, high = points.min(axis=0), points.max(axis=0)
        voxels = ((high - low)[::-1] + 2 * margin) / np.asarray(spacing) + 1
        shape = np.ceil(voxels / multiple - 1e-4).astype(int) * multiple
        return cls.upright(shape.tolist(), spacing, (low + high) / 2)

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def voxel_ml(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3]))) / 1000

    def to_lps(self, indices: ArrayLike) -> np.ndarray:
        return apply_affine(indices, self.affine)

    def to_index(self, points: ArrayLike) -> np.ndarray:
        return (np.asarray(points) - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    def corners(self) -> np.ndarray:
        """The centres of the eight corner voxels."""
        return self.to_lps(list(itertools.product(*[(0, n - 1) for n in self.shape])))

    def depth_of(self, points: np.ndarray) -> np.ndarray:
        """How many millimetres inside the field of view each point lies; negative beyond it."""
        half = np.array(self.shape) / 2
        return np.minimum.reduce(((half - np.abs(self.to_index(points) + 0.5 - half)) * self.spacing).T)

    def box_around(self, points: np.ndarray, margin: float = 0.0) -> Box:
        """The part of this grid that holds `points` and `margin` mm more; it may be empty."""
        indices, reach = self.to_index(points), margin / self.spacing
        low = np.clip(np.floor(indices.min(axis=0) - reach + 1e-4), 0, self.shape)
        high = np.clip(np.ceil(indices.max(axis=0) + reach - 1e-4) + 1, low, self.shape)
        return tuple(slice(int(a), int(b)) for a, b in zip(low, high, strict=True))

    def __getitem__(self, box: Box) -> Grid:
        """The grid of `array[box]`; steps and reversals are allowed."""
        ranges = [range(n)[part] for n, part in zip(self.shape, box, strict=True)]
        selection = np.diag([*(float(r.step) for r in ranges), 1.0])
        selection[:3, 3] = [r.start for r in ranges]
        return Grid(tuple(len(r) for r in ranges), self.affine @ selection)

    def continued(self, first: ArrayLike, last: ArrayLike) -> Grid:
        """From one index to another, which may lie outside."""
        affine = self.affine.copy()
        affine[:3, 3] = self.to_lps(first)
        return Grid(tuple((np.subtract(last, first) + 1).astype(int).tolist()), affine)

    def transformed(self, matrix: np.ndarray) -> Grid:
        return Grid(self.shape, matrix @ self.affine)

    def matches(self, other: Grid) -> bool:
        return self.shape == other.shape and np.allclose(self.corners(), other.corners(), rtol=0, atol=1e-3)


@dataclass(frozen=True, eq=False)
class Volume:
    array: np.ndarray
    affine: np.ndarray

    @property
    def grid(self) -> Grid:
        return Grid(self.array.shape, self.affine)

    def __getitem__(self, box: Box) -> Volume:
        return Volume(self.array[box], self.grid[box].affine)

    def padded(self, voxels: int = 1, mode: Literal["constant", "edge"] = "constant") -> Volume:
        """With zeros all round, or with its edge repeated."""
        grid = self.grid.continued([-voxels] * 3, np.add(self.array.shape, voxels - 1))
        return Volume(np.pad(self.array, voxels, mode), grid.affine)

    def aligned_with(self, grid: Grid) -> Volume:
        """A view of the same voxels, transposed and flipped so that its axes run most nearly as those of `grid`."""
        cosines = (grid.affine[:3, :3] / grid.spacing).T @ (self.affine[:3, :3] / self.grid.spacing)
        order = max(itertools.permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum())
        transposed = Volume(self.array.transpose(order), self.affine[:, [*order, 3]])
        return transposed[tuple(slice(None, None, 1 if c > 0 else -1) for c in cosines[range(3), order])]

    def upright(self) -> Volume:
        return self.aligned_with(Grid.upright((1, 1, 1), 1.0, (0, 0, 0)))


def bounding_box(mask: np.ndarray, margin: int = 0) -> Box:
    """The smallest box that holds every non-zero voxel and `margin` voxels more; empty if there are none."""
    across = np.asarray(mask.any(axis=0))
    profiles = mask.any(axis=(1, 2)), across.any(axis=1), across.any(axis=0)
    if not profiles[0].any():
        return (slice(0, 0),) * 3
    hits = [np.flatnonzero(profile) for profile in profiles]
    return tuple(
        slice(max(int(hit[0]) - margin, 0), min(int(hit[-1]) + 1 + margin, n))
        for hit, n in zip(hits, mask.shape, strict=True)
    )


def common_part(first: Box, second: Box) -> tuple[Box, Box]:
    """Where two boxes overlap, as a part of each."""
    spans = [(max(a.start, b.start), min(a.stop, b.stop)) for a, b in zip(first, second, strict=True)]

    def within(box: Box) -> Box:
        return tuple(slice(a - part.start, max(a, b) - part.start) for (a, b), part in zip(spans, box, strict=True))

    return within(first), within(second)


def apply_affine(points: ArrayLike, matrix: np.ndarray) -> np.ndarray:
    """Points under a 4×4 matrix."""
    return np.asarray(points) @ matrix[:3, :3].T + matrix[:3, 3]


def to_right(side: str) -> np.ndarray:
    """The 4×4 matrix that makes a shoulder of this side a right one, and takes it back again."""
    return MIRROR if side == "left" else np.eye(4)
