"""A muscle's fat, from its mean density.

Blur, thick slices and noise move density between voxels but keep its mean, so the mean gives fat's share however fine
the streaks are. Voxels well inside the outline count as they are. The rim mixes with what lies outside, so each of its
layers takes the density of the muscle beneath, unless no such mixture could explain its own.

Fatty infiltration is 100 × (lean − mean) ÷ (lean + 100), with fat at −100 HU, and at least 0.

- The core lies 2 mm, and at least one voxel, inside the outline.
- The rim's outer voxels are taken to be at least 60% muscle, and the next 93%. So a slab or a bay of fat counts up to
  the outline, and a thin film or a gentle rise of fat just under it is seen only in part.
- Voxels within 2 mm of bone, gas, metal or a filled vein take the density nearby.
- Lean is 50 HU, or the peak of the muscle's own histogram if that is higher. With contrast it is also at least the peak
  of the muscles round the joint, up to 65 HU. Contrast can still hide fat if every muscle is finely marbled.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy import ndimage

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.imaging.morphology import erode
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume

# Just off the spacings that scanners use, so that rounding decides nothing.
_FINEST_MM = 0.79  # finer voxels are averaged to 1 mm
_THICK_MM = 1.99  # coarser ones are not smoothed
_MARGIN_MM = 6.0
_CELL_MM = 4.0
_RIM_CELLS = 0.8  # the rim is averaged over this, against noise
_LEAST_CORE_ML = 0.5
# The least share of muscle in the rim's inner layer and in its outer one, given blur and a small error of outline.
_LEAST_SHARES = (0.93, 0.6)
_FASCIA_HU = 25.0  # tendon and vessels beside a muscle are up to this much denser than it
_PATCH_MM, _NOISE_PLANES = 12.0, 12


def respaced(grid: Grid, spacing: ArrayLike, margin: float = 0.0) -> Grid:
    """A grid with the same axes and centre. Where the spacing stays, so do the voxels."""
    steps = np.asarray(spacing) / grid.spacing
    shape = np.ceil(grid.shape / steps - 1e-3) + 2 * np.ceil(margin / np.asarray(spacing) - 1e-3)
    scaling = np.diag([*steps, 1.0])
    scaling[:3, 3] = (np.subtract(grid.shape, 1) - steps * (shape - 1)) / 2
    return Grid(tuple(shape.astype(int).tolist()), grid.affine @ scaling)


def resampled_mask(mask: Volume, grid: Grid) -> np.ndarray:
    """Of a mask that was cropped to its outline."""
    return resample(mask.padded(), grid) >= 0.499  # an exact half must not be left to rounding


def mode(densities: np.ndarray) -> float:
    """The peak of the histogram, among the densities that muscle can have."""
    low, high = limit.MUSCLE_PEAK_HU
    counts, edges = np.histogram(densities, 2 * (high - low), (low, high))
    return float(edges[ndimage.gaussian_filter1d(counts.astype(float), 8, mode="nearest").argmax()])


def fat_percent(densities: ArrayLike, lean: float) -> np.ndarray:
    return np.clip(100 * (lean - np.asarray(densities)) / (lean - limit.FAT_HU), 0, 100)


@dataclass(frozen=True, eq=False)
class Densities:
    """A muscle in cells of a few millimetres: how much of each it fills, and its mean density there."""

    filled: Volume
    density: np.ndarray
    nearby: Volume  # the mean density round each cell, also outside the muscle

    @property
    def mean(self) -> float:
        return float(np.average(self.density, weights=self.filled.array))

    def mean_of(self, shares: np.ndarray) -> float:
        """The mean density of a part, which has these shares of the cells that `Muscle.cell_centres` lists."""
        inside = self.filled.array > 0
        weights = self.filled.array[inside] * shares
        if weights.sum() * self.filled.grid.voxel_ml < _LEAST_CORE_ML:
            raise Unmeasurable("too little of the muscle lies there")
        return float(np.average(self.density[inside], weights=weights))

    def along(self, direction: np.ndarray, step: float = 10.0) -> tuple[np.ndarray, np.ndarray]:
        """Distances from the muscle's start, and the mean density of the slabs there that hold enough of it."""
        inside = self.filled.array > 0
        weights = self.filled.array[inside]
        heights = self.filled.grid.to_lps(np.argwhere(inside)) @ direction
        heights -= heights.min()
        places = np.arange(step / 2, heights.max(), step / 2)
        slabs = np.clip(1 - np.abs(heights - places[:, None]) / step, 0, 1) * weights
        slabs, places = (part[slabs.sum(axis=1) * self.filled.grid.voxel_ml > 1] for part in (slabs, places))
        return places, slabs @ self.density[inside] / slabs.sum(axis=1)


