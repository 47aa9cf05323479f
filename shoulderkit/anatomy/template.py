"""Recognising a scapula, whole or in part and in any pose, by fitting a mean one to it.

The fit tells the side and says roughly where things are. What is measured is then found on the bone itself.

The mean scapula stands in for a trigonum or an inferior angle that is out of view. It averages 8 scapulae of 4 people,
and benchmarks/make_mean_scapula.py writes it.
"""

from dataclasses import dataclass, replace
from functools import cache
from importlib.resources import files

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

from shoulderkit.anatomy.bone import Bone
from shoulderkit.anatomy.vectors import Frame, any_across, lengths, unit
from shoulderkit.structures import Side

MEAN_SCAPULA = "mean_scapula.csv"
_CELL_MM = 4.0
_SEEDS, _ROLLS = 8, 10
_FAR_MM = 12.0
_SEEN, _SURE_MM = (0.2, 0.6, 0.9), (3.3, 4.0, 5.0)
NORMAL_MM = 4.0  # what a radian between normals counts for
_LATERAL_MM = 55.0  # the blade is nearly its own mirror image; within this of the glenoid, nothing is
_SCAPULA_MM, _CLEAR_RATIO = 6.0, 1.3  # the worst misfit of a scapula, and how much worse its mirror image must fit


@dataclass(frozen=True, eq=False)
class MeanScapula:
    """A right scapula in its own frame, whose origin is the glenoid's centre."""

    trigonum: np.ndarray
    inferior_angle: np.ndarray
    points: np.ndarray
    normals: np.ndarray
    tree: KDTree
    oriented: KDTree  # of points with their normals
    corner: np.ndarray
    nearest: np.ndarray  # for each cell of a grid that starts at `corner`, the nearest point


@cache
def mean_scapula() -> MeanScapula:
    rows = np.loadtxt(files(__package__).joinpath(MEAN_SCAPULA).read_text(encoding="utf-8").splitlines(), delimiter=",")
    points, normals = rows[2:, :3], rows[2:, 3:]
    corner = points.min(axis=0) - 3 * _CELL_MM
    cells = np.round((points - corner) / _CELL_MM).astype(int)
    numbers = np.full(cells.max(axis=0) + 4, -1)
    numbers[tuple(cells.T)] = np.arange(len(points))
    filled = ndimage.distance_transform_edt(numbers < 0, return_distances=False, return_indices=True)
    trees = KDTree(points), KDTree(np.hstack([points, NORMAL_MM * normals]))
    return MeanScapula(rows[0, :3], rows[1, :3], points, normals, *trees, corner, points[numbers[tuple(filled)]])


@dataclass(frozen=True, eq=False)
class Fit:
    matrix: np.ndarray  # 4 × 3: takes a point of the mean scapula, with a 1 appended, onto the bone
    misfit: float  # the bone's mean distance from the mean scapula, in millimetres
    seen: float = 1.0  # the share of the neck and the processes that is in view
    mirror_misfit: float = np.inf

    @property
    def side(self) -> Side:
        return "right" if np.linalg.det(self.matrix[:3]) > 0 else "left"

    @property
    def size(self) -> float:
        """As a multiple of the mean scapula's."""
        return float(np.cbrt(abs(np.linalg.det(self.matrix[:3]))))

    @property
    def is_scapula(self) -> bool:
        return self.misfit < _SCAPULA_MM

    @property
    def tells_side(self) -> bool:
        """A fragment can fit fairly well the wrong way round, so the less is seen, the better the fit must be."""
        return (
            self.misfit < float(np.interp(self.seen, _SEEN, _SURE_MM))
            and self.mirror_misfit > _CLEAR_RATIO * self.misfit
        )

    @property
    def frame(self) -> Frame:
        left, _, right = np.linalg.svd(self.matrix[:3])
        return Frame(self.matrix[3], left @ right)

    def onto_bone(self, points: np.ndarray) -> np.ndarray:
        return points @ self.matrix[:3] + self.matrix[3]

    def onto_mean(self, points: np.ndarray) -> np.ndarray:
        return (points - self.matrix[3]) @ np.linalg.inv(self.matrix[:3])


def fit_scapula(bone: Bone) -> dict[Side, Fit]:
    """The best fit as each side, the better one first."""
    sample = bone.sample(1200)
    starts, sides = _starts(sample)
    matrices, misfits = _rigid_fits(sample.points[::8], starts, sides)
    tree = KDTree(sample.points)
    by_cut = KDTree(bone.cut).query(sample.points)[0] < 6 if len(bone.cut) else np.zeros(len(sample.points), bool)
    best = [np.flatnonzero(sides == side)[misfits[sides == side].argmin()] for side in (1, -1)]
    first, second = sorted(
        (_scored(_stretched(matrices[n], tree, by_cut), sample) for n in best), key=lambda fit: fit.misfit
    )
    return {
        first.side: replace(first, mirror_misfit=second.misfit),
        second.side: replace(second, mirror_misfit=first.misfit),
    }


