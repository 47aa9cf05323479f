"""Everything around an atlas's bones, in Hounsfield units: muscle, fat, lung, veins, a head and a couch."""

import numpy as np
from scipy import ndimage
from scipy.interpolate import make_interp_spline

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.imaging.voxelise import voxelise
from shoulderkit.simulation.anatomy import Bone
from shoulderkit.simulation.fields import Noise, filled

_SPACING = 2.0


def paint_surroundings(
    bones: dict[str, Bone], muscles: list[Surface], forearm: list[Surface], chest: Surface, rng: np.random.Generator
) -> Volume:
    """The right half of a body whose midline is x = 0."""
    thorax, clavicle = bones["other"].points, bones["clavicle"].points
    extent = np.vstack([bone.points[::50] for bone in bones.values()])
    low, high = extent.min(axis=0) - [45, 55, 0], extent.max(axis=0) + 60
    high[0], high[2] = 30, clavicle[:, 2].max() + 170
    grid = Grid.covering(np.array([low, high]), _SPACING)
    z, y, x = (
        part.astype(np.float32) * _SPACING + np.float32(grid.affine[2 - axis, 3])
        for axis, part in enumerate(np.indices(grid.shape, sparse=True))
    )
    patches, marbling = Noise(rng, 25).on(grid), Noise(rng, 3.5).on(grid)

    muscle = np.zeros(grid.shape, bool)
    for mesh in muscles:
        box = grid.box_around(mesh.vertices, margin=2)
        if min(grid[box].shape) > 1:
            muscle[box] |= voxelise(mesh, grid[box])
    skeleton = np.zeros(grid.shape, bool)
    skeleton[tuple(np.clip(grid.to_index(extent), 0, np.subtract(grid.shape, 1)).round().astype(int).T)] = True
    cavity = voxelise(chest, grid)
    top = thorax[thorax[:, 2].argmax()]
    neck = np.hypot(x, y - top[1] + 15) < rng.uniform(38, 52)
    skull = np.sqrt((x / 68) ** 2 + ((y - top[1] + 40) / 90) ** 2 + ((z - top[2] - 65) / 95) ** 2)
    core = muscle | cavity | (neck & (z > top[2] - 130)) | (skull < 1)

    sparse = grid[(slice(None, None, 3),) * 3]
    solid = resample(Volume(core | skeleton, grid.affine), sparse) > 0.02
    solid |= ndimage.binary_closing(solid, iterations=4)  # or the armpit and the head's place would hold air
    outside = ndimage.gaussian_filter(ndimage.distance_transform_edt(~solid, sampling=3 * _SPACING), 1.2)
    skin = resample(Volume(outside, sparse.affine), grid, outside=99) - rng.uniform(4, 22) * (1 + 0.15 * patches)

    fat, lean = rng.uniform(-120, -80), rng.uniform(30, 70)
    bulk = ndimage.uniform_filter(core.astype(np.float32), 3)
    lean_share = np.clip((bulk - rng.uniform(0.05, 0.6)) * 3, 0, 1)
    lean_share *= np.clip(rng.uniform(1.2, 3) + 0.6 * marbling + 0.4 * patches, 0, 1)
    hounsfield = fat + (lean - fat) * np.maximum(lean_share, np.clip(marbling - 1.7, 0, 1))
    pleura = ndimage.uniform_filter(cavity.astype(np.float32), 11) > 0.97
    mediastinum = x > -32 + 6 * patches + np.minimum(z - clavicle[:, 2].min() + 70, 0) * 0.2
    lung = pleura & ~mediastinum & (z > clavicle[:, 2].min() - rng.uniform(170, 240))
    hounsfield[lung] = (rng.uniform(-920, -720) + 600 * np.clip(marbling - 1.6, 0, 1))[lung]
    hounsfield[pleura & mediastinum & (patches > 0.3)] = rng.uniform(30, 350)
    hounsfield[(np.hypot(x, y - top[1] + 45) < 9) & (z > top[2] - 190)] = -1000
    hounsfield[(skull > 0.87) & (skull < 0.95) & (patches > -0.7)] = rng.uniform(500, 1300)
    for mesh in forearm:
        hounsfield[voxelise(mesh, grid)] = rng.uniform(400, 1000)
    hounsfield = -1000 + (hounsfield + 1000) * filled(skin, _SPACING)
    couch = y - (high[1] - rng.uniform(15, 35)) + rng.uniform(0, 8e-4) * x**2
    hounsfield = np.where((np.abs(couch) < rng.uniform(1, 4)) & (skin > 0), rng.uniform(-600, 500), hounsfield)

    volume = Volume(hounsfield.astype(np.float32), grid.affine)
    sternal, middle = clavicle[clavicle[:, 0].argmax()], clavicle.mean(axis=0)
    arm = bones["humerus"].points.mean(axis=0)
    course = [arm + [22, -8, 0], (arm + middle) / 2 + [8, -12, -22], middle + [5, 2, -18], sternal + [-12, 22, -30]]
    density = rng.uniform(200, 2000) if rng.random() < 0.5 else lean
    paint_vessel(volume, course + rng.normal(0, 4, (4, 3)), rng.uniform(2.5, 6), density)
    return volume


def paint_vessel(volume: Volume, course: np.ndarray, radius: float, density: float) -> None:
    """Paint a smooth tube through three or more LPS points, in place."""
    grid = volume.grid
    length = np.linalg.norm(np.diff(course, axis=0), axis=1).sum()
    centres = make_interp_spline(np.linspace(0, 1, len(course)), course, k=2)(
        np.linspace(0, 1, int(length / radius) + 2)
    )
    share = np.zeros(grid.shape, np.float32)
    spacing = grid.spacing
    for centre in grid.to_index(centres):
        reach = radius / spacing + 1
        box = tuple(
            slice(*np.clip([int(c - r), int(c + r) + 1], 0, n))
            for c, r, n in zip(centre, reach, grid.shape, strict=True)
        )
        squares = sum(((axis - c) * s) ** 2 for axis, c, s in zip(np.ogrid[box], centre, spacing, strict=True))
        share[box] = np.maximum(share[box], filled(np.sqrt(squares) - radius, spacing.min()))
    inside = share > 0
    volume.array[inside] += share[inside] * (density - volume.array[inside])
