"""Reshaping an anatomy as people differ: by the shape models' modes, and smoothly beyond them.

benchmarks/make_shape_models.py builds those models.
"""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from shoulderkit.anatomy.shape_model import align, gaussian_kernel, shape_model, transformed
from shoulderkit.anatomy.vectors import across, unit
from shoulderkit.simulation.anatomy import Anatomy

_WIDTH_MM = 22.0  # of the kernel that carries a bone's change into the tissue around it
_RIDGE = 0.3
_BEYOND_MM = 1.2  # the size of the random part, which no training bone need have shown


def humerus_frame(centre: np.ndarray, pole: np.ndarray, shaft: np.ndarray) -> np.ndarray:
    """The 4 × 3 matrix from the shape model's frame: anterior, proximal and lateral from the head's centre."""
    lateral = -unit(across(pole, shaft))
    return np.array([np.cross(lateral, shaft), -shaft, lateral, centre])


@cache
def _kernel_weights(bone: str) -> np.ndarray:
    """Each mode, and each of the random part's, as weights of a kernel at each point of the mean."""
    model = shape_model(bone)
    kernel = gaussian_kernel(model.mean, model.mean, _WIDTH_MM)
    sizes, patterns = (part[..., -25:] for part in np.linalg.eigh(kernel))
    beyond = np.einsum("nk,xy->kxny", _BEYOND_MM * patterns * np.sqrt(sizes), np.eye(3)).reshape(-1, len(kernel), 3)
    return np.linalg.inv(kernel + _RIDGE * np.eye(len(kernel))) @ np.concatenate([model.modes, beyond])


@lru_cache(maxsize=128)
def _poses(anatomy: Anatomy) -> dict[str, np.ndarray]:
    joint = anatomy.joint
    starts = {
        "scapula": np.array([joint.anterior, joint.superior, joint.lateral, joint.glenoid]),
        "humerus": humerus_frame(joint.head.centre, joint.pole, joint.shaft),
    }
    surface = anatomy.bones["scapula"].points
    starts["scapula"] = align(shape_model("scapula").mean, surface[:: len(surface) // 500 + 1], starts["scapula"])
    return starts


def random_warp(
    anatomy: Anatomy, rng: np.random.Generator, fixed: np.ndarray, amount: float = 1.0
) -> Callable[[np.ndarray], np.ndarray]:
    """A `warp` for a Patient, of `amount` standard deviations, which leaves the point `fixed` where it is."""
    centres, weights = [], []
    for bone, pose in _poses(anatomy).items():
        modes = _kernel_weights(bone)
        centres.append(transformed(shape_model(bone).mean, pose))
        weights.append(np.tensordot(amount * rng.standard_normal(len(modes)).clip(-2.5, 2.5), modes, 1) @ pose[:3])
    all_centres, all_weights = np.vstack(centres), np.vstack(weights)

    def displacement(points: np.ndarray) -> np.ndarray:
        return gaussian_kernel(points, all_centres, _WIDTH_MM) @ all_weights

    origin = displacement(fixed[None])
    return lambda points: displacement(points) - origin
