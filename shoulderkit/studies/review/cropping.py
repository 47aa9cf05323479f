"""The part of a scan that a reviewer sees: what lies near one shoulder's structures, with air for all else.

The scan's own voxels are kept within 30 to 40 mm of the humerus, scapula and muscles. Above the scapula, where a raised
arm lies beside the head, and round a clavicle, only 12 mm are kept.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.hounsfield import AIR
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Box, Grid, Volume, bounding_box, common_part
from shoulderkit.structures import is_kind, split_name
from shoulderkit.studies.review.blobs import Masks

_JOINT_MM = {"humerus": 40.0, "scapula": 30.0}  # how far the crop reaches from each
JOINT = tuple(_JOINT_MM)
_MUSCLE_MM, _OTHER_MM = 30.0, 12.0  # the chin can lie on the clavicle
_RAISED_MM = 12.0  # above the shoulder, where a raised arm lies beside the face
_CELL_MM = 3.0


def crop(scan: Volume, masks: Segmentation) -> tuple[Volume, Box]:
    """`masks` are of one side."""
    steps = np.maximum(_CELL_MM // scan.grid.spacing, 1).astype(int)
    corners = np.vstack([masks.volume(name).grid.corners() for name in masks.segments])
    around = scan.grid.box_around(corners, max(_JOINT_MM.values()))
    first, shape = np.array([part.start for part in around]), np.array(scan.array[around].shape)
    cells = Grid(tuple(-(-shape // steps)), scan.grid[around].affine @ np.diag([*steps, 1]))
    filled = {name: np.zeros(cells.shape, bool) for name in masks.segments}
    for name, segment in masks.segments.items():
        voxels = np.argwhere(segment.mask) + [part.start for part in segment.box] - first
        filled[name][tuple((voxels // steps).T)] = True
    heights = cells.to_lps(np.moveaxis(np.indices(cells.shape), 0, -1))[..., 2]
    scapula = next((occupied for name, occupied in filled.items() if name.startswith("scapula")), None)
    top = heights[np.any(list(filled.values()), axis=0)].mean() if scapula is None else heights[scapula].max()
    kept = np.zeros(cells.shape, bool)
    for name, occupied in filled.items():
        reach = np.where(heights > top, _RAISED_MM, _reach(name))
        kept |= ndimage.distance_transform_edt(~occupied, cells.spacing) <= reach
    kept = kept[np.ix_(*(np.arange(n) // step for n, step in zip(shape, steps, strict=True)))]
    inner = bounding_box(kept)
    box = tuple(
        slice(int(start + part.start), int(start + part.stop)) for start, part in zip(first, inner, strict=True)
    )
    return Volume(np.where(kept[inner], scan.array[box], AIR), scan.grid[box].affine), box


def _reach(name: str) -> float:
    return _JOINT_MM.get(split_name(name)[0], _MUSCLE_MM if is_kind(name, "muscle") else _OTHER_MM)


def within(segments: Mapping[str, Segment], names: Sequence[str], box: Box) -> Masks:
    """The named segments in a crop. One that is absent is empty."""
    masks = {name: np.zeros([part.stop - part.start for part in box], bool) for name in names}
    for name in segments.keys() & names:
        in_box, in_segment = common_part(box, segments[name].box)
        masks[name][in_box] = segments[name].mask[in_segment]
    return masks
