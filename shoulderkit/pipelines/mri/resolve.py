"""One shoulder of one series in cubic voxels: its bones' probabilities, and a sharper image.

The `resolver` sees the shoulder as a right one, with the locator's answer as a hint. As in the paper, one encoder feeds
a decoder for the image, whose features are the skips of a decoder for the mask. What lies over 14 mm from the hint is
dropped.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.volume import Grid, Volume, bounding_box
from shoulderkit.networks.encoding import depth_to_space
from shoulderkit.pipelines.bones.locate import Candidate
from shoulderkit.pipelines.mri.encoding import local_level, scale_mri, unscale_mri
from shoulderkit.pipelines.mri.grids import SPACING, as_right, slice_axis
from shoulderkit.pipelines.mri.inference import MriPredictor
from shoulderkit.progress import Progress, silent
from shoulderkit.runtime.inference import CERTAIN
from shoulderkit.runtime.models import Network
from shoulderkit.structures import Side

_STRAY_MM = 14
_AROUND_MM = 90.0  # from the bones; beyond, a large scan is only interpolated
_FAINT = CERTAIN // 4


@dataclass(frozen=True, eq=False)
class Drawn:
    """A mask in a candidate's place."""

    mask: Segmentation
    side: Side

    def hints(self, grid: Grid, bones: Sequence[str]) -> np.ndarray:
        names = [f"{bone}_{self.side}" for bone in bones]
        blank = np.zeros(grid.shape, np.float32)
        return np.stack([resample(self.mask.padded(n), grid) if n in self.mask.segments else blank for n in names])


def resolve(
    scan: Scan,
    image: Volume,
    sharpened: Volume,
    shoulder: Candidate | Drawn,
    network: Network,
    predict: MriPredictor,
    progress: Progress = silent,
) -> dict[str, Volume]:
    """Each bone's probability, from the interpolated `image`. Its surroundings in `sharpened` are replaced."""
    design = network.architecture
    source, target = (as_right(volume, shoulder.side) for volume in (image, sharpened))
    if design.flat:
        across = slice_axis(scan.volume.aligned_with(source.grid).grid)
        order = [across, *(axis for axis in range(3) if axis != across)]
        source, target = (
            Volume(volume.array.transpose(order), volume.affine[:, [*order, 3]]) for volume in (source, target)
        )
    sparse = source.grid[(slice(None, None, 4),) * 3]
    near = sparse.to_lps(np.argwhere(shoulder.hints(sparse, ["scapula"])[0] > 0.1))
    box = source.grid.box_around(near if len(near) else sparse.corners(), _AROUND_MM)
    source, target = source[box], target[box]

    shape, block = source.array.shape, design.fold * design.stride
    pads = [((-n % block) // 2, (-n % block + 1) // 2) for n in shape]
    seen = tuple(slice(low, low + n) for (low, _), n in zip(pads, shape, strict=True))
    values = np.pad(source.array, pads)
    to_source = np.diag([*[float(design.fold)] * 3, 1])
    to_source[:3, 3] = [(design.fold - 1) / 2 - low for low, _ in pads]
    small = Grid(tuple(n // design.fold for n in values.shape), source.affine @ to_source)
    hints = shoulder.hints(small, design.classes)
    level = local_level(values, SPACING)
    # It was trained beside bone, and far from its hints can take any even tissue for marrow.
    allowed = ndimage.maximum_filter(hints > 0.2, (1, *[2 * (_STRAY_MM // design.fold) + 1] * 3))
    allowed = depth_to_space(np.repeat(allowed, design.fold**3, axis=0), design.fold)
    output = predict(network, scale_mri(values, level), np.ones(small.shape, bool), hints, progress)
    output[:-1] *= allowed
    output = output[:, *seen]
    target.array[...] = np.where(source.array > 0, unscale_mri(output[-1], level[seen]), 0)

    bones = zip(design.classes, (output[:-1] + 0.5).astype(np.uint8), strict=True)
    return {bone: Volume(values, source.affine)[bounding_box(values > _FAINT, margin=4)] for bone, values in bones}
