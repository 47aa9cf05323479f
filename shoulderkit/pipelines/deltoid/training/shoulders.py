"""A shoulder with its muscles outlined, in the form that training draws patches from."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.muscles.prior import Prior
from shoulderkit.structures import MUSCLES

_FINEST_MM = 1.2  # a scan is kept no finer than this
_LABELS_MM = 1.5


@dataclass(frozen=True, eq=False)
class LabelledShoulder:
    """A right shoulder. Of a muscle that is not among `names`, it is not known where it lies."""

    hounsfield: Volume
    names: tuple[str, ...]
    owner: Volume  # the muscle in or beside each voxel, counting `names` from 1
    fill: Volume  # that muscle's share of the voxel, out of 255
    prior: Prior
    points: list[np.ndarray]  # in each of MUSCLES that is in view: where patches are worth centring

    @classmethod
    def of(
        cls, scan: Volume, muscles: Mapping[str, Volume], prior: Prior, absent: Collection[str] = ()
    ) -> LabelledShoulder:
        """`absent` names the muscles that are known to be out of view."""
        in_view = scan.grid.corners()
        corners = np.clip(prior.corners + np.array([[-15], [15]]), in_view.min(axis=0), in_view.max(axis=0))
        part = scan.upright()
        part = part[part.grid.box_around(corners)]
        if part.grid.spacing.min() < _FINEST_MM:
            finest = Grid.covering(corners, np.maximum(part.grid.spacing, _FINEST_MM))
            part = Volume(resample(part, finest, outside=-1000), finest.affine)
        grid = part.grid if np.allclose(part.grid.spacing, _LABELS_MM) else Grid.covering(corners, _LABELS_MM)
        owner, fill = _label_map(list(muscles.values()), grid)
        inside = [np.argwhere(muscle.array > 0.5) for muscle in muscles.values()]
        points = [
            muscle.grid.to_lps(voxels[:: len(voxels) // 500 + 1])
            for (name, muscle), voxels in zip(muscles.items(), inside, strict=True)
            if name in MUSCLES and len(voxels)
        ]
        hounsfield = Volume(part.array.round().astype(np.int16), part.affine)
        return cls(hounsfield, (*muscles, *absent), owner, fill, prior, points)

    @property
    def millilitres(self) -> float:
        return float(self.fill.array.sum()) / 255 * self.fill.grid.voxel_ml


def _label_map(muscles: list[Volume], grid: Grid) -> tuple[Volume, Volume]:
    owner, most, total = np.zeros(grid.shape, np.uint8), *np.zeros((2, *grid.shape), np.float32)
    for number, muscle in enumerate(muscles, start=1):
        box = grid.box_around(muscle.grid.corners())
        share = resample(muscle, grid[box])
        owner[box][share > most[box]] = number
        most[box] = np.maximum(most[box], share)
        total[box] += share
    # Interpolation spreads `fill` a voxel further.
    owner = np.where(owner > 0, owner, ndimage.maximum_filter(owner, 3))
    return Volume(owner, grid.affine), Volume((np.minimum(total, 1) * 255 + 0.5).astype(np.uint8), grid.affine)
