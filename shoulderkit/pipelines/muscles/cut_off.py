"""Where a muscle ends because the scan does.

Beyond a field of view all is blank, as it is beyond the skin. But the rim of a field, round or flat, runs straight in
at least one direction, and the body is curved in all.
"""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.bone import face_elements
from shoulderkit.anatomy.field_of_view import FieldOfView, cut_test
from shoulderkit.anatomy.vectors import any_across, lengths
from shoulderkit.imaging.scan import Scan
from shoulderkit.imaging.segmentation import Segmentation
from shoulderkit.imaging.surface import Surface
from shoulderkit.imaging.volume import Volume

_FACE_STEP = 5
_BODY_HU = -500
_PROBES, _STRAIGHT_SHARE = 40, 0.25
_ANGLES = np.radians(np.arange(0, 180, 30))
_ALONG_MM, _RUN = np.arange(-50, 51, 10), 6  # an edge is straight if it is so at that many places in a row
_DEPTHS_MM = np.arange(-12, 12.1, 0.5)
_WAVINESS = 0.3  # RMS, in voxels


@dataclass(frozen=True, eq=False)
class Cut:
    """The parts of a muscle's surface that lie on a side of the image or on the rim of its field."""

    points: np.ndarray
    areas: np.ndarray  # that each stands for

    def matters(self, chosen: np.ndarray | slice = slice(None)) -> bool:
        """Whether those parts, or all, are more than a graze."""
        return bool(self.areas[chosen].sum() > limit.CUT_MM2)


def find_cut(scan: Scan, segmentation: Segmentation, name: str, surface: Surface) -> Cut:
    points, normals, areas = face_elements(Surface(surface.vertices, surface.faces[::_FACE_STEP]))
    grid = segmentation.grid
    cut = cut_test(grid, segmentation.segments[name], FieldOfView.of_ct(scan).without_gaps())(points)
    indices = grid.to_index(points)
    at_blank = cut & ((indices >= 0) & (indices <= np.subtract(grid.shape, 1))).all(axis=1)
    if at_blank.any() and not _is_rim(scan.volume, points[at_blank], normals[at_blank]):
        cut &= ~at_blank
    return Cut(points[cut], areas[cut] * _FACE_STEP)


def _is_rim(scan: Volume, points: np.ndarray, normals: np.ndarray) -> bool:
    chosen = np.linspace(0, len(points) - 1, min(_PROBES, len(points))).astype(int)
    return bool(np.mean([_runs_straight(scan, points[n], normals[n]) for n in chosen]) >= _STRAIGHT_SHARE)


def _runs_straight(scan: Volume, point: np.ndarray, normal: np.ndarray) -> bool:
    """Whether the body's edge does so near `point`, in any direction."""
    ways = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) @ any_across(normal)
    places = point + ways[:, None, None] * _ALONG_MM[:, None, None] + _DEPTHS_MM[:, None] * normal
    indices = np.moveaxis(scan.grid.to_index(places), -1, 0)
    body = ndimage.map_coordinates(scan.array, indices, np.float32, order=1, cval=np.nan) > _BODY_HU
    crosses = body[..., 0] & ~body[..., -1]
    edges = np.where(crosses, body.sum(axis=-1) * (_DEPTHS_MM[1] - _DEPTHS_MM[0]), np.nan)
    runs = np.lib.stride_tricks.sliding_window_view(edges, _RUN, axis=1)
    line = np.vander(np.arange(_RUN), 2)
    waviness = (runs - runs @ (line @ np.linalg.pinv(line))).std(axis=-1)
    return bool((waviness < _WAVINESS * max(float(lengths(normal @ scan.affine[:3, :3])), 1)).any())
