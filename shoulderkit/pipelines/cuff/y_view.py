"""The Y view: the most lateral section across the scapula's axis in which the spine and the body join."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from shoulderkit.anatomy import thresholds as limit
from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.shoulder import Geometry
from shoulderkit.anatomy.vectors import Frame, Unmeasurable, lengths, ramp, unit
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume

# In the scapular frame, in millimetres: x is anterior, y superior and z lateral of the glenoid's centre.
_SEARCH = (-60, 40), (-15, 55), (-45, -6)
_SECTION = (-90, 80), (-130, 75)
_USUAL_FORK = np.array([-6.0, 4.0, -19.0])  # where the three limbs meet
_SPINE_X = -16.0  # only the spine lies further back than this, above the axis
_STEP_MM, _JOINED_MM = 0.5, 2.0
_CUT_MM = 3.0
_WALL_GAPS_MM = (1.5, 3.0)  # holes in a thin wall up to twice as wide are bridged
_LEAST_FOSSA_CM2 = 1.5
_SLACK_MM = 0.05  # spacings are rounded in files


@dataclass(frozen=True, eq=False)
class Fossa:
    """Its points are in the Y view's plane."""

    spine: np.ndarray  # the tangent touches the bone at these two
    coracoid: np.ndarray
    area: float  # cm²

    def heights(self, points: np.ndarray) -> np.ndarray:
        """Above the tangent."""
        along = unit(self.coracoid - self.spine)
        return (points - self.spine) @ np.array([-along[1], along[0]])


@dataclass(frozen=True, eq=False)
class YView:
    frame: Frame  # the scapula's, with its origin moved into the section

    @property
    def grid(self) -> Grid:
        return _grid(self.frame, *_SECTION, (0, 0))

    def section(self, mask: Volume) -> np.ndarray:
        """The share of each pixel that the mask fills, indexed by x and y."""
        return resample(mask, self.grid, average=False)[..., 0]

    def to_lps(self, points: np.ndarray) -> np.ndarray:
        return self.frame.world(np.column_stack([points, np.zeros(len(points))]))

    def is_near(self, points: np.ndarray) -> bool:
        """Whether any of these LPS points lies in the section."""
        return bool((np.abs(self.frame.local(points)[:, 2]) < _CUT_MM).any())

    def slab_shares(self, points: np.ndarray) -> np.ndarray:
        return ramp(np.abs(self.frame.local(points)[:, 2]), limit.Y_VIEW_SLAB_MM / 2 + 2, limit.Y_VIEW_SLAB_MM / 2 - 2)

    def fossa(self, scapula: Volume, bone: Bone) -> Fossa:
        """The supraspinatus's, between the spine and the base of the coracoid."""
        solid = self.section(scapula) >= 0.5
        spine, coracoid = _tangent(points_of(solid))
        if bone.distance_to_cut(self.to_lps(np.array([spine, coracoid]))) < _CUT_MM:
            raise Unmeasurable("the top of the spine or of the coracoid is cut off by the edge of the scan")
        places = points_of(np.ones_like(solid)).reshape(*solid.shape, 2)
        below = Fossa(spine, coracoid, 0).heights(places) < 0
        area = area_of(_hollow(solid, below, lengths(places - (spine + coracoid) / 2)))
        if area < _LEAST_FOSSA_CM2:
            raise Unmeasurable("the scapula's mask has no fossa between the spine and the coracoid; correct it")
        return Fossa(spine, coracoid, area)


def points_of(pixels: np.ndarray) -> np.ndarray:
    """Of a section's mask, as x and y."""
    return np.argwhere(pixels) * _STEP_MM + [low for low, _ in _SECTION]


def area_of(shares: np.ndarray) -> float:
    """Of a section, in cm²."""
    return float(shares.sum()) * _STEP_MM**2 / 100


def find_y_view(scapula: Volume, geometry: Geometry, frame: Frame) -> YView:
    voxel = lengths(geometry.voxel)
    if geometry.is_thicker_than(limit.THICKEST_SLICE) or np.median(voxel) > limit.COARSEST_PIXEL + _SLACK_MM:
        raise Unmeasurable(f"voxels of {voxel.max():.1f} mm are too coarse for the Y view")
    level = _joining_level(scapula, frame)
    fork = frame.world(np.array([*_USUAL_FORK[:2], _USUAL_FORK[2] if level is None else level]))
    if geometry.scapula.distance_to_cut(fork) < (25 if level is None else 2 * _CUT_MM):
        raise Unmeasurable("the scan does not reach the level of the Y view")
    if level is None:
        raise Unmeasurable("the spine does not join the body in the scapula's mask, so there is no Y view; correct it")
    return YView(Frame(frame.world(np.array([0, 0, level])), frame.axes))


def _grid(frame: Frame, *ranges: tuple[float, float]) -> Grid:
    """Its array axes are the frame's."""
    lows, highs = np.transpose(ranges)
    affine = np.eye(4)
    affine[:3, :3], affine[:3, 3] = _STEP_MM * frame.axes.T, frame.world(lows)
    return Grid(tuple(int(n) + 1 for n in (highs - lows) / _STEP_MM), affine)


def _joining_level(scapula: Volume, frame: Frame) -> float | None:
    """The first on the way from the glenoid, if the two stay joined beyond it."""
    solid = resample(scapula, _grid(frame, *_SEARCH), average=False) >= 0.5
    joined_mm = 0.0
    for index in reversed(range(solid.shape[2])):
        joined_mm = joined_mm + _STEP_MM if _is_joined(solid[..., index]) else 0.0
        if joined_mm >= _JOINED_MM:
            return _SEARCH[2][0] + index * _STEP_MM + joined_mm - _STEP_MM
    return None


def _is_joined(section: np.ndarray) -> bool:
    """Whether the hindmost bone above the axis is the spine, and is of one piece with the bone on the axis."""
    pieces = ndimage.label(section)[0][section]
    points = np.argwhere(section) * _STEP_MM + [low for low, _ in _SEARCH[:2]]
    behind = np.flatnonzero((points[:, 0] < _SPINE_X) & (points[:, 1] > 0))
    if not len(behind) or lengths(points).min() > 10:
        return False
    return bool(pieces[behind[points[behind, 0].argmin()]] == pieces[lengths(points).argmin()])


def _tangent(bone: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The edge of the bone's convex hull that spans the fork from above."""
    corners = bone[ConvexHull(bone).vertices]  # anticlockwise, so the upper edges run backwards
    following = np.roll(corners, -1, axis=0)
    edge = ((corners[:, 0] > _USUAL_FORK[0]) & (following[:, 0] <= _USUAL_FORK[0])).argmax()
    return following[edge], corners[edge]


def _hollow(solid: np.ndarray, below: np.ndarray, from_middle: np.ndarray) -> np.ndarray:
    """The space under the middle of the tangent that the bone encloses."""
    clearance, space = ndimage.distance_transform_edt(~solid, _STEP_MM), below & ~solid
    for gap in _WALL_GAPS_MM:
        wide = below & (clearance > gap)
        pieces = ndimage.label(wide)[0]
        hollow = pieces == pieces[wide][from_middle[wide].argmin()]
        if not hollow[:, 0].any():  # else it has leaked out, and round the whole bone
            return ndimage.binary_dilation(hollow, np.ones((3, 3)), int(gap / _STEP_MM) + 1, space)
    raise Unmeasurable("the scapula's mask leaves the supraspinatus's fossa open; correct it")
