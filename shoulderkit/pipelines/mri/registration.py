"""Laying one model of a scapula on another, and the distances that remain.

They are aligned rigidly, from their fits to a mean scapula and then by iterated closest points. Distances run from
points spread evenly over one surface to the other's triangles, within what both scans show, and without cut faces.
Their mean both ways is the paper's mean point-to-surface distance (MPTS).
"""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.vectors import Frame, Unmeasurable
from shoulderkit.imaging.distances import distance_to
from shoulderkit.imaging.volume import Grid, apply_affine

_SAMPLES = 4000
_NORMAL_MM = 3.0  # what a radian between normals counts for; it keeps the blade's two sides apart
_EDGE_MM = 1.0


@dataclass(frozen=True)
class Distances:
    """Millimetres from points spread evenly by area to the other surface's triangles."""

    to_reference: float
    from_reference: float
    p95: float  # the larger of the two directions'
    median: float  # of both directions together

    @property
    def mean(self) -> float:
        return (self.to_reference + self.from_reference) / 2


def align(bone: Bone, frame: Frame, reference: Bone, reference_frame: Frame) -> np.ndarray:
    """The rigid 4×4 matrix that takes `bone` onto `reference`, from frames that roughly correspond."""
    matrix = np.eye(4)
    matrix[:3, :3] = reference_frame.axes.T @ frame.axes
    matrix[:3, 3] = reference_frame.origin - matrix[:3, :3] @ frame.origin
    return _iterated(bone.sample(1500), reference.sample(30_000), matrix, np.geomspace(6, 1, 30))


def align_nearby(bone: Bone, reference: Bone) -> np.ndarray:
    """As `align`, for a patient who has only shifted. Either scan may show parts that the other does not."""
    moving, other = bone.sample(2500), reference.sample(15_000)
    if len(reference.cut):
        gaps, to_cut = (KDTree(points).query(moving.points)[0] for points in (other.points, reference.cut))
        shown = to_cut > gaps + _EDGE_MM
        moving = moving.part(shown) if shown.any() else moving
    return _iterated(moving, other, np.eye(4), np.geomspace(4, 0.7, 12))


def _iterated(moving: Bone, other: Bone, matrix: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Each of `scales` is one step, and the gap in millimetres beyond which it trusts a pair of points less."""
    tree = KDTree(np.hstack([other.points, _NORMAL_MM * other.normals]))
    for scale in scales:
        points = apply_affine(moving.points, matrix)
        gaps, nearest = tree.query(np.hstack([points, _NORMAL_MM * moving.normals @ matrix[:3, :3].T]))
        normals, centre = other.normals[nearest], points.mean(axis=0)
        weights = 1 / (1 + (gaps / (2 * scale)) ** 2)
        design = np.hstack([np.cross(points - centre, normals), normals]) * weights[:, None]
        misses = np.einsum("ij,ij->i", other.points[nearest] - points, normals) * weights
        change, step = np.linalg.lstsq(design, misses, rcond=None)[0], np.eye(4)
        step[:3, :3] = Rotation.from_rotvec(change[:3]).as_matrix()
        step[:3, 3] = centre + change[3:] - step[:3, :3] @ centre
        matrix = step @ matrix
    return matrix


def distances_between(bone: Bone, field: Grid, reference: Bone, matrix: np.ndarray | None = None) -> Distances:
    """Within what both scans show. `field` is the grid of `bone`, which `matrix` takes onto `reference`."""
    matrix = np.eye(4) if matrix is None else matrix
    there = gaps_to(reference, apply_affine(bone.sample(_SAMPLES).points, matrix))
    theirs = apply_affine(reference.points, np.linalg.inv(matrix))
    shown = field.depth_of(theirs) > _EDGE_MM
    there = there[np.isfinite(there)]
    if not shown.any() or not len(there):
        raise Unmeasurable("the two scans show no common part of the scapula")
    back = distance_to(bone.surface, apply_affine(reference.part(shown).sample(_SAMPLES).points, np.linalg.inv(matrix)))
    p95, median = max(np.percentile(gaps, 95) for gaps in (there, back)), np.median(np.concatenate([there, back]))
    return Distances(*map(float, (there.mean(), back.mean(), p95, median)))


def gaps_to(reference: Bone, points: np.ndarray) -> np.ndarray:
    """NaN for points whose nearest part of the reference is where its scan ends."""
    gaps = distance_to(reference.surface, points)
    if len(reference.cut):
        gaps[KDTree(reference.cut).query(points)[0] < gaps + _EDGE_MM] = np.nan
    return gaps
