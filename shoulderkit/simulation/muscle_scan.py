"""Scans of a `MuscleAtlas`'s anatomies, with each muscle's exact extent and fat."""

from collections.abc import Collection, Mapping

import numpy as np

from shoulderkit.imaging.masks import on_grid
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.simulation.anatomy import Anatomy
from shoulderkit.simulation.disease import Disease
from shoulderkit.simulation.muscle import streaks
from shoulderkit.simulation.muscle_disease import Tissue, distances_from, waste
from shoulderkit.simulation.patient import Patient
from shoulderkit.simulation.scanner import Protocol, acquire
from shoulderkit.structures import BONES, CUFF, MUSCLES

_LEAN_HU, _FAT_HU = 50, -100
_MARGIN_MM = 14.0


def render_shoulder(
    anatomy: Anatomy, disease: Disease, rng: np.random.Generator, grid: Grid | None = None, variation: float = 0.0
) -> tuple[Volume, dict[str, Volume]]:
    """Densities before any scanner, on an upright grid, and the share of each voxel that each structure fills.

    A muscle's shares cover only its part of the grid. `variation` bends the patient by about that many mm.
    """
    grid = grid or anatomy.surroundings.grid
    patient = Patient(anatomy, disease, rng, variation=variation)
    densities, bones = patient.render(grid)
    shares = {bone: Volume(share, grid.affine) for bone, share in zip(BONES, bones, strict=True)}
    soft = np.maximum(1 - bones.sum(axis=0), 0)
    for name, muscle in anatomy.muscles.items():
        box = grid.box_around(muscle.grid.corners(), margin=3 * variation)
        shares[name] = Volume(patient.carried(muscle, grid[box]) * soft[box], grid[box].affine)
    return Volume(densities, grid.affine), shares


def scan_muscle(
    anatomy: Anatomy,
    protocol: Protocol,
    rng: np.random.Generator,
    fat: float | Mapping[str, float],
    streak: float,
    voxel: float = 0.7,
    variation: float = 0.0,
    torn: Collection[str] = (),
) -> tuple[Volume, Segmentation, dict[str, float]]:
    """A CT of the whole deltoid and scapula, its true masks, and the true percentage of fat in each muscle.

    About the share `fat` of every muscle, or of each named one, lies in streaks `streak` mm wide.
    The patient is drawn in voxels of `voxel` mm, and bent by `variation` mm. `torn` muscles have wasted and retracted.
    """
    grid = _field_of_view(anatomy, voxel)
    densities, shares = render_shoulder(anatomy, Disease(), rng, grid, variation)
    segments, percentages = {}, {}
    for name in (name for name in (*BONES, *MUSCLES) if name in shares):
        share, box = shares[name].array, grid.box_around(shares[name].grid.corners())
        if name in torn:
            tissue = Tissue(grid[box], densities.array[box], _FAT_HU)
            from_head = distances_from(anatomy.joint.head.centre, grid[box])
            share *= 1 - waste(tissue, share, shares["scapula"].array[box], from_head, rng)
        segments[f"{name}_right"] = Segment.cropped(share > 0.5, box)
        if name in MUSCLES:
            asked = fat.get(name, 0) if isinstance(fat, Mapping) else fat
            marbling = streaks(grid[box], asked, streak, rng, along=0 if name in CUFF else 2)
            drawn, inside = densities.array[box], share > 0.5
            wanted = _LEAN_HU + (_FAT_HU - _LEAN_HU) * marbling
            drawn += share * (wanted - np.where(share > 0.98, drawn, np.median(drawn[inside])))
            percentages[name] = 100 * float(marbling[inside].mean())
    scan, fine = acquire(densities, protocol, rng), Segmentation(grid, segments)
    truth = Segmentation(scan.grid, {name: on_grid(fine, name, scan.grid) for name in segments})
    return Volume(scan.array.round().astype(np.int16), scan.affine), truth, percentages


def _field_of_view(anatomy: Anatomy, voxel: float) -> Grid:
    deltoid, drawn = anatomy.muscles["deltoid"], anatomy.surroundings.grid.corners()
    points = np.vstack([deltoid.grid.to_lps(np.argwhere(deltoid.array > 0.5)), anatomy.bones["scapula"].points])
    return Grid.covering(np.clip(points, drawn.min(axis=0) + 16, drawn.max(axis=0) - 16), voxel, _MARGIN_MM)
