"""One run of the muscle network over a right shoulder."""

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume, bounding_box
from shoulderkit.pipelines.bones.cleaning import HALF
from shoulderkit.pipelines.muscles.prior import Prior, within_reach
from shoulderkit.progress import Progress, silent
from shoulderkit.runtime.inference import CERTAIN, Predictor
from shoulderkit.runtime.models import Network
from shoulderkit.structures import is_kind

_SMALLEST_ML = 2.0
_LARGE_PIECE = 0.12  # of the largest: a teres minor that fat parts from the infraspinatus is more
_EDGE_MM = 4.0
_BODY_HU = -500


def muscles_of(network: Network) -> list[str]:
    """Those that it outlines. A class that is no muscle of STRUCTURES only teaches it what to leave out."""
    design = network.architecture
    return [name for name in design.classes if is_kind(name, "muscle") and name not in getattr(design, "unlearnt", ())]


def muscle_probabilities(
    scan: Volume, prior: Prior, network: Network, predict: Predictor, progress: Progress = silent
) -> dict[str, Volume]:
    """Each muscle of a right shoulder, from 0 to CERTAIN, without islands or cavities."""
    design = network.architecture
    in_view = scan.grid.corners()
    corners = np.clip(prior.corners, in_view.min(axis=0) - 8, in_view.max(axis=0) + 8)
    grid = Grid.covering(corners, design.spacing, multiple=design.fold * design.stride)
    hounsfield = resample(scan, grid, outside=-1000)
    small = Grid.upright([n // design.fold for n in grid.shape], design.spacing * design.fold, corners.mean(axis=0))
    hints = prior.on(small)
    wanted = (hounsfield[(slice(None, None, design.fold),) * 3] > _BODY_HU) & within_reach(hints)
    probabilities = predict(network, hounsfield, wanted, hints if design.priors else None, progress)
    muscles = {}
    for name, values in zip(design.classes, probabilities, strict=True):
        if name in muscles_of(network):
            cropped = Volume(values, grid.affine)[bounding_box(values > HALF, margin=2)]
            if cropped.array.size and (muscle := _cleaned(cropped, scan.grid, network.limits["piece_probability"])):
                muscles[name] = muscle
    return muscles


def _cleaned(probability: Volume, scan: Grid, sure: float) -> Volume | None:
    """The largest piece. Others stay only if over `sure`, and large or where the scan's edge may have cut them off."""
    labels, _ = ndimage.label(probability.array > HALF)
    sizes = np.bincount(labels.ravel())[1:] * probability.grid.voxel_ml
    if sizes.max() < _SMALLEST_ML:
        return None
    is_kept = sizes == sizes.max()
    for number in np.flatnonzero(~is_kept & (sizes >= _SMALLEST_ML)):
        piece = labels == number + 1
        indices = scan.to_index(probability.grid.to_lps(np.argwhere(piece)))
        to_edge = (np.minimum(indices + 0.5, np.subtract(scan.shape, 0.5) - indices) * scan.spacing).min()
        is_likely = to_edge < _EDGE_MM or sizes[number] > _LARGE_PIECE * sizes.max()
        is_kept[number] = is_likely and probability.array[piece].mean() > sure * CERTAIN
    around, _ = ndimage.label(np.pad(~np.r_[False, is_kept][labels], 1, constant_values=True))
    muscle = around[1:-1, 1:-1, 1:-1] != around[0, 0, 0]
    cavities, islands = muscle & (labels == 0), ~muscle & (labels > 0)
    return Volume(np.where(cavities, CERTAIN, probability.array * ~islands).astype(np.uint8), probability.affine)
