"""Random changes to patches: pose, field of view, clutter, and the mistakes of a coarse network."""

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch.nn import functional

from shoulderkit.anatomy.vectors import ramp
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.simulation.fields import Noise
from shoulderkit.simulation.scanner import blurred
from shoulderkit.simulation.soft_tissue import paint_vessel
from shoulderkit.training.subjects import COARSE_SHARE


def random_pose(rng: np.random.Generator, size: float = 1.0) -> np.ndarray:
    """A 3×3 matrix: mostly small turns, sometimes a patient lying well askew, and a change of build."""
    turn = Rotation.from_rotvec(rng.normal(0, 22 if rng.random() < 0.25 else 9, 3), degrees=True).as_matrix()
    return turn * size * np.exp(rng.uniform(-0.14, 0.14) + rng.normal(0, 0.04, 3))


def bent_points(grid: Grid, rng: np.random.Generator, scale: float, amount: float) -> torch.Tensor:
    """The (D, H, W, 3) LPS points of an upright grid, displaced smoothly by about `amount` mm."""
    indices = np.indices(grid.shape, np.float32, sparse=True)
    straight = [indices[2 - n] * np.float32(grid.spacing[2 - n]) + np.float32(grid.affine[n, 3]) for n in range(3)]
    return torch.from_numpy(np.stack([axis + amount * Noise(rng, scale).on(grid) for axis in straight], axis=-1))


def outside_field(grid: Grid, rng: np.random.Generator, chance: float) -> np.ndarray:
    """Voxels of a patch centred on the origin that a tighter scan would have missed."""
    z, y, x = (
        (axis - (n - 1) / 2) / n for axis, n in zip(np.indices(grid.shape, sparse=True), grid.shape, strict=True)
    )
    missed = np.zeros(grid.shape, bool)
    for axis, likelihood in ((z, 1), (-z, 0.6), (x, 0.5), (-x, 0.5), (y, 0.25), (-y, 0.25)):
        if rng.random() < chance * likelihood:
            missed |= axis > rng.uniform(0, 0.5)
    if rng.random() < chance:
        radius, angle = rng.uniform(70, 200) / (grid.spacing[2] * grid.shape[2]), rng.uniform(0, 2 * np.pi)
        offset = radius - rng.uniform(0.05, 0.5)
        missed |= np.hypot(x - offset * np.cos(angle), y - offset * np.sin(angle)) > radius
    return missed


def add_clutter(hounsfield: np.ndarray, bone: np.ndarray, grid: Grid, rng: np.random.Generator) -> None:
    """Contrast-filled veins and lines through the soft tissue, in place."""
    reach = grid.spacing[0] * grid.shape[0] / 2
    painted = Volume(hounsfield.copy(), grid.affine)
    for _ in range(rng.integers(1, 3)):
        paint_vessel(painted, rng.uniform(-reach, reach, (3, 3)), rng.uniform(1.2, 5.5), np.exp(rng.uniform(5.2, 8.9)))
    clear = (blurred(bone.astype(np.float32), 1.5 / grid.spacing[0]) < 0.04) & (hounsfield > -300)
    hounsfield[clear] = painted.array[clear]


def thin_bone(hounsfield: np.ndarray, bone: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """Osteoporosis: all mineral fades, and fat fills the marrow."""
    marrow = ramp(blurred(bone, max(1.5 / grid.spacing[0], 0.6)), 0.7, 1) * ramp(hounsfield, -110, 40)
    return hounsfield - rng.uniform(0.2, 0.55) * np.maximum(hounsfield - 60, 0) - rng.uniform(30, 140) * marrow


def change_density(hounsfield: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Another tube voltage or bone quality, and a small error of calibration."""
    return (
        hounsfield + np.maximum(hounsfield - 60, 0) * float(np.expm1(rng.normal(-0.05, 0.2))) + float(rng.normal(0, 12))
    )


def rough_hints(shares: np.ndarray, hounsfield: np.ndarray, grid: Grid, rng: np.random.Generator) -> np.ndarray:
    """What a coarse network might make of the truth: blurred, displaced, with parts lost and other bone taken in."""
    sigma = rng.uniform(0.8, 1.8) / grid.spacing[0]
    hints = np.stack([blurred(share, sigma) for share in shares])
    extent = grid.spacing[0] * grid.shape[0] / 2
    where = bent_points(grid, rng, rng.uniform(8, 25), float(np.exp(rng.normal(-0.1, 0.5)))) / extent
    hints = functional.grid_sample(torch.from_numpy(hints)[None], where[None], "bilinear", "border", False)[0].numpy()
    level = COARSE_SHARE * np.exp(rng.normal(0.1, 0.25) + 0.3 * Noise(rng, 10).on(grid))
    hints = hints**3 / (hints**3 + np.minimum(level, 0.6) ** 3)
    if rng.random() < 0.6:  # where two bones meet, one takes a part of the other
        claims = [blurred(hint, 2 / grid.spacing[0]) * np.exp(0.7 * Noise(rng, 14).on(grid)) for hint in hints]
        strengths = np.stack(claims) ** 3 + 1e-12
        hints = np.minimum(hints.sum(axis=0), 1) * strengths / strengths.sum(axis=0)
    if rng.random() < 0.3:
        hints *= 1 - rng.uniform(0.5, 1) * np.clip(2 * Noise(rng, rng.uniform(6, 16)).on(grid) - 1.6, 0, 1)
    if rng.random() < 0.35:
        bright = np.clip(blurred((hounsfield > 140).astype(np.float32), sigma) * 2.5, 0, 1)
        blob = np.clip(2 * Noise(rng, rng.uniform(7, 18)).on(grid) - 1.2, 0, rng.uniform(0.3, 1))
        hints[rng.integers(len(hints))] += bright * blob
    return (hints / np.maximum(hints.sum(axis=0), 1)).astype(np.float32)
