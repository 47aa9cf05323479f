"""A right shoulder from which scans can be simulated.

It is a signed distance field for each bone, and the tissue around them in Hounsfield units, from an atlas or from a
real scan with its bones erased. A `Patient` gives it a `Disease` and a build, and renders it on any grid; a `Protocol`
adds a scanner's blur, noise and streaks. A `MuscleAtlas` also draws each muscle.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np
from scipy import ndimage

from shoulderkit.anatomy.spheres import Sphere, algebraic_sphere
from shoulderkit.anatomy.vectors import unit
from shoulderkit.imaging.volume import Volume, apply_affine
from shoulderkit.simulation.fields import FAR, Noise, sample, signed_distance, surface_points


@dataclass(frozen=True, eq=False)
class Bone:
    distance: Volume
    points: np.ndarray  # on the surface

    @classmethod
    def of(cls, distance: Volume) -> Bone:
        return cls(distance, surface_points(distance))

    def transformed(self, matrix: np.ndarray) -> Bone:
        return Bone(Volume(self.distance.array, matrix @ self.distance.affine), apply_affine(self.points, matrix))


@dataclass(frozen=True, eq=False)
class Joint:
    """Enough of the joint's geometry to place disease. Measurements do not use it."""

    head: Sphere
    pole: np.ndarray  # from the head's centre through the middle of its articular surface
    shaft: np.ndarray  # from the head's centre down the arm
    glenoid: np.ndarray
    lateral: np.ndarray
    superior: np.ndarray

    @property
    def anterior(self) -> np.ndarray:
        return np.cross(self.superior, self.lateral)

    @property
    def is_raised(self) -> bool:
        return bool(self.shaft[2] > -0.25)


@dataclass(frozen=True, eq=False)
class Anatomy:
    """`bones` holds humerus, scapula and clavicle, and may hold `other`. `surroundings` is the rest, in HU."""

    bones: dict[str, Bone]
    joint: Joint
    surroundings: Volume
    muscles: dict[str, Volume] = field(default_factory=dict)  # the share of each voxel that each fills, if known
    scan: Volume | None = None  # the real scan that it came from, with its own bones


def head_of(humerus: Bone) -> tuple[Sphere, np.ndarray, np.ndarray]:
    """The head's sphere, pole and shaft direction. The head is where the largest ball fits."""
    distance = humerus.distance
    deepest = distance.grid.to_lps(np.unravel_index(distance.array.argmin(), distance.array.shape))
    head = Sphere(deepest, -float(distance.array.min()) + 1)
    for tolerance in (2.5, 2.0, 1.5, 1.0, 0.8, 0.6, 0.6, 0.6):
        cap = humerus.points[np.abs(head.distance(humerus.points)) < tolerance]
        head = algebraic_sphere(cap)
    shaft = unit(humerus.points.mean(axis=0) - head.centre)
    mean = unit((cap - head.centre).mean(axis=0))
    return head, unit(unit(mean - (mean @ shaft) * shaft) - 0.85 * shaft), shaft


def find_joint(humerus: Bone, scapula: Bone) -> Joint:
    head, pole, shaft = head_of(humerus)
    medial = unit(scapula.points.mean(axis=0) - head.centre)
    facing = scapula.points[unit(scapula.points - head.centre) @ medial > 0.6]
    gaps = head.distance(facing)
    glenoid = facing[gaps < gaps.min() + 3].mean(axis=0)
    lateral = unit(head.centre - glenoid)
    inferior_angle = scapula.points[np.linalg.norm(scapula.points - glenoid, axis=1).argmax()]
    up = glenoid - inferior_angle
    return Joint(head, pole, shaft, glenoid, lateral, unit(up - (up @ lateral) * lateral))


def from_scan(scan: Volume, masks: dict[str, Volume], rng: np.random.Generator) -> Anatomy:
    """A real right shoulder's own bones in its own tissues. `scan` is upright, `masks` have cubic voxels."""
    bones = {name: Bone.of(signed_distance(mask)) for name, mask in masks.items()}
    hounsfield = scan.array.astype(np.float32)
    tissue = 30 + 18 * Noise(rng, 7).on(scan.grid) + 12 * Noise(rng, 1.2).on(scan.grid)
    # The glow of the real cortex reaches about a slice beyond its mask.
    glow = 1 + 0.7 * scan.grid.spacing.max()
    for bone in bones.values():
        box = scan.grid.box_around(bone.points, margin=glow + 2)
        part = scan.grid[box]
        points = part.to_lps(np.indices(part.shape, np.float32).reshape(3, -1).T)
        distance = sample(bone.distance, points, FAR).reshape(part.shape)
        erased = (distance < 0.5) | ((distance < glow) & (hounsfield[box] > 70))
        hounsfield[box] = np.where(ndimage.binary_dilation(erased) & (distance < glow), tissue[box], hounsfield[box])
    return Anatomy(bones, find_joint(bones["humerus"], bones["scapula"]), Volume(hounsfield, scan.affine), scan=scan)