@dataclass(frozen=True, eq=False)
class Muscle:
    """A mask and the scan round it, upright, in voxels of about 1 mm or the scan's own coarser ones."""

    grid: Grid
    mask: np.ndarray
    hounsfield: np.ndarray

    @classmethod
    def of(cls, scan: Volume, mask: Volume) -> "Muscle":
        native = mask.upright().grid
        grid = respaced(native, np.where(native.spacing < _FINEST_MM, 1.0, native.spacing), _MARGIN_MM)
        return cls(grid, resampled_mask(mask, grid), resample(scan, grid, outside=-1000))

    def isotropic(self) -> Volume:
        """The mask on 1 mm voxels, since a shape's features depend on its grid."""
        grid = respaced(self.grid, np.ones(3))
        mask = Volume(self.mask, self.grid.affine)
        return mask if grid.matches(self.grid) else Volume(resampled_mask(mask, grid), grid.affine)

    @cached_property
    def smooth(self) -> np.ndarray:
        return ndimage.uniform_filter(self.hounsfield, np.where(self.grid.spacing < _THICK_MM, 3, 1).tolist())

    @cached_property
    def inner(self) -> np.ndarray:
        return erode(self.mask, self.grid.spacing, limit.BORDER_MM)

    @cached_property
    def tissue(self) -> np.ndarray:
        """Neither bone, metal, gas, a filled vein nor a strong streak."""
        return (self.smooth > limit.TISSUE_HU[0]) & (self.smooth < limit.TISSUE_HU[1])

    @cached_property
    def streaked(self) -> np.ndarray:
        """For each axial slice, whether so much of it is spoilt that the rest cannot be trusted either."""
        spoilt, whole = (np.count_nonzero(part, axis=(1, 2)) for part in (self.inner & ~self.tissue, self.inner))
        return spoilt > np.maximum(limit.STREAKED_SLICE * whole, limit.LEAST_STREAK_MM2 / self.grid.spacing[1:].prod())

    @property
    def streaked_share(self) -> float:
        return int(np.count_nonzero(self.mask[self.streaked])) / max(int(np.count_nonzero(self.mask)), 1)

    @cached_property
    def believed(self) -> np.ndarray:
        """The voxels that mix with nothing but muscle and fat. A thin blade of bone is fainter than other bone."""
        clear = self.tissue & (self.mask | (self.smooth < limit.FAINT_BONE_HU))
        return self.mask & erode(clear, self.grid.spacing, limit.BORDER_MM) & ~self.streaked[:, None, None]

    @cached_property
    def core(self) -> np.ndarray:
        return self.inner & self.believed

    @cached_property
    def peak(self) -> float:
        return mode(self.smooth[self.core])

    @cached_property
    def filled(self) -> Volume:
        """Its share of each cell of a few millimetres."""
        cells = respaced(self.grid, np.maximum(self.grid.spacing, _CELL_MM))
        return Volume(resample(Volume(self.mask, self.grid.affine), cells), cells.affine)

    def cell_centres(self) -> np.ndarray:
        return self.filled.grid.to_lps(np.argwhere(self.filled.array > 0))

    def share_of(self, shares: np.ndarray) -> float:
        """How much of the muscle is in a part that has these shares of those cells."""
        return float(np.average(shares, weights=self.filled.array[self.filled.array > 0]))

    def densities(self) -> Densities:
        """A thin part counts by its whole volume, though little of it is core."""
        if self.streaked_share > limit.MOST_STREAKED:
            raise Unmeasurable("streaks or other dense matter spoil most slices of the muscle")
        if np.count_nonzero(self.core) * self.grid.voxel_ml < _LEAST_CORE_ML:
            raise Unmeasurable("the muscle is too thin for these voxels: all of it mixes with its surroundings")
        filled, cells = self.filled.array, self.filled.grid

        def in_cells(values: np.ndarray) -> np.ndarray:
            return resample(Volume(values, self.grid.affine), cells)

        counted, total = in_cells(self.core), in_cells(self.core * self.hounsfield)
        beneath = np.full_like(total, total.sum() / counted.sum())
        for sigma in (4, 1.5):  # the wider mean stands in where the narrower has no core to go by
            beneath = _local_mean(total, counted, sigma, beneath)
        nearby, below_surface = beneath, erode(self.mask, self.grid.spacing, 0)
        for layer, least_share in zip((below_surface & ~self.inner, ~below_surface), _LEAST_SHARES, strict=True):
            voxels = layer & self.believed
            share = in_cells(voxels)
            seen = _local_mean(in_cells(voxels * self.hounsfield), share, _RIM_CELLS, beneath)
            beneath = np.clip(beneath, *_unmixed(seen, least_share, max(limit.LEAN_HU, self.peak)))
            counted, total = counted + share, total + share * beneath
        nearby = _local_mean(total, counted, 1.5, nearby)
        density = (total + (filled - counted) * nearby) / np.maximum(filled, 1e-6)
        return Densities(self.filled, density, Volume(nearby, cells.affine))


def _local_mean(total: np.ndarray, counted: np.ndarray, sigma: float, fallback: np.ndarray) -> np.ndarray:
    weight, weighted = (ndimage.gaussian_filter(part, sigma, mode="constant") for part in (counted, total))
    return (weighted + 0.01 * fallback) / (weight + 0.01)


def _unmixed(seen: np.ndarray, least_share: float, lean: float) -> tuple[np.ndarray, np.ndarray]:
    """The least and the greatest density of muscle that gives `seen`, when mixed with any soft tissue."""
    seen = np.clip(seen, limit.FAT_HU, lean)
    least, greatest = (outside + (seen - outside) / least_share for outside in (lean + _FASCIA_HU, limit.FAT_HU))
    return least, greatest


def noise(scan: Volume) -> float | None:
    """The SD of single voxels, from differences between slices in the evenest patches of soft tissue."""
    scan = scan.upright()
    apart, rows, columns = np.ceil(np.array([1.5, _PATCH_MM, _PATCH_MM]) / scan.grid.spacing - 0.01).astype(int)
    count, down, across = np.subtract(scan.array.shape, [apart, 0, 0]) // [1, rows, columns]
    if min(count, down, across) < 1:
        return None
    planes = np.unique(np.linspace(0, count - 1, _NOISE_PLANES).round().astype(int))
    first, second = (
        scan.array[stack, : down * rows, : across * columns].astype(np.float32).reshape(-1, down, rows, across, columns)
        for stack in (planes, planes + apart)
    )
    soft = np.abs(first.mean(axis=(2, 4))) < 130
    spreads = (first - second).std(axis=(2, 4))[soft] / np.sqrt(2)
    return float(np.median(spreads[spreads <= 1.4 * np.percentile(spreads, 10)])) if len(spreads) else None
