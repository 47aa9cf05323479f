"""What the fine network says besides the bones: a fragment of the glenoid, broken surfaces, and metal."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.morphology import dilate, erode
from shoulderkit.imaging.resample import resample
from shoulderkit.imaging.segmentation import Segment
from shoulderkit.imaging.volume import Box, Grid, Volume, bounding_box, common_part
from shoulderkit.pipelines.bones.cleaning import HALF
from shoulderkit.runtime.inference import CERTAIN
from shoulderkit.structures import BONES

BROKEN_SURFACE = "broken_surface_ml"  # among a predicted bone's findings
_LEAST_FRAGMENT_ML, _LEAST_METAL_ML, _LEAST_SURFACE_ML = 0.08, 0.015, 0.02
_METAL_HU = 2600  # with a sharp kernel, cortex comes close to this
_TOUCH_MM = 1.5
_FAINT = 10  # of CERTAIN


@dataclass(frozen=True, eq=False)
class Damage:
    side: str
    fragment: Volume | None = None  # probabilities, as for a bone
    metal: Volume | None = None
    broken_ml: Mapping[str, float] = field(default_factory=dict)  # by bone: the largest layer against a broken surface

    def added_to(self, bones: Mapping[str, Segment], grid: Grid) -> dict[str, Segment]:
        """The bones with their fragment and their findings, and the metal as a segment that none of them overlaps."""
        segments, scapula = dict(bones), f"scapula_{self.side}"
        if self.fragment and scapula in segments:
            segments[scapula] = _with_separate_piece(segments[scapula], self.fragment, grid)
        if self.metal and (metal := _at_bones(_sampled(self.metal, grid), bones.values(), grid)).mask.size:
            segments = {name: _without(segment, metal) for name, segment in segments.items()}
            segments[f"metal_{self.side}"] = metal
        for bone, millilitres in self.broken_ml.items():
            if segment := segments.get(name := f"{bone}_{self.side}"):
                provenance = replace(segment.provenance, findings={BROKEN_SURFACE: round(millilitres, 2)})
                segments[name] = replace(segment, provenance=provenance)
        return segments


def find_damage(
    side: str, classes: Mapping[str, np.ndarray], hounsfield: Volume, hints: np.ndarray, least_broken_ml: float
) -> Damage:
    """From each class's probability on the grid of `hounsfield`. The bones' are changed in place.

    A smaller broken surface than `least_broken_ml` is not believed, and its voxels go back to the bones.
    """
    if not {"fragment", "fracture", "metal"} <= classes.keys():  # a model of the bones alone
        return Damage(side)
    grid, broken = hounsfield.grid, dict[str, float]()
    fold = grid.shape[0] // hints.shape[1]

    def hinted(box: Box) -> np.ndarray:
        """The sum of each bone's hints in and around a box."""
        return hints[:, *(slice(max(p.start // fold - 1, 0), p.stop // fold + 2) for p in box)].sum(axis=(1, 2, 3))

    for box, inside in _islands(classes["fracture"], grid, _LEAST_SURFACE_ML):
        if (near := hinted(box)).max() > 1:
            bone = BONES[near.argmax()]
            broken[bone] = max(broken.get(bone, 0), float(inside.sum() * grid.voxel_ml))
    broken = {bone: millilitres for bone, millilitres in broken.items() if millilitres >= least_broken_ml}
    if not broken:
        _rule_out(classes, "fracture", np.flatnonzero(classes["fracture"] > _FAINT))
    claimed = np.flatnonzero(classes["metal"] > _FAINT)
    _rule_out(classes, "metal", claimed[hounsfield.array.flat[claimed] < _METAL_HU])
    metal = _islands(classes["metal"], grid, _LEAST_METAL_ML)
    fragment = _take_fragment(classes["scapula"], classes["fragment"], grid)
    return Damage(side, fragment, _only(classes["metal"], metal, grid), broken)


def _rule_out(classes: Mapping[str, np.ndarray], name: str, voxels: np.ndarray) -> None:
    """The probabilities at these flat indices, given that the class is not there."""
    rest = np.maximum(CERTAIN - classes[name].flat[voxels].astype(np.float32), 1)
    for other, probability in classes.items():
        share = np.minimum(probability.flat[voxels] / rest, 1) if other != name else 0
        probability.flat[voxels] = share * CERTAIN


def _islands(probability: np.ndarray, grid: Grid, least_ml: float) -> list[tuple[Box, np.ndarray]]:
    """Each connected part's box, with a margin, and its voxels within that."""
    region = bounding_box(probability > HALF, margin=2)
    if not probability[region].size:
        return []
    labels, _ = ndimage.label(probability[region] > HALF, np.ones((3, 3, 3)))
    islands = []
    for number, tight in enumerate(ndimage.find_objects(labels), start=1):
        box = tuple(
            slice(max(part.start - 2, 0), min(part.stop + 2, n)) for part, n in zip(tight, labels.shape, strict=True)
        )
        if (inside := labels[box] == number).sum() * grid.voxel_ml >= least_ml:
            placed = tuple(slice(r.start + b.start, r.start + b.stop) for r, b in zip(region, box, strict=True))
            islands.append((placed, inside))
    return islands


def _only(probability: np.ndarray, islands: list[tuple[Box, np.ndarray]], grid: Grid) -> Volume | None:
    if not islands:
        return None
    kept = np.zeros_like(probability)
    for box, inside in islands:
        np.copyto(kept[box], probability[box], where=dilate(inside, 1))
    return Volume(kept, grid.affine)[bounding_box(kept > 0, margin=1)]


def _take_fragment(scapula: np.ndarray, fragment: np.ndarray, grid: Grid) -> Volume | None:
    """Bone that the network shares between the two goes whole to the likelier, or else neither would reach a half."""
    box = bounding_box(fragment > HALF / 4, margin=2)
    both = np.minimum(scapula[box].astype(np.uint16) + fragment[box], 255).astype(np.uint8)
    loose = both * (fragment[box] > scapula[box])
    scapula[box] = both
    islands = _islands(loose, grid, _LEAST_FRAGMENT_ML) if both.size else []
    for part, inside in islands:
        scapula[box][part][dilate(inside, 1) & (loose[part] > 0)] = 0
    return _only(loose, islands, grid[box])


def _sampled(probability: Volume, grid: Grid) -> Segment:
    box = grid.box_around(probability.grid.corners())
    return Segment.cropped(resample(probability, grid[box], average=False) > HALF, box)


def _at_bones(metal: Segment, bones: Iterable[Segment], grid: Grid) -> Segment:
    """The pieces that touch a bone. Undiluted contrast in a vein is as dense as an implant, and lies apart."""
    if not metal.mask.size:
        return metal
    box = grid.box_around(grid[metal.box].corners(), _TOUCH_MM)
    solid = np.zeros(grid[box].shape, bool)
    for bone in bones:
        ours, theirs = common_part(box, bone.box)
        solid[ours] |= bone.mask[theirs]
    near = ~erode(~solid, grid.spacing, _TOUCH_MM)[common_part(box, metal.box)[0]]
    pieces, _ = ndimage.label(metal.mask, np.ones((3, 3, 3)))
    return Segment.cropped(np.isin(pieces, pieces[near & metal.mask]), metal.box)


def _without(segment: Segment, other: Segment) -> Segment:
    mask, (own, theirs) = segment.mask.copy(), common_part(segment.box, other.box)
    mask[own] &= ~other.mask[theirs]
    return Segment.cropped(mask, segment.box)


def _with_separate_piece(bone: Segment, piece: Volume, grid: Grid) -> Segment:
    """The piece gives way wherever the two would touch, so that no grid joins them."""
    corners = np.vstack([grid[bone.box].corners(), piece.grid.corners()])
    box = grid.box_around(corners, margin=grid.spacing.max())
    mask, near = np.zeros(grid[box].shape, bool), grid[box].box_around(piece.grid.corners(), grid.spacing.max())
    mask[common_part(box, bone.box)[0]] = bone.mask
    mask[near] |= (resample(piece, grid[box][near], average=False) > HALF) & ~dilate(mask[near], 1)
    return Segment.cropped(mask, box)
