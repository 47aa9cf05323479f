"""How near a mask's surface lies to the bone that was voxelised: python benchmarks/surface_accuracy.py ATLAS

ATLAS is a folder with the meshes humerus_right and scapula_right.
"""

import sys
from pathlib import Path

import numpy as np

from shoulderkit.imaging.distances import distance_to
from shoulderkit.imaging.masks import read_meshes
from shoulderkit.imaging.meshing import mask_surface
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.imaging.voxelise import voxelise

bones = read_meshes(Path(sys.argv[1]))
for spacing in ((0.6, 0.4, 0.4), (1.25, 0.7, 0.7), (2.5, 0.7, 0.7)):
    for name in ("humerus_right", "scapula_right"):
        grid = Grid.covering(bones[name].vertices, spacing, margin=3)
        mask = voxelise(bones[name], grid)
        surface = mask_surface(Volume(mask, grid.affine))
        first, second, third = surface.vertices[surface.faces.T]
        change = np.vdot(first, np.cross(second, third)) / 6000 / (mask.sum() * grid.voxel_ml) - 1
        error = distance_to(bones[name], surface.vertices[::20]).mean()
        print(f"{name} at {spacing} mm: mean error {error:.2f} mm, volume {change:+.1%}")