def _starts(sample: Bone) -> tuple[np.ndarray, np.ndarray]:
    """Poses that put the glenoid on each likely spot: a patch that faces one way, with the bone's mass behind it."""
    points, normals = sample.points, sample.normals
    first, second = KDTree(points).query_pairs(11, output_type="ndarray").T
    alike = np.einsum("ij,ij->i", normals[first], normals[second]) > 0.7
    ends, others = np.r_[first[alike], second[alike]], np.r_[second[alike], first[alike]]
    sums = normals + np.column_stack([np.bincount(ends, c, len(points)) for c in normals[others].T])
    scores = np.einsum("ij,ij->i", sums, unit(points - points.mean(axis=0)))
    angles = np.linspace(0, 2 * np.pi, _ROLLS, endpoint=False)
    starts, sides = [], []
    for _ in range(_SEEDS):
        seed = scores.argmax()
        scores[lengths(points - points[seed]) < 14] = -np.inf
        z = unit(sums[seed])
        for y in np.column_stack([np.cos(angles), np.sin(angles)]) @ any_across(z):
            x = np.cross(y, z)
            starts += [[x, y, z, points[seed]], [-x, y, z, points[seed]]]
            sides += [1, -1]
    return np.array(starts), np.array(sides)


def _rigid_fits(points: np.ndarray, starts: np.ndarray, sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Iterated closest points from all starts at once, dropping the worse half every few steps."""
    mean, matrices = mean_scapula(), starts.copy()
    misfits, live = np.full(len(starts), np.inf), np.arange(len(starts))
    for step in range(16):
        local = (points - matrices[live, 3:]) @ matrices[live, :3].transpose(0, 2, 1)
        cells = ((local - mean.corner) / _CELL_MM + 0.5).astype(int).transpose(2, 0, 1)
        partners = mean.nearest.reshape(-1, 3)[np.ravel_multi_index(tuple(cells), mean.nearest.shape[:3], mode="clip")]
        misfits[:] = np.inf
        misfits[live] = np.minimum(lengths(local - partners), _FAR_MM).mean(axis=1)
        middles = partners.mean(axis=1, keepdims=True)
        left, _, right = np.linalg.svd((partners - middles).transpose(0, 2, 1) @ (points - points.mean(axis=0)))
        left[:, :, 2] *= (np.linalg.det(left @ right) * sides[live])[:, None]
        matrices[live, :3] = left @ right
        matrices[live, 3:] = points.mean(axis=0) - middles @ matrices[live, :3]
        if step in (3, 7):
            halves = (live[sides[live] == side] for side in (1, -1))
            live = np.concatenate([half[np.argsort(misfits[half])[: len(half) // 3]] for half in halves])
    return matrices, misfits


def _stretched(matrix: np.ndarray, tree: KDTree, by_cut: np.ndarray) -> np.ndarray:
    """An affine fit that is held near a similarity, since part of a bone says little about the rest."""
    mean, points = mean_scapula(), tree.data[::2]
    for _ in range(12):
        fit = Fit(matrix, 0)
        gaps, partners = mean.tree.query(fit.onto_mean(points))
        back_gaps, back_partners = tree.query(fit.onto_bone(mean.points[::3]))
        source = np.vstack([mean.points[partners], mean.points[::3]])
        target = np.vstack([points, tree.data[back_partners]])
        weights = np.r_[1 / (1 + (gaps / 8) ** 2), ~by_cut[back_partners] / (1 + (back_gaps / 8) ** 2) ** 2]
        weights /= weights.sum()
        source_middle, target_middle = weights @ source, weights @ target
        weighted = (source - source_middle).T * weights
        spread, joint = weighted @ (source - source_middle), weighted @ (target - target_middle)
        left, sizes, right = np.linalg.svd(joint)
        left[:, 2] *= np.linalg.det(left @ right) * np.sign(np.linalg.det(matrix[:3]))
        similar = np.clip(sizes.sum() / np.trace(spread), 0.7, 1.3) * left @ right
        linear = np.linalg.solve(spread + 300 * np.eye(3), joint + 300 * similar)
        matrix = np.vstack([linear, target_middle - source_middle @ linear])
    return matrix


def _scored(matrix: np.ndarray, sample: Bone) -> Fit:
    """Both ways: a clavicle lies well on the mean scapula, but covers little of it."""
    mean, fit = mean_scapula(), Fit(matrix, 0)
    oriented = np.hstack([fit.onto_mean(sample.points), NORMAL_MM * sample.normals @ fit.frame.axes.T])
    gaps = np.minimum(mean.oriented.query(oriented)[0], _FAR_MM)
    forwards = np.average(gaps, weights=np.where(lengths(oriented[:, :3]) < _LATERAL_MM, 3, 1))
    lateral = mean.oriented.data[lengths(mean.points) < _LATERAL_MM]
    gaps = np.minimum(KDTree(oriented).query(lateral)[0], _FAR_MM)
    if len(sample.cut):  # what lies beyond a cut is not missing from the bone
        to_cut, to_bone = (
            KDTree(points).query(lateral[:, :3])[0] for points in (fit.onto_mean(sample.cut), oriented[:, :3])
        )
        gaps = gaps[to_cut > to_bone + 3]
    seen = len(gaps) / len(lateral)
    return Fit(matrix, float(forwards + gaps.mean()) / 2 if seen > 0.1 else _FAR_MM, seen)
