"""Breaking a bone in a CT, real or simulated, together with its truth."""

import numpy as np
from scipy import ndimage
from scipy.spatial.transform import Rotation

from shoulderkit.anatomy.vectors import ramp, unit
from shoulderkit.imaging.volume import Grid
from shoulderkit.simulation.fields import Noise, about, filled
from shoulderkit.simulation.scanner import blurred


def break_bone(
    hounsfield: np.ndarray,
    shares: np.ndarray,
    bone: int,
    grid: Grid,
    through: np.ndarray,
    displacement: float,
    rng: np.random.Generator,
    towards: np.ndarray | None = None,
) -> None:
    """In place, on a grid of cubic voxels: what lies beyond a rough plane moves by about `displacement` mm.

    The plane passes through the voxel `through`, and faces `towards` (in the array's axes) or any way.
    """
    voxel = float(grid.spacing[0])
    normal = unit(rng.normal(size=3) if towards is None else towards)
    axes = np.indices(grid.shape, np.float32, sparse=True)
    beyond = sum(
        np.float32(part * voxel) * (axis - int(at)) for part, axis, at in zip(normal, axes, through, strict=True)
    )
    beyond = filled(2.5 * Noise(rng, 11).on(grid) + 0.6 * Noise(rng, 2.5).on(grid) - beyond, voxel)
    others = shares.sum(axis=0) - shares[bone]
    # The cortex glows beyond its mask, and takes that along.
    lifted = ramp(blurred(shares[bone], max(1 / voxel, 0.5)), 0.02, 0.15) * beyond * (1 - others)
    blood = rng.uniform(20, 70)
    shift = displacement / voxel * unit(normal + rng.normal(0, 0.9, 3))
    turn = Rotation.from_rotvec(rng.normal(0, 1.5 * displacement, 3), degrees=True).as_matrix()
    source = about(np.asarray(through, float), turn)
    source[:3, 3] -= shift
    density, share = (
        ndimage.affine_transform(values, source, order=1, mode="nearest") * (1 - others)
        for values in ((hounsfield - blood) * lifted, shares[bone] * beyond)
    )
    shares[bone] *= 1 - beyond
    hounsfield += (blood - hounsfield) * np.maximum(lifted, share * (1 - shares[bone]))
    hounsfield += density * (1 - 0.5 * shares[bone])
    shares[bone] = np.minimum(shares[bone] + share, 1)
