"""What spoils a muscle's numbers: a mask that is not on muscle, metal, streaks and missing slices."""

import numpy as np
from scipy.spatial import KDTree

from shoulderkit.errors import RefusedInput
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.pipelines.bones import checks as quality
from shoulderkit.pipelines.muscles.radiomics import Histogram
from shoulderkit.structures import split_name

LEAST_ML, _MOST_ML = 1.0, 2500.0
_SOFT_HU, _SOFT_SHARE = (-300, 300), 0.7
_METAL_REACH_MM = 15.0


def require_muscle(name: str, millilitres: float, histogram: Histogram) -> None:
    muscle, side = split_name(name)
    if not LEAST_ML <= millilitres <= _MOST_ML:
        raise RefusedInput(f"The mask's {side} {muscle} measures {millilitres:.4g} ml, which no {muscle} does.")
    if histogram.share(*_SOFT_HU) < _SOFT_SHARE:
        raise RefusedInput(
            f"The mask's {side} {muscle} does not lie on soft tissue, so it belongs to another scan or another frame."
        )


def has_metal(scan: Scan, segmentation: Segmentation, name: str) -> bool:
    """In the muscle or beside it."""
    points = quality.sparse_points(segmentation, name)
    near = scan.volume[scan.volume.grid.box_around(points, _METAL_REACH_MM)]
    if not len(dense := np.flatnonzero(near.array > quality.METAL_HU)):
        return False
    step = len(dense) // 5000 + 1
    places = near.grid.to_lps(np.transpose(np.unravel_index(dense[::step], near.array.shape)))
    reached = np.isfinite(KDTree(points).query(places, distance_upper_bound=_METAL_REACH_MM)[0])
    return bool(reached.sum() * step * near.grid.voxel_ml > quality.METAL_ML)
