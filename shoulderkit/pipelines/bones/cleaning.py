"""What anatomy says of the fine network's answer: a bone has no cavities, no pinholes and no stray islands."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.morphology import dilate
from shoulderkit.imaging.volume import Volume, bounding_box
from shoulderkit.runtime.inference import CERTAIN
from shoulderkit.runtime.limits import Limits

HALF = CERTAIN / 2
_FRAGMENT_ML = 0.25  # smaller islands are noise
_DEEP_MM = 1.5


def fill_marrow(probabilities: np.ndarray, hints: np.ndarray, fold: int, spacing: float, limits: Limits) -> None:
    """Deep in what the coarse network is sure of, a gap is fatty marrow behind a cortex too thin to show."""
    for probability, hint in zip(probabilities, hints, strict=False):
        box = bounding_box(sure := hint > limits["marrow_hint_probability"], margin=1)
        inside = np.nonzero(~dilate(~sure[box], round(_DEEP_MM / spacing)))
        deep = [index + part.start for index, part in zip(inside, box, strict=True)]
        for where in _unfolded(deep, fold):
            claimed = probabilities[:, *where].sum(axis=0, dtype=np.int16)
            probability[where] += np.maximum(CERTAIN - claimed, 0).astype(np.uint8)


def _unfolded(indices: Sequence[np.ndarray], fold: int) -> Iterator[Any]:
    """The fine voxels of these folded ones, one of each at a time."""
    for offset in np.ndindex(fold, fold, fold):
        yield tuple(fold * index + step for index, step in zip(indices, offset, strict=True))


def without_pinholes(probability: Volume, other_bones: np.ndarray, limits: Limits) -> Volume:
    """Normalise by the local maximum before thresholding: thin bone never reaches 0.5."""
    values, sure, floor = probability.array, limits["blade_peak_probability"], limits["faint_blade_probability"]
    if not sure:
        return probability
    peaks = dilate(values, 1)
    faint = np.flatnonzero((peaks < sure * CERTAIN) & (values > floor * HALF) & (other_bones < 0.1 * CERTAIN))
    raised = values.copy()
    raised.flat[faint] = values.flat[faint] * (CERTAIN / np.maximum(peaks.flat[faint], floor * CERTAIN))
    return Volume(raised, probability.affine)


def cleaned(probability: Volume, hint: Volume, limits: Limits) -> Volume:
    return without_cavities(without_islands(probability, hint, limits))


def without_islands(probability: Volume, hint: Volume, limits: Limits) -> Volume:
    """Keep the largest piece, and those that both networks are sure of."""
    values, grid = probability.array.copy(), probability.grid
    labels, count = ndimage.label(inside := values > HALF, np.ones((3, 3, 3)))
    where = np.unravel_index(np.flatnonzero(inside), inside.shape)
    numbers = labels[where]
    sizes = np.bincount(numbers, minlength=count + 1)
    nearest = hint.grid.to_index(grid.to_lps(np.transpose(where))).round().astype(int)
    support = np.bincount(numbers, hint.array[tuple(nearest.T)], count + 1) / np.maximum(sizes, 1)
    sureness = np.bincount(numbers, values[where], count + 1) / np.maximum(sizes, 1)
    unsure = (support < limits["island_hint_probability"]) | (sureness < limits["island_probability"] * CERTAIN)
    dropped = unsure | (sizes * grid.voxel_ml < _FRAGMENT_ML)
    dropped[sizes.argmax()] = False
    values[tuple(axis[dropped[numbers]] for axis in where)] = 0
    return Volume(values, probability.affine)


def without_cavities(probability: Volume) -> Volume:
    """Cysts and fatty marrow are bone."""
    near = dilate(probability.array > HALF, 2)
    values = probability.array * near  # what was never sure enough must not gather into specks on thick slices
    values[dilate(_enclosed(near), 2) & (values <= HALF)] = CERTAIN  # cavities with a narrow mouth
    values[_enclosed(values > HALF)] = CERTAIN
    return Volume(values, probability.affine)


def _enclosed(walls: np.ndarray) -> np.ndarray:
    return ndimage.label(~np.pad(walls, 1))[0][1:-1, 1:-1, 1:-1] > 1
