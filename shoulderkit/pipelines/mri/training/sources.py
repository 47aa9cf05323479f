"""What the MRI networks learn from: anatomies to simulate scans of, and a site's own scans."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from scipy import ndimage

from shoulderkit.imaging.resample import resample, resample_mask
from shoulderkit.imaging.volume import Grid, Volume
from shoulderkit.simulation.anatomy import Anatomy, from_scan
from shoulderkit.simulation.muscle_atlas import MuscleAtlas
from shoulderkit.structures import BONES
from shoulderkit.training.subjects import Subject, shoulders

_IN_VIEW_MM = 125.0
_POSES = 22  # of each atlas
_SHARP_MM, _FINE_PIXEL_MM = 3.4, 1.5
_LEAST_HUMERUS_ML, _LEAST_SCAPULA_ML = 25.0, 35.0


@dataclass(frozen=True, eq=False)
class Pair:
    """A real right shoulder: its clinical series, its BONES' shares, and its 3D series in the same space, if any."""

    clinical: Volume  # interpolated
    axis: int  # of its slices, once `as_right` has turned it
    truth: list[Volume]
    points: np.ndarray
    fine: Volume | None


@dataclass(eq=False)
class Sources:
    posed: list[Anatomy] = field(default_factory=list)  # atlases, with the arm down
    sharp: list[Anatomy] = field(default_factory=list)  # CTs
    rough: list[Anatomy] = field(default_factory=list)  # CTs too coarse to teach a boundary
    textured: list[Subject] = field(default_factory=list)  # the sharp CTs as they were scanned
    elsewhere: list[Volume] = field(default_factory=list)  # CTs of other parts of the body
    pairs: list[Pair] = field(default_factory=list)

    def add_ct(self, scan: Volume, masks: Mapping[str, Volume], rng: np.random.Generator) -> bool:
        """Whether it had anything to teach."""
        if not masks:
            grid = Grid.covering(scan.grid.corners(), 2.0)
            self.elsewhere.append(Volume(resample(scan, grid, outside=-1000), grid.affine))
            return True
        spacing = np.sort(scan.grid.spacing)
        sharp = spacing[2] < _SHARP_MM and spacing[1] < _FINE_PIXEL_MM
        found = shoulders(scan, masks)
        self.textured += [shoulder for shoulder in found if sharp and shoulder.truth[0].array.any()]
        anatomies = [anatomy for shoulder in found if (anatomy := ct_anatomy(shoulder, sharp, rng))]
        (self.sharp if sharp else self.rough).extend(map(_lightened, anatomies))
        return bool(anatomies)

    def add_atlases(self, folder: Path, spares: Sequence[Path], rng: np.random.Generator, poses: int = _POSES) -> None:
        """Spare bones that have a deltoid are an atlas too. The sharp CTs lend their bones, to be posed arm down."""
        for source in (folder, *(spare for spare in spares if (spare / "deltoid_right.ply").exists())):
            atlas = MuscleAtlas(source, [spare for spare in spares if spare != source])
            for anatomy in self.sharp:
                if is_whole(anatomy):
                    atlas.add_scapula(anatomy.bones["scapula"], anatomy.joint)
            self.posed += [_lightened(atlas.pose(rng, abs(rng.normal(0, 12)))) for _ in range(poses)]


def _lightened(anatomy: Anatomy) -> Anatomy:
    """Without what no shoulder coil sees."""
    around = anatomy.surroundings
    part = around[around.grid.box_around(anatomy.joint.glenoid[None] + [15, 10, -5], _IN_VIEW_MM)]
    bones = {name: replace(bone, points=bone.points[::2].astype(np.float32)) for name, bone in anatomy.bones.items()}
    return Anatomy(bones, anatomy.joint, Volume(part.array.round().astype(np.int16), part.affine))


def is_whole(anatomy: Anatomy) -> bool:
    """Whether the scapula reaches from the acromion to the inferior angle."""
    heights = (anatomy.bones["scapula"].points - anatomy.joint.glenoid) @ anatomy.joint.superior
    return heights.max() > 28 and heights.min() < -85


def ct_anatomy(shoulder: Subject, sharp: bool, rng: np.random.Generator) -> Anatomy | None:
    """None unless the head and much of the scapula are in view."""
    volumes = [mask.array.sum() * mask.grid.voxel_ml for mask in shoulder.truth]
    if volumes[0] < _LEAST_HUMERUS_ML or volumes[1] < _LEAST_SCAPULA_ML or not volumes[2]:
        return None
    masks = {}
    for bone, mask in zip(BONES, shoulder.truth, strict=True):
        grid = Grid.covering(mask.grid.corners(), 1.5 if not sharp else 0.6 if bone == "scapula" else 0.9)
        masks[bone] = Volume(resample_mask(mask, grid), grid.affine)
    source = shoulder.hounsfield
    grid = Grid.covering(source.grid.corners(), 1.3 if sharp else 2.5)
    # A CT's noise would turn into specks of fat.
    hounsfield = ndimage.gaussian_filter(resample(source, grid, outside=-1000), 0.5 * sharp)
    anatomy = from_scan(Volume(hounsfield, grid.affine), masks, rng)
    if sharp:
        return anatomy
    # Masks of coarse scans are drawn too large.
    thinner = {
        name: replace(bone, distance=Volume(bone.distance.array + 0.5, bone.distance.affine))
        for name, bone in anatomy.bones.items()
    }
    return replace(anatomy, bones=thinner)
