"""Finding and naming every shoulder in a CT, with the coarse network.

The network, a U-Net at 2 mm, marks the six bones, and is averaged with its answer for the mirror image. A scan over 900
mm long is then searched only within 360 mm of a scapula.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.volume import Grid, Volume, bounding_box
from shoulderkit.progress import Progress, portion
from shoulderkit.runtime.inference import CERTAIN, Predictor
from shoulderkit.runtime.models import Network
from shoulderkit.runtime.tiles import any_in_blocks
from shoulderkit.structures import BONES, SIDES, Side

_BONE_HU = 110
_LONG_MM, _ARM_MM = 900, 360  # a scan longer than the first is searched only within the second of a scapula
_FAINT_SCAPULA = 0.2  # of the largest cross-section
_SPECK_ML = 0.3
# How far from its scapula a piece may lie, in mm. A cut through the scan can part it from the rest.
_REACH = {"humerus": 25, "scapula": 30, "clavicle": 70}
_FRACTURE_MM = 20


@dataclass(frozen=True, eq=False)
class Piece:
    """A connected part of one bone."""

    bone: str
    side: Side
    confidence: float
    probability: Volume
    points: np.ndarray
    millilitres: float


@dataclass(frozen=True, eq=False)
class Candidate:
    """The pieces that may be one shoulder."""

    side: Side
    pieces: list[Piece]

    def of(self, bone: str) -> list[Piece]:
        return [piece for piece in self.pieces if piece.bone == bone]

    def hints(self, grid: Grid, bones: Sequence[str] = BONES) -> np.ndarray:
        """Each bone's probability on `grid`."""
        hints = np.zeros((len(bones), *grid.shape), np.float32)
        for piece in (piece for piece in self.pieces if piece.bone in bones):
            box = grid.box_around(piece.probability.grid.corners())
            hints[bones.index(piece.bone)][box] += resample(piece.probability, grid[box])
        return hints


def locate(scan: Volume, network: Network, predict: Predictor, progress: Progress) -> list[Candidate]:
    architecture = network.architecture
    grid = Grid.covering(scan.grid.corners(), architecture.spacing, 4, architecture.fold * architecture.stride)
    hounsfield = resample(scan, grid, outside=-1000)
    bright = any_in_blocks(hounsfield > _BONE_HU, architecture.fold)
    return candidates_in(hounsfield, bright, grid, network, predict, progress)


def candidates_in(
    values: np.ndarray,
    wanted: np.ndarray,
    grid: Grid,
    network: Network,
    predict: Predictor,
    progress: Progress,
    seen: np.ndarray | None = None,
) -> list[Candidate]:
    """From values on an upright grid, of which only the voxels `seen` may be bone."""
    # Averaged with its mirror image, so that left and right are treated exactly alike.
    direct = predict(network, values, wanted, progress=portion(progress, 0, 0.5))
    if grid.shape[0] * grid.spacing[0] > _LONG_MM:
        design = network.architecture
        part = _around_scapulae(direct, design.fold * design.stride, grid.spacing[0])
        values, direct, grid = values[part], direct[:, part], grid[part, :, :]
        wanted, seen = (
            wanted[part.start // design.fold : part.stop // design.fold],
            None if seen is None else seen[part],
        )
    mirrored = predict(network, values[..., ::-1], wanted[..., ::-1], progress=portion(progress, 0.5, 1))[..., ::-1]
    if seen is not None:
        direct, mirrored = (answer.astype(np.uint8) * seen for answer in (direct, mirrored))
    pieces = []
    for right, bone in enumerate(BONES):
        left = right + len(BONES)
        votes = direct[right].astype(np.uint16) + mirrored[left], direct[left].astype(np.uint16) + mirrored[right]
        if bone == "clavicle":  # the two can touch, so each voxel goes by its own vote
            rightwards = votes[0] > votes[1]
            pieces += _pieces(bone, (votes[0] * rightwards, votes[1] * rightwards), grid)
            votes = votes[0] * ~rightwards, votes[1] * ~rightwards
        pieces += _pieces(bone, votes, grid)
    return [candidate for side in SIDES if (candidate := _gather(side, pieces, network.limits["piece_probability"]))]


def _around_scapulae(marked: np.ndarray, block: int, spacing: float) -> slice:
    """The heights of a whole body that are worth the second pass, in whole blocks."""
    scapulae = marked[BONES.index("scapula") :: len(BONES)]
    areas = np.array([np.count_nonzero(scapulae[:, plane] > CERTAIN // 2) for plane in range(marked.shape[1])])
    heights, reach = np.flatnonzero(areas >= _FAINT_SCAPULA * areas.max()), round(_ARM_MM / spacing)
    start, stop = max(heights[0] - reach, 0), min(heights[-1] + reach, len(areas))
    return slice(start // block * block, -(-stop // block) * block)


def _pieces(bone: str, votes: tuple[np.ndarray, np.ndarray], grid: Grid) -> list[Piece]:
    total = votes[0] + votes[1]
    region = bounding_box(total > CERTAIN, margin=2)
    probability, right, grid = total[region] / np.float32(2 * CERTAIN), votes[0][region], grid[region]
    if not probability.size:
        return []
    labels, _ = ndimage.label(probability > 0.5, np.ones((3, 3, 3)))
    pieces = []
    for number, extent in enumerate(ndimage.find_objects(labels), start=1):
        box = tuple(slice(max(part.start - 2, 0), part.stop + 2) for part in extent)
        inside = labels[box] == number
        if (millilitres := inside.sum() * grid.voxel_ml) < _SPECK_ML:
            continue
        values = probability[box][inside]
        rightness = float(right[box][inside].sum() / (2 * CERTAIN) / values.sum())
        fringed = Volume(probability[box] * ndimage.maximum_filter(inside, 5), grid[box].affine)
        points = grid[box].to_lps(np.argwhere(inside))
        side = SIDES[rightness < 0.5]
        pieces.append(Piece(bone, side, float(values.mean()), fringed, points, millilitres))
    return pieces


def gap_between(first: np.ndarray, second: np.ndarray) -> float:
    """About the least distance between two clouds of points."""
    origin = first[0]
    first, second = ((points[:: len(points) // 1500 + 1] - origin).astype(np.float32) for points in (first, second))
    squares = (first**2).sum(axis=1)[:, None] + (second**2).sum(axis=1) - 2 * first @ second.T
    return float(np.sqrt(max(squares.min(), 0)))


def _reach(bone: str, neighbour: Piece) -> float:
    return _REACH[bone] if neighbour.bone == "scapula" else _FRACTURE_MM


def _gather(side: Side, pieces: list[Piece], sure: float) -> Candidate | None:
    """The best scapula, and the bones that belong with it. A bone's further pieces must be over `sure`."""
    pieces = [piece for piece in pieces if piece.side == side]
    ranked = sorted(pieces, key=lambda piece: -piece.millilitres * piece.confidence**4)
    kept = [piece for piece in ranked if piece.bone == "scapula"][:1]
    if not kept:
        return None
    for bone in ("scapula", "humerus", "clavicle"):
        for _ in range(2):  # a broken bone's larger piece may be reached only through its smaller one
            for piece in [piece for piece in ranked if piece.bone == bone and piece not in kept]:
                credible = piece.confidence > sure or all(other.bone != bone for other in kept)
                neighbours = [other for other in kept if other.bone in ("scapula", bone)]
                if credible and any(
                    gap_between(piece.points, other.points) < _reach(bone, other) for other in neighbours
                ):
                    kept.append(piece)
    return Candidate(side, kept)
