"""One located shoulder's exact boundaries, from the fine network.

That is a CEL-UNet at 0.75 mm, which sees the CT and the coarse answer, and a left shoulder mirrored. Both networks fold
each 2×2×2 block of voxels into channels, which makes them about eight times cheaper. Hounsfield units enter as asinh(HU
/ 200), so that a thin cortex is not lost beside a dense one.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from shoulderkit.imaging.morphology import dilate
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.segmentation import Segment
from shoulderkit.imaging.volume import MIRROR, Grid, Volume, bounding_box
from shoulderkit.pipelines.bones.cleaning import HALF, cleaned, fill_marrow, without_pinholes
from shoulderkit.pipelines.bones.damage import Damage, find_damage
from shoulderkit.pipelines.bones.locate import Candidate
from shoulderkit.pipelines.bones.sampling import sample_bone
from shoulderkit.progress import Progress
from shoulderkit.runtime.inference import CERTAIN, Predictor
from shoulderkit.runtime.models import Network
from shoulderkit.structures import BONES

_MARGIN_MM = 9.0
_COARSEST_FOR_CRACKS_MM = 3.1  # in coarser voxels, dark marrow looks like a gap
_DOUBT_MM, _DOUBTS = 6.0, 12


@dataclass(frozen=True, eq=False)
class Outline:
    """Each found bone's probability (0 to CERTAIN), cleaned of islands and cavities."""

    bones: dict[str, Volume]
    doubts: list[tuple[float, np.ndarray]]  # how unsure, and where
    damage: Damage | None = None

    @classmethod
    def of(cls, parts: Sequence["Outline"], damage: Damage | None = None) -> "Outline":
        """Several bones' outlines as one shoulder's."""
        bones = {name: bone for part in parts for name, bone in part.bones.items()}
        return cls(bones, [doubt for part in parts for doubt in part.doubts], damage)

    def segments(self, grid: Grid) -> dict[str, Segment]:
        sampled: dict[str, Segment] = {}
        for name, bone in self.bones.items():
            sampled[name] = sample_bone(bone, grid, name.startswith("scapula"), sampled.values())
        sampled = {name: segment for name, segment in sampled.items() if segment.mask.size}
        return self.damage.added_to(sampled, grid) if self.damage else sampled


def refine(scan: Volume, shoulder: Candidate, network: Network, predict: Predictor, progress: Progress) -> Outline:
    architecture, limits = network.architecture, network.limits
    points = np.vstack([piece.points for piece in shoulder.pieces])
    grid = Grid.covering(points, architecture.spacing, _MARGIN_MM, architecture.fold * architecture.stride)
    centre = grid.corners().mean(axis=0)
    small = Grid.upright([n // architecture.fold for n in grid.shape], architecture.spacing * architecture.fold, centre)
    if shoulder.side == "left":  # the network knows right shoulders
        flip = MIRROR.copy()
        flip[0, 3] = 2 * centre[0]
        grid, small = grid.transformed(flip), small.transformed(flip)
    hints = shoulder.hints(small)
    wanted = dilate(hints.sum(axis=0) > 0.3, round(3 / small.spacing[0]))
    hounsfield = resample(scan, grid, outside=-1000)
    probabilities = predict(network, hounsfield, wanted, hints, progress)
    classes = dict(zip(architecture.classes, probabilities, strict=True))
    fill_marrow(probabilities, hints, architecture.fold, small.spacing[0], limits)
    least_broken = limits["broken_surface_ml"] if scan.grid.spacing.max() <= _COARSEST_FOR_CRACKS_MM else np.inf
    damage = find_damage(shoulder.side, classes, Volume(hounsfield, grid.affine), hints, least_broken)
    del hounsfield

    def outline(bone: str, probability: np.ndarray, hint: np.ndarray) -> Outline:
        box = bounding_box(probability > HALF, margin=2)
        if not (shoulder.of(bone) and probability[box].size):
            return Outline({}, [])
        cropped = Volume(probability, grid.affine)[box]
        closed = cropped
        if bone == "scapula":
            closed = without_pinholes(cropped, np.maximum(classes["humerus"][box], classes["clavicle"][box]), limits)
        tidy = cleaned(closed, Volume(hint, small.affine), limits)
        return (
            Outline({f"{bone}_{shoulder.side}": tidy}, least_sure_places(cropped))
            if tidy.array.any()
            else Outline({}, [])
        )

    with ThreadPoolExecutor() as pool:
        return Outline.of(list(pool.map(outline, BONES, probabilities, hints)), damage)


def least_sure_places(probability: Volume) -> list[tuple[float, np.ndarray]]:
    """The blocks with the most undecided voxels, beyond the one layer that any boundary has."""
    undecided = (probability.array > 0.2 * CERTAIN) & (probability.array < 0.8 * CERTAIN)
    for axis in range(3):
        undecided = undecided & np.roll(undecided, 1, axis)
    points = probability.grid.to_lps(np.transpose(np.unravel_index(np.flatnonzero(undecided), undecided.shape)))
    _, first, counts = np.unique((points // _DOUBT_MM).astype(int), axis=0, return_index=True, return_counts=True)
    return [(float(counts[n]), points[first[n]]) for n in np.argsort(-counts, kind="stable")[: 4 * _DOUBTS]]


def least_certain(outlines: list[Outline]) -> list[np.ndarray]:
    """Places worth a look, worst first and well apart."""
    places: list[np.ndarray] = []
    for _, point in sorted((doubt for outline in outlines for doubt in outline.doubts), key=lambda doubt: -doubt[0]):
        if all(np.linalg.norm(point - place) > 2.5 * _DOUBT_MM for place in places):
            places.append(point)
        if len(places) == _DOUBTS:
            break
    return places
