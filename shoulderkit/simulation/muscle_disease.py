"""Wasting, retraction and fat, put into the muscles of a real or simulated scan."""

from dataclasses import dataclass

import numpy as np

from shoulderkit.anatomy.vectors import ramp
from shoulderkit.imaging.volume import Grid
from shoulderkit.simulation.fields import Noise
from shoulderkit.simulation.muscle import streaks
from shoulderkit.simulation.scanner import blurred

MOST_FAT = 0.7
_BONE_HU = 160
_BELLY_MM = 4.0  # the blur that tells how deep in its muscle a voxel lies


@dataclass(frozen=True, eq=False)
class Tissue:
    """A block of a scan on an upright grid, which the diseases change in place."""

    grid: Grid
    hounsfield: np.ndarray
    fat: float  # HU

    def lean(self) -> np.ndarray:
        """How far each voxel is soft tissue that fat can replace."""
        return ramp(self.hounsfield, -90, -30) * (blurred((self.hounsfield > _BONE_HU).astype(np.float32), 0.7) < 0.05)


def distances_from(point: np.ndarray, grid: Grid) -> np.ndarray:
    """Of each voxel of an upright grid, in mm."""
    axes = zip(np.indices(grid.shape, sparse=True), grid.to_index(point), grid.spacing, strict=True)
    return np.sqrt(sum(np.square((index - at) * step, dtype=np.float32) for index, at, step in axes))


def waste(
    tissue: Tissue, muscle: np.ndarray, origin: np.ndarray, from_head: np.ndarray | None, rng: np.random.Generator
) -> np.ndarray:
    """Shrink a muscle towards the bone `origin`, leave fat in its place, and return the part of each voxel lost.

    With `from_head`, each voxel's distance from the humeral head's centre, it is torn and has drawn back from there.
    """
    depth = blurred(np.minimum(muscle + 2 * origin, 2), _BELLY_MM / tissue.grid.spacing[0])
    depth += 0.05 * Noise(rng, 16).on(tissue.grid)
    filling: float | np.ndarray = tissue.fat + rng.uniform(0, 20)
    if from_head is not None:
        retraction = rng.uniform(28, 55)
        depth -= 1.5 * ramp(from_head, retraction + 22, retraction - 18) ** 2
        if rng.random() < 0.35:  # the gap holds joint fluid
            filling += (10 - filling) * ramp(from_head, retraction, retraction - 6)
    level = rng.uniform(0.45, 0.85)
    lost = ramp(depth, level + 0.05, level - 0.05) * (muscle > 0)
    # The outline of a real muscle is inexact, and must leave no rind of it behind.
    emptied = np.maximum(lost, ramp(blurred(lost, 0.8), 0.05, 0.3) * (1 - muscle))
    tissue.hounsfield[...] += (filling - tissue.hounsfield) * emptied * tissue.lean()
    return lost


def marble(tissue: Tissue, share: np.ndarray, fatty: np.ndarray | None, rng: np.random.Generator) -> None:
    """Streaks of fat through all soft tissue, unevenly around `share`. The fascia of `fatty` muscles may stay."""
    share = np.minimum(share * np.exp(0.3 * Noise(rng, 18).on(tissue.grid)), MOST_FAT + 0.05)
    if fatty is not None:
        share *= 1 - rng.uniform(0, 0.7) * ramp(blurred(fatty, 0.8), 0.9, 0.7) * fatty
    width = float(np.exp(rng.uniform(np.log(0.6), np.log(3.5))))
    # Fibres run down the deltoid, and across the cuff.
    fat = streaks(tissue.grid, share, width, rng, along=int(rng.choice([0, 2])))
    fat += rng.uniform(0, 0.7) * (share - fat)  # some lies within the fibres, and shows no streak
    tissue.hounsfield[...] += (tissue.fat - tissue.hounsfield) * fat * tissue.lean()
