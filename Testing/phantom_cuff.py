"""The demo's scapula in fat, with three rods for muscles. They run along its axis, so their sections are known."""

from functools import cache

import numpy as np

from shoulderkit.demo_case import DEMO
from shoulderkit.imaging.masks import read_mask
from shoulderkit.imaging.resample import resample_mask
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segment, Segmentation
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.pipelines.stage import stage_scan

ENDS = (-85, 0)  # along the axis, from the glenoid
# In the scapular frame: each rod's middle, and its half widths from back to front and from below to above.
RODS = {"supraspinatus": (-7, 27, 6, 9), "infraspinatus": (-32, -25, 9, 24), "subscapularis": (26, -25, 8, 24)}
FAT = {"supraspinatus": 0.3, "infraspinatus": 0.12, "subscapularis": 0.0}


@cache
def bones():
    """Their masks, each voxel's place in the scapular frame, and the distance from the glenoid to the trigonum."""
    truth = read_mask(DEMO / "deltoid_truth.seg.nrrd").only(["scapula_right", "humerus_right"])
    grid = Grid.covering(truth.volume("scapula_right").grid.corners(), 1.5, margin=24)
    masks = {name: resample_mask(truth.padded(name), grid) for name in truth.segments}
    marks = stage_scan(None, segmentation(grid, masks)).shoulders["right"].landmarks
    centre, trigonum, angle = (np.array(marks[n]) for n in ("glenoid_center", "trigonum_spinae", "inferior_angle"))
    axes = np.array([np.cross(centre - angle, centre - trigonum), centre - trigonum])
    x, z = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    places = (grid.to_lps(np.moveaxis(np.indices(grid.shape), 0, -1)) - centre) @ np.transpose([x, np.cross(z, x), z])
    return grid, masks, np.moveaxis(places, -1, 0), np.linalg.norm(centre - trigonum)


def segmentation(grid, masks):
    return Segmentation(grid, {name: Segment.cropped(mask) for name, mask in masks.items() if mask.any()})


def cuff(ends=ENDS, **rods):
    """The scan's values and the masks, on the grid of `bones`. `ends` are the supraspinatus's."""
    _, masks, (x, y, z), _ = bones()
    solid, masks = np.any(list(masks.values()), axis=0), dict(masks)
    values = np.where(solid, 700, -100).astype(np.int16)
    for name, (across, up, width, height) in (RODS | rods).items():
        low, high = ends if name == "supraspinatus" else ENDS
        rod = (np.hypot((x - across) / width, (y - up) / height) < 1) & (z > low) & (z < high) & ~solid
        masks[f"{name}_right"], values[rod] = rod, round(50 - 150 * FAT[name])
    return values, masks


def case(values, masks, box=np.s_[:, :, :], affine=None):
    """A scan and its segmentation, of that part."""
    volume = Volume(values, bones()[0].affine if affine is None else affine)[box]
    return Scan(volume), segmentation(volume.grid, {name: mask[box] for name, mask in masks.items()})
