"""One shoulder's bones from all the series that show it, each of which is sharp where another is thick.

The patient moves between series, so each one's scapula is laid on the first's. Their probabilities are then averaged,
with less weight for thick slices and for the edge of a field of view. The outline is lightly smoothed, stray islands
are dropped, and cavities are filled. A series whose scapula is unlike the others' is left out.
"""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.vectors import Unmeasurable
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.morphology import dilate
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.volume import Grid, Volume, apply_affine, bounding_box
from shoulderkit.pipelines.bones.cleaning import HALF, cleaned, without_pinholes
from shoulderkit.pipelines.bones.locate import Candidate
from shoulderkit.pipelines.bones.refine import Outline, least_sure_places
from shoulderkit.pipelines.mri.registration import Distances, align_nearby, distances_between
from shoulderkit.runtime.inference import CERTAIN
from shoulderkit.runtime.limits import Limits

_SMOOTHING_MM, _BESIDE_HEAD_VOXELS = 0.6, 15
_THIN = 0.3  # of a 5 mm cube is filled by a blade
_TAPER_MM, _LEAST_WEIGHT = 6.0, 0.03
_MOTION_VOXELS = 8
_SPECK = 0.02  # of the largest piece's area
_UNLIKE_MM = 2.0  # between two outlines of one bone; a median, as either may have lost part of the thin blade


@dataclass(frozen=True, eq=False)
class Sighting:
    """A shoulder as one series shows it."""

    series: Scan
    image: Volume  # super-resolved around the shoulder
    candidate: Candidate
    bones: dict[str, Volume]  # probabilities, 0 to CERTAIN
    motion: np.ndarray = field(default_factory=lambda: np.eye(4))  # onto the first series
    scapula: Bone | None = None  # made only where there are others to compare it with

    def with_surface(self) -> Sighting:
        return replace(self, scapula=self.scapula or _surface_of(self.bones["scapula"], [self.image.grid]))

    def moved(self, bone: str) -> Volume:
        return Volume(self.bones[bone].array, self.motion @ self.bones[bone].affine)


@dataclass(frozen=True, eq=False)
class Fused:
    outline: Outline
    sightings: list[Sighting]  # those that went into it; it lies where the first does
    distances: list[float]  # of each one's scapula from the fused one; none for a single series


def fuse(sightings: Sequence[Sighting], grid: Grid, limits: Limits) -> Fused:
    """On the voxels of `grid`."""
    with ThreadPoolExecutor() as pool:
        placed = _agreeing(sightings, pool)
        outline, distances = _outline(placed, grid, limits), []
        if len(placed) > 1 and (scapula := outline.bones.get(f"scapula_{placed[0].candidate.side}")):
            fused = _surface_of(scapula, [sighting.image.grid for sighting in placed])
            distances = list(pool.map(lambda sighting: _distances(sighting, fused).mean, placed))
    return Fused(outline, placed, distances)


def _agreeing(sightings: Sequence[Sighting], pool: ThreadPoolExecutor) -> list[Sighting]:
    """The first, and the others that are like it, laid on it. If most are not, the first is the odd one."""
    if len(sightings) == 1:
        return list(sightings)
    first, *others = pool.map(Sighting.with_surface, sightings)

    def laid(other: Sighting) -> Sighting | None:
        assert first.scapula and other.scapula
        moved = replace(other, motion=align_nearby(other.scapula, first.scapula))
        return moved if _distances(moved, first.scapula).median < _UNLIKE_MM else None

    alike = [first, *filter(None, pool.map(laid, others))]
    return alike if 2 * len(alike) >= len(sightings) else _agreeing(others, pool)


def _surface_of(probability: Volume, fields: Sequence[Grid]) -> Bone:
    def is_cut(points: np.ndarray) -> np.ndarray:
        return np.maximum.reduce([seen.depth_of(points) for seen in fields]) < 1

    surface = mask_surface(Volume(probability.array > HALF, probability.affine))
    return Bone.of(surface, is_cut, dense=True, loose=_SPECK)


def _distances(sighting: Sighting, reference: Bone) -> Distances:
    assert sighting.scapula
    try:
        return distances_between(sighting.scapula, sighting.image.grid, reference, sighting.motion)
    except Unmeasurable:
        return Distances(np.inf, np.inf, np.inf, np.inf)


def _outline(sightings: Sequence[Sighting], grid: Grid, limits: Limits) -> Outline:
    averages = {bone: _average(sightings, bone, grid) for bone in sightings[0].bones}

    def tidied(bone: str) -> Outline:
        probability = averages[bone][bounding_box(averages[bone].array > HALF, margin=3)]
        if not probability.array.size:
            return Outline({}, [])
        smoothed = _smoothed(probability, averages["humerus"] if bone == "scapula" else None, limits)
        coarse = Grid.covering(probability.grid.corners(), 2.0, margin=2)
        hint = np.maximum.reduce([sighting.candidate.hints(coarse, [bone])[0] for sighting in sightings])
        tidy = cleaned(smoothed, Volume(dilate(hint, 1), coarse.affine), limits)
        return Outline({f"{bone}_{sightings[0].candidate.side}": tidy}, least_sure_places(smoothed))

    with ThreadPoolExecutor() as pool:
        return Outline.of(list(pool.map(tidied, averages)))


def _average(sightings: Sequence[Sighting], bone: str, grid: Grid) -> Volume:
    """It ends where the series' fields of view end as scanned, so that a saved mask's cuts can be told later."""
    moved = [sighting.moved(bone) for sighting in sightings]
    grid = grid[grid.box_around(np.vstack([probability.grid.corners() for probability in moved]))]
    # A bone that is cut off must still reach the edge of its series, once it has been moved away from that.
    values = np.stack([resample(own.padded(_MOTION_VOXELS, "edge"), grid).ravel() for own in moved])
    voxels = np.flatnonzero(values.max(axis=0) >= 1)
    points = grid.to_lps(np.transpose(np.unravel_index(voxels, grid.shape)))
    weights = np.empty((len(moved), len(voxels)))
    for row, sighting in zip(weights, sightings, strict=True):
        depth = sighting.image.grid.depth_of(apply_affine(points, np.linalg.inv(sighting.motion)))
        row[:] = np.clip(depth / _TAPER_MM, _LEAST_WEIGHT, 1) / sighting.series.volume.grid.spacing.max()
        row *= sighting.image.grid.depth_of(points) > 0
    average = np.zeros(grid.shape, np.uint8)
    average.flat[voxels] = (values[:, voxels] * weights).sum(axis=0) / np.maximum(weights.sum(axis=0), 1e-9) + 0.5
    return Volume(average, grid.affine)


def _smoothed(probability: Volume, humerus: Volume | None, limits: Limits) -> Volume:
    """Smoothing steadies the glenoid's rim, and would open holes in a scapula's blade, away from the `humerus`."""
    values = probability.array.astype(np.float32)
    smooth = (ndimage.gaussian_filter(values, _SMOOTHING_MM) + 0.5).astype(np.uint8)
    if humerus is not None:
        head = resample(humerus, probability.grid)
        thin = ~dilate(head > HALF, _BESIDE_HEAD_VOXELS) & (ndimage.uniform_filter(values, 5) < _THIN * CERTAIN)
        smooth[thin] = np.maximum(smooth, without_pinholes(probability, head, limits).array)[thin]
    return Volume(smooth, probability.affine)
